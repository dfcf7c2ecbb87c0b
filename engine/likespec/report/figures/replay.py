"""What a figure needs beyond a result's numbers is computed again from its origin, so that plain runs pay nothing."""

from collections.abc import Iterator
from contextlib import contextmanager

from likespec.inference.result import Origin
from likespec.model.build import build_likelihood
from likespec.problems import InferenceError
from likespec.stats.study import LowerMinimum, Setting, Study
from likespec.workers.pool import Workers
from likespec.workers.threads import one_blas_thread


@contextmanager
def replayed(origin: Origin | None) -> Iterator[Study]:
    if origin is None:
        raise InferenceError("this result was copied or made in another process, and no longer has its model")
    spec, options = origin.spec, origin.options
    workers = Workers()
    with workers.run(), one_blas_thread():
        setting = Setting(spec, build_likelihood(spec, options.get("channels")), options)
        setting.restart_from(origin.seed)
        try:
            yield Study(spec, setting, origin.poi, workers)
        except LowerMinimum:
            raise InferenceError(
                "a point on it lies below the best fit; search for the minimum with a 'grid'"
            ) from None
