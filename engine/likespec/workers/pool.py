"""One way to run many tasks, wherever they end up."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from likespec.problems import Place, mistake
from likespec.workers.parcel import Parcel

_BLINK = 0.15  # seconds of work that are not worth handing over
_FEW_EACH = 4


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Workers:
    """`jobs` local processes, or the Dask cluster at the address `scheduler`. They start when first needed."""

    def __init__(self, jobs: int = 1, scheduler: str | None = None) -> None:
        if isinstance(jobs, bool) or not isinstance(jobs, int) or jobs < 1:
            raise mistake(Place("jobs"), f"the number of jobs must be a whole number from 1, not {jobs!r}")
        self.jobs, self.scheduler = jobs, scheduler
        self._backend: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy that is sent to a worker does its work there."""
        return Workers, ()

    @contextmanager
    def run(self) -> Iterator[None]:
        """The calls of `map` that make up one run."""
        yield

    def map(
        self,
        function: Callable[[Any, Any], Any],
        shared: Any,
        tasks: Iterable[Any],
        label: str = "",
        *,
        resumable: bool = True,
    ) -> list[Any]:
        """`function(shared, task)` for each task, in order. The function is a top-level one, and all else picklable.

        A resumable result is an array or a tuple of arrays, and depends on nothing but `shared` and the task.
        """
        pending = dict(enumerate(tasks))
        results = dict(self._results(function, shared, pending, resumable))
        return [results[number] for number in range(len(results))]

    def close(self) -> None:
        if self._backend is not None:
            self._backend.close()
            self._backend = None

    def _results(
        self, function: Callable[[Any, Any], Any], shared: Any, pending: dict[int, Any], short: bool
    ) -> Iterator[tuple[int, Any]]:
        """Tasks are done here until it shows that the rest is worth handing over."""
        started, done = time.perf_counter(), 0
        # One of a few tasks of unknown length is too large a part of the work to try alone.
        worth_it = self._backend is not None or (not short and len(pending) <= _FEW_EACH * self.jobs)
        while pending and not (worth_it and self.jobs > 1 and len(pending) > 1):
            number = next(iter(pending))
            yield number, function(shared, pending.pop(number))
            done += 1
            worth_it = (time.perf_counter() - started) / done * len(pending) > _BLINK
        if pending:
            try:
                yield from self._started().results(Parcel(function, shared), pending)
            except BaseException:
                self.close()  # the other tasks are still running
                raise

    def _started(self) -> Any:
        if self._backend is None:
            from likespec.workers.local import LocalProcesses

            self._backend = LocalProcesses(self.jobs)
        return self._backend
