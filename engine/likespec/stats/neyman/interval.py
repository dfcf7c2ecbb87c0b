"""An interval by Neyman's construction in the order of Feldman and Cousins (Phys. Rev. D 57 (1998) 3873)."""

import math
from typing import NamedTuple

import numpy as np

from likespec.stats.method import LEAST_FOR_INTERVALS, Plan, Verdict, by_events
from likespec.stats.neyman.construction import Construction
from likespec.stats.profile import ParameterProfile
from likespec.stats.profile_interval import Piece
from likespec.stats.study import Study

FITS_FOR_AN_INTERVAL = 12
_EDGE_HALVINGS = 22


class End(NamedTuple):
    value: float  # ±inf if the interval is open
    error: float
    toys: int


def wilks_holds(study: Study, profile: ParameterProfile, ends: Piece) -> Verdict:
    best = profile.centre
    for end, bound in zip(ends, (profile.lower, profile.upper), strict=True):
        if math.isfinite(end) and abs(bound - end) <= abs(end - best.at):
            return Verdict(False, f"the interval comes close to the bound of '{profile.name}' at {bound:g}")
    closed = [end for end in ends if math.isfinite(end)]
    # The tangent needs no fit, and is good enough wherever the formulas clearly hold.
    pairs = [(best.point, best.point + (end - best.at) * best.tangent) for end in closed]
    if (verdict := by_events(study, pairs, LEAST_FOR_INTERVALS)).holds:
        return verdict
    return by_events(study, [(best.point, profile.at(end).point) for end in closed], LEAST_FOR_INTERVALS)


def toy_ends(study: Study, profile: ParameterProfile, cl: float, pieces: list[Piece], plan: Plan) -> list[End]:
    """The lower and upper end, from those of the asymptotic region."""
    construction, best = Construction(study, profile, plan, 1 - cl), profile.centre.at
    reaches = [abs(end - best) for end in (pieces[0][0], pieces[-1][1]) if math.isfinite(end)]
    profile.lower = _edge(profile, pieces[0][0], profile.lower, sum(reaches))
    profile.upper = _edge(profile, pieces[-1][1], profile.upper, sum(reaches))
    ends = []
    for piece, guess, bound in ((pieces[0], pieces[0][0], profile.lower), (pieces[-1], pieces[-1][1], profile.upper)):
        inner = best if piece[0] <= best <= piece[1] else sum(piece) / 2
        ends.append(_end(construction, inner, guess, bound, sum(reaches)))
    return ends


def _edge(profile: ParameterProfile, inside: float, bound: float, width: float) -> float:
    """The bound, unless the model ends before it, as where a negative signal cancels the background."""
    outside = inside + math.copysign(2 * width, bound - inside)
    if not abs(outside - inside) < abs(bound - inside) or math.isfinite(profile.at(outside).delta):
        return bound
    for _ in range(_EDGE_HALVINGS):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if math.isfinite(profile.at(middle).delta) else (inside, middle)
    return inside


def _end(construction: Construction, inner: float, guess: float, bound: float, width: float) -> End:
    if math.isinf(guess) or abs(bound - inner) <= 1e-5 * width:
        return End(guess if math.isinf(guess) else bound, 0.0, 0)
    toys, reach = 0, guess - inner
    if abs(bound - inner) <= 2.5 * abs(reach):
        is_accepted, toys = construction.accepts(bound)
        if is_accepted:
            return End(bound, 0.0, toys)
    found = construction.ends(inner, inner + 0.5 * reach, inner + 2 * reach, [0], lambda _: np.array(width))
    value = float(found.values[0])
    return End(value if math.isfinite(value) else bound, float(found.errors[0]), toys + found.toys)
