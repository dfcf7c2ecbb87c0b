"""Settings of the process that numerical work needs."""

from functools import cache
from typing import Any

import numpy as np

# glibc hands freed memory back to the system at once, so every temporary array would cost page faults, which doubles
# the time of a fit. Freeing one large block raises its thresholds (M_MMAP_THRESHOLD in mallopt(3)).
np.empty(2**21)


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def one_blas_thread() -> Any:
    """At the sizes of these fits, BLAS threads cost more than they gain."""
    return _thread_pools().limit(limits=1, user_api="blas")
