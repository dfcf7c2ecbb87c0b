"""The memory that tasks allocate and free again at a high rate."""

from functools import cache

import numpy as np


@cache
def reuse_freed_memory() -> None:
    """glibc returns large blocks to the system, and faulting their pages back in can double the time of a task.

    Freeing one block of just under 32 MiB raises its threshold to that size: see M_MMAP_THRESHOLD in mallopt(3).
    """
    np.empty(31 * 2**20, dtype=np.uint8)
