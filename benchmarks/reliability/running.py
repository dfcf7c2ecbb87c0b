"""What the scripts over families share: their options, their processes, and likespec's view of a problem."""

import argparse
import json
import tempfile
import time
from collections.abc import Callable, Container, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from family import Problem, families, is_late

import likespec


def options_parser(description: str, sets: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--families", nargs="+", choices=families(), default=list(families()), metavar="NAME")
    parser.add_argument("--sets", type=int, default=sets, help="data sets of each family, each with a model of its own")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1, help="processes")
    return parser


def label(name: str) -> str:
    return name.replace("_", " ") + " (late)" * is_late(families()[name])


def load(problem: Problem) -> likespec.Analysis:
    if "likespec" in problem.spec:
        return likespec.load(problem.spec)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "workspace.json")
        path.write_text(json.dumps(problem.spec))
        return likespec.load(path)


def outcomes(
    task: Callable[[int], Any], options: argparse.Namespace, done: Container[int] = ()
) -> Iterator[tuple[int, Any, float]]:
    """Each seed in turn, with what the task makes of it and its CPU seconds. What is not asked for is not finished."""
    seeds = [seed for seed in range(options.first_seed, options.first_seed + options.sets) if seed not in done]
    if options.jobs == 1:
        yield from map(partial(_timed, task), seeds)
        return
    with ProcessPoolExecutor(options.jobs) as pool:
        yield from pool.map(partial(_timed, task), seeds)


def _timed(task: Callable[[int], Any], seed: int) -> tuple[int, Any, float]:
    start = time.process_time()
    return seed, task(seed), time.process_time() - start
