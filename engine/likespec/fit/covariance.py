"""Errors from the curvature at a minimum, where it supports them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from likespec.arrays import Floats, Indices, Mask
from likespec.fit.objective import Minimum
from likespec.model.term import Data, Evaluation, Order, Term
from likespec.numerics.curvature import Factor, natural_scale
from likespec.problems import InferenceError

# Eigenvalues of the Hessian scaled to a unit diagonal.
_SUSPICIOUS = 1e-4
_SINGULAR = 1e-13

_NO_CURVATURE = "the likelihood has no finite curvature at the best fit, so there are no errors"
_factors: WeakKeyDictionary[Minimum, Factor] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Covariance:
    """The matrix RRᵀ + diag(lone), kept in that form because it may have thousands of rows.

    Rows are zero for parameters that are held or on a bound. `meaningful` marks those whose errors can be quoted.
    """

    root: Floats
    lone: Floats
    meaningful: Mask
    leverages: Mapping[Term, float] = field(default_factory=dict)  # how many parameters a sum of squares measures

    @cached_property
    def errors(self) -> Floats:
        return np.sqrt(np.vecdot(self.root, self.root) + self.lone)

    def among(self, entries: Indices) -> Floats:
        root = self.root[entries]
        matrix = root @ root.T
        matrix.flat[:: len(matrix) + 1] += self.lone[entries]
        return matrix

    def propagated(self, jacobian: Floats) -> Floats:
        """The errors of functions, given as rows of derivatives."""
        jacobian = np.where(self.errors > 0, jacobian, 0)
        return np.sqrt(((jacobian @ self.root) ** 2).sum(axis=1) + jacobian**2 @ self.lone)


def factorised(minimum: Minimum) -> Factor:
    """The Hessian among the parameters inside their bounds. Raises InferenceError if they are not all measured."""
    factor = _factors.get(minimum)
    if factor is None:
        factor = _factors[minimum] = _checked_factor(minimum)
    return factor


def _checked_factor(minimum: Minimum) -> Factor:
    objective, active = minimum.objective, minimum.interior
    separable = objective.likelihood.separable
    scale = natural_scale(minimum.hessian, minimum.point)
    factor = Factor(minimum.hessian, active, separable, scale)
    if factor.is_positive:
        scaled = factor.whitening() * scale[:, None]
        if max(np.vecdot(scaled, scaled).tolist(), default=0) < 1 / _SUSPICIOUS or minimum.edges:
            return factor
    # The exact Hessian is only as singular as the fit is converged, but its positive part is singular to rounding.
    positive = objective.at(minimum.point, Order.POSITIVE).hessian
    for hessian, threshold in ((positive, _SINGULAR), (minimum.hessian, -np.inf if factor.is_positive else 1e-8)):
        flat = _flat_parameters(hessian, minimum, threshold)
        if len(flat) == 1:
            names = objective.likelihood.parameters.listed(flat)
            raise InferenceError(f"the likelihood does not depend on {names} at the best fit; fix it or constrain it")
        if len(flat):
            raise InferenceError(
                f"the parameters {objective.likelihood.parameters.listed(flat)} are degenerate: "
                "the data do not tell them apart; fix one or give it a pull term"
            )
    if not factor.is_positive:
        raise InferenceError(_NO_CURVATURE)
    return factor


def _flat_parameters(hessian: Floats, minimum: Minimum, threshold: float) -> Indices:
    scale = natural_scale(hessian, minimum.point)
    factor = Factor(hessian, minimum.interior, minimum.objective.likelihood.separable, scale)
    unmeasured = factor.eliminated[hessian.diagonal()[factor.eliminated] <= 0]
    own = scale[factor.dense]
    if len(unmeasured) or not np.isfinite(factor.reduced).all():
        return unmeasured
    levels, directions = np.linalg.eigh(factor.reduced / np.outer(own, own))
    shares = (directions[:, levels < threshold] ** 2).sum(axis=1)
    return factor.dense[shares > 1e-3 * shares.max(initial=0)]


def covariance_at(minimum: Minimum, factor: Factor | None = None) -> Covariance:
    """H⁻¹, or the sandwich H⁻¹VH⁻¹ with V the variance of the gradient if the objective is not a true likelihood."""
    objective = minimum.objective
    factor = factor or factorised(minimum)
    covariance = Covariance(factor.whitening(), factor.lone_variances(), minimum.interior)
    if objective.likelihood.not_a_likelihood:
        covariance = _sandwich(minimum)
    if minimum.edges:
        covariance = replace(covariance, meaningful=minimum.interior & ~_pinned(minimum, covariance))
    return covariance


def _sandwich(minimum: Minimum) -> Covariance:
    """Worked out in coordinates where the bread is the identity, or its condition number would enter twice."""
    likelihood, theta = minimum.objective.likelihood, minimum.point[None]
    pairs = list(zip(likelihood.terms, minimum.objective.data, strict=True))

    def matrix(add: Callable[[Floats, Data, Evaluation], None], data: Data) -> Floats:
        total = Evaluation(theta, Order.HESSIAN)
        with np.errstate(all="ignore"):
            add(theta, data, total)
        return np.where(minimum.interior & minimum.interior[:, None], total.hessian[0], 0)

    slices = {term: matrix(term.add_sensitivity, data) for term, data in pairs if likelihood.has_sum_of_squares}
    bread = np.sum(list(slices.values()), axis=0) if slices and not minimum.edges else minimum.hessian
    factor = Factor(bread, minimum.interior, np.zeros_like(minimum.interior), natural_scale(bread, minimum.point))
    if not factor.is_positive:
        raise InferenceError(_NO_CURVATURE)
    whitening = factor.whitening()
    leverages = {term: float(np.vdot(whitening, own @ whitening)) for term, own in slices.items()}
    meat = sum(
        term.score_inflation(leverages.get(term, 0)) * matrix(term.add_score_variance, own) for term, own in pairs
    )
    levels, directions = np.linalg.eigh(whitening.T @ meat @ whitening)
    root = whitening @ directions * np.sqrt(np.maximum(levels, 0))
    return Covariance(root, np.zeros(len(root)), minimum.interior, leverages)


def _pinned(minimum: Minimum, covariance: Covariance) -> Mask:
    """The parameters whose errors the edge shrinks, so that they say more about the edge than about the data."""
    objective = minimum.objective
    hessian = objective.at(minimum.point, Order.HESSIAN).hessian
    scale = natural_scale(hessian, minimum.point)
    factor = Factor(hessian, minimum.interior, objective.likelihood.separable, scale, 1e-9)
    if not factor.is_positive:
        return minimum.interior
    return covariance.errors < 0.9 * Covariance(factor.whitening(), factor.lone_variances(), minimum.interior).errors
