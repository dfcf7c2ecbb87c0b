"""The distribution of the profile likelihood ratio at any tested value within a window, from one set of toys.

Toys are drawn at a few nodes, fitted at all of them, and weighted to the tested value. A toy's ratio and its weight
are smooth in that value, so both are interpolated between the nodes. Enumerated outcomes are fitted exactly instead.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats, Indices
from likespec.fit.fisher import moving_steps
from likespec.fit.minimize import minimize
from likespec.fit.objective import Objective
from likespec.model.term import Dataset
from likespec.problems import InferenceError
from likespec.stats.profile import Profile
from likespec.stats.study import Study
from likespec.stats.toys.engine import chunk_size, failed_rows, report_failures, run_toys, unfitted_toys
from likespec.stats.toys.mixture import Mixture, Strata
from likespec.stats.toys.outcomes import all_outcomes
from likespec.stats.toys.statistics import LogLikelihoods, ProfileRatios, log_likelihood
from likespec.stats.toys.tails import FIRST_TOYS

_STENCIL = 6
_MOST_DOUBT = 0.05  # the share of all weight that may depend on the degree of the interpolation
_HEAVIEST = 2.0  # ln of a weight, which at a node is at most 0
_UNWEIGHTED_NODES = 3  # a distribution changes far more slowly with the tested value than a toy's weight does
_LARGE = 1e4  # stands in for an infinite ratio between two nodes
_NOISE_SIGMAS = 4  # standard errors by which the sum of the weights may be off by chance
_NEAR_BOUND = 100  # widths of a window; a bound farther away does not bend ln L within it
_NODE_SPACING, _MOST_SPREAD = 0.4, 16  # in √distance from a bound, over that of the nearest node; and the most nodes


class Slice(NamedTuple):
    """The belt at one tested value. Entry 0 of `best` and `ratio` belongs to the observed data."""

    best: Floats
    ratio: Floats
    log_weights: Floats  # a row for the tested value, and one for the first of the other truths if there are any


class Belt(ABC):
    is_exact: bool
    size: int  # toys or outcomes
    scan_points = 24  # at which a window is tested
    strata: Strata | None = None

    @abstractmethod
    def at(self, value: float) -> Slice: ...

    @abstractmethod
    def extend(self, total: int) -> None:
        """Have this many toys in all."""

    @abstractmethod
    def report(self, tail: float = 1.0) -> None:
        """Add notes to the study. Fails if a tail of this probability is in doubt."""

    def gaps(self) -> list[float]:
        """The values between nodes at which the weights are not to be trusted."""
        return []


def make_belt(
    study: Study,
    profile: Profile,
    nodes: Sequence[float],
    others: Sequence[Floats],
    seed: int | None,
    has_band: bool = False,
) -> Belt:
    """`others` are further truths: first a hypothesis to weight to, then any that help to fill its tail.

    A band rests on the quantiles of that hypothesis, which then gets as many toys as all nodes together.
    """
    tested = np.array([profile.at(node).point for node in nodes])
    objective = profile.best.objective
    if (position := profile.position) is not None:  # there may be no fit at a node, and the model may end at `lower`
        tested[:, position], objective = nodes, objective.bounded(position, profile.lower)
    ratios = ProfileRatios(objective.free, objective.lower, profile.coordinate, tested, np.array([*tested, *others]))
    outcomes = all_outcomes(profile.best.objective, ratios.truths)
    if outcomes is not None:
        belt = _Enumerated(study, profile, outcomes, ratios)
        if belt.is_sound:
            return belt
    if any(moving_steps(objective, point).any() for point in tested):
        return _Unweighted(study, profile, ratios, np.array(nodes, dtype=float), seed)
    count, parts = len(nodes), np.ones(len(ratios.truths))
    parts[count : count + has_band] = count
    contrast = ((count - 1) // 2, count) if others else (count - 1, 0) if count > 1 else None
    drawn, mixture = _Drawn, Mixture(ratios.truths, parts, contrast, favours_tail=has_band)
    if len(objective.open_choices):
        drawn, mixture = _Reweighted, replace(mixture, contrast=None)
    return drawn(study, profile, ratios, np.array(nodes, dtype=float), mixture, seed)


class _Enumerated(Belt):
    is_exact = True

    def __init__(self, study: Study, profile: Profile, outcomes: Objective, ratios: ProfileRatios) -> None:
        self._study, self._profile = study, profile
        (observed,), (others,) = profile.best.objective.data, outcomes.data
        self._all, self.size = outcomes.on(Dataset([observed.followed_by([others])])), outcomes.data.size
        self._best = minimize(self._all, profile.best.point)
        profile.coordinate.keep_in_range(self._best)
        self._best.points[0], self._best.values[0] = profile.best.point, profile.best.value
        self._constant = outcomes.likelihood.constant(profile.best.point, self._all.data)
        self._other = [self._log_probabilities(truth) for truth in ratios.truths[len(ratios.tested) :][:1]]
        self.is_sound = bool(self._best.converged.all())

    def _log_probabilities(self, truth: Floats) -> Floats:
        return (log_likelihood(self._all, truth) - self._constant)[1:]

    def at(self, value: float) -> Slice:
        profile, has_nuisances = (
            self._profile,
            self._all.free.sum() > 1 or self._all.choices or self._profile.position is None,
        )
        truth = (profile.at(value) if has_nuisances else profile.centre).point.copy()
        if profile.position is not None:
            truth[profile.position] = value
        depths = profile.coordinate.held_fits(self._all, truth, truth).values
        if np.isnan(depths).any():
            raise InferenceError(f"with '{profile.name}' held at {value:.6g}, some possible counts cannot be fitted")
        tested = self._log_probabilities(truth) if has_nuisances else -(depths + self._constant)[1:]
        ratio = np.maximum(2 * (depths - self._best.values), 0)
        return Slice(profile.coordinate.values(self._best.points), ratio, np.array([tested, *self._other]))

    def extend(self, total: int) -> None:
        pass

    def report(self, tail: float = 1.0) -> None:
        self._study.notes.append(EXACT_NOTE)


EXACT_NOTE = "the possible counts are few, so their probabilities were summed exactly in place of toys"


class _Drawn(Belt):
    is_exact = False

    def __init__(
        self, study: Study, profile: Profile, ratios: ProfileRatios, nodes: Floats, mixture: Mixture, seed: int | None
    ) -> None:
        self._study, self._profile, self._ratios, self._values = study, profile, ratios, nodes
        self._mixture, self._seed = mixture, seed
        self._origin = nearest_bound(profile, nodes.min(), nodes.max())
        self._nodes = self._coordinate(nodes)
        observed = [profile.centre.at, *(profile.at(node).delta for node in nodes.tolist())]
        self._rows = np.array([observed + [0.0] * (len(ratios.truths) + 2)])
        self.size = 0

    def _coordinate(self, value: Floats | float) -> Floats:
        """Near a bound ln L goes as the logarithm of the distance, which polynomials in its root follow well."""
        return np.asarray(value) if math.isinf(self._origin) else np.sqrt(np.abs(value - self._origin))

    def extend(self, total: int) -> None:
        if total <= self.size:
            return
        study, mixture, count, truth = self._study, self._mixture, len(self._nodes), self._ratios.truths[0]
        more = total - self.size
        drawn = run_toys(study, self._ratios, truth, more, seed=self._seed, stream=0, first=self.size, draw=mixture)
        self._rows, self.size = np.vstack([self._rows, drawn]), total
        self._numbers = np.flatnonzero(~failed_rows(self._rows[1:]))  # of the toys that are kept
        kept = self._rows[np.append(0, 1 + self._numbers)]
        log_likelihoods, (places, sizes) = kept[1:, 1 + count : -2], kept[1:, -2:].T
        self._log_density, self._log_sizes = mixture.log_density(log_likelihoods), np.log(sizes)
        log_weights = log_likelihoods - self._log_density[:, None]
        self._best, self._other = kept[:, 0], log_weights[:, count : count + 1].T
        self._statistics, self._weights = _table(kept[:, 1 : 1 + count]), _table(log_weights[:, :count])
        self.strata = Strata(self._numbers // chunk_size(study.objective, truth), places, sizes)

    def report(self, tail: float = 1.0) -> None:
        report_failures(self._study, self._rows[1:], tail)

    def at(self, value: float) -> Slice:
        ratio, tested = self._interpolated(self._statistics, value), self._interpolated(self._weights, value)
        weights = np.vstack([np.minimum(tested, _HEAVIEST), self._other]) + self._log_sizes
        return Slice(self._best, np.maximum(ratio, 0), weights)

    def _log_likelihoods(self, points: Floats, toys: int) -> Floats:
        """Of so many toys that are neither sorted nor fitted."""
        plain, truth = replace(self._mixture, contrast=None), self._ratios.truths[0]
        found = unfitted_toys(self._study, LogLikelihoods(points), truth, toys, seed=self._seed, stream=0, draw=plain)
        return found[:, : len(points)]

    def _trial_weights(self, *points: Floats) -> Floats:
        """Their logarithms, which take no fit: a column for each truth, and then for each of these points."""
        truths = self._ratios.truths
        found = self._log_likelihoods(np.vstack([truths, *points]), FIRST_TOYS)
        return found - self._mixture.log_density(found[:, : len(truths)])[:, None]

    def _middles(self) -> list[float]:
        return ((self._values[1:] + self._values[:-1]) / 2).tolist()

    def gaps(self) -> list[float]:
        """Where a nuisance moves fast, polynomials of two degrees give different weights. Where outcomes become
        possible that no node can give, the weights fall short of their sum, which is the number of toys at a node.
        """

        def is_gap(value: float) -> bool:
            usual, rough = (np.exp(self._interpolated(table, value, n)) for n in (_STENCIL, lower))
            is_smooth = np.abs(usual - rough).sum() < _MOST_DOUBT * min(usual.sum(), rough.sum())
            return not (self._is_whole(usual) and is_smooth)

        table, lower = _table(self._trial_weights()[:, : len(self._nodes)]), min(len(self._nodes), _STENCIL) - 1
        return list(filter(is_gap, self._middles()))

    def _is_whole(self, weights: Floats) -> bool:
        each, noise = len(weights) / self._mixture.parts.sum(), _NOISE_SIGMAS * np.sqrt(len(weights)) * weights.std()
        return bool(abs(weights.sum() - each) < _MOST_DOUBT * each + noise)

    def _interpolated(self, table: tuple[Floats, Indices], value: float, stencil: int = _STENCIL) -> Floats:
        columns, irregular = table
        if len(self._nodes) == 1:
            return columns[:, 0]
        at = float(self._coordinate(value))
        values, line = columns @ _lagrange(self._nodes, at, stencil), _lagrange(self._nodes, at, 2)
        values[irregular] = np.clip(columns[irregular], -_LARGE, _LARGE) @ line
        return values


def _table(columns: Floats) -> tuple[Floats, Indices]:
    """A column for every node, and the rows with an infinite entry, which polynomials cannot interpolate."""
    return columns, np.flatnonzero(np.isinf(columns).any(axis=1))


class _Reweighted(_Drawn):
    """The truth jumps where another choice becomes the best, so no weight can be interpolated.

    The same toys are drawn again and weighted to each value. That costs little beside their fits if none are sorted.
    """

    def at(self, value: float) -> Slice:
        best, ratio, weights = super().at(value)
        if value not in self._values and math.isfinite((observed := self._profile.at(value)).delta):
            exact = self._log_likelihoods(observed.point[None], self.size)[self._numbers, 0] - self._log_density
            ratio[0], weights[0] = observed.delta, np.minimum(exact, _HEAVIEST)
        return Slice(best, ratio, weights)

    def gaps(self) -> list[float]:
        middles = [value for value in self._middles() if math.isfinite(self._profile.at(value).delta)]
        found = self._trial_weights(*(self._profile.at(value).point for value in middles))
        weights = np.exp(np.minimum(found[:, len(self._ratios.truths) :], _HEAVIEST)).T
        return [value for value, some in zip(middles, weights, strict=True) if not self._is_whole(some)]


class _Unweighted(Belt):
    """Where a step moves, a toy's weight and its ratio jump with the tested value, but not their distribution.

    So toys are fitted only at the node where they are drawn, and between two nodes their distributions are mixed.
    """

    is_exact = False
    scan_points = 120  # the observed ratio jumps at each event that the step passes

    def __init__(self, study: Study, profile: Profile, ratios: ProfileRatios, nodes: Floats, seed: int | None) -> None:
        self._study, self._profile, self._seed = study, profile, seed
        order = np.argsort(nodes)
        kept = order[np.unique(np.linspace(0, len(nodes) - 1, _UNWEIGHTED_NODES).astype(int))]
        self._nodes, self._tested = nodes[kept], ratios.tested[kept]
        # The profile ends where an observed event becomes impossible, but a toy's need not.
        self._ratios = replace(ratios, lower=profile.best.objective.lower, truths=ratios.truths[:0])
        self._others = ratios.truths[len(ratios.tested) :][:1]
        self._rows = np.empty((0, 4))  # the node, the hypothesis, the best value and the ratio
        self._each = self.size = 0

    def extend(self, total: int) -> None:
        """All nodes use the same random numbers, so that p is smooth along them and each counts in full."""
        more = math.ceil(total / (1 + len(self._others))) - self._each
        if more <= 0:
            return
        for node, tested in enumerate(self._tested):
            ratios = replace(self._ratios, tested=tested[None])
            for which, truth in enumerate([tested, *self._others]):
                rows = run_toys(self._study, ratios, truth, more, seed=self._seed, stream=which, first=self._each)
                self._rows = np.vstack([self._rows, np.column_stack([np.tile([node, which], (more, 1)), rows])])
        self._each += more
        self.size = self._each * (1 + len(self._others))

    def report(self, tail: float = 1.0) -> None:
        report_failures(self._study, self._rows, tail)

    def at(self, value: float) -> Slice:
        nodes = self._nodes
        place = float(np.interp(value, nodes, np.arange(len(nodes))))
        below, share = int(place), place % 1
        # Each toy is taken at one of the two nodes, so that the toys of the mixture stay independent.
        rows = self._rows[self._rows[:, 0] == below]
        if share:
            is_above = np.arange(len(rows)) * (math.sqrt(5) - 1) / 2 % 1 < share
            rows = np.where(is_above[:, None], self._rows[self._rows[:, 0] == below + 1], rows)
        node, which, best, ratio = rows[~failed_rows(rows)].T
        weights = np.where(which == np.arange(1 + len(self._others))[:, None], 0, -np.inf)
        best = np.append(self._profile.centre.at, best + value - nodes[node.astype(int)])
        return Slice(best, np.append(self._profile.at(value).delta, ratio), weights)


def _lagrange(nodes: Floats, at: float, count: int) -> Floats:
    """The weights of the polynomial through the nearest nodes."""
    weights, near = np.zeros(len(nodes)), np.argsort(np.abs(nodes - at))[:count]
    for node in near:
        rest = nodes[near[near != node]]
        weights[node] = np.prod((at - rest) / (nodes[node] - rest))
    return weights


def nearest_bound(profile: Profile, low: float, high: float) -> float:
    """The parameter's bound that is nearest to a window without touching it; inf if none is near."""
    gaps = {profile.lower: low - profile.lower, profile.upper: profile.upper - high}
    near = [bound for bound, gap in gaps.items() if 0 < gap < _NEAR_BOUND * (high - low)]
    return min(near, key=gaps.__getitem__, default=math.inf)


def spread_nodes(profile: Profile, near: float, far: float, least: int) -> list[float]:
    """Nodes from `near` to `far`, closer together towards a bound."""
    origin = nearest_bound(profile, min(near, far), max(near, far))
    if math.isinf(origin):
        return np.linspace(near, far, least).tolist()
    roots = np.sqrt(np.abs(np.array([near, far]) - origin))
    count = min(max(least, math.ceil(np.ptp(roots) / roots.min() / _NODE_SPACING) + 1), _MOST_SPREAD)
    inner = origin + math.copysign(1, near - origin) * np.linspace(roots[0], roots[1], count)[1:-1] ** 2
    return [near, *inner.tolist(), far]
