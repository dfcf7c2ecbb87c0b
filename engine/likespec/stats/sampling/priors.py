"""The priors of all parameters: those that an inference states, those of constraint terms, and flat ones."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from likespec.arrays import Floats, Indices
from likespec.model.parameters import ParameterTable
from likespec.problems import InferenceError, mistake
from likespec.spec.priors import PriorFormula
from likespec.spec.types import Correlation
from likespec.stats.sampling.densities import Flat, Formula, FormulaShape, Gamma, LogNormal, LogUniform, Normal, Prior

Stated = Mapping[str, Mapping[str, Any]]  # the option `priors`, by the names of entries

_BOX_DRAWS, _LEAST_IN_A_BOX = 200_000, 10_000  # they give the mass within the bounds to 1% or better
_UNCUT_BEYOND = 5.0  # widths between a normal's mean and a bound that cuts off nothing of note


@np.errstate(all="ignore")
def priors_of(
    table: ParameterTable, stated: Stated, entries: Indices, lower: Floats, auxiliary: Mapping[int, float]
) -> list[Prior]:
    """Of these entries. `auxiliary` has the observation of each that has a constraint term."""
    shape_of, formula_of = cache(FormulaShape), cache(Formula)

    def prior(entry: int) -> Prior:
        name, bounds = table.names[entry], (float(lower[entry]), float(table.upper[entry]))
        if table.is_constrained[entry]:
            return _from_constraint(table, entry, bounds, auxiliary[entry])
        ((family, given),) = stated.get(name, {"uniform": {}}).items()
        if family == "normal":
            return Normal(*bounds, given["mean"], given["sigma"], given["sigma"])
        if family == "formula":
            return _checked(formula_of(*bounds, shape_of(given.node), float(table.start[entry])), name, given)
        bounds = max(bounds[0], given.get("min", -math.inf)), min(bounds[1], given.get("max", math.inf))
        if not bounds[0] < bounds[1]:
            raise InferenceError(f"the bounds and the prior of '{name}' leave it no room to vary")
        return (LogUniform if family == "log_uniform" else Flat)(*bounds)

    return list(map(prior, entries.tolist()))


def _checked(prior: Formula, name: str, written: PriorFormula) -> Formula:
    if flaw := prior.flaw():
        raise mistake(written.place, f"the prior of '{name}' {flaw}", "change the formula, or the parameter's bounds")
    return prior


def _from_constraint(table: ParameterTable, entry: int, bounds: tuple[float, float], observed: float) -> Prior:
    constraint: Any = table.owners[entry].constraint
    item = entry - table.span(table.owners[entry].name)[0]
    if constraint.family == "normal":
        return Normal(*bounds, observed, constraint.sigma[item], constraint.upper_sigma[item])
    if constraint.family == "lognormal":
        return LogNormal(*bounds, observed, abs(math.log(constraint.kappa[item])))
    if constraint.family == "poisson":
        return Gamma(max(bounds[0], 0), bounds[1], observed + 1, constraint.count[item])
    raise InferenceError(f"a {constraint.family} constraint term gives '{table.names[entry]}' no prior")


class PriorEnergy:
    """What −ln π has beyond the constraint terms, which the likelihood holds, up to a constant."""

    def __init__(self, priors: Sequence[Prior], is_constrained: Sequence[bool]) -> None:
        normal = [(i, p) for i, p in enumerate(priors) if isinstance(p, Normal) and not is_constrained[i]]
        self._normal = np.array([i for i, _ in normal], dtype=int)
        self._mean, self._precision = np.array([(p.mean, p.above**-2) for _, p in normal]).reshape(-1, 2).T
        # A log-normal constraint term is a density in ln θ, so it lacks the same 1/θ that is a log-uniform prior.
        self._reciprocal = np.flatnonzero([isinstance(prior, LogUniform | LogNormal) for prior in priors])
        self._formulas: dict[FormulaShape, list[int]] = {}
        for i, prior in enumerate(priors):
            if isinstance(prior, Formula):
                self._formulas.setdefault(prior.shape, []).append(i)

    def add(self, values: Floats, energy: Floats, gradient: Floats, curvature: Floats | None = None) -> None:
        """`values`, `gradient` and the Hessian's diagonal `curvature` are (points, parameters), if wanted."""

        def put(columns: Any, level: Floats, slope: Floats, bend: Floats) -> None:
            energy[...] += level.sum(axis=1)
            if gradient.size:
                gradient[:, columns] += slope
            if curvature is not None:
                curvature[:, columns] += bend

        if len(self._normal):
            offset = values[:, self._normal] - self._mean
            put(self._normal, 0.5 * self._precision * offset**2, self._precision * offset, self._precision)
        if len(self._reciprocal):
            x = values[:, self._reciprocal]
            put(self._reciprocal, np.log(x), 1 / x, -1 / x**2)
        for shape, columns in self._formulas.items():
            put(columns, *shape.energy(values[:, columns], 1 if curvature is None else 2))


def log_density(
    table: ParameterTable,
    priors: Mapping[int, Prior],
    correlations: Sequence[Correlation],
    auxiliary: Mapping[int, float],
    point: Floats,
) -> float:
    """ln π at a point, normalised within the bounds. `priors` has those of the free entries."""
    alone, total = dict(priors), 0.0
    for correlation in correlations:
        entries = table.entries(correlation.entries)
        normals: Any = [_from_constraint(table, i, (table.lower[i], table.upper[i]), auxiliary[i]) for i in entries]
        is_free = np.array([alone.pop(entry, None) is not None for entry in entries.tolist()])
        if is_free.any():
            total += _log_correlated(normals, correlation.matrix, is_free, point[entries])
    return total + sum(
        float(prior.log_shape(point[entry : entry + 1])[0]) - prior.log_area for entry, prior in alone.items()
    )


def _log_correlated(normals: Sequence[Normal], correlation: Floats, is_free: Any, values: Floats) -> float:
    """ln of the normal density of the free entries given the fixed ones, over its mass within the bounds."""
    mean, sigma, lower, upper = np.array([(p.mean, p.above, p.lower, p.upper) for p in normals]).T
    precision, pulls = np.linalg.inv(correlation), (values - mean) / sigma
    covariance = np.linalg.inv(own := precision[np.ix_(is_free, is_free)])
    centre = -covariance @ precision[np.ix_(is_free, ~is_free)] @ pulls[~is_free]
    offset, root = pulls[is_free] - centre, np.linalg.cholesky(covariance)
    density = -0.5 * offset @ own @ offset - np.log(np.sqrt(2 * np.pi) * np.diag(root) * sigma[is_free]).sum()
    below, above = (((end - mean) / sigma)[is_free] - centre for end in (lower, upper))
    if not len(cut := np.flatnonzero(np.minimum(-below, above) < _UNCUT_BEYOND * np.sqrt(np.diag(covariance)))):
        return float(density)
    draws = np.random.default_rng(0).multivariate_normal(0 * cut, covariance[np.ix_(cut, cut)], _BOX_DRAWS)
    inside = np.count_nonzero(((draws > below[cut]) & (draws < above[cut])).all(axis=1))
    if inside < _LEAST_IN_A_BOX:
        raise InferenceError("the bounds of correlated nuisances cut off too much of their prior to normalise it")
    return float(density - np.log(inside / _BOX_DRAWS))
