"""Why Wilks' theorem may fail however many events there are. docs/toys.md lists these conditions."""

import numpy as np

from likespec.arrays import Floats, Indices, Mask
from likespec.fit.fisher import moving_steps
from likespec.fit.objective import Objective
from likespec.fit.search.landscape import landscape_of, turns_around
from likespec.model.term import Order
from likespec.stats.study import Study

_NEAR_BOUND = 2.0  # errors; then over 2% of experiments end on it
_LEAST_CORRELATION = 0.1  # with what is tested; a bound that cuts off half of such a nuisance shifts Z by 0.04
_MOST_BEND = 0.3  # radians over about one standard deviation; the formulas are then off by about 2%
_RIVAL_MARGIN = 4.5  # in −ln L; a valley so far above a level seldom wins in another experiment


def hidden_at(objective: Objective, point: Floats) -> Mask:
    """The free parameters on which the data expected at this point hold no information."""
    order = Order.GAUSS_NEWTON if objective.likelihood.moving_breaks.any() else Order.HESSIAN
    expected = objective.on(objective.likelihood.asimov(point)).at(point, order)
    return objective.free & ~(np.abs(expected.curvature.diagonal) > 1e-200)


def irregularity(study: Study, tested: Indices, null: Floats, other: Floats) -> str | None:
    """For a test of the parameters `tested` that tells these two points apart."""
    objective, listed = study.objective, study.parameters.listed
    landscape, nuisances = landscape_of(study.likelihood), objective.holding(tested).free
    if study.likelihood.moving_steps.any() and (is_step := moving_steps(objective, null)).any():
        return f"{listed(is_step)} moves a step or an end point of the model"
    if (is_loose := landscape.suspects & nuisances & study.parameters.is_constrained).any():
        return f"the constraint term of {listed(is_loose)} leaves room for several minima"
    is_nonlinear = landscape.nonlinear & nuisances
    if is_nonlinear.any() and (is_hidden := is_nonlinear & hidden_at(objective, null)).any():
        return f"without a signal the data say nothing of {listed(is_hidden)}"
    if (landscape.nonlinear & ~study.likelihood.moving_breaks)[tested].any():  # a kink bends any path, and harmlessly
        move = np.where(np.isin(np.arange(len(null)), tested), (other - null) / 2, 0)
        if turns_around(objective, (null + move)[None], move[None, None], None)[0, 0] > _MOST_BEND:
            return f"the expectations follow a bent path as {listed(tested)} changes"
    return near_bounds(study, nuisances, tested, null) or near_bounds(study, nuisances, tested, other)


def near_bounds(study: Study, among: Mask, tested: Indices | None, point: Floats) -> str | None:
    """Whether experiments at this point often end with one of these on a bound, in a way that `tested` feels."""
    objective = study.objective
    room = np.minimum(point - objective.lower, objective.upper - point)
    if not (among := among & (room < np.inf)).any():
        return None
    curvature = objective.on(study.likelihood.asimov(point)).at(point, Order.GAUSS_NEWTON).curvature
    factor = curvature.factor(objective.free & (curvature.diagonal > 0) & (curvature.diagonal < np.inf), 1e-9)
    is_near = among & (room <= 0)
    if factor.is_positive:
        covariance = factor.covariance()
        is_near |= among & (room < _NEAR_BOUND * covariance.errors)
        if tested is not None:
            columns = covariance.times(np.eye(len(point))[tested]) / covariance.errors[tested, None]
            is_near &= ~(np.abs(columns) < _LEAST_CORRELATION * covariance.errors).all(axis=0)
    return f"{study.parameters.listed(is_near)} may end on a bound" if is_near.any() else None


def competing_valley(study: Study, level: float) -> str | None:
    """Whether another valley comes near this level of −2Δln L. One that fits the same as the best does no harm."""
    best, suspects = study.best(), landscape_of(study.likelihood).suspects
    for rival in study.minima().rivals(level / 2 + _RIVAL_MARGIN):
        is_apart = suspects & (np.abs(rival.point - best.point) * best.curvature.scale > 1)
        both = study.likelihood.expectations(np.array([best.point, rival.point]), best.objective.data, None)
        if is_apart.any() and not np.allclose(both[0], both[1], rtol=1e-6, atol=1e-3):
            return f"another value of {study.parameters.listed(is_apart)} fits nearly as well"
    return None
