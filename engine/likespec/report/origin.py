"""What a figure needs beyond a result's numbers is computed again from its origin, so that plain runs pay nothing."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from weakref import ref

from likespec.arrays import Floats
from likespec.model.build import build_likelihood
from likespec.model.likelihood import Likelihood
from likespec.problems import InferenceError
from likespec.spec.types import Spec
from likespec.stats.blinding import revealing_channels, with_stand_ins
from likespec.stats.study import LowerMinimum, Setting, Study
from likespec.workers.pool import Workers
from likespec.workers.threads import one_blas_thread


@dataclass(slots=True, eq=False)
class Origin:
    """Enough to set an inference up again, for its figures. A pickle holds None in its place, and so stays small."""

    spec: Spec
    options: Mapping[str, Any]
    seed: Floats | None  # where the fit was restarted
    likelihood: ref[Likelihood] | None = None  # spares building it again, while the analysis still has it

    @property
    def poi(self) -> str | None:
        return self.options.get("poi", self.spec.poi)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()


@contextmanager
def replayed(origin: Origin | None, minds_blinding: bool = False) -> Iterator[Study]:
    """The study has the true values of blind parameters, so it goes only to a caller that keeps them hidden."""
    if origin is None:
        raise InferenceError("this result was copied or made in another process, and no longer has its model")
    spec, options = with_stand_ins(origin.spec), origin.options
    workers = Workers()
    with workers.run(), one_blas_thread():
        likelihood = origin.likelihood() if origin.likelihood else None
        setting = Setting(spec, likelihood or build_likelihood(spec, options.get("channels")), options)
        setting.restart_from(origin.seed)
        study = Study(spec, setting, origin.poi, workers)
        if revealing_channels(study) and not minds_blinding:
            raise InferenceError("it could reveal a blind parameter")
        try:
            yield study
        except LowerMinimum:
            raise InferenceError(
                "a point on it lies below the best fit; search for the minimum with a 'grid'"
            ) from None
