"""−ln (likelihood × prior) over the free parameters, summed over the choices of discrete ones."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from likespec.arrays import Floats, Mask
from likespec.expressions import Differentiator, Node
from likespec.expressions.integrals import lower_integrals
from likespec.fit.minimize import minimize
from likespec.fit.objective import Objective
from likespec.model.choices import alternatives_of, with_values
from likespec.model.derived import Derived
from likespec.model.term import Evaluation, Order
from likespec.problems import InferenceError
from likespec.stats.sampling.coordinates import Coordinates
from likespec.stats.sampling.mixture import log_sum
from likespec.stats.sampling.priors import PriorEnergy, Stated, log_density, priors_of
from likespec.stats.study import Study

MAX_PARAMETERS = 1000  # the chains' whitening is a dense matrix, and their draws must fit in memory
MAX_SUMMED = 256  # combinations of choices, each of which is evaluated at every point
_MOST_RIVALS = 8  # other minima of the likelihood from which modes are sought


class Posterior:
    """`values` are (points, free parameters). `is_nonnegative` keeps the parameter of interest at 0 or above.

    Parameters that only the `reported` definitions use are varied too, and so follow their priors.
    """

    def __init__(
        self, study: Study, stated: Stated, is_nonnegative: bool = False, reported: Iterable[Node] = ()
    ) -> None:
        _require_probability(study)
        self.study, self.likelihood, table, objective = study, study.likelihood, study.parameters, study.objective
        self.is_idle = study.setting.idle & table.entries_in(reported)  # over all entries; discrete ones count as fixed
        alternatives = alternatives_of(study.likelihood)
        self.discrete = np.union1d(objective.open_choices, np.flatnonzero(self.is_idle & table.fixed))
        if (count := alternatives.count(self.discrete)) > MAX_SUMMED:
            raise InferenceError(f"a posterior sums over at most {MAX_SUMMED} combinations of choices, not {count:,}")
        combinations = alternatives.every(study.start, self.discrete)
        self.bases = np.array([with_values(study.start, self.discrete, values) for values in combinations])
        self._chosen = [objective.chosen_at(base) for base in self.bases]
        is_free = np.array([chosen.free for chosen in self._chosen]) | (self.is_idle & ~table.fixed)
        self.entries = np.flatnonzero(is_free.any(axis=0))
        if len(self.entries) > MAX_PARAMETERS:
            raise InferenceError(
                f"a posterior has at most {MAX_PARAMETERS:,} free parameters, not {len(self.entries):,}"
            )
        self.names = [table.names[entry] for entry in self.entries]
        self.is_optional = ~is_free[:, self.entries].all(axis=0)
        self.is_constrained = table.is_constrained[self.entries]
        self.poi = self.names.index(study.poi_name) if study.poi_name in self.names else None
        lower, self.positive = objective.lower.copy(), None
        if is_nonnegative and study.poi_name in study.spec.definitions:
            self.positive = Derived(study.spec.definitions[study.poi_name], table)
        elif is_nonnegative and (self.poi is None or objective.upper[self.entries[self.poi]] <= 0):
            raise InferenceError(
                f"a limit needs '{study.poi_name}' to vary above 0, and the likelihood to depend on it"
            )
        elif is_nonnegative:
            lower[table.index[study.poi_name]] = max(lower[table.index[study.poi_name]], 0)
        pairs = self.likelihood.pairs(objective.data)
        self._auxiliary = {entry: value for term, data in pairs for entry, value in term.auxiliary(data).items()}
        self.priors = priors_of(table, stated, self.entries, lower, self._auxiliary)
        self.lower, self.upper = np.array([(prior.lower, prior.upper) for prior in self.priors]).reshape(-1, 2).T
        self._prior = PriorEnergy(self.priors, self.is_constrained.tolist())
        # The constants of the channels, which may differ between choices, and the prior of each combination.
        constants = np.array([_channel_constant(*pair) for pair in zip(self._chosen, self.bases, strict=True)])
        self._constants, self._common = constants - constants.min(), constants.min() + math.log(count)

    def points(self, values: Floats, bases: Floats) -> Floats:
        """With all entries, of which `bases` has those that are not free."""
        if len(self.entries) == bases.shape[-1]:
            return values
        points = np.array(np.broadcast_to(bases, (len(values), bases.shape[-1])))
        points[:, self.entries] = values
        return points

    def _of_choice(self, choice: int, values: Floats, order: Order) -> list[Floats]:
        chosen, points, parts = self._chosen[choice], self.points(values, self.bases[choice]), []
        for rows in chosen.in_parts(np.arange(len(points)), order):
            total = chosen.likelihood.evaluate(points[rows[0] : rows[-1] + 1], chosen.data, order)
            gradient = total.gradient[:, self.entries] if order and points is not values else total.gradient
            hessian = [total.hessian.among(self.entries)] if order > Order.GRADIENT else []
            parts.append([total.value + self._constants[choice], gradient, *hessian])
        return parts[0] if len(parts) == 1 else [np.concatenate(part) for part in zip(*parts, strict=True)]

    def energy_under(self, choice: int, values: Floats) -> Floats:
        return self._of_choice(choice, values, Order.VALUE)[0]

    def is_negative(self, choice: int, values: Floats) -> Mask:
        """Where a definition that must not be negative is."""
        if not self.positive:
            return np.zeros(len(values), dtype=bool)
        is_positive = self.positive.values(self.points(values, self.bases[choice])) >= 0
        return ~np.broadcast_to(is_positive, len(values))

    def log_shares(self, values: Floats) -> Floats:
        """ln of the probability of each combination of choices, as (combinations, points)."""
        logs = -np.array([self.energy_under(choice, values) for choice in range(len(self.bases))])
        logs[np.array([self.is_negative(choice, values) for choice in range(len(self.bases))])] = -np.inf
        return logs - log_sum(logs)

    def evaluate(
        self, values: Floats, order: Order, choice: int | None = None, is_walled: bool = False
    ) -> list[Floats]:
        """The energy and its gradient, and from `Order.GAUSS_NEWTON` the mean of the choices' Hessians.

        With `is_walled`, the energy is infinite where a definition that must not be negative is.
        """
        found = []
        for some in range(len(self.bases)) if choice is None else [choice]:
            found.append(self._of_choice(some, values, order))
            if is_walled and self.positive:
                found[-1][0][self.is_negative(some, values)] = np.inf
        total = found[0]
        if len(found) > 1:
            energies, *derivatives = (np.array(part) for part in zip(*found, strict=True))
            shares = np.exp((energy := -log_sum(-energies)) - energies)
            total = [energy, *(np.einsum("cn,cn...->n...", shares, np.nan_to_num(part)) for part in derivatives)]
        self._prior.add(values, total[0], total[1], np.einsum("tii->ti", total[2]) if order > Order.GRADIENT else None)
        return total

    def log_evidence(self, log_integral: float, values: Floats) -> float:
        """From ln ∫ exp(−energy). That lacks a constant, which any one point within the priors gives."""
        point, data = self.points(values[None], self.bases[0]), self.study.objective.data
        total = Evaluation(point, Order.VALUE)
        for term, part in self.likelihood.pairs(data):
            if not term.channels:
                term.add(point, part, total)
        self._prior.add(values[None], total.value, np.zeros((1, len(values))))
        priors, correlations = dict(zip(self.entries.tolist(), self.priors, strict=True)), self.study.spec.correlations
        normalised = log_density(self.study.parameters, priors, correlations, self._auxiliary, point[0])
        return float(log_integral - self._common + total.value[0] + normalised)

    @cached_property
    def is_linear(self) -> bool:
        """Whether the parameters without a constraint term enter the model linearly, all together."""
        table, differentiate = self.study.parameters, Differentiator()
        is_loose = np.zeros(len(table), dtype=bool)
        is_loose[self.entries[~self.is_constrained]] = True
        terms = [term for chosen in self._chosen for term in chosen.likelihood.terms]
        if any(term.measurements is None and term.is_sum_of_squares for term in terms):  # its σ is fitted
            return False
        for node in lower_integrals({node: None for term in terms for node in term.formulas()}):
            slopes = [
                differentiate(node, symbol) for symbol in node.symbols if is_loose[table.entries_in([symbol])].any()
            ]
            if is_loose[table.entries_in(slopes)].any():
                return False
        return not self.likelihood.penalties

    @cached_property
    def starts(self) -> Floats:
        """The minima of the likelihood within the priors' ranges, and the spec's values."""
        objective, start = self.study.objective, self.study.start
        lower, upper = objective.lower.copy(), objective.upper.copy()
        lower[self.entries], upper[self.entries] = self.lower, self.upper
        for entry, prior in zip(self.entries, self.priors, strict=True):
            # Where only a prior stops a parameter from running away, a fit would follow it for long.
            if (
                math.isinf(prior.upper - prior.lower)
                and not self.study.parameters.is_constrained[entry]
                and prior.is_proper
            ):
                low, high = prior.reach
                lower[entry], upper[entry] = max(low, prior.lower), min(high, prior.upper)
        objective = replace(objective, lower=lower, upper=upper)
        found = [start := objective.within_bounds(start)]
        try:
            minima = minimize(objective, start)
            found = [minima.best.point, *(rival.point for rival in minima.rivals()[:_MOST_RIVALS]), start]
        except InferenceError:
            pass  # a posterior may exist without a best fit
        return np.clip(np.array(found)[:, self.entries], self.lower, self.upper)

    @cached_property
    def sizes(self) -> Floats:
        """The order of magnitude of each parameter, as far as the spec tells."""
        size = np.abs(self.starts[-1])
        return np.minimum(np.where(size > 0, size, 1), self.upper - self.lower)


def _channel_constant(chosen: Objective, point: Floats) -> float:
    pairs = chosen.likelihood.pairs(chosen.data)
    return sum(float(term.constant(point, data)[0]) for term, data in pairs if term.channels)


def _require_probability(study: Study) -> None:
    study.require_likelihood("a posterior")
    for name in (name for term in study.likelihood.terms for name in term.channels):
        if getattr(study.spec.channels[name], "column_errors", None):
            raise InferenceError(
                f"channel '{name}' fits the true values of its columns with errors, where a posterior must integrate "
                "over them; declare them as a vector nuisance with a normal constraint term"
            )


class Target:
    """The posterior's density in some coordinates, under all choices or one."""

    def __init__(self, posterior: Posterior, coordinates: Coordinates, choice: int | None = None) -> None:
        self.posterior, self.coordinates, self._choice = posterior, coordinates, choice

    def energy(self, points: Floats, is_walled: bool = False) -> tuple[Floats, Floats]:
        """−ln p and its gradient, by default whatever the sign of the quantity of interest."""
        posterior, curved = self.posterior, self.coordinates.curved
        values, log_jacobian, slope, bend, _ = self.coordinates.mapped(points)
        energy, gradient = posterior.evaluate(values, Order.GRADIENT, self._choice, is_walled)
        energy -= log_jacobian
        gradient[:, curved] = gradient[:, curved] * slope - bend
        is_valid = np.isfinite(gradient.sum(axis=1))
        # A path may stray beyond a wall and come back, so there it keeps its gradient.
        gradient[~(is_valid & (np.isfinite(energy) | bool(is_walled and posterior.positive)))] = 0
        is_valid &= np.isfinite(energy) & ((values >= posterior.lower) & (values <= posterior.upper)).all(axis=1)
        return np.where(is_valid, energy, np.inf), gradient

    def __call__(self, points: Floats) -> tuple[Floats, Floats]:
        return self.energy(points, is_walled=True)

    def slopes(self, points: Floats) -> Floats:
        """dθ/dv."""
        slopes = np.ones(points.shape)
        slopes[:, self.coordinates.curved] = self.coordinates.mapped(points).slope
        return slopes

    def derivatives(self, points: Floats) -> tuple[Floats, Floats]:
        """The gradient and the Hessian."""
        curved, slopes = self.coordinates.curved, self.slopes(points)
        values, _, _, bend, stiffness = self.coordinates.mapped(points)
        _, gradient, hessian = self.posterior.evaluate(values, Order.HESSIAN, self._choice)
        gradient, hessian = gradient * slopes, hessian * slopes[:, :, None] * slopes[:, None]
        hessian[:, curved, curved] += gradient[:, curved] * bend + stiffness
        gradient[:, curved] -= bend
        return np.nan_to_num(gradient, posinf=0, neginf=0), hessian
