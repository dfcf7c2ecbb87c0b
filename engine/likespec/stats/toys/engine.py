"""Drawing toys in chunks. A toy's data depend on the seed, the stream and its number, never on who draws it."""

import math
import zlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats, Mask
from likespec.fit.objective import LEAST_TILED_BATCH, Objective
from likespec.model.term import Dataset
from likespec.problems import InferenceError
from likespec.stats.study import Study

DEFAULT_SEED = 1
_MOST_FAILED = 0.01  # of the toys; leaving out more could move a tail of a few percent
_MOST_OF_A_TAIL = 0.2  # the same share of a tail of 5%, for smaller tails
_HOPELESS = 0.05  # a round with so many failures is not followed by another
_LARGEST_CHUNK = 4096
_FLOATS_IN_A_CHUNK = 2**21
_FLOATS_FOR_A_DATUM, _FLOATS_FOR_A_PARAMETER = 4, 60  # roughly, in a toy's fit. Other sizes of chunks give other toys

Statistic = Callable[[Objective, Floats], Floats]  # (objective on a batch, truth) -> (toys, k); must be picklable
Stream = int | str
# A chunk of so many toys, and columns that follow those of the statistic; must be picklable
Draw = Callable[[Objective, int, np.random.Generator], tuple[Dataset, Floats]]


class _Job(NamedTuple):
    objective: Objective  # without data
    statistic: Statistic
    truth: Floats
    seed: int
    stream: int
    size: int
    draw: Draw | None


def chunk_size(objective: Objective, truth: Floats) -> int:
    """A power of two, from the numbers of parameters and of data."""
    example = objective.likelihood.sample(truth, 1, np.random.default_rng(0))
    each = _FLOATS_FOR_A_DATUM * max(example.width, objective.data.width) + _FLOATS_FOR_A_PARAMETER * len(truth)
    least = LEAST_TILED_BATCH if objective.likelihood.sparsity else 1
    return int(min(2 ** math.floor(math.log2(max(_FLOATS_IN_A_CHUNK / each, least))), _LARGEST_CHUNK))


def run_toys(
    study: Study,
    statistic: Statistic,
    truth: Floats,
    count: int,
    *,
    seed: int | None,
    stream: Stream,
    first: int | None = None,
    draw: Draw | None = None,
) -> Floats:
    """The statistic of toys drawn at `truth`, or around it by `draw`, as (count, k). Failed toys hold NaN.

    A caller that draws in rounds gives the number of each round's `first` toy, and calls `report_failures` at the end.
    """
    is_whole, first = first is None, first or 0
    job, tasks = _work(study, statistic, truth, draw, range(first, first + count), seed, stream)
    values = np.concatenate(study.workers.map(_run_chunk, job, tasks, "toys"))
    if is_whole or failed_rows(values).mean() > _HOPELESS:
        report_failures(study, values)
    return values


def unfitted_toys(
    study: Study, statistic: Statistic, truth: Floats, count: int, *, seed: int | None, stream: Stream, draw: Draw
) -> Floats:
    """Of the same toys as `run_toys` draws, a statistic that is too cheap to be worth workers or a checkpoint."""
    job, tasks = _work(study, statistic, truth, draw, range(count), seed, stream)
    return np.concatenate([_run_chunk(job, task) for task in tasks])


def _work(
    study: Study, statistic: Statistic, truth: Floats, draw: Draw | None, toys: range, seed: int | None, stream: Stream
) -> tuple[_Job, list[tuple[int, int, int]]]:
    size, first, end = chunk_size(study.objective, truth), toys.start, toys.stop
    number = zlib.crc32(stream.encode()) if isinstance(stream, str) else stream
    job = _Job(study.objective.on(Dataset()), statistic, truth, seed_or_default(seed), number, size, draw)
    tasks = [
        (chunk, max(first - chunk * size, 0), min(end - chunk * size, size))
        for chunk in range(first // size, -(-end // size))
    ]
    return job, tasks


def _run_chunk(job: _Job, task: tuple[int, int, int]) -> Floats:
    chunk, first, end = task
    generator = np.random.default_rng(np.random.SeedSequence(job.seed, spawn_key=(job.stream, chunk)))
    objective, size, kept = job.objective, job.size, slice(first, end)
    with np.errstate(all="ignore"):
        if job.draw:
            data, labels = job.draw(objective, size, generator)
        else:
            data, labels = objective.likelihood.sample(job.truth, size, generator), np.empty((size, 0))
        values = np.asarray(job.statistic(objective.on(data.take(kept)), job.truth), dtype=float)
    values = values.reshape(len(values), -1)
    return np.hstack([values, labels[kept][: len(values)]])


def seed_or_default(seed: int | None) -> int:
    return DEFAULT_SEED if seed is None else seed


def failed_rows(values: Floats) -> Mask:
    return np.asarray(np.isnan(values.reshape(len(values), -1)).any(axis=1))


def check_failures(values: Floats, tail: float = 1.0) -> int:
    """The number of failed toys, if they can be left out where a tail of this probability matters."""
    failed = int(failed_rows(values).sum())
    if failed > min(_MOST_FAILED, _MOST_OF_A_TAIL * tail) * len(values):
        raise InferenceError(
            f"the fits of {failed} of {len(values)} toys failed, which is too many to trust the rest; "
            "bounds on the parameters that such data leave undetermined may help"
        )
    return failed


def report_failures(study: Study, values: Floats, tail: float = 1.0) -> None:
    if failed := check_failures(values, tail):
        study.notes.append(f"the fits of {failed} of {len(values)} toys failed, and those toys were left out")
