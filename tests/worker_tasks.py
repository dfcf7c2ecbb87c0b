"""Tasks for the tests of workers, in a module that other processes can import."""

import os
import time

import numpy as np

from likespec.problems import InferenceError


def draw(shared, task):
    time.sleep(shared.get("seconds", 0))
    return np.random.default_rng([shared["seed"], task]).random(3)


def draw_and_sign(shared, task):
    (shared["folder"] / f"{os.getpid()}-{task}").touch()
    return draw(shared, task)


def process_id(seconds, task):
    time.sleep(seconds)
    return np.array(os.getpid())


def blas_threads(shared, task):
    from threadpoolctl import threadpool_info

    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def refuse(shared, task):
    raise InferenceError(f"no answer for {shared}")


def die(parent, task):
    assert os.getpid() != parent
    os._exit(9)
