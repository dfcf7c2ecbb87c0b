"""Errors from the curvature at a minimum, where it supports them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np

from likespec.arrays import Floats, Indices, Mask
from likespec.fit.breaks import moves_breaks
from likespec.fit.fisher import moving_steps, with_fisher_information
from likespec.fit.kinks import in_corners
from likespec.fit.objective import Minimum, Objective
from likespec.fit.solvers.batch_newton import solve
from likespec.model.choices import FEW_COMBINATIONS
from likespec.model.term import Evaluation, Order, Term, TermData
from likespec.numerics.covariance import Covariance, DenseRoot
from likespec.numerics.curvature import SLIGHT_DAMPING, DenseCurvature, check_cells
from likespec.problems import InferenceError

# Eigenvalues of the Hessian scaled to a unit diagonal.
_SUSPICIOUS = 1e-4  # the exact Hessian of a degenerate model may be this far from singular, as no fit is exact
_NEARLY_SINGULAR = 1e-8  # names the culprits where the exact Hessian has no inverse, but its Gauss-Newton part has
SINGULAR = 1e-13  # rounding alone
_DAMPING, _ONLY_DAMPING = 1e-12, 1e10  # a variance so many times the conditional one is that of the damping
_STIFFENED = 2.0  # a barrier multiplies the curvature of what it acts on by far more, and leaves the rest alone
_PINNED = 0.9  # an error that an edge shrinks below this share says more about the edge than about the data

_NO_CURVATURE = "the likelihood has no finite curvature at the best fit, so there are no errors"
_inverses: WeakKeyDictionary[Minimum, Covariance] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class FitCovariance(Covariance):
    meaningful: Mask  # the parameters whose errors can be quoted
    leverages: Mapping[Term, float] = field(default_factory=dict)  # how many parameters a sum of squares measures


def inverse_hessian(minimum: Minimum) -> Covariance:
    """H⁻¹ among the parameters inside their bounds. Raises InferenceError if they are not all measured."""
    if minimum not in _inverses:
        _inverses[minimum] = _checked_inverse(minimum)
    return _inverses[minimum]


def _checked_inverse(minimum: Minimum) -> Covariance:
    curvature, listed = minimum.curvature, minimum.objective.likelihood.parameters.listed
    factor = curvature.factor(minimum.interior)
    inverse = factor.covariance() if factor.is_positive else None
    if inverse and (minimum.edges or max((inverse.errors * curvature.scale).tolist(), default=0) < _SUSPICIOUS**-0.5):
        return inverse
    # The exact Hessian is only as singular as the fit is converged, but its Gauss-Newton part is singular to rounding.
    flat = minimum.objective.at(minimum.point, Order.GAUSS_NEWTON).curvature.flat_parameters(minimum.interior, SINGULAR)
    if not len(flat) and not inverse:
        flat = curvature.flat_parameters(minimum.interior, _NEARLY_SINGULAR)
    if len(flat) == 1:
        raise InferenceError(
            f"the likelihood does not depend on {listed(flat)} at the best fit; fix it or constrain it"
        )
    if len(flat):
        raise InferenceError(
            f"the parameters {listed(flat)} are degenerate: the data do not tell them apart; fix or constrain one"
        )
    if not inverse:
        raise InferenceError(_NO_CURVATURE)
    return inverse


def covariance_at(minimum: Minimum) -> FitCovariance:
    """H⁻¹, or the sandwich H⁻¹VH⁻¹ with V the variance of the gradient if the objective is not a true likelihood."""
    minimum = minimum.chosen()
    meaningful = minimum.interior
    if moves_breaks(minimum.objective):
        on_steps, minimum = moving_steps(minimum.objective, minimum.point), with_fisher_information(minimum)
        meaningful = minimum.interior & ~on_steps
    covariance = inverse_hessian(minimum)
    leverages: dict[Term, float] = {}
    if minimum.objective.likelihood.not_a_likelihood:
        covariance, leverages = _sandwich(minimum)
    if minimum.edges:
        meaningful = meaningful & ~_held_by_edges(minimum, covariance.errors)
    return FitCovariance(covariance.root, covariance.lone, meaningful & ~in_corners(minimum), leverages)


def _held_by_edges(minimum: Minimum, errors: Floats) -> Mask:
    """The parameters that move an expectation at its edge, and that no other makes up for.

    Without the barrier the point is no minimum, so only the Gauss-Newton part of that Hessian need be positive.
    """
    unheld = minimum.objective.at(minimum.point, Order.GAUSS_NEWTON).curvature
    moves_edge = minimum.curvature.diagonal > _STIFFENED * unheld.diagonal
    if not (factor := unheld.factor(minimum.interior, SLIGHT_DAMPING)).is_positive:
        return minimum.interior
    return moves_edge & ~(errors >= _PINNED * factor.covariance().errors)


def _sandwich(minimum: Minimum) -> tuple[Covariance, dict[Term, float]]:
    """Worked out in coordinates where the bread is the identity, or its condition number would enter twice."""
    objective, theta, inner = minimum.objective, minimum.point[None], np.flatnonzero(minimum.interior)
    pairs = list(objective.likelihood.pairs(objective.data))
    check_cells(theta.size**2)

    def matrix(add: Callable[[Floats, TermData, Evaluation], None], data: TermData) -> Floats:
        total = Evaluation(theta, Order.HESSIAN, objective.relaxation)
        with np.errstate(all="ignore"):
            add(theta, data, total)
        return total.hessian.among(inner)[0]

    slices = {t: matrix(t.add_sensitivity, data) for t, data in pairs if objective.likelihood.has_sum_of_squares}
    bread = np.sum(list(slices.values()), axis=0) if slices and not minimum.edges else minimum.curvature.among(inner)
    everything = np.ones(len(inner), dtype=bool)
    factor = DenseCurvature(bread, minimum.point[inner], ~everything).factor(everything)
    if not factor.is_positive:
        raise InferenceError(_NO_CURVATURE)
    whitening = factor.covariance().root.rows(np.arange(len(inner)))
    leverages = {term: float(np.vdot(whitening, part @ whitening)) for term, part in slices.items()}
    meat = sum(
        term.score_inflation(minimum.point, data, leverages.get(term, 0)) * matrix(term.add_score_variance, data)
        for term, data in pairs
    )
    levels, directions = np.linalg.eigh(whitening.T @ meat @ whitening)
    root = np.zeros((len(minimum.point), len(inner)))
    root[inner] = whitening @ directions * np.sqrt(np.maximum(levels, 0))
    return Covariance(DenseRoot(root), np.zeros(len(root))), leverages


def batch_covariance(objective: Objective, points: Floats, positions: Indices) -> tuple[Floats, Floats]:
    """Rows of H⁻¹ as (data sets, positions, parameters), and √Hᵢᵢ at the positions.

    A row is NaN for a position on a bound or without a parabola.
    """
    free, found = np.flatnonzero(objective.free), np.zeros((len(points), len(positions), points.shape[1]))
    scale = np.empty(found.shape[:2])
    if objective.choices:
        made, groups = np.unique(points[:, list(objective.likelihood.parameters.choices)], axis=0, return_inverse=True)
        if len(made) <= FEW_COMBINATIONS:  # more are faster in one batch, although that evaluates every shape
            for rows in (np.flatnonzero(groups.ravel() == group) for group in range(len(made))):
                chosen = objective.on(objective.data.take(rows)).chosen_at(points[rows[0]])
                found[rows], scale[rows] = batch_covariance(chosen, points[rows], positions)
            return found, scale
    for rows in objective.in_parts(np.arange(len(points)), Order.HESSIAN):
        if objective.likelihood.sparsity:
            for at in rows.tolist():
                found[at], scale[at] = _sparse_rows(objective.on(objective.data.take([at])), points[at], positions)
            continue
        hessian = objective.evaluate(rows, points[rows], Order.HESSIAN).hessian.among(free)
        diagonal = np.einsum("tii->ti", hessian)
        moving = ~objective.at_bound(points[rows])[:, free] & (diagonal > 0)
        for column, at in enumerate(np.searchsorted(free, positions)):
            row = solve(hessian, 1.0 * (moving & (free == free[at])), moving, _DAMPING)
            is_measured = (row[:, at] > 0) & (row[:, at] * diagonal[:, at] < _ONLY_DAMPING)
            found[rows[:, None], column, free] = np.where(is_measured[:, None], row, np.nan)
            scale[rows, column] = np.sqrt(diagonal[:, at])
    return found, scale


def _sparse_rows(objective: Objective, point: Floats, positions: Indices) -> tuple[Floats, Floats]:
    curvature = objective.at(point).curvature
    factor = curvature.factor(objective.free & ~objective.at_bound(point) & (curvature.diagonal > 0), _DAMPING)
    rows = np.array([factor.solve(1.0 * (np.arange(len(point)) == at)) for at in positions])
    inflation = rows[np.arange(len(rows)), positions] * curvature.diagonal[positions]
    is_measured = (inflation > 0) & (inflation < _ONLY_DAMPING)
    return np.where(is_measured[:, None], rows, np.nan), curvature.scale[positions]
