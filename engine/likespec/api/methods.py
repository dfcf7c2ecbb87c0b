"""A method for each kind of inference."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from likespec.inference.result import Result
from likespec.spec.source.inference_schemas import kind_schemas

if TYPE_CHECKING:
    from likespec.inference.kinds.breakdown import BreakdownResult
    from likespec.inference.kinds.cls import ClsResult
    from likespec.inference.kinds.combine import CombineResult
    from likespec.inference.kinds.compare import CompareResult
    from likespec.inference.kinds.contour import ContourResult
    from likespec.inference.kinds.describe import DescribeResult
    from likespec.inference.kinds.ensemble import EnsembleResult
    from likespec.inference.kinds.fit import FitResult
    from likespec.inference.kinds.gof import GofResult
    from likespec.inference.kinds.impacts import ImpactsResult
    from likespec.inference.kinds.information import InformationResult
    from likespec.inference.kinds.interval import IntervalResult
    from likespec.inference.kinds.limit import LimitResult
    from likespec.inference.kinds.posterior import PosteriorResult
    from likespec.inference.kinds.power import PowerResult
    from likespec.inference.kinds.scan import ScanResult
    from likespec.inference.kinds.significance import SignificanceResult


class KindMethods:
    """The methods come from the registry. The annotations only tell type checkers more than `Any`."""

    breakdown: Callable[..., BreakdownResult]
    cls: Callable[..., ClsResult]
    combine: Callable[..., CombineResult]
    compare: Callable[..., CompareResult]
    contour: Callable[..., ContourResult]
    describe: Callable[..., DescribeResult]
    ensemble: Callable[..., EnsembleResult]
    fit: Callable[..., FitResult]
    gof: Callable[..., GofResult]
    impacts: Callable[..., ImpactsResult]
    information: Callable[..., InformationResult]
    interval: Callable[..., IntervalResult]
    limit: Callable[..., LimitResult]
    posterior: Callable[..., PosteriorResult]
    power: Callable[..., PowerResult]
    scan: Callable[..., ScanResult]
    significance: Callable[..., SignificanceResult]

    def infer(self, kind: str, **options: Any) -> Result:
        raise NotImplementedError


def _method(kind: str, description: str) -> Callable[..., Result]:
    def method(self: KindMethods, **options: Any) -> Result:
        return self.infer(kind, **options)

    method.__name__, method.__qualname__, method.__doc__ = kind, f"Analysis.{kind}", description
    return method


for _kind, _schema in kind_schemas().items():
    setattr(KindMethods, _kind, _method(_kind, _schema.description))
