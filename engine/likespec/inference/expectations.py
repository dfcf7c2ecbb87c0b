"""What a fit expects of each channel, before and after it."""

import enum
import math
from collections.abc import Container, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from likespec.arrays import Floats, Indices, Mask
from likespec.fit.covariance import FitCovariance
from likespec.fit.objective import Minimum
from likespec.inference.result import result
from likespec.model.build import validation_terms
from likespec.model.predictions import Counted, Uncertainty, WholeChannels
from likespec.model.term import Term, TermData, Yields
from likespec.numerics.covariance import Covariance
from likespec.report.tables import Estimate
from likespec.spec.types import Channel, CountedChannel, UnbinnedChannel
from likespec.stats.study import Study


class _Sum(enum.Enum):
    TOTAL = enum.auto()
    BACKGROUND = enum.auto()


_Label = tuple[str, str | _Sum]  # a channel, and one of its components or a sum of them


@result
class ComponentYield:
    prefit: Estimate  # at the spec's values, with the errors of the constraint terms
    postfit: Estimate


@result
class ChannelTotals:
    """Sums over components, whose errors take their correlations into account."""

    total: ComponentYield
    background: ComponentYield | None = None
    data: float | None = None  # if they are the observed ones, are all open, and cover what the yields do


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

    @cached_property
    def _yields(self) -> dict[_Label, ComponentYield]:
        if not any(channel.components for channel in self._study.spec.channels.values()):
            return {}
        before, after = (self._yields_at(*stage) for stage in self._both())
        return {label: ComponentYield(prefit=before[label], postfit=after[label]) for label in after}

    def _channels_with_yields(self) -> list[Channel]:
        return [c for c in self._study.spec.channels.values() if (c.name, _Sum.TOTAL) in self._yields]

    def yields(self) -> Mapping[str, Mapping[str, ComponentYield]]:
        return {
            channel.name: {part.name: self._yields[channel.name, part.name] for part in channel.components}
            for channel in self._channels_with_yields()
        }

    def totals(self) -> Mapping[str, ChannelTotals]:
        return {
            channel.name: ChannelTotals(
                total=self._yields[channel.name, _Sum.TOTAL],
                background=self._yields.get((channel.name, _Sum.BACKGROUND)),
                data=None if self._study.setting.is_asimov or channel.hides_data else _observed_total(channel),
            )
            for channel in self._channels_with_yields()
        }

    def _yields_at(self, point: Floats, uncertainty: Uncertainty) -> dict[_Label, Estimate]:
        channels = self._study.spec.channels.values()
        backgrounds = {(c.name, part.name) for c in channels for part in c.components if part.role == "background"}
        batches = (some for term, data in self._terms for some in term.yields(point, data))
        return {
            label: Estimate(value=value, error=known(error))
            for some in batches
            for labels, values, jacobian in (some, _sums(some, backgrounds))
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


def _sums(yields: Yields, backgrounds: Container[tuple[str, str]]) -> tuple[list[_Label], Floats, Floats]:
    members: dict[_Label, list[int]] = {}
    for row, (channel, component) in enumerate(yields.labels):
        members.setdefault((channel, _Sum.TOTAL), []).append(row)
        if (channel, component) in backgrounds:
            members.setdefault((channel, _Sum.BACKGROUND), []).append(row)
    values, jacobian = (np.array([part[rows].sum(axis=0) for rows in members.values()]) for part in yields[1:])
    return list(members), values, jacobian


def _observed_total(channel: Channel) -> float | None:
    """What a channel's yields are to be compared with. Those of repeats are for one of them."""
    match channel:
        case CountedChannel(counts=counts) if counts is not None and channel.fitted_bins.all():
            return float(counts.mean() if channel.has_repeats else counts.sum())
        case UnbinnedChannel(fit_ranges=None, weights=weights):
            return float(len(channel.events[channel.column_names[0]]) if weights is None else weights.sum())
    return None
