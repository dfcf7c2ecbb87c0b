"""Where the profile likelihood of one parameter, or of a function of the parameters, is below a level."""

import itertools
import math
from collections.abc import Callable

import numpy as np

from likespec.arrays import Floats
from likespec.model.derived import Derived
from likespec.numerics.function_range import image
from likespec.numerics.roots import crossing
from likespec.problems import InferenceError
from likespec.stats.profile import Conditional, ParameterProfile, Profile, profile_of_interest
from likespec.stats.study import Study

Piece = tuple[float, float]

_DEEPEST_SPLIT = 7


def profile_interval(study: Study, level: float) -> tuple[float, list[Piece]]:
    """The best value, and the pieces of the region where −2Δln L is below `level`."""
    best = study.certified_best()[0]
    if study.poi_name in study.parameters.index:
        position = study.poi
        return float(best.point[position]), _parameter_pieces(study, ParameterProfile(best, position), level)
    function = Derived(study.spec.definitions[study.poi_name], study.parameters)
    varying = function.parameters[study.objective.free[function.parameters]]
    value = function.value(best.point)
    if len(varying) == 1:  # then the region is the image of that parameter's, even where the function is infinite
        if math.isnan(value):
            raise InferenceError(f"'{study.poi_name}' is not defined at the best fit")
        profile = ParameterProfile(best, int(varying[0]))
        pieces = _parameter_pieces(study, profile, level)
        return value, _merged([part for piece in pieces for part in _image(function, profile, piece)])
    if not math.isfinite(value):
        raise InferenceError(f"'{study.poi_name}' is not finite at the best fit; ask for an interval of its inverse")
    return value, _pieces(profile_of_interest(study), level, _landmarks(study, level, function.values))


def _landmarks(study: Study, level: float, values_at: Callable[[Floats], Floats]) -> list[float]:
    """The values at the minima that may lie in the region, and halfway between them; none if there is only one."""
    best, points = study.best(), [rival.point for rival in study.minima().rivals(level)]
    floors = sorted(values_at(np.array([best.point, *points])).tolist()) if points else []
    return [*floors, *((low + high) / 2 for low, high in itertools.pairwise(floors))]


def _parameter_pieces(study: Study, profile: ParameterProfile, level: float) -> list[Piece]:
    nodes = _landmarks(study, level, lambda points: points[:, profile.position])
    nodes += study.objective.grid.get(profile.position, np.empty(0)).tolist()
    pieces = _pieces(profile, level, nodes)
    for end, bound, word in ((pieces[0][0], profile.lower, "lower"), (pieces[-1][1], profile.upper, "upper")):
        if math.isinf(end) and math.isfinite(bound):
            study.notes.append(f"the interval reaches the {word} bound of '{profile.name}', {bound:g}")
    return [(max(low, profile.lower), min(high, profile.upper)) for low, high in pieces]


def _pieces(profile: Profile, level: float, nodes: list[float]) -> list[Piece]:
    """Each change of side among the nodes, and the valleys and ridges between them, is an end. Open ends are ±inf."""
    if not nodes:
        low, high = profile.end(level, -1), profile.end(level, 1)
        met = profile.known_between(low, high)
        # A slope back towards the best fit shows that the search has stepped over a ridge.
        if not any(own.slope * (own.at - profile.centre.at) < -1e-3 for own in met):
            return [(low, high)]
        nodes = [own.at for own in met]
    centre, apart = profile.centre.at, 1e-4 * min(profile.width(level, side) for side in (-1, 1))
    places = [centre]
    for node in sorted(nodes, key=lambda node: abs(node - centre)):
        places += [node] * all(abs(node - place) > apart for place in places)
    known = sorted((profile.at(place) for place in places), key=lambda own: own.at)
    known += [turn for left, right in itertools.pairwise(known) for turn in _turns(profile, left, right)]
    known.sort(key=lambda own: own.at)
    ends = [profile.end(level, -1, known[0].at)] if known[0].delta < level else []
    for left, right in itertools.pairwise(known):
        if (left.delta < level) != (right.delta < level):
            inside, outside = (left.at, right.at) if left.delta < level else (right.at, left.at)
            ends.append(_end_between(profile, level, inside, outside))
    ends += [profile.end(level, 1, known[-1].at)] if known[-1].delta < level else []
    return list(zip(ends[::2], ends[1::2], strict=True))


def _turns(profile: Profile, left: Conditional, right: Conditional, depth: int = 0) -> list[Conditional]:
    """Points that close in on the valleys and ridges which a cubic through two known points suggests."""
    width, rise = right.at - left.at, right.delta - left.delta
    first, last = left.slope * width, right.slope * width
    if depth == _DEEPEST_SPLIT or not math.isfinite(rise + first + last):
        return []
    cubic = np.polynomial.Polynomial([0, first, 3 * rise - 2 * first - last, first + last - 2 * rise])
    for root in np.asarray(cubic.deriv().roots(), dtype=complex).tolist():
        if not root.imag and 0 < root.real < 1 and min(abs(cubic(root.real) - end) for end in (0, rise)) > 1e-3:
            turn = profile.at(left.at + float(root.real) * width)
            return [*_turns(profile, left, turn, depth + 1), turn, *_turns(profile, turn, right, depth + 1)]
    return []


def _end_between(profile: Profile, level: float, inside: float, outside: float) -> float:
    side, reach = math.copysign(1, outside - inside), abs(outside - inside)
    return inside + side * min(crossing(profile.excess(level, inside, outside), reach / 2, reach), reach)


def _merged(pieces: list[Piece]) -> list[Piece]:
    merged: list[Piece] = []
    for low, high in sorted(pieces):
        if merged and low <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(high, merged[-1][1]))
        else:
            merged.append((low, high))
    return merged


def _image(function: Derived, profile: ParameterProfile, piece: Piece) -> list[Piece]:
    def along(values: Floats) -> Floats:
        points = np.tile(profile.best.point, (len(values), 1))
        points[:, profile.position] = values
        return function.values(points)

    width = piece[1] - piece[0]
    centre = min(max(profile.centre.at, piece[0]), piece[1])
    return image(along, *piece, centre, width if 0 < width < math.inf else profile.width(1.0))
