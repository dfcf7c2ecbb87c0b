"""An interval by Neyman's construction in the order of Feldman and Cousins (Phys. Rev. D 57 (1998) 3873)."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from likespec.arrays import Floats
from likespec.fit.fisher import moving_steps
from likespec.fit.objective import is_lower
from likespec.fit.search.landscape import landscape_of
from likespec.problems import InferenceError
from likespec.stats.coordinates import Function
from likespec.stats.irregularity import RIVAL_MARGIN, bent_definition, competing_valley, dead_end, near_bounds
from likespec.stats.method import LEAST_FOR_INTERVALS, Plan, Verdict, by_regularity
from likespec.stats.neyman.construction import Construction
from likespec.stats.profile import FAR_AWAY, Profile
from likespec.stats.profile_interval import Piece, Region, merged
from likespec.stats.study import Study

FITS_FOR_AN_INTERVAL = 12
_EDGE_HALVINGS = 22
_NEARLY = 0.98  # of a plateau of the profile: the farthest that toys are tested, since no fit finds a way off it
_LOWEST_PLATEAU = 0.01  # in −2 ln L; no level of confidence rejects less
_WALK_RISES = (10.0, 4.0, 0.0)  # in −2 ln L; from the first, under 1% of walks come back. A weak step never gets there
_TWICE_AS_FAR = 4  # times a level of −2Δln L, on a parabola
_ON_THE_BOUND = 1e-5  # of the interval's width; a bound so near to an accepted value is the end without a test
_NEAR_BOUND = 2.5  # times the way to the asymptotic end: a bound in or just past the first window is tested first


class End(NamedTuple):
    value: float  # ±inf if the interval is open
    error: float
    toys: int


def wilks_holds(study: Study, region: Region, level: float) -> Verdict:
    profile, best = region.profile, region.profile.centre
    for end, bound in ((region.pieces[0][0], profile.lower), (region.pieces[-1][1], profile.upper)):
        if math.isfinite(end) and abs(bound - end) <= abs(end - best.at):
            return Verdict(False, f"the interval comes close to the bound of '{profile.name}' at {bound:g}")
        if math.isfinite(end) and profile.position is None and not _is_possible(profile, 2 * end - best.at):
            return Verdict(False, f"the interval comes close to the end of the values that '{profile.name}' can take")
    is_open = math.isinf(region.pieces[0][0]) or math.isinf(region.pieces[-1][1])
    levelling = region.tested[: is_open and profile.position is not None]
    if reason := competing_valley(study, level) or dead_end(
        study.objective, levelling, best.point, _TWICE_AS_FAR * level
    ):
        return Verdict(False, reason)
    pairs = []
    for low, high in region.pieces:
        middle = best if low <= best.at <= high else min(profile.known_between(low, high), key=lambda fit: fit.delta)
        for end in filter(math.isfinite, (low, high)):
            # The tangent needs no fit, and is good enough wherever the formulas clearly hold.
            pairs.append((middle.point + (end - middle.at) * middle.tangent, middle.point, end))
            if isinstance(profile.coordinate, Function):
                reason = bent_definition(study, profile.coordinate.derived, profile.at(end).point)
            elif landscape_of(study.likelihood).nonlinear[region.tested].any():
                reason = dead_end(study.objective, region.tested, profile.at(end).point, level)
            if reason:
                return Verdict(False, reason)
    if profile.position is not None and (verdict := _regular(study, region, [pair[:2] for pair in pairs])).holds:
        return verdict
    return _regular(study, region, [(profile.at(end).point, middle) for _, middle, end in pairs])


def _regular(study: Study, region: Region, pairs: list[tuple[Floats, Floats]]) -> Verdict:
    bounded = study.objective.free & (region.profile.position is None)  # no bound on a function shows these
    for end, _ in pairs:
        if reason := near_bounds(study, bounded, region.tested, end):
            return Verdict(False, reason)
    return by_regularity(study, region.tested, pairs, LEAST_FOR_INTERVALS)


def toy_region(study: Study, region: Region, cl: float, plan: Plan) -> tuple[Region, list[End]]:
    """The region, found piece by piece from the asymptotic one, and each of those pieces' two ends."""
    profile, pieces, best = region.profile, region.pieces, region.profile.centre.at
    if is_rough := moving_steps(study.objective, profile.centre.point)[region.tested].any():
        pieces = [(_halfway_out(profile, cl, -1), _halfway_out(profile, cl, 1))]
    widths = [sum(abs(end - _inner(piece, best)) for end in piece if math.isfinite(end)) for piece in pieces]
    widths = widths if np.isfinite(pieces).any() else [profile.width(1.0)]
    profile.lower = _edge(profile, pieces[0][0], profile.lower, widths[0])
    profile.upper = _edge(profile, pieces[-1][1], profile.upper, widths[-1])
    construction = Construction(study, profile, plan, 1 - cl)
    ridges = [(left[1] + right[0]) / 2 for left, right in itertools.pairwise(pieces)]
    bounds = itertools.pairwise([profile.lower, *ridges, profile.upper])
    ends = [
        _end(construction, _inner(piece, best), guess, bound, width, 0.0 if is_rough else 0.5)
        for piece, width, both in zip(pieces, widths, bounds, strict=True)
        for guess, bound in zip(piece, both, strict=True)
    ]
    if not is_rough:
        ends = _with_other_valleys(construction, ends, cl)
    return region._replace(pieces=_pieces_of(ends)), ends


def _pieces_of(ends: list[End]) -> list[Piece]:
    return merged([(low.value, high.value) for low, high in zip(ends[::2], ends[1::2], strict=True)])


def _with_other_valleys(construction: Construction, ends: list[End], cl: float) -> list[End]:
    """Toys may accept a valley of the profile that the formulas reject, as where a weak peak could be anywhere."""
    profile = construction.profile
    if (position := profile.position) is None:
        return ends
    for rival in construction.study.minima().rivals(float(chdtri(1, 1 - cl)) / 2 + RIVAL_MARGIN):
        value, pieces = float(rival.point[position]), _pieces_of(ends)
        if not profile.lower <= value <= profile.upper or any(low <= value <= high for low, high in pieces):
            continue
        if is_lower(profile.best.value + profile.at(value).delta / 2, rival.value):
            continue  # another valley lies below it there
        if not construction.accepts(value)[0]:
            break  # and the others are higher
        below = max([profile.lower, *(high for _, high in pieces if high < value)])
        above = min([profile.upper, *(low for low, _ in pieces if low > value)])
        width = 1 / float(rival.curvature.scale[position])
        guesses = max(value - width, (value + below) / 2), min(value + width, (value + above) / 2)
        ends = ends + [
            _end(construction, value, *both, width, 0.5) for both in zip(guesses, (below, above), strict=True)
        ]
    return ends


def _halfway_out(profile: Profile, cl: float, side: float) -> float:
    """Along a step the profile is a random walk. This is halfway to where it is too high to come back to the region."""
    ends = (profile.end(rise - 2 * math.log(1 - math.sqrt(cl)), side) for rise in _WALK_RISES)
    end = next(filter(math.isfinite, ends), profile.upper if side > 0 else profile.lower)
    return (profile.centre.at + end) / 2


def _inner(piece: Piece, best: float) -> float:
    """A value that is surely accepted."""
    low, high = piece
    if low <= best <= high or math.isfinite(high - low):
        return best if low <= best <= high else (low + high) / 2
    return high - abs(high - best) if math.isinf(low) else low + abs(low - best)


def _edge(profile: Profile, inside: float, bound: float, width: float) -> float:
    """The bound, unless the model ends before it, as where a negative signal cancels the background."""
    outside = inside + math.copysign(2 * width, bound - inside)
    if not abs(outside - inside) < abs(bound - inside) or _is_possible(profile, outside):
        return bound
    for _ in range(_EDGE_HALVINGS):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if _is_possible(profile, middle) else (inside, middle)
    return inside


def _is_possible(profile: Profile, value: float) -> bool:
    """A definition that is pulled beyond its range may end in a cusp, as a radius does, where no fit converges."""
    try:
        return math.isfinite(profile.at(value).delta)
    except InferenceError:
        if profile.position is not None:
            raise
        return False


def _end(construction: Construction, inner: float, guess: float, bound: float, width: float, nearest: float) -> End:
    """It is sought from the share `nearest` of the way to the guess, to twice that way."""
    if math.isinf(guess):
        return _open_end(construction, inner, guess, width)
    if abs(bound - inner) <= _ON_THE_BOUND * width:
        return End(bound, 0.0, 0)
    toys, reach = 0, guess - inner
    if abs(bound - inner) <= _NEAR_BOUND * abs(reach):
        is_accepted, toys = construction.accepts(bound)
        if is_accepted:
            return End(bound, 0.0, toys)
    near, far = inner + nearest * reach, inner + 2 * reach
    found = construction.ends(inner, near, far, [0], lambda ends: np.maximum(width, np.abs(ends - inner)), bound)
    value = float(found.values[0])
    return End(value if math.isfinite(value) else bound, float(found.errors[0]), toys + found.toys)


def _open_end(construction: Construction, inner: float, end: float, width: float) -> End:
    """Where the model levels off, the critical value falls as it does at a bound, and may close the interval."""
    profile, side = construction.profile, math.copysign(1, end)
    if profile.position is None or inner != profile.centre.at:
        return End(end, 0.0, 0)
    plateau = profile.at(inner + side * FAR_AWAY * profile.width(1.0, side)).delta
    if not _LOWEST_PLATEAU < plateau < math.inf or math.isinf(last := profile.end(_NEARLY * plateau, side)):
        return End(end, 0.0, 0)
    found = _end(construction, inner, (inner + last) / 2, last, width, 0.5)
    return found._replace(value=end, error=0.0) if found.value == last else found
