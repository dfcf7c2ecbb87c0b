"""The one way to a minimum, for the observed data and for a batch of toys."""

from weakref import WeakKeyDictionary

import numpy as np

from likespec.arrays import Floats
from likespec.fit.choices import lowest_choice
from likespec.fit.local import local_minima, local_minimum
from likespec.fit.minima import Minima
from likespec.fit.objective import Fits, Infeasible, Minimum, Objective, is_lower
from likespec.fit.plateaus import off_plateaus
from likespec.fit.search.doubts import CLEAR_WITHIN, doubts
from likespec.fit.search.landscape import landscape_of
from likespec.fit.search.mirrored import search_mirrored, search_mirrored_together
from likespec.fit.search.scan import search_grid, search_suspects
from likespec.problems import InferenceError

_CLEAR_UP_TO = (CLEAR_WITHIN - 1) ** 2 / 2  # in −ln L above the best fit: one error short of where it was probed
_clear: WeakKeyDictionary[Minimum, bool] = WeakKeyDictionary()


def minimize(
    objective: Objective,
    start: Floats,
    *fallbacks: Floats,
    is_near: bool = False,
    last_edm: float = 0.0,
    explores: bool = True,
) -> Minima:
    """The lowest minimum of each data set: below its start, below the valleys of the grid, or found by the search.

    With discrete parameters, that is done for their combinations, and the lowest of those is taken.
    `start` is one point, or a row for each data set. For a single one, `fallbacks` stand in if it is invalid, and
    `is_near` says that it is close to the minimum. `last_edm` is that of a Newton step which led to such a start.
    A step along a profile that was just searched need not explore.
    """
    starts = np.atleast_2d(start)

    def under_choices(chosen: Objective, points: Floats) -> Minima:
        others = (np.where(chosen.free, fallback, points[0]) for fallback in fallbacks)
        return minimize(chosen, points, *others, is_near=is_near, explores=explores)

    with np.errstate(all="ignore"):
        if objective.choices and len(starts) and objective.data.size:
            return lowest_choice(objective, starts, under_choices)
        if len(starts) == objective.data.size == 1:
            minima = _single(objective, starts[0], *fallbacks, is_near=is_near, last_edm=last_edm)
        else:
            minima = Minima(objective, starts, _batch(objective, starts), None)
        if objective.axes and len(minima.values):
            search_grid(minima)
        return _explored(minima, should_fit=True) if explores else minima


def explore(minimum: Minimum, valleys: list[Floats] | None = None, best: Minimum | None = None) -> Minima:
    """The search that `minimize` left out. `valleys` that it found close by are tried in its place.

    `best` is the lowest minimum with more parameters free. Where that is in no doubt, neither is one a little higher.
    """
    objective, landscape = minimum.objective, landscape_of(minimum.objective.likelihood)

    def under_choices(chosen: Objective, points: Floats) -> Minima:
        followed = minimize(chosen, points, is_near=True, explores=False)
        return explore(followed.best, valleys) if followed.converged[0] else followed

    with np.errstate(all="ignore"):
        minima = _known(objective, minimum.point, minimum)
        if objective.choices:
            has_others = (landscape.suspects & objective.free).any() or landscape.interpolated.any()
            return lowest_choice(objective, minimum.point[None], under_choices) if has_others else minima
        if valleys is None:
            return _explored(minima, should_fit=False, is_clear=best is not None and _follows_from(best, minimum))
        starts = np.where(objective.free, np.array(valleys), minimum.point)
        minima.offer(np.zeros(len(starts), dtype=int), local_minima(objective, starts))
        return minima


def _follows_from(best: Minimum, minimum: Minimum) -> bool:
    """Whether the search for the best fit has ruled out anything below this minimum."""
    can_recur = landscape_of(best.objective.likelihood).recurrent & minimum.objective.free
    if not is_lower(best.value, minimum.value) and not can_recur.any():
        return True
    return minimum.value < best.value + _CLEAR_UP_TO and _is_clear(best)


def _is_clear(best: Minimum) -> bool:
    if best not in _clear:
        likelihood, landscape = best.objective.likelihood, landscape_of(best.objective.likelihood)
        _clear[best] = not (likelihood.has_moving_breaks or best.objective.axes)
        if _clear[best] and len(suspects := np.flatnonzero(landscape.suspects & best.objective.free)):
            is_doubtful, bent, _ = doubts(_known(best.objective, best.point, best), landscape, suspects)
            _clear[best] = not (is_doubtful.any() or len(bent))
    return _clear[best]


def _explored(minima: Minima, should_fit: bool, is_clear: bool = False) -> Minima:
    objective, landscape = minima.objective, landscape_of(minima.objective.likelihood)
    suspects = [at for at in (landscape.suspects & objective.free).nonzero()[0] if at not in objective.grid]
    if suspects and not is_clear:
        search_suspects(minima, landscape, np.array(suspects), should_fit)
    if not np.count_nonzero(landscape.interpolated):
        return minima
    if minima.is_single and minima.converged[0]:
        search_mirrored(minima, landscape.interpolated)
    else:
        search_mirrored_together(minima, landscape.interpolated & objective.free)
    return minima


def _known(objective: Objective, start: Floats, first: Minimum) -> Minima:
    fits = Fits(first.point[None].copy(), np.array([first.value]), np.array([True]))
    return Minima(objective, start[None], fits, first)


def _batch(objective: Objective, starts: Floats) -> Fits:
    fits = local_minima(objective, starts)
    rows, lower = off_plateaus(objective, fits.points[fits.converged], np.flatnonzero(fits.converged))
    if len(rows):
        fits.put(rows, local_minima(objective.on(objective.data.take(rows)), lower))
    return fits


def _single(objective: Objective, start: Floats, *fallbacks: Floats, is_near: bool, last_edm: float) -> Minima:
    try:
        first = local_minimum(objective, start, *fallbacks, is_near=is_near, last_edm=last_edm)
        for lower in off_plateaus(objective, first.point[None], np.zeros(1, dtype=int))[1]:
            first = local_minimum(objective, lower)
    except InferenceError as error:
        value = np.inf if isinstance(error, Infeasible) else np.nan
        return Minima(objective, start[None], Fits(start[None].copy(), np.array([value]), np.array([False])), error)
    return _known(objective, start, first)
