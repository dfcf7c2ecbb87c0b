"""A search for other minima, where the model's structure makes them likely.

It cannot prove that there is none. Cheap probes pick the few starts that are worth a fit, so that a likelihood with
one clear minimum pays little.
"""

from collections.abc import Iterator
from contextlib import suppress
from weakref import WeakKeyDictionary

import numpy as np

from likespec.arrays import Floats, Indices
from likespec.fit.local import minimize
from likespec.fit.objective import Minimum, Objective
from likespec.fit.search.mirrored_starts import mirrored_starts
from likespec.fit.search.peak_starts import is_no_peak, peak_starts
from likespec.fit.search.second_solutions import are_other_solutions, second_solutions
from likespec.fit.solvers.newton import descend, line_search, positive_plan
from likespec.model.landscape import Landscape
from likespec.model.likelihood import Likelihood
from likespec.model.term import Order
from likespec.numerics.curvature import Factor, natural_scale
from likespec.problems import InferenceError

_SAME_DEPTH = 1e-4
_MOST_ROUNDS = 4
_MOST_SCOUTING_STEPS = 5
_BESIDE = 0.1  # squared standard deviations

_landscapes: WeakKeyDictionary[Likelihood, Landscape] = WeakKeyDictionary()


def all_minima(objective: Objective, start: Floats, first: Minimum | None) -> list[Minimum]:
    """`first` and the distinct minima that were found besides, lowest first. `first` is None if its fit failed."""
    if objective.likelihood not in _landscapes:
        _landscapes[objective.likelihood] = Landscape(objective.likelihood)
    landscape = _landscapes[objective.likelihood]
    minima = [first] if first else []
    base = first
    for _ in range(_MOST_ROUNDS):
        for point, held in _promising_starts(landscape, objective, base, start):
            with suppress(InferenceError):
                if len(held):
                    point = minimize(objective.holding(held), point, point).point
                elif base:
                    if (elsewhere := _scouted(base, point)) is None:
                        continue
                    point = elsewhere
                found = minimize(objective, point, point)
                if not is_no_peak(landscape, found) and all(_differ(landscape, found, known) for known in minima):
                    minima.append(found)
        minima.sort(key=lambda minimum: minimum.value - _SAME_DEPTH * (minimum is base))
        if not minima or minima[0] is base:
            break
        base = minima[0]
    return minima


def _scouted(base: Minimum, point: Floats) -> Floats | None:
    """Where a short descent from a point ends. None if it leads back to the known minimum, or sticks above it."""
    objective = base.objective
    local = objective.at(point, Order.POSITIVE)
    for _ in range(_MOST_SCOUTING_STEPS):
        plan = positive_plan(objective, local)
        if plan is None or plan.fall < 1e-3:
            break
        offset = np.where(objective.free, local.point + plan.step - base.point, 0)
        if offset @ base.hessian @ offset < _BESIDE:
            return None
        following = line_search(objective, local, plan.step, Order.POSITIVE)[0]
        if following is None:
            break
        local = following
    local, converged, _ = descend(objective, objective.at(local.point), gives_up_at_edges=True, most_steps=30)
    return local.point if converged or local.value < base.value + 1 else None


def _differ(landscape: Landscape, a: Minimum, b: Minimum) -> bool:
    return abs(a.value - b.value) > _SAME_DEPTH + 1e-13 * abs(a.value) or are_other_solutions(a, b, landscape.in_powers)


def _promising_starts(
    landscape: Landscape, objective: Objective, base: Minimum | None, start: Floats
) -> Iterator[tuple[Floats, Indices]]:
    """Points to fit from, each with the parameters to hold until the others have settled."""
    if base and len(landscape.in_powers):
        yield from second_solutions(base, landscape.in_powers)
    if not landscape.peaks and not landscape.interpolated.any():
        return
    factor = None
    if base:
        scale = natural_scale(base.hessian, base.point)
        factor = Factor(base.hessian, base.interior, objective.likelihood.separable, scale, 1e-9)
        factor = factor if factor.is_positive else None
    for peak in landscape.peaks:
        yield from peak_starts(landscape, objective, peak, base, factor, start)
    if base and factor and landscape.interpolated.any():
        yield from ((point, np.empty(0, dtype=int)) for point in mirrored_starts(landscape, base, factor))
