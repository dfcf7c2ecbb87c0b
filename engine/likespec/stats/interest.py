"""The quantity of interest of a test for a signal, be it a parameter or a function of the parameters."""

import math
from dataclasses import replace

import numpy as np

from likespec.arrays import Floats, Mask
from likespec.expressions import symbol
from likespec.fit.covariance import FitCovariance
from likespec.fit.objective import Minimum, is_lower
from likespec.model.derived import Derived
from likespec.numerics.curvature import FAINT_DAMPING
from likespec.problems import InferenceError
from likespec.stats.profile import Conditional, DerivedProfile, ParameterProfile, Profile, typical_change
from likespec.stats.study import Study

_MOST_INFLATION = 100  # of an error over the conditional one; a larger one comes from a direction without curvature
_NEARLY_ZERO = 1e-3  # of a function's error: well above what a tied fit leaves


def function_named(study: Study, name: str) -> Derived:
    """A parameter or a definition, as a function of all parameters."""
    table = study.parameters
    if (position := table.index.get(name)) is None:
        function = Derived(study.spec.definitions[name], table)
    else:
        owner = table.owners[position]
        entry = position - int(table.span(owner.name)[0]) if owner.is_vector else None
        function = Derived(symbol(owner.name, entry), table)
    study.require_always_used(function.parameters[study.objective.free[function.parameters]])
    if not study.objective.free[function.parameters].any():
        cause = "the likelihood does not depend on" if position is not None else "no fitted parameter changes"
        raise InferenceError(f"{cause} the parameter of interest '{name}'")
    return function


def own_parameters(study: Study) -> Mask:
    """The parameter of interest, or those of its definition that have no constraint term. The rest are nuisances."""
    own = np.isin(np.arange(len(study.start)), function_named(study, study.poi_name).parameters)
    return own if study.poi_name in study.parameters.index else own & ~study.parameters.is_constrained


def estimate_of(function: Derived, best: Minimum, covariance: FitCovariance) -> tuple[float, float | None]:
    """Its value and its linear error. That is None if it moves with a parameter that has none."""
    gradient = np.where(best.objective.free_at(best.point), function.gradient(best.point), 0)
    error = float(covariance.propagated(gradient[None])[0])
    is_known = math.isfinite(error) and covariance.meaningful[gradient != 0].all()
    return function.value(best.point), error if is_known else None


def signal_profile(study: Study) -> Profile:
    """The profile along the quantity of interest, from its best fit at or above 0."""
    if study.poi_name in study.parameters.index:
        return ParameterProfile(study.best_nonnegative(), study.poi)
    profile = SignalProfile(study.best(), study.poi_name, function_named(study, study.poi_name))
    for rival in study.minima().rivals():
        profile.take_start(rival.point)
    return profile


def profile_like(profile: Profile, best: Minimum) -> Profile:
    """Along the same quantity as a signal profile, from another best fit."""
    if profile.position is not None:
        return ParameterProfile(best, profile.position)
    return SignalProfile(best, profile.name, profile.coordinate.derived)  # type: ignore[attr-defined]


class SignalProfile(DerivedProfile):
    """Along a function that may not be negative. `unbounded` is the best fit without that condition."""

    def __init__(self, unbounded: Minimum, name: str, function: Derived) -> None:
        error, tangent = _error_and_tangent(unbounded, function)
        super().__init__(unbounded, name, function, error)
        self.unbounded, centre = unbounded, self.centre._replace(tangent=tangent)
        if centre.at < 0:
            if math.isinf((null := self.at(0.0)).delta):
                raise InferenceError(f"this test compares with '{name}' = 0 from above, which no parameters give")
            local = unbounded.objective.at(null.point)._replace(value=unbounded.value + null.delta / 2)
            self.best, centre = Minimum(unbounded.objective, *local), null._replace(delta=0.0, tangent=tangent)
            centre = centre._replace(curvature=self.centre.curvature)
        self.centre, self._known, self.lower = centre, [centre], 0.0
        self.coordinate = replace(self.coordinate, floor=0.0)

    def _fit(self, value: float) -> Conditional:
        found = super()._fit(value)
        return found._replace(point=self._without_signal(found.point)) if value == 0 else found

    def _without_signal(self, point: Floats) -> Floats:
        """A tied fit leaves a trace of an amplitude, which would hide that the signal's shape has no effect."""
        objective, function, exact = self.best.objective, self.coordinate.derived, point
        depth, trace = objective.value(point), _NEARLY_ZERO * self.coordinate.error
        for position in function.parameters[objective.free[function.parameters]].tolist():
            tried = objective.within_bounds(np.where(np.arange(len(point)) == position, 0.0, exact))
            if abs(function.value(tried)) < trace and not is_lower(*sorted([depth, objective.value(tried)])):
                moved = abs(tried[position] - point[position]) * self.best.curvature.scale[position]
                exact = tried if moved < _NEARLY_ZERO else exact
        return exact if function.value(exact) == 0 else point


def _error_and_tangent(best: Minimum, function: Derived) -> tuple[float, Floats]:
    """√(∇gᵀ H⁻¹ ∇g), and how the conditional fit moves with g. Bounds are ignored, since one may hold the best fit."""
    gradient, free = np.nan_to_num(function.gradient(best.point), posinf=0, neginf=0), best.objective.free
    typical, factor = typical_change(best, function), best.curvature.factor(free, FAINT_DAMPING)
    response = np.where(free, factor.solve(gradient), 0) if factor.is_positive else 0 * gradient
    variance = float(gradient @ response)
    if typical / _MOST_INFLATION < math.sqrt(max(variance, 0)) < typical * _MOST_INFLATION:
        return math.sqrt(variance), response / variance
    return typical, 0 * gradient


def amplitude(study: Study) -> str:
    """The parameter that is 0 exactly where the quantity of interest is, and rises with it."""
    if study.poi_name in study.parameters.index:
        return study.poi_name
    function, own = function_named(study, study.poi_name), own_parameters(study) & study.objective.free
    if own.sum() == 1:
        low, zero, high = function.values(np.where(own, np.array([[-1.0], [0.0], [1.0]]), study.start))
        if zero == 0 < high and (not low > 0 or study.objective.lower[own] >= 0):
            return study.parameters.names[int(own.argmax())]
    raise InferenceError(
        f"a search needs one parameter that is the signal's amplitude, but '{study.poi_name}' is no multiple of one"
    )
