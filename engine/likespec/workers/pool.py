"""One way to run many tasks, wherever they end up."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

from likespec.problems import Place, mistake
from likespec.workers.checkpoints import Checkpoints, Work
from likespec.workers.parcel import Parcel, WorkersLost
from likespec.workers.progress import Progress, within_a_task
from likespec.workers.threads import reuse_freed_memory

if TYPE_CHECKING:
    from likespec.workers.cluster import Cluster
    from likespec.workers.local import LocalProcesses

Function = Callable[[Any, Any], Any]

# Seconds of work that are not worth starting processes for, or handing to those that have started.
_NOT_WORTH_STARTING = 0.15
_NOT_WORTH_SENDING = 0.03
_FEW_EACH = 4  # tasks for each process; of so few, none is tried here first


class _Run:
    def __init__(self) -> None:
        self.checkpoints, self.progress = Checkpoints(), Progress()
        self.was_cut_short = False


class Workers:
    """`jobs` local processes, which start when first needed, or the Dask cluster at the address `scheduler`."""

    def __init__(self, jobs: int = 1, scheduler: str | None = None) -> None:
        if isinstance(jobs, bool) or not isinstance(jobs, int) or jobs < 1:
            raise mistake(Place("--jobs"), f"the number of jobs must be a whole number of at least 1, not {jobs!r}")
        if scheduler is not None and not (isinstance(scheduler, str) and scheduler.strip()):
            raise mistake(Place("--scheduler"), f"{scheduler!r} is not an address, such as tcp://127.0.0.1:8786")
        self.jobs, self.scheduler = jobs, scheduler
        self._backend: Cluster | LocalProcesses | None = None
        self._run: _Run | None = None
        self._pace: dict[Function, float] = {}  # the seconds that a task last took in this process

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy that is sent to a worker does its work there."""
        return Workers, ()

    @contextmanager
    def run(self) -> Iterator[_Run]:
        """The calls of `map` that make up one run. Their finished chunks are kept unless the block succeeds."""
        if self._run is not None:
            yield self._run
            return
        if self.scheduler:
            self._started()  # a wrong address should show before any work is done
        self._run = run = _Run()
        try:
            with closing(run.progress):
                yield run
        finally:
            self._run = None
        if not run.was_cut_short:
            run.checkpoints.discard()

    def map(
        self, function: Function, shared: Any, tasks: Iterable[Any], label: str = "", *, resumable: bool = True
    ) -> list[Any]:
        """`function(shared, task)` for each task, in order. The function is a top-level one, and all else picklable.

        A resumable result is an array or a plain tuple of arrays, and depends on nothing but `shared` and the task.
        """
        reuse_freed_memory()
        tasks, work = list(tasks), Work(function, shared)
        with self.run() as run:
            results = [run.checkpoints.find(work, task) if resumable else None for task in tasks]
            pending = {number: task for number, task in enumerate(tasks) if results[number] is None}
            finished = self._results(function, shared, pending, may_be_long=not resumable)
            try:
                for done, (number, result) in enumerate(finished, len(tasks) - len(pending) + 1):
                    results[number] = result
                    if resumable:
                        run.checkpoints.keep(work, tasks[number], result)
                    run.progress.show(label, done, len(tasks))
            except BaseException as error:
                run.was_cut_short |= isinstance(error, WorkersLost)
                self.close()  # or the other tasks would go on
                raise
        return results

    def close(self) -> None:
        """Stop the local processes, or leave the cluster. Further work starts them again."""
        if self._backend is not None:
            self._backend.close()
            self._backend = None

    def _results(
        self, function: Function, shared: Any, pending: dict[int, Any], may_be_long: bool
    ) -> Iterator[tuple[int, Any]]:
        """Tasks are done here until their pace shows that the rest is worth handing over."""
        # One of a few long tasks is too large a part of the work to try alone, and a cluster is there to be used.
        is_eager = self.scheduler or (may_be_long and len(pending) <= _FEW_EACH * self.jobs)
        pace = math.inf if is_eager else 0.0 if self._backend is None else self._pace.get(function, 0.0)
        while pending and not self._is_worth_sending(len(pending), pace):
            number, started = next(iter(pending)), time.perf_counter()
            with within_a_task():
                result = function(shared, pending.pop(number))
            pace = self._pace[function] = time.perf_counter() - started
            yield number, result
        if pending:
            yield from self._started().results(Parcel(function, shared), pending)

    def _is_worth_sending(self, count: int, pace: float) -> bool:
        least = _NOT_WORTH_STARTING if self._backend is None else _NOT_WORTH_SENDING
        return bool(self.scheduler or (self.jobs > 1 and count > 1)) and count * pace > least

    def _started(self) -> "Cluster | LocalProcesses":
        if self._backend is None and self.scheduler:
            from likespec.workers.cluster import Cluster

            self._backend = Cluster(self.scheduler)
        elif self._backend is None:
            from likespec.workers.local import LocalProcesses

            self._backend = LocalProcesses(self.jobs)
        return self._backend
