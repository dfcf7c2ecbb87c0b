"""Against a real Dask scheduler and two workers on the loopback interface."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import likespec
import worker_tasks as tasks
from likespec import InputError
from likespec.workers import cluster
from likespec.workers.pool import Workers

pytestmark = pytest.mark.core

distributed = pytest.importorskip("distributed")


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    """The scheduler's address and the worker processes."""
    folder = tmp_path_factory.mktemp("dask")
    contact = folder / "scheduler.json"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", contact]
    worker = ["worker", "--no-nanny", "--nthreads", "2", "--local-directory", folder]
    environment = {**os.environ, "PYTHONPATH": str(Path(tasks.__file__).parent)}
    processes = [
        subprocess.Popen([sys.executable, "-m", "dask", *command, *local], env=environment, stderr=subprocess.DEVNULL)
        for command in (["scheduler", "--port", "0"], worker, worker)
    ]
    try:
        wait_until(lambda: contact.exists() and contact.read_text().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        with distributed.Client(address) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_another_version_is_refused(dask, monkeypatch):
    monkeypatch.setattr(cluster, "code_version", lambda: f"0.0.{os.getpid()}")
    with pytest.raises(InputError, match=r"the worker at tcp://127.0.0.1:\d+ has likespec .* but this is likespec"):
        Workers(scheduler=dask[0]).map(pow, 2, [1])


def test_an_inference_gives_the_same_numbers_as_one_process(dask):
    channel = {"kind": "counting", "data": 20, "signal": {"all": {"yield": "a", "systematics": {"k": "10%"}}}}
    spec = {
        "likespec": 1,
        "poi": "a",
        "parameters": {"a": 20},
        "nuisances": {"k": "normal"},
        "channels": {"c": channel},
    }
    remote = likespec.load(spec, scheduler=dask[0])
    values = remote.ensemble(toys=9000).values
    remote.workers.close()
    np.testing.assert_array_equal(values, likespec.load(spec).ensemble(toys=9000).values)


def test_the_numbers_survive_the_death_of_a_worker(dask, tmp_path):
    address, (victim, survivor) = dask

    def kill_midway():
        wait_until(lambda: len(list(tmp_path.glob(f"{victim.pid}-*"))) >= 2)
        victim.kill()

    killer = threading.Thread(target=kill_midway)
    killer.start()
    workers = Workers(scheduler=address)
    results = workers.map(tasks.draw_and_sign, {"seed": 3, "seconds": 0.05, "folder": tmp_path}, range(40))
    workers.close()
    killer.join()
    assert victim.poll() is not None
    assert list(tmp_path.glob(f"{survivor.pid}-*"))
    np.testing.assert_array_equal(results, Workers().map(tasks.draw, {"seed": 3}, range(40)))


def test_an_unreachable_scheduler_is_an_input_error(monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECTION_TIMEOUT", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match=r"no Dask scheduler answers at '127\.0\.0\.1:"):
            Workers(scheduler=f"127.0.0.1:{closed.getsockname()[1]}").map(pow, 2, [1])
