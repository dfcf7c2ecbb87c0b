"""The likelihood minimised over all else, along one parameter or one function of the parameters."""

import bisect
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats, Indices
from likespec.expressions.interpolation import Curve, watching_ends
from likespec.fit.minimize import explore, minimize
from likespec.fit.objective import Infeasible, Minimum, Objective
from likespec.fit.search.landscape import landscape_of
from likespec.fit.solvers.rough import rough_fits
from likespec.model.choices import alternatives_of
from likespec.model.derived import Derived
from likespec.numerics.curvature import FAINT_DAMPING
from likespec.numerics.roots import TOLERANCE, crossing, hermite
from likespec.problems import InferenceError
from likespec.stats.coordinates import Coordinate, Function, Parameters
from likespec.stats.study import LowerMinimum, Study, check_not_below

_EXPLORED_EVERY = 0.7  # standard deviations along the profile
FAR_AWAY = 1e5  # standard deviations; a model that levels off has done so there
_ROUGH_STEPS = 4  # of Newton's method: enough for the parameters that enter linearly
_AT_THE_EDGE = 1e-3  # of a function's error: well above the tolerance of an interval's end
_PAST_A_CUSP, _MISSED = _AT_THE_EDGE / 10, _AT_THE_EDGE / 100  # a probe so much farther out is missed by so much
_SIMPLEX_TOLERANCE = 1e-12
_CLOSER = 0.1  # where a valley can split in two, as that of a squared coupling does
_AT_A_TABLES_END = 0.02  # of the distance from the best fit
_LEAST_ROOT = 1e-6  # of delta; nearer to the minimum, the root's slope is 0/0
_NEIGHBOURS = 3  # searched places whose valleys are tried at a new one
_MOST_RETREAT = 10  # a guess from a tangent is at most so many times nearer than the fit that it comes from
_GUIDES_APART = 0.3  # standard deviations; a curve through two fits that are closer magnifies their errors
_MOST_BEND = 0.5  # of the step along a tangent: a curve that departs more from it is no better a guide
_JUMP = 0.01  # in −2 ln L: far above the tolerance of the fits, and too little to move an end
_LONG_MOVE = 10  # conditional errors, beyond which a tangent may lead somewhere worse than staying put
_MOST_CREDITED = 1e-5  # as the EDM of such a move: one that lands well shows little of the directions across it
_MOST_UNITS = 10  # between the best fit and a function's held value; farther out, the tie is softened to match
_BELOW_THE_TRUTH = "the Asimov data fit another point better than the one that they come from"


class Conditional(NamedTuple):
    """The profile at one value. `delta` is −2Δln L from the best fit, and inf where the data are impossible."""

    at: float
    delta: float
    slope: float  # of delta
    curvature: float
    point: Floats
    tangent: Floats  # how the point moves with the value
    has_rivals: bool = False  # other minima were found at this value

    def signed_root(self, side: float = 1.0) -> tuple[float, float]:
        """√delta, which is nearly straight, and its slope towards `side`."""
        root = math.sqrt(self.delta)
        return root, side * self.slope / (2 * root) if _LEAST_ROOT < root < math.inf else math.nan


def response(held: Objective, minimum: Minimum, positions: list[int]) -> Floats:
    """A row for each held parameter: how a conditional minimum moves with it, which is −H⁻¹ ∂g/∂μ."""
    curvature, active = minimum.curvature, minimum.interior & held.free
    active[minimum.kinked] = False
    factor = curvature.factor(active, FAINT_DAMPING)
    rows = np.array(
        [-factor.solve(curvature.row(p)) if factor.is_positive else np.zeros(len(active)) for p in positions]
    )
    rows[~np.isfinite(rows)] = 0
    rows[range(len(positions)), positions] = 1
    return rows


class Explorer:
    """Conditional fits follow a valley. Another can come to lie lower, but is not born within a short way."""

    def __init__(self, best: Minimum, spacing: float) -> None:
        self._best, self._spacing = best, spacing
        self._valleys: dict[complex, list[Floats]] = {0j: []}  # by the places that were searched

    def checked(self, minimum: Minimum, offset: complex) -> tuple[Minimum, bool]:
        """The lowest minimum at this one's place, and whether it has rivals. Raises LowerMinimum below the best fit.

        `offset` is that place in the line or plane of the held parameters, in their errors from the best fit.
        """
        height = math.sqrt(2 * max(minimum.value - self._best.value, 0))
        place = offset * max(1, height / (abs(offset) or 1))
        near = sorted(self._valleys, key=lambda searched: abs(place - searched))[:_NEIGHBOURS]
        valleys = [point for searched in near for point in self._valleys[searched]]
        can_recur = (landscape_of(minimum.objective.likelihood).recurrent & minimum.objective.free).any()
        if abs(place - near[0]) > self._spacing * (_CLOSER if can_recur else 1):
            minima = explore(explore(minimum, valleys).best) if valleys else explore(minimum, best=self._best)
            minimum, rivals = minima.best, minima.rivals()
            valleys = self._valleys[place] = [found.point for found in (minimum, *rivals) if rivals]
        elif valleys:
            minimum = explore(minimum, valleys).best
        check_not_below(self._best, minimum.value, minimum.point)
        return minimum, bool(valleys)


def check_table_ends(misses: Iterable[Curve], gap: float, distance: float) -> None:
    """A search may overshoot a table, but must not close in on its end: the data do not exclude what lies beyond.

    The invalid point is `gap` from the nearest valid one, and `distance` from the best fit.
    """
    for curve in misses if gap < _AT_A_TABLES_END * distance else ():
        raise InferenceError(f"the answer lies outside the table of '{curve.name}'; extend it, or bound the parameters")


class Profile(ABC):
    """−2Δln L along one quantity, and where it reaches a level. Raises LowerMinimum below `best`."""

    coordinate: Coordinate
    position: int | None = None  # if the coordinate is a parameter
    is_asimov = False  # then its best fit is known, and a lower minimum is a failure

    def __init__(self, best: Minimum, name: str, centre: Conditional, lower: float, upper: float) -> None:
        self.best, self.name, self.centre, self.lower, self.upper = best, name, centre, lower, upper
        self._known = [centre]

    @abstractmethod
    def _fit(self, value: float) -> Conditional: ...

    def at(self, value: float) -> Conditional:
        known = next((known for known in self._known if known.at == value), None)
        if known is None:
            try:
                with watching_ends() as misses:
                    known = self._fit(value)
            except Infeasible:
                check_table_ends(misses, abs(value - self.nearest(value).at), abs(value - self.centre.at))
                return Conditional(value, math.inf, math.nan, math.nan, self.best.point, self.centre.tangent)
            except (InferenceError, LowerMinimum) as error:
                if isinstance(error, LowerMinimum) and not self.is_asimov:
                    raise
                cause = error if isinstance(error, InferenceError) else _BELOW_THE_TRUTH
                raise InferenceError(f"with '{self.name}' held at {value:.6g}, {cause}") from None
            self._known.insert(index := bisect.bisect(self._known, value, key=lambda known: known.at), known)
            self._mend_around(index)
            known = self._known[index]
        return known

    def impatient_at(self, value: float, hopeless: float) -> Conditional:
        """As `at`, but fits that stall with a delta above `hopeless` may be given up."""
        return self.at(value)

    def possible_at(self, value: float) -> Conditional:
        """As `at`, but a value that the data rule out entirely is a failure."""
        if math.isinf((known := self.at(value)).delta):
            raise InferenceError(f"no parameters that the data allow give '{self.name}' = {value:.6g}")
        return known

    def far_values(self, level: float, is_open: bool = False) -> list[float]:
        """Far to either side, where delta is known to be below `level` again."""
        return []

    def _refit(self, higher: Conditional, lower: Conditional) -> Conditional:
        """The fit at the higher one's value, from the valley of the lower one."""
        return higher

    def _mend_around(self, index: int) -> None:
        """A profile is continuous. Where their slopes cannot join two fits, the higher may be in a wrong valley."""
        pending = [index - 1, index]
        while pending:
            if not 0 <= (left := pending.pop()) < len(self._known) - 1:
                continue
            a, b = self._known[left : left + 2]
            least, most = sorted(slope * (b.at - a.at) for slope in (a.slope, b.slope))
            if b.delta - a.delta < least - _JUMP or b.delta - a.delta > most + _JUMP:
                at, lower = (left, b) if a.delta > b.delta else (left + 1, a)
                if (mended := self._refit(self._known[at], lower)).delta < self._known[at].delta - _JUMP:
                    self._known[at] = mended
                    pending += [at - 1, at]

    def nearest(self, value: float) -> Conditional:
        value = min(max(value, self._known[0].at), self._known[-1].at)  # it may be infinite
        return min(self._known, key=lambda known: abs(known.at - value))

    def beside(self, value: float) -> Conditional:
        """As `at`, but a known fit will do that is as near as the last one of a search for that value."""
        known = self.nearest(value)
        return known if abs(known.at - value) <= TOLERANCE * abs(known.at - self.centre.at) else self.at(value)

    def within_range(self, end: float) -> float:
        """An end of an interval, as a value that the quantity can take."""
        return end

    def known_between(self, low: float, high: float) -> list[Conditional]:
        return [known for known in self._known if low <= known.at <= high]

    def first_guess(self, level: float, side: float = 1.0) -> float:
        """The distance from the best fit at which delta should reach `level`, from what is known on that side."""
        target, width = math.sqrt(level), self.width(1.0, side)
        beyond = (known for known in self._known if side * (known.at - self.centre.at) > 0)
        guides = [guide for known in beyond if (guide := self._distance_by_root(known, side))]
        if not guides:
            return self.width(level, side)
        root, (distance, rate, *_) = nearest = min(guides, key=lambda guide: abs(guide[0] - target))
        straight = max(distance + (target - root) * rate, distance / _MOST_RETREAT)
        guides.append((0.0, [0.0] if side * self.centre.slope * width > _LEAST_ROOT else [0.0, width]))
        others = [guide for guide in guides if abs(guide[0] - root) > _GUIDES_APART]
        curved = hermite([nearest, *sorted(others, key=lambda guide: abs(guide[0] - target))[:1]], target)
        return curved if abs(curved - straight) < _MOST_BEND * min(abs(straight - distance), straight) else straight

    def _distance_by_root(self, known: Conditional, side: float) -> tuple[float, list[float]] | None:
        """√delta at a fit where it rises, and by that the Taylor series of the distance from the best fit."""
        root, slope = known.signed_root(side)
        if not slope > 0:
            return None
        bend = (1 - known.curvature / 2 / slope / slope) / 2 / root / slope
        return root, [abs(known.at - self.centre.at), 1 / slope, *[bend] * math.isfinite(bend)]

    def width(self, level: float, side: float = 1.0) -> float:
        """The distance at which delta would reach `level`, were it a parabola."""
        centre = self.centre
        slope, curvature = max(side * centre.slope, 0.0), max(centre.curvature, 0.0)
        growth = slope + math.sqrt(slope**2 + 2 * curvature * level)
        return 2 * level / growth if 0 < growth < math.inf else abs(centre.at) or 1.0

    def excess(self, level: float, start: float, stop: float) -> Callable[[float], tuple[float, float]]:
        """√delta − √level and its slope, by the distance from `start` towards `stop`."""
        side = math.copysign(1, stop - start)

        def function(distance: float) -> tuple[float, float]:
            root, slope = self.at(stop if distance >= abs(stop - start) else start + side * distance).signed_root(side)
            return root - math.sqrt(level), slope

        return function

    def end(self, level: float, side: float, start: float | None = None) -> float:
        """Where delta reaches `level` on one side of `start`, by default the best fit; ±inf if not in bounds."""
        guess = self.first_guess(level, side) if start is None else self.width(level, side)
        start = self.centre.at if start is None else start
        bound = self.upper if side > 0 else self.lower
        if start == bound:
            return side * math.inf
        return start + side * crossing(self.excess(level, start, bound), guess, abs(bound - start), start)


class ParameterProfile(Profile):
    """Each conditional fit starts from its neighbours, moved along their tangents."""

    position: int

    def __init__(self, best: Minimum, position: int) -> None:
        self.position, self.coordinate, objective = position, Parameters([position]), best.objective
        # Under a choice that does not use the parameter, holding it would mean nothing.
        governing = [
            at for at in objective.open_choices if alternatives_of(objective.likelihood).governed_by(at)[position]
        ]
        self._held, self._explorer = objective.holding([position, *governing]), Explorer(best, _EXPLORED_EVERY)
        name, centre = objective.likelihood.parameters.names[position], self._conditional(best, best.value)
        super().__init__(best, name, centre, float(objective.lower[position]), float(objective.upper[position]))

    def _conditional(self, minimum: Minimum, lowest: float) -> Conditional:
        position, tangent = self.position, response(self._held, minimum, [self.position])[0]
        slope, moving = 2 * float(minimum.gradient[position]), tangent != 0
        curvature, delta = 2 * float(minimum.curvature.row(position)[moving] @ tangent[moving]), minimum.value - lowest
        return Conditional(
            float(minimum.point[position]), max(2 * delta, 0.0), slope, curvature, minimum.point, tangent
        )

    def _starts(self, value: float) -> list[Floats]:
        nearest = self.nearest(value)
        after = bisect.bisect(self._known, value, key=lambda known: known.at)
        predicted = nearest.point + (value - nearest.at) * nearest.tangent
        if 0 < after < len(self._known):  # a cubic through both neighbours
            a, b = self._known[after - 1 : after + 1]
            width, t = b.at - a.at, (value - a.at) / (b.at - a.at)
            chord = b.point - a.point
            predicted = (
                a.point
                + t * chord
                + t * (1 - t) * ((1 - t) * (width * a.tangent - chord) - t * (width * b.tangent - chord))
            )
        return [predicted, nearest.point.copy()]

    def _fit(self, value: float) -> Conditional:
        starts = self._starts(value)
        for start in starts:
            start[self.position] = value
        move = float((np.abs(starts[0] - starts[1]) * self.best.curvature.scale).max())
        if move > _LONG_MOVE and self._held.value(starts[1]) < self._held.value(self._held.within_bounds(starts[0])):
            starts.reverse()
        last_edm = min(move**2 / 2, _MOST_CREDITED) if move < _LONG_MOVE else 0.0  # a tangent is a Newton step
        followed = minimize(self._held, *starts, is_near=True, last_edm=last_edm, explores=False).best
        offset = (value - self.centre.at) / self.width(1.0, math.copysign(1, value - self.centre.at))
        minimum, has_rivals = self._explorer.checked(followed, offset)
        return self._conditional(minimum, self.best.value)._replace(has_rivals=has_rivals)

    def _refit(self, higher: Conditional, lower: Conditional) -> Conditional:
        if self._held.likelihood.has_moving_breaks:  # such a profile is jagged by nature
            return higher
        start = np.where(np.arange(len(lower.point)) == self.position, higher.at, lower.point)
        try:
            minimum = minimize(
                replace(self._held, hopeless=self.best.value + higher.delta / 2), start, explores=False
            ).best
        except InferenceError:
            return higher
        check_not_below(self.best, minimum.value, minimum.point)
        return self._conditional(minimum, self.best.value)._replace(has_rivals=True)

    def impatient_at(self, value: float, hopeless: float) -> Conditional:
        held = self._held
        self._held = replace(held, hopeless=self.best.value + hopeless / 2)
        try:
            return self.at(value)
        finally:
            self._held = held

    def far_values(self, level: float, is_open: bool = False) -> list[float]:
        """Far to either side, where delta is below `level` again since the model levels off.

        A linear parameter can only do that if another makes up for it, and then its region `is_open`.
        """
        landscape, centre = landscape_of(self._held.likelihood), self.centre
        if not (is_open or landscape.nonlinear[self.position]):
            return []
        extent = (self.lower, self.upper)
        if landscape.suspects[self.position]:
            extent = landscape.extent(self.best.objective, self.position, centre.at)
        sides = [side for side, end in zip((-1, 1), extent, strict=True) if math.isinf(end)]
        if not (far := [centre.at + side * FAR_AWAY * self.width(1.0, side) for side in sides]):
            return []
        starts = np.where(np.arange(len(centre.point)) == self.position, np.array(far)[:, None], centre.point)
        depths = rough_fits(self._held.chosen_at(centre.point), starts, _ROUGH_STEPS)[0].values
        return [value for value, depth in zip(far, depths, strict=True) if 2 * (depth - self.best.value) < level]

    def possible_at(self, value: float) -> Conditional:
        known = self.at(value)
        if math.isinf(known.delta):
            point = np.where(np.arange(len(known.point)) == self.position, value, known.point)
            faults = self._held.likelihood.faults(point, self._held.data)
            cause = f": {faults[0].message}" if faults else ""
            raise InferenceError(f"the data are impossible with '{self.name}' = {value:.6g}{cause}")
        return known


class DerivedProfile(Profile):
    """The profile along a function of the parameters. Each fit starts from the nearest point that is known."""

    coordinate: Function

    def __init__(self, best: Minimum, name: str, function: Derived, error: float) -> None:
        if math.isnan(value := function.value(best.point)):
            raise InferenceError(f"'{name}' is not defined at the best fit")
        self.coordinate = Function(function, error if 0 < error < math.inf else abs(value) or 1.0)
        centre = Conditional(value, 0, 0, 2 / self.coordinate.error**2, best.point, np.zeros(len(best.point)))
        super().__init__(best, name, centre, -math.inf, math.inf)
        self._beyond: list[Conditional] = []
        self._impossible: list[float] = []
        self._has_cusp = False

    def take_start(self, point: Floats) -> float:
        """Remember a point that fits cannot walk to, as one beyond a pole. Returns the function's value there."""
        self._beyond.append(self.centre._replace(at=self.coordinate.derived.value(point), point=point))
        return self._beyond[-1].at

    def within_range(self, end: float) -> float:
        """Fits meet a value only within a tolerance, so an end at the edge of the function's range may lie past it."""
        beyond = min(self._impossible, key=lambda value: abs(value - end), default=math.nan)
        if not abs(beyond - end) < (margin := _AT_THE_EDGE * self.coordinate.error):
            return end
        known = self.nearest(end)
        last = self._towards(end + math.copysign(2 * margin, beyond - known.at), known.point)
        return last if abs(last - end) < margin else end  # it is farther if the data have made the edge

    def _out_of_range(self, value: float) -> Infeasible:
        self._impossible.append(value)
        return Infeasible(f"no parameters give '{self.name}' = {value:.6g}")

    def _towards(self, value: float, start: Floats) -> float:
        """How near to a value the function can come from a point, whatever the data say. NaN if that is not found."""
        from scipy.optimize import minimize as simplex

        objective, function, point = self.best.objective, self.coordinate.derived, start.copy()
        moving = function.parameters[objective.free[function.parameters]]

        def value_at(values: Floats) -> float:
            point[moving] = values
            return function.value(point)

        found = simplex(
            lambda values: abs(value_at(values) - value) / self.coordinate.error,
            start[moving],
            method="Nelder-Mead",
            bounds=np.column_stack([objective.lower, objective.upper])[moving],
            tol=_SIMPLEX_TOLERANCE,
        )
        return value_at(found.x) if found.success else math.nan

    def _is_past_a_cusp(self, value: float, start: Floats) -> bool:
        """A function may end in one, as a radius does at 0. No fit converges that is pulled close to it or beyond."""
        farther = value + math.copysign(_PAST_A_CUSP * self.coordinate.error, value - self.centre.at)
        return abs(self._towards(farther, start) - farther) > _MISSED * self.coordinate.error

    def _fit(self, value: float) -> Conditional:
        nearest = min([*self._known, *self._beyond], key=lambda known: abs(known.at - value))
        unit = max(self.coordinate.error, abs(value - self.centre.at) / _MOST_UNITS)
        if math.isinf(unit):  # as for a half-life whose best rate is 0
            unit = abs(value) / _MOST_UNITS or 1.0
        if self._has_cusp and self._is_past_a_cusp(value, nearest.point):
            raise self._out_of_range(value)
        ties = self.coordinate.ties(self.best.objective, value, unit)
        (point,), (depth,), _, ((slope,),), _ = ties.lowest(nearest.point, nearest.slope / 2, self.best.point)
        may_have_cusp = math.isnan(depth) or (math.isinf(depth) and self.coordinate.derived.rounded)
        if may_have_cusp and self._is_past_a_cusp(value, nearest.point):
            self._has_cusp, depth = True, math.inf
        if math.isinf(depth):
            raise self._out_of_range(value)
        if math.isnan(depth):
            raise InferenceError("the fit did not converge")
        check_not_below(self.best, depth, point)
        delta = max(2 * float(depth - self.best.value), 0.0)
        return Conditional(value, delta, 2 * float(slope), math.nan, point, nearest.tangent)


def tested_parameters(study: Study) -> Indices:
    """The parameter of interest, or the free and the discrete parameters that its definition varies with."""
    if study.poi_name in study.parameters.index:
        return np.array([study.poi])
    used = Derived(study.spec.definitions[study.poi_name], study.parameters).parameters
    study.require_always_used(free := used[study.objective.free[used]])
    if len(choices := np.intersect1d(used, study.objective.open_choices)) and not len(free):
        raise InferenceError(f"'{study.poi_name}' varies only with choices, which a fit or 'compare' tells apart")
    if not len(free):
        raise InferenceError(f"no fitted parameter changes the parameter of interest '{study.poi_name}'")
    return np.union1d(free, choices)


def profile_of_interest(study: Study) -> Profile:
    """The profile along the study's parameter of interest, which may be a definition."""
    if study.poi_name in study.parameters.index:
        return ParameterProfile(study.certified_best()[0], study.poi)
    return derived_profile(study)


def derived_profile(study: Study) -> DerivedProfile:
    best, covariance = study.certified_best()
    function = Derived(study.spec.definitions[study.poi_name], study.parameters)
    error = float(covariance.propagated(function.gradient(best.point)[None])[0])
    if not 0 < error < math.inf or not covariance.meaningful[function.parameters].all():
        error = max(np.nan_to_num(error, posinf=0), typical_change(best, function))
    return DerivedProfile(best, study.poi_name, function, error)


def typical_change(best: Minimum, function: Derived) -> float:
    """How far a function moves when one parameter raises −ln L by about one. This holds on a bound too."""
    objective = best.objective
    local = objective.at(best.point)
    is_moved = objective.free & (function.parameters[:, None] == np.arange(len(best.point)))
    steps = is_moved / (np.abs(local.gradient) + local.curvature.scale)
    points = objective.within_bounds(best.point + np.vstack([steps, -steps]))
    changes = np.abs(function.values(points) - function.values(best.point[None]))
    return float(changes[np.isfinite(changes)].max(initial=0))
