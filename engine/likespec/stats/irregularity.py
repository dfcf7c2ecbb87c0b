"""Why Wilks' theorem may fail however many events there are. docs/toys.md lists these conditions."""

import math
from functools import cache

import numpy as np

from likespec.arrays import Floats, Indices, Mask
from likespec.fit.fisher import moving_steps
from likespec.fit.minimize import minimize
from likespec.fit.objective import Objective
from likespec.fit.search.landscape import landscape_of, turns_around
from likespec.model.derived import Derived
from likespec.numerics.covariance import Covariance
from likespec.numerics.curvature import SLIGHT_DAMPING
from likespec.problems import InferenceError
from likespec.stats.asymptotics import AsimovProfile, asimov_minimum
from likespec.stats.expected import NO_INFORMATION, expected_dataset, expected_information
from likespec.stats.profile import ParameterProfile
from likespec.stats.study import Study

_NEAR_BOUND = 2.0  # errors; then over 2% of experiments end on it
_LEAST_CORRELATION = 0.1  # with what is tested; a bound that cuts off half of such a nuisance shifts Z by 0.04
_MOST_BEND = 0.3  # radians over about one standard deviation; the formulas are then off by about 2%
_PARABOLIC = 0.2  # the relative change of √Δ; a fold within reach makes it 0.25 or more, and 25 events 0.07
_LEVELS_OFF = "comes close to where the expectations level off or turn back"
USUAL_REACH = _NEAR_BOUND**2  # in −2 ln L
AT_THE_END = 0.1  # in −2 ln L: a best fit with so little room has been stopped
_DEGENERATE = 1e4  # an error over the conditional error; SLIGHT_DAMPING keeps an infinite one just above it
RIVAL_MARGIN = 4.5  # in −ln L; a valley so far above a level seldom wins in another experiment
_SAME_RELATIVE, _SAME_ABSOLUTE = 1e-6, 1e-3  # two fits whose expectations agree so well describe the same model


def unidentified_at(objective: Objective, point: Floats) -> Mask:
    """The free parameters on which the data expected at this point hold no information."""
    return objective.free_at(point) & ~(np.abs(expected_information(objective, point).diagonal) > NO_INFORMATION)


def moving_step(study: Study, point: Floats) -> str | None:
    if study.likelihood.moving_steps.any() and (is_step := moving_steps(study.objective, point)).any():
        return f"{study.parameters.listed(is_step)} moves a step or an end point of the model"
    return None


def irregularity(study: Study, tested: Indices, null: Floats, other: Floats) -> str | None:
    """For a test of the parameters `tested` that tells these two points apart."""
    objective, listed = study.objective, study.parameters.listed
    landscape, nuisances = landscape_of(study.likelihood), objective.holding(tested).free
    if reason := moving_step(study, null):
        return reason
    if (is_loose := landscape.suspects & nuisances & study.parameters.is_constrained).any():
        return f"the constraint term of {listed(is_loose)} leaves room for several minima"
    is_nonlinear = landscape.nonlinear & nuisances
    if is_nonlinear.any() and (is_unidentified := is_nonlinear & unidentified_at(objective, null)).any():
        return f"without a signal the data say nothing of {listed(is_unidentified)}"
    if (landscape.nonlinear & ~study.likelihood.moving_breaks)[tested].any():  # a kink bends any path, and harmlessly
        move = np.where(np.isin(np.arange(len(null)), tested), (other - null) / 2, 0)
        if turns_around(objective, (null + move)[None], move[None, None], None)[0, 0] > _MOST_BEND:
            return f"the expectations follow a bent path as {listed(tested)} changes"
    may_fold = np.flatnonzero(landscape.recurrent & nuisances & ~study.parameters.is_constrained)
    reasons = (near_bounds(study, nuisances, tested, p) or dead_end(objective, may_fold, p) for p in (null, other))
    return next(filter(None, reasons), None)


def dead_end(
    objective: Objective, among: Indices, point: Floats, level: float = USUAL_REACH, with_bounds: bool = False
) -> str | None:
    """Whether the expectations level off or turn back, as a square's do at 0, within this −2Δln L of a point.

    That acts as a bound does. Stated bounds count only `with_bounds`.
    """
    objective = objective.chosen_at(point)
    likelihood = objective.likelihood
    if likelihood.has_moving_breaks:  # among Asimov events a kink has no smooth profile
        objective = objective.holding(likelihood.moving_breaks)
    is_curved = landscape_of(likelihood).nonlinear
    is_bounded = np.isfinite(objective.lower) | np.isfinite(objective.upper)
    truth = cache(lambda: asimov_minimum(objective, point))
    for position in among[(objective.free & (is_curved | with_bounds & is_bounded))[among]].tolist():
        try:
            reason = _stop(AsimovProfile(truth(), position), level, with_bounds)
        except InferenceError:
            reason = _LEVELS_OFF
        if reason:
            return f"'{likelihood.parameters.names[position]}' {reason}"
    return None


def _stop(profile: ParameterProfile, level: float, with_bounds: bool) -> str | None:
    objective, point, bounds = profile.best.objective, profile.best.point, (profile.lower, profile.upper)
    probes = point + np.outer([-profile.width(level), profile.width(level)], profile.centre.tangent)
    rises = 2 * (objective.values(objective.within_bounds(probes)) - profile.best.value)
    is_inside = (profile.lower < probes[:, profile.position]) & (probes[:, profile.position] < profile.upper)
    if (is_inside & (np.abs(np.sqrt(rises / level) - 1) < _PARABOLIC)).all():
        return None
    ends = np.clip([profile.end(level, side) for side in (-1, 1)], *bounds)
    if np.isinf(ends).any():
        return None if _passes_infinity(profile, level) else _LEVELS_OFF
    if np.isin(ends, bounds).any():
        return "may end on a bound" if with_bounds else None
    below, above = (profile.at(end).point for end in ends.tolist())
    chords = np.diff(objective.likelihood.expectations(np.array([below, point, above]), objective.data, None), axis=0)
    return None if np.nansum(chords[0] * chords[1]) > 0 else _LEVELS_OFF


def _passes_infinity(profile: ParameterProfile, level: float) -> bool:
    """Whether the expectations go on from one far side to the other, as those of a reciprocal do."""
    objective = profile.best.objective
    if landscape_of(objective.likelihood).suspects[profile.position] or len(far := profile.far_values(level)) < 2:
        return False
    points = np.array([profile.best.point, *(profile.at(value).point for value in far)])
    centre, below, above = objective.likelihood.expectations(points, objective.data, None)
    return bool(np.nansum((above - below) ** 2) < np.nansum((above - centre) ** 2))


def bent_definition(study: Study, function: Derived, point: Floats) -> str | None:
    """Whether the points that share this value of a definition lie on a curved surface, as those of a radius do."""
    if (covariance := _expected_covariance(study.objective, point)) is None:
        return None
    entries = function.parameters
    variances, axes = np.linalg.eigh(covariance.among(entries))
    root = (axes * np.sqrt(np.maximum(variances, 0))).T
    slopes = root @ function.gradient(point)[entries]
    if not 0 < (error := float(np.linalg.norm(slopes))) < math.inf:
        return None
    moves = np.zeros((len(entries) - 1, len(point)))  # of one standard deviation, along the surface
    moves[:, entries] = np.linalg.svd(slopes[None])[2][1:] @ root
    bends = function.values(point + moves) + function.values(point - moves) - 2 * function.value(point)
    is_bent = abs(np.nansum(bends)) > _MOST_BEND * error
    return f"'{study.poi_name}' is far from linear within the errors of its parameters" if is_bent else None


def _expected_covariance(objective: Objective, point: Floats) -> Covariance | None:
    """Of the parameters on which the data expected at this point hold information, if it can be found."""
    curvature = expected_information(objective, point)
    factor = curvature.factor(objective.free & (curvature.diagonal > 0) & (curvature.diagonal < np.inf), SLIGHT_DAMPING)
    return factor.covariance() if factor.is_positive else None


def are_degenerate(objective: Objective, among: Mask, point: Floats) -> bool:
    """Whether these parameters add fewer directions to the model than their number."""
    if (covariance := _expected_covariance(objective, point)) is None:
        return False
    alone = expected_information(objective, point).scale
    return bool((covariance.errors * alone > _DEGENERATE)[among].any())


def near_bounds(study: Study, among: Mask, tested: Indices | None, point: Floats) -> str | None:
    """Whether experiments at this point often end with one of these on a bound, in a way that `tested` feels."""
    objective = study.objective
    room = np.minimum(point - objective.lower, objective.upper - point)
    if not (among := among & ~(objective.free & ~objective.free_at(point)) & (room < np.inf)).any():
        return None
    is_near = among & (room <= 0)
    if (covariance := _expected_covariance(objective, point)) is not None:
        is_near |= among & (room < _NEAR_BOUND * covariance.errors)
        if tested is not None:
            columns = covariance.rows(tested) / covariance.errors[tested, None]
            is_near &= ~(np.abs(columns) < _LEAST_CORRELATION * covariance.errors).all(axis=0)
    return f"{study.parameters.listed(is_near)} may end on a bound" if is_near.any() else None


def competing_choice(study: Study, *points: Floats) -> str | None:
    """Whether experiments at one of these points can end in another choice than it makes, or the points differ in one.

    Five standard deviations between two choices leave the wrong one a chance of 0.6%.
    """
    objective, choices = study.objective, study.objective.open_choices
    for point in points if len(choices) else ():
        try:
            minima = minimize(objective.on(expected_dataset(objective, point)), point, is_near=True)
            others = np.array([*points, minima.best.point, *(rival.point for rival in minima.rivals())])
        except InferenceError:
            return f"some choices of {study.parameters.listed(choices)} cannot be fitted to the data that are expected"
        if (differs := (others[:, choices] != point[choices]).any(axis=0)).any():
            return f"the data can hardly tell the choices of {study.parameters.listed(choices[differs])} apart"
    return None


def competing_valley(study: Study, level: float) -> str | None:
    """Whether another valley comes near this level of −2Δln L. One that fits the same as the best does no harm."""
    best, suspects = study.best(), landscape_of(study.likelihood).suspects
    for rival in study.minima().rivals(level / 2 + RIVAL_MARGIN):
        is_apart = suspects & (np.abs(rival.point - best.point) * best.curvature.scale > 1)
        both = study.likelihood.expectations(np.array([best.point, rival.point]), best.objective.data, None)
        if is_apart.any() and not np.allclose(both[0], both[1], rtol=_SAME_RELATIVE, atol=_SAME_ABSOLUTE):
            return f"another value of {study.parameters.listed(is_apart)} fits nearly as well"
    return None
