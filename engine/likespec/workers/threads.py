"""Settings of the process that numerical work needs."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

# glibc hands freed memory back to the system at once, so every temporary array would cost page faults, which doubles
# the time of a fit. Freeing one large block raises its thresholds (M_MMAP_THRESHOLD in mallopt(3)).
np.empty(2**21)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _blas_libraries(*imported: bool) -> list[Any]:
    """They are sought again once a part of SciPy that brings its own has been `imported`."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """At the sizes of these fits, BLAS threads cost more than they gain. threadpoolctl's own limiter is slower."""
    libraries = _blas_libraries("scipy.special" in sys.modules, "scipy.linalg" in sys.modules)
    usual = [(library, library.get_num_threads()) for library in libraries]
    for library, _ in usual:
        library.set_num_threads(1)
    try:
        yield
    finally:
        for library, threads in usual:
            library.set_num_threads(threads)


@cache
def reuse_freed_memory() -> None:
    """glibc returns large blocks to the system, and faulting their pages back in can double the time of a task.

    Freeing one block of just under 32 MiB raises its threshold to that size: see M_MMAP_THRESHOLD in mallopt(3).
    """
    np.empty(31 * 2**20, dtype=np.uint8)
