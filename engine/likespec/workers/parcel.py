"""What all tasks of one call have in common, on its way to other processes."""

import pickle
import secrets
from collections.abc import Callable
from typing import Any

import numpy as np

from likespec.problems import InferenceError
from likespec.workers.progress import within_a_task
from likespec.workers.threads import one_blas_thread, reuse_freed_memory

_opened: dict[str, Any] = {}


class WorkersLost(InferenceError):
    """The work was cut short by no fault of the model, so a rerun may finish it."""


class Parcel:
    """Pickled once where it is made, and unpickled once by each worker."""

    def __init__(self, function: Callable[[Any, Any], Any], shared: Any) -> None:
        self.token = secrets.token_hex(16)
        self.contents = pickle.dumps((function, shared), pickle.HIGHEST_PROTOCOL)
        self.float_errors = np.geterr()


def perform(parcel: Parcel, task: Any) -> Any:
    if parcel.token not in _opened:
        reuse_freed_memory()
        _opened.clear()
        _opened[parcel.token] = pickle.loads(parcel.contents)
    function, shared = _opened[parcel.token]
    with within_a_task(), one_blas_thread(), np.errstate(**parcel.float_errors):
        return function(shared, task)
