"""Starts for many toys of few parameters, which lie so close to their minima that one evaluation confirms them.

All toys share the expected counts ν(θ). Within a few errors of one point, those are a cubic polynomial to many digits,
and the counts of all toys then follow from one matrix product. Nothing that is reported comes from the polynomial.
"""

import itertools
from functools import cache
from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats, Indices
from likespec.fit.objective import Fits, Objective
from likespec.fit.search.landscape import landscape_of
from likespec.fit.solvers.bfgs import batch_bfgs
from likespec.model.term import UNRELAXED, Evaluation, Order
from likespec.numerics.curvature import SLIGHT_DAMPING, Curvature

_MOST_PARAMETERS = 6  # a cubic in so many has 84 coefficients for each bin
_FEWEST_FITS = 200  # fewer do not repay the evaluations that the polynomial takes
_FEWEST_BINS = 10  # nor do fewer bins, whose exact evaluation is as cheap
_LEAST_RATE = 10.0  # in every bin; with fewer counts the toys' Hessians differ too much from the expected one
_SPREAD = 2.0  # of the points that the polynomial is fitted to, in errors
_POINTS_FOR_A_COEFFICIENT = 2
_MOST_STEPS = 8
_LAST_STEP = 2e-3  # in errors; each step is some twenty times shorter than the one before
_DEGREE = 3


class _Cubic(NamedTuple):
    """Monomials by rising degree. Each but the first is that at `parents` times the coordinate at `factors`."""

    parents: Indices
    factors: Indices
    ends: list[int]  # of those of each degree
    raised: Indices  # [j, m]: the monomial m times coordinate j, for m below the highest degree
    powers: Floats  # [j, m]: of coordinate j in that

    def at(self, coordinates: Floats) -> Floats:
        """(coordinates, points) to (monomials, points)."""
        monomials = np.ones((self.ends[-1], coordinates.shape[1]))
        for first, end in itertools.pairwise(self.ends):
            np.multiply(monomials[self.parents[first:end]], coordinates[self.factors[first:end]], monomials[first:end])
        return monomials


@cache
def _cubic(size: int) -> tuple[_Cubic, Floats, Floats]:
    """With the points at which to evaluate a function, and the matrix that gives its coefficients by least squares."""
    degrees = [list(itertools.combinations_with_replacement(range(size), degree)) for degree in range(_DEGREE + 1)]
    index = {monomial: at for at, monomial in enumerate(itertools.chain(*degrees))}
    lower = list(itertools.chain(*degrees[:-1]))
    cubic = _Cubic(
        np.array([index[monomial[:-1]] for monomial in index]),
        np.array([monomial[-1] if monomial else 0 for monomial in index]),
        list(itertools.accumulate(map(len, degrees))),
        np.array([[index[tuple(sorted((*monomial, j)))] for monomial in lower] for j in range(size)]),
        np.array([[monomial.count(j) + 1.0 for monomial in lower] for j in range(size)]),
    )
    nodes = _SPREAD * np.random.default_rng(0).standard_normal((size, _POINTS_FOR_A_COEFFICIENT * len(index)))
    return cubic, nodes, np.linalg.pinv(cubic.at(nodes))


def fits_by_polynomial(objective: Objective, points: Floats) -> Fits:
    """The fits that converge this way take the place of their `points`. The others keep those, and have no values."""
    fits = Fits(points, np.full(len(points), np.nan), np.zeros(len(points), dtype=bool))
    if _is_suited(objective, points) and (approached := _approached(objective, points)):
        ends, rows, shared = approached
        batch_bfgs(objective, rows, fits._replace(points=ends), shared)
        points[fits.converged] = ends[fits.converged]
    return fits


def _is_suited(objective: Objective, points: Floats) -> bool:
    """Many smooth fits of one model, with no other valley that they might be led into."""
    likelihood, free = objective.likelihood, objective.free
    if len(points) < _FEWEST_FITS or np.count_nonzero(free) > _MOST_PARAMETERS or objective.minimizer != "newton":
        return False
    if objective.choices or objective.relaxation is not UNRELAXED or likelihood.not_a_likelihood:
        return False
    if likelihood.has_moving_breaks or likelihood.has_floors or len(objective.kinked_at_zero):
        return False
    holds_alike = not np.ptp(points[:, likelihood.used & ~free], axis=0).any()
    return holds_alike and not (landscape_of(likelihood).suspects & free).any()


def _approached(objective: Objective, points: Floats) -> tuple[Floats, Indices, Curvature] | None:
    """Where steps −H⁻¹g on the polynomial end, the rows that have settled within bounds, and the H of them all."""
    likelihood, free = objective.likelihood, objective.free
    centre, pairs = np.where(free, points.mean(axis=0), points[0]), list(likelihood.pairs(objective.data))
    binned, others = ([pair for pair in pairs if bool(pair[0].channels) is wanted] for wanted in (True, False))
    rates = [term.poisson_rates(centre[None]) for term, _ in binned]
    sizes = [some.size if some is not None and (some >= _LEAST_RATE).all() else 0 for some in rates]
    if not all(sizes) or sum(sizes) < _FEWEST_BINS:
        return None
    shared = objective.on(likelihood.asimov(centre)).at(centre, Order.GAUSS_NEWTON).curvature
    if not (shared.diagonal[free].all() and (factor := shared.factor(free, SLIGHT_DAMPING)).is_positive):
        return None
    root = factor.covariance().whole_root()
    cubic, nodes, projection = _cubic(root.width)
    probes = centre + root.coloured(nodes.T)
    probed = [some for term, _ in binned if (some := term.poisson_rates(probes)) is not None]
    coefficients = np.hstack(probed).T @ projection  # (bins, monomials)
    counts = np.vstack(
        [np.broadcast_to(part.T, (part.shape[1], len(points))) for part in (t.counts(d) for t, d in binned)]
    )
    totals, where = coefficients.sum(axis=0)[:, None], np.zeros((root.width, len(points)))
    for _ in range(_MOST_STEPS):
        monomials = cubic.at(where)
        ratios = coefficients @ monomials
        slopes = totals - coefficients.T @ np.divide(counts, ratios, ratios)  # by each monomial
        gradient = np.einsum("jm,jmt,mt->jt", cubic.powers, slopes[cubic.raised], monomials[: cubic.ends[-2]])
        if others:
            total = Evaluation(theta := centre + root.coloured(where.T), Order.GRADIENT)
            for term, part in others:
                term.add(theta, part, total)
            gradient += root.whitened(np.where(free, total.gradient, 0)).T
        where -= gradient
        if (is_settled := (gradient * gradient).sum(axis=0) < _LAST_STEP**2).all():
            break
    ends = np.where(free, centre + root.coloured(where.T), points)
    is_settled &= (objective.within_bounds(ends) == ends).all(axis=1)
    return ends, np.flatnonzero(is_settled), shared
