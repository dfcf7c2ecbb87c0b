"""What all tasks of one call have in common, on its way to other processes."""

import pickle
import secrets
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from likespec.workers.threads import one_blas_thread

_opened = threading.local()  # Dask runs tasks in threads, and what they work on need not be thread-safe


class Parcel:
    """Pickled once where it is made, and unpickled once by each worker."""

    def __init__(self, function: Callable[[Any, Any], Any], shared: Any) -> None:
        self.token = secrets.token_hex(16)
        self.contents = pickle.dumps((function, shared), pickle.HIGHEST_PROTOCOL)
        self.float_errors = np.geterr()


def perform(parcel: Parcel, task: Any) -> Any:
    if getattr(_opened, "token", None) != parcel.token:
        _opened.contents = pickle.loads(parcel.contents)
        _opened.token = parcel.token
    function, shared = _opened.contents
    with one_blas_thread(), np.errstate(**parcel.float_errors):
        return function(shared, task)
