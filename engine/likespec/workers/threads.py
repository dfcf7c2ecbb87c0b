"""The threads of the linear algebra library."""

from functools import cache
from typing import Any


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def one_blas_thread() -> Any:
    """At the sizes of these fits, BLAS threads cost more than they gain."""
    return _thread_pools().limit(limits=1, user_api="blas")
