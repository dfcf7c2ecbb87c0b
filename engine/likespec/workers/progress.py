"""A progress bar for long work, on a terminal only."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tqdm import tqdm

_PATIENCE = 1.0  # seconds
_in_a_task = ContextVar("in_a_task", default=False)


@contextmanager
def within_a_task() -> Iterator[None]:
    """Work that a task starts has no bar of its own."""
    token = _in_a_task.set(True)
    try:
        yield
    finally:
        _in_a_task.reset(token)


class Progress:
    """One line for a whole run, which shows the step that is under way."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._bar: tqdm | None = None

    def show(self, label: str, done: int, total: int) -> None:
        if _in_a_task.get() or time.monotonic() - self._started < _PATIENCE or not (sys.stderr and sys.stderr.isatty()):
            return
        if self._bar is not None and ((self._bar.desc, self._bar.total) != (label, total) or done < self._bar.n):
            self.close()
        if self._bar is None:
            from tqdm import tqdm

            tqdm.monitor_interval = 0  # its watching thread would rule out a quick start of local processes
            layout = "{desc} {percentage:3.0f}%|{bar}| {remaining} left"
            self._bar = tqdm(desc=label, initial=done, total=total, leave=False, bar_format=layout, miniters=1)
        self._bar.update(done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None
