"""Whether two answers are the same. Each check returns what differs, or None; it takes likespec's answer first."""

import math
from collections.abc import Iterable
from statistics import NormalDist

import numpy as np

from worker import Answer

VALUE_IN_ERRORS = 0.1
ERROR_SHARE = 0.1
NLL = 0.01
CORRELATION = 0.01
SHARE = 0.01  # of a CLs, a limit or an area
SMALL_CLS = 1e-4
IMPACT_SHARE = 0.05  # of the largest impact
MONTE_CARLO_ERRORS = 4
BIN_SHARE = 1e-5  # of a histogram's largest bin; cabinetry multiplies weights in single precision
COMBINE_QUANTILES = (0.025, 0.16, 0.5, 0.84, 0.975)

Pair = tuple[str, float, float, float]  # what it is, ours, theirs, tolerance


def _first_difference(pairs: Iterable[Pair]) -> str | None:
    compared = list(pairs)
    for what, ours, theirs, tolerance in compared:
        if not abs(ours - theirs) <= tolerance:  # so that NaN differs
            return f"{what} is {theirs:.6g}, against likespec's {ours:.6g}"
    return None if compared else "nothing in common to compare"


def _minimum_pairs(ours: Answer, theirs: Answer) -> Iterable[Pair]:
    if "nll" in ours and "nll" in theirs:
        yield "−ln L", ours["nll"], theirs["nll"], NLL
    for name, value in ours["values"].items():
        if name in theirs["values"]:
            yield name, value, theirs["values"][name], VALUE_IN_ERRORS * ours["errors"][name]


def minimum(ours: Answer, theirs: Answer) -> str | None:
    """For template fits, where a strength on its bound leaves the errors to each program's convention."""
    return _first_difference(_minimum_pairs(ours, theirs))


def fit(ours: Answer, theirs: Answer) -> str | None:
    errors = (
        (f"error of {n}", e, theirs["errors"].get(n, math.nan), ERROR_SHARE * e) for n, e in ours["errors"].items()
    )
    return minimum(ours, theirs) or _first_difference(errors)


def covariance(ours: Answer, theirs: Answer) -> str | None:
    correlations = (
        (f"correlation of r and {name}", one, theirs["correlations"].get(name, math.nan), CORRELATION)
        for name, one in ours["correlations"].items()
    )
    return fit(ours, theirs) or _first_difference(correlations)


def _band_pairs(ours: Answer, theirs: Answer, label: str = "") -> Iterable[Pair]:
    pairs = [("observed", ours["observed"], theirs["observed"])]
    if "expected" in theirs:
        pairs += [(f"expected[{i}]", one, theirs["expected"][i]) for i, one in enumerate(ours["expected"])]
    return ((label + what, one, other, max(SHARE * one, SMALL_CLS)) for what, one, other in pairs)


def band(ours: Answer, theirs: Answer) -> str | None:
    return _first_difference(_band_pairs(ours, theirs))


def combine_band(ours: Answer, theirs: Answer) -> str | None:
    """Combine's band is not quite at ±1σ and ±2σ, so ours is moved to its quantiles p.

    An expected 95% limit solves √q_A = Φ⁻¹(p) + Φ⁻¹(1 − 0.05 p), and is nearly linear in √q_A.
    """
    normal = NormalDist()
    own, wanted = (
        [normal.inv_cdf(p) + normal.inv_cdf(1 - 0.05 * p) for p in quantiles]
        for quantiles in (map(normal.cdf, range(-2, 3)), COMBINE_QUANTILES)
    )
    return band(ours | {"expected": np.interp(wanted, own, ours["expected"])}, theirs)


def points(ours: Answer, theirs: Answer) -> str | None:
    """Every point that the other side has."""
    if missing := sorted(theirs.keys() - ours.keys()):
        return f"likespec has no result for {missing[0]}"
    return _first_difference(pair for name in theirs for pair in _band_pairs(ours[name], theirs[name], f"{name} "))


def histograms(ours: Answer, theirs: Answer) -> str | None:
    """Every bin of every histogram that the other side has."""
    return _first_difference(
        (f"bin {i} of {name}", one, other, BIN_SHARE * max(bins))
        for name, bins in theirs.items()
        for i, (one, other) in enumerate(zip(ours[name], bins, strict=True))
    )


def area(ours: Answer, theirs: Answer) -> str | None:
    return _first_difference([("area", ours["area"], theirs["area"], SHARE * ours["area"])])


def ensembles(ours: Answer, theirs: Answer) -> str | None:
    """The two programs draw different toys."""
    return _first_difference(
        (name, value, theirs[name][0], MONTE_CARLO_ERRORS * math.hypot(error, theirs[name][1]))
        for name, (value, error) in ours.items()
    )


def impacts(ours: Answer, theirs: Answer) -> str | None:
    tolerance = max(IMPACT_SHARE * max(abs(shift) for shifts in ours.values() for shift in shifts), 1e-3)
    return _first_difference(
        (f"{name} {side}", ours[name][i], theirs[name][i], tolerance)
        for name in ours
        if name in theirs
        for i, side in enumerate(("up", "down"))
    )


def sampled(ours: Answer, theirs: Answer) -> str | None:
    """A posterior mean or a log evidence, with its Monte Carlo error."""
    tolerance = MONTE_CARLO_ERRORS * math.hypot(ours["error"], theirs["error"])
    return _first_difference([("the estimate", ours["mean"], theirs["mean"], tolerance)])
