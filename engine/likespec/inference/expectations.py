"""What a fit expects of each channel, before and after it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from likespec.arrays import Floats, Indices, Mask
from likespec.fit.covariance import FitCovariance
from likespec.fit.objective import Minimum
from likespec.inference.result import result
from likespec.model.build import validation_terms
from likespec.model.predictions import Counted, Uncertainty, WholeChannels
from likespec.model.term import Term, TermData
from likespec.numerics.covariance import Covariance
from likespec.report.tables import Estimate
from likespec.spec.types import CountedChannel
from likespec.stats.study import Study


@result
class ComponentYield:
    prefit: Estimate  # at the spec's values, with the errors of the constraint terms
    postfit: Estimate


@result
class Expectation:
    """All components summed."""

    expected: tuple[float | None, ...]  # by bin
    errors: tuple[float | None, ...]
    total: float | None
    total_error: float | None


@result
class ChannelExpectations:
    before: Expectation
    after: Expectation


def known(value: float) -> float | None:
    return value if math.isfinite(value) else None


@dataclass(frozen=True)
class _Quotable:
    """A covariance that gives NaN for whatever moves with a parameter that has no parabolic error."""

    covariance: Covariance
    is_unknown: Mask

    @property
    def errors(self) -> Floats:
        return self.covariance.errors

    def propagated(self, jacobian: Floats, entries: Indices | None = None) -> Floats:
        is_unknown = self.is_unknown if entries is None else self.is_unknown[entries]
        return np.where(jacobian[:, is_unknown].any(axis=1), np.nan, self.covariance.propagated(jacobian, entries))


class Stages:
    """The points before and after a fit, each with its uncertainty."""

    def __init__(self, study: Study, best: Minimum, covariance: FitCovariance) -> None:
        self._study, self._best, self._covariance = study, best, covariance

    def _both(self) -> list[tuple[Floats, Uncertainty]]:
        study, best = self._study, self._best
        return [
            (np.where(study.objective.free, study.parameters.start, study.start), study.prior_covariance()),
            (best.point, _Quotable(self._covariance, best.interior & ~self._covariance.meaningful)),
        ]

    @cached_property
    def _terms(self) -> list[tuple[Term, TermData]]:
        """With their data. Those of validation channels, which are in no likelihood, come last."""
        study = self._study
        unfitted = validation_terms(study.spec, study.parameters)
        return [*study.likelihood.pairs(study.objective.data), *((term, term.observed) for term in unfitted)]

    def yields(self) -> Mapping[str, Mapping[str, ComponentYield]]:
        study = self._study
        if not any(channel.components for channel in study.spec.channels.values()):
            return {}
        before, after = (self._yields_at(*stage) for stage in self._both())
        return {
            name: {
                part.name: ComponentYield(prefit=before[name, part.name], postfit=after[name, part.name])
                for part in channel.components
            }
            for name, channel in study.spec.channels.items()
            if channel.components and (name, channel.components[0].name) in after
        }

    def _yields_at(self, point: Floats, uncertainty: Uncertainty) -> dict[tuple[str, str], Estimate]:
        return {
            label: Estimate(value=value, error=known(error))
            for term, data in self._terms
            for labels, values, jacobian in term.yields(point, data)
            for label, value, error in zip(
                labels, values.tolist(), uncertainty.propagated(jacobian).tolist(), strict=True
            )
        }

    def channels(self) -> Mapping[str, ChannelExpectations]:
        study, terms = self._study, [term for term, _ in self._terms]
        names = {name for term in terms for name in term.channels}
        channels = [c for name, c in study.spec.channels.items() if name in names and isinstance(c, CountedChannel)]
        if not channels:
            return {}
        groups = list(WholeChannels.of(channels, study.parameters, terms))
        before, after = (
            {name: _expectation(found) for group in groups for name, found in group.at(*stage).items()}
            for stage in self._both()
        )
        return {c.name: ChannelExpectations(before=before[c.name], after=after[c.name]) for c in channels}


def _expectation(counted: Counted) -> Expectation:
    return Expectation(
        expected=tuple(map(known, counted.expected.tolist())),
        errors=tuple(map(known, counted.errors.tolist())),
        total=known(float(counted.expected.sum())),
        total_error=known(counted.total_error),
    )
