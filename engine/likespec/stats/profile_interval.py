"""Where the profile likelihood of one parameter, or of a function of the parameters, is below a level."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats, Indices
from likespec.fit.objective import Minimum, is_lower
from likespec.model.derived import Derived
from likespec.numerics.function_range import image
from likespec.numerics.roots import crossing
from likespec.problems import InferenceError
from likespec.stats.labelling import in_one_labelling
from likespec.stats.profile import FAR_AWAY, Conditional, ParameterProfile, Profile, derived_profile, tested_parameters
from likespec.stats.study import Study

Piece = tuple[float, float]

_DEEPEST_SPLIT = 7
_LEVEL = 0.01  # the rise of −2Δln L per e-fold of the distance; that of a logarithm goes on rising by more
_JUST_OUTSIDE = 0.01  # of an end's distance from the best fit
_RUNGS = np.geomspace(2 / FAR_AWAY, 0.3, 10)  # of the way to a far value: each about three times the last
_SHARES = np.array([0.99, -0.99, 0.8, -0.8, 0.5, -0.5])  # of the way from the best fit to the edge of its region
_ASIDE = 1.1  # times a best value: another at which to compare the two signs
_NEGLIGIBLE = 1e-3  # in −2Δln L: a ridge or a dip that is no larger is not followed up
_SAME_PLACE = 1e-4  # of the region's width on its narrower side; nodes so close need one fit


class Region(NamedTuple):
    """Pieces along a profile. A definition of one free parameter is the `function` of that parameter's pieces."""

    profile: Profile
    pieces: list[Piece]
    tested: Indices  # the free parameters that the profile's coordinate depends on
    function: Derived | None = None

    def of_interest(self) -> tuple[float, list[Piece]]:
        """The best value and the pieces, in terms of the parameter of interest."""
        if self.function is None:
            inside = self.profile.within_range
            return self.profile.centre.at, [(inside(low), inside(high)) for low, high in self.pieces]
        images = [part for piece in self.pieces for part in _image(self.function, self.profile, self.tested[0], piece)]
        return self.function.value(self.profile.best.point), merged(images)

    def outermost_fits(self) -> list[Floats]:
        """The known fits that are nearest to the ends of the pieces."""
        return [self.profile.nearest(end).point for piece in self.pieces for end in piece]

    def errors_of_interest(self, errors: dict[float, float]) -> list[float]:
        """Those of the outermost ends of the parameter of interest, from the error at each end of the pieces."""
        narrower = [(low + errors[low], high - errors[high]) for low, high in self.pieces]
        ends = (np.ravel(region.of_interest()[1])[[0, -1]] for region in (self, self._replace(pieces=narrower)))
        return np.nan_to_num(np.abs(np.subtract(*ends)), posinf=0).tolist()


def profile_region(study: Study, level: float) -> Region:
    """Where −2Δln L is below `level`."""
    tested = tested_parameters(study)
    return in_one_labelling(study, tested, lambda: _region(study, tested, level), Region.outermost_fits)


def _region(study: Study, tested: Indices, level: float) -> Region:
    best, covariance = study.certified_best()
    rivals = [rival.point for rival in study.minima().rivals(level)]
    function = None
    if study.poi_name not in study.parameters.index:
        function = Derived(study.spec.definitions[study.poi_name], study.parameters)
        if math.isnan(value := function.value(best.point)):
            raise InferenceError(f"'{study.poi_name}' is not defined at the best fit")
    if len(tested) == 1:  # a function's region is the image of this one, even where the function is infinite
        profile = ParameterProfile(best, position := int(tested[0]))
        nodes = _landmarks(profile, [point[position] for point in rivals])
        nodes += study.objective.grid.get(position, np.empty(0)).tolist()
        pieces = _pieces(profile, level, nodes)
        extent = min(pieces[-1][1], profile.upper) - max(pieces[0][0], profile.lower)
        is_open = extent > FAR_AWAY * profile.width(1.0)  # so far out, rounding may have made an end
        if far := profile.far_values(level, is_open):
            pieces = _pieces(profile, level, nodes + _towards(profile, far, pieces), far)
        if len(pieces) > 1 and function is None and position not in study.objective.grid:
            pieces = _of_one_sign(best, position, pieces)
        return Region(profile, [(max(a, profile.lower), min(b, profile.upper)) for a, b in pieces], tested, function)
    if math.isinf(value):
        raise InferenceError(f"'{study.poi_name}' is not finite at the best fit; ask for an interval of its inverse")
    along = derived_profile(study)
    floors = list(map(along.take_start, rivals))
    pieces = _pieces(along, level, _landmarks(along, floors))
    # A function with a pole takes values within the region that no walk from the best fit leads to.
    moves = covariance.rows(tested) / covariance.errors[tested, None] * math.sqrt(level)
    points = study.objective.within_bounds(best.point + np.vstack(np.multiply.outer(_SHARES, np.nan_to_num(moves))))
    for point in points[2 * (best.objective.values(points) - best.value) < level]:
        value = along.coordinate.derived.value(point)
        if math.isfinite(value) and not any(low <= value <= high for low, high in pieces):
            floors.append(along.take_start(point))
            pieces = _pieces(along, level, _landmarks(along, floors))
    return Region(along, pieces, tested)


def _of_one_sign(best: Minimum, position: int, pieces: list[Piece]) -> list[Piece]:
    """Without the mirror images, if the sign has no effect: not only at the best fit, where solutions may lie at ±x."""
    factors = np.where(np.arange(len(best.point)) == position, np.array([[1], [-1], [_ASIDE], [-_ASIDE]]), 1)
    differs = any(is_lower(*sorted(pair)) for pair in best.objective.values(best.point * factors).reshape(2, 2))
    if differs or any(low <= 0 <= high for low, high in pieces):
        return pieces
    return [(low, high) for low, high in pieces if (low > 0) == (best.point[position] > 0)]


def _towards(profile: Profile, far: list[float], pieces: list[Piece]) -> list[float]:
    """Nodes on the way to far values that the data allow, and just outside the ends that are known."""
    centre, ends = profile.centre.at, np.ravel(pieces)
    outside = ends + _JUST_OUTSIDE * np.abs(ends - centre) * np.resize([-1, 1], len(ends))
    outside = outside[np.abs(outside - centre) < min(abs(value - centre) for value in far)]
    nodes = [*outside, *far, *(centre + np.outer(np.array(far) - centre, _RUNGS)).ravel()]
    return np.clip(nodes, profile.lower, profile.upper).tolist()


def _landmarks(profile: Profile, floors: list[float]) -> list[float]:
    """The values in other valleys and at the best fit, and halfway between them; none if there is only one."""
    floors = sorted([profile.centre.at, *floors]) if floors else []
    return [*floors, *((low + high) / 2 for low, high in itertools.pairwise(floors))]


def _pieces(profile: Profile, level: float, nodes: list[float], far: Sequence[float] = ()) -> list[Piece]:
    """Each change of side among the nodes, and the valleys and ridges between them, is an end. Open ends are ±inf."""
    if not nodes:
        low, high = profile.end(level, -1), profile.end(level, 1)
        met = profile.known_between(low, high)
        # A slope back towards the best fit shows that the search has stepped over a ridge.
        if not any(fit.slope * (fit.at - profile.centre.at) < -_NEGLIGIBLE for fit in met):
            return [(low, high)]
        nodes = [fit.at for fit in met]
    centre, apart = profile.centre.at, _SAME_PLACE * min(profile.width(level, side) for side in (-1, 1))
    places = [centre]
    for node in sorted(nodes, key=lambda node: abs(node - centre)):
        places += [node] * all(abs(node - place) > apart for place in places)
    known = sorted((profile.at(place) for place in places), key=lambda fit: fit.at)
    known += [turn for left, right in itertools.pairwise(known) for turn in _turns(profile, left, right)]
    known.sort(key=lambda fit: fit.at)

    def outer_end(fit: Conditional, side: float) -> list[float]:
        is_level = fit.at in far and abs(fit.slope * (fit.at - centre)) < _LEVEL
        return [side * math.inf if is_level else profile.end(level, side, fit.at)] if fit.delta < level else []

    ends = outer_end(known[0], -1)
    for left, right in itertools.pairwise(known):
        if (left.delta < level) != (right.delta < level):
            inside, outside = (left.at, right.at) if left.delta < level else (right.at, left.at)
            ends.append(_end_between(profile, level, inside, outside))
    ends += outer_end(known[-1], 1)
    return list(zip(ends[::2], ends[1::2], strict=True))


def _turns(profile: Profile, left: Conditional, right: Conditional, depth: int = 0) -> list[Conditional]:
    """Points that close in on the valleys and ridges which a cubic through two known points suggests."""
    width, rise = right.at - left.at, right.delta - left.delta
    first, last = left.slope * width, right.slope * width
    if depth == _DEEPEST_SPLIT or not math.isfinite(rise + first + last):
        return []
    cubic = np.polynomial.Polynomial([0, first, 3 * rise - 2 * first - last, first + last - 2 * rise])
    for root in np.asarray(cubic.deriv().roots(), dtype=complex).tolist():
        if not root.imag and 0 < root.real < 1 and min(abs(cubic(root.real) - end) for end in (0, rise)) > _NEGLIGIBLE:
            turn = profile.at(left.at + float(root.real) * width)
            return [*_turns(profile, left, turn, depth + 1), turn, *_turns(profile, turn, right, depth + 1)]
    return []


def _end_between(profile: Profile, level: float, inside: float, outside: float) -> float:
    side, reach = math.copysign(1, outside - inside), abs(outside - inside)
    return inside + side * min(crossing(profile.excess(level, inside, outside), reach / 2, reach, inside), reach)


def merged(pieces: list[Piece]) -> list[Piece]:
    joined: list[Piece] = []
    for low, high in sorted(pieces):
        if joined and low <= joined[-1][1]:
            joined[-1] = (joined[-1][0], max(high, joined[-1][1]))
        else:
            joined.append((low, high))
    return joined


def _image(function: Derived, profile: Profile, position: int, piece: Piece) -> list[Piece]:
    def along(values: Floats) -> Floats:
        points = np.tile(profile.best.point, (len(values), 1))
        points[:, position] = values
        return function.values(points)

    width = piece[1] - piece[0]
    centre = min(max(profile.centre.at, piece[0]), piece[1])
    return image(along, *piece, centre, width if 0 < width < math.inf else profile.width(1.0))
