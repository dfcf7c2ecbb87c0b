"""Worker processes on this machine."""

import multiprocessing
import os
import signal
import sys
import threading
import time
import weakref
from collections.abc import Iterator, Mapping
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from typing import Any

from likespec.workers.parcel import Parcel, WorkersLost, perform


class LocalProcesses:
    def __init__(self, jobs: int) -> None:
        self._executor = ProcessPoolExecutor(jobs, _context(), _prepare, (os.getpid(),))
        self.close = weakref.finalize(self, _stop, self._executor, os.getpid())

    def results(self, parcel: Parcel, tasks: Mapping[int, Any]) -> Iterator[tuple[int, Any]]:
        """Numbered results, as they finish."""
        try:
            with _interrupts_held():  # processes start here, and inherit the mask
                numbers = {self._executor.submit(perform, parcel, task): number for number, task in tasks.items()}
            for future in as_completed(numbers):
                yield numbers[future], future.result()
        except BrokenExecutor:
            raise WorkersLost(
                "a worker process was killed, as happens when memory runs out; run again, with fewer --jobs"
            ) from None


def _context() -> Any:
    """A fork starts in milliseconds, but is safe only on Linux and without other threads, which notebooks have.

    Unlike the standard library's other ways to start a process, loky's does not run the user's script again.
    """
    if sys.platform == "linux" and threading.active_count() == 1:
        return multiprocessing.get_context("fork")
    from loky.backend import get_context

    return get_context("loky")


@contextmanager
def _interrupts_held() -> Iterator[None]:
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _prepare(parent: int) -> None:
    """Ctrl-C is for the parent to handle. A worker ends when the parent does, even if that is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _stop(executor: ProcessPoolExecutor, owner: int) -> None:
    if os.getpid() != owner:
        return
    # Before Python 3.14 an executor has no public way to stop tasks that are running.
    for process in list((executor._processes or {}).values()):
        process.terminate()
    executor.shutdown()
