"""Looking for other minima: fits with some parameters held at many values, whose valleys are then released."""

import itertools
from dataclasses import replace
from functools import partial

import numpy as np

from likespec.arrays import Floats, Indices, Mask
from likespec.fit.local import HOPELESS_ABOVE, Race, local_minima
from likespec.fit.minima import RIVAL_WITHIN, Minima
from likespec.fit.objective import Fits, Infeasible, Objective, is_lower
from likespec.fit.search.doubts import COMES_BACK, PLAIN_KINK, doubts
from likespec.fit.search.landscape import Landscape, visible
from likespec.fit.search.subsample import settles_search
from likespec.fit.solvers.rough import rough_fits
from likespec.problems import InferenceError

_FLOATS_AT_ONCE = 4_000_000
_MOST_RELEASED = 200  # valleys of a grid, all of which are tried, since a narrow one may be the deepest
_ALWAYS_RELEASED = 3  # valleys of a scan, whose nodes are close enough for their depths to be compared
_MOST_RIVALS = 24
_NARROW, _SPIKE = 0.05, 1e-3  # of the starting value of a width: it needs five standard deviations, and it is refused
_WORTH_NARROWING = 4.5  # in −ln L, gained before a width gets that narrow: three standard deviations
_UNSEEN_DEPTH = 0.4  # of a valley, between two nodes: over three times the sin² of half a gentle turn
_OUT_OF_REACH = 6.0  # in −ln L: more than releasing a shallow node gains from the noise in a toy
_WITHIN_LATTICE = 1.002  # times its width, so that a fit which ends on its rim counts as inside
_LEVEL = 1e-9  # in −ln L: nodes that differ by less lie on a plateau
_ROUGH_STEPS = 3  # at a node: enough for the parameters that enter linearly
_SCATTERED_STARTS, _SCATTERED_STEPS = 16, 6  # for each suspect, where there are several
_DENSE_STARTS, _DENSE_FLOATS = 256, 2_000_000  # for a fit that stays poor: fewer starts on large data

_Plan = tuple[list[int], Floats, bool]  # some suspects, their values at each node, and whether they are free there


def search_grid(minima: Minima) -> None:
    """Profile over the grid that the user gave, and fail a fit that cannot get as low as one of its nodes."""
    objective, axes = minima.objective, minima.objective.axes
    nodes, shape = np.array(list(itertools.product(*axes.values()))), [len(values) for values in axes.values()]
    everyone, starts = np.arange(len(minima.values)), np.broadcast_to(minima.starts, minima.points.shape)
    for rows in np.array_split(everyone, min(1 + nodes.size * starts.size // _FLOATS_AT_ONCE, len(everyone))):
        survey = _survey(objective.holding(list(axes)), rows, _at_nodes(starts[rows], list(axes), nodes))
        depths = np.nan_to_num(survey.values, nan=np.inf, posinf=np.inf)
        floors = np.where(_are_valleys(depths.reshape(*shape, -1)).reshape(depths.shape), depths, np.inf)
        _release(minima, *_deepest(rows, survey.points, floors, _MOST_RELEASED))
        is_missed = is_lower(depths.min(axis=0), _known(minima)[rows])
        minima.values[rows[is_missed]], minima.converged[rows[is_missed]] = np.nan, False
    if minima.is_single:
        minima.survey = Fits(survey.points[:, 0], depths[:, 0], survey.converged[:, 0])
        if np.isinf(survey.values).all():
            minima.first = Infeasible("the likelihood is not defined at any point of the grid")
        elif not minima.converged[0]:
            minima.first = InferenceError("the fit did not converge from the lowest point of the grid")


def search_suspects(minima: Minima, landscape: Landscape, suspects: Indices, should_fit: bool) -> None:
    """Scan each suspect whose valley is in doubt, and let those that can stand in for each other change places.

    `should_fit` says that a poor fit is a sign of a missed valley. Far along a profile it is none.
    """
    _scan_doubtful(minima, landscape, suspects, should_fit)
    if pairs := [pair for pair in landscape.twins if np.isin(pair, suspects).all()]:
        exchange = partial(_exchange, pairs=pairs, suspects=suspects)
        if not settles_search(minima, suspects, exchange):
            exchange(minima)


def _exchange(minima: Minima, pairs: list[list[int]], suspects: Indices) -> None:
    objective, rows = minima.objective, np.flatnonzero(minima.converged)
    for _ in pairs:
        before, starts = minima.values[rows], np.tile(minima.points[rows], (len(pairs), 1, 1))
        for start, pair in zip(starts, pairs, strict=True):
            start[:, pair] = start[:, pair[::-1]]
        batch = objective.on(objective.data.take(among := np.tile(rows, len(pairs))))
        settled, _ = rough_fits(batch.holding(suspects), objective.within_bounds(np.concatenate(starts)), _ROUGH_STEPS)
        minima.offer(among, local_minima(replace(batch, hopeless=before.max() + RIVAL_WITHIN), settled.points))
        if not len(rows := rows[is_lower(minima.values[rows], before)]):
            break


def _scan_doubtful(minima: Minima, landscape: Landscape, suspects: Indices, should_fit: bool) -> None:
    """From the spec's values of the suspects, and then from the fit."""
    objective = minima.objective
    (is_doubtful, bent, along), likelihood = doubts(minima, landscape, suspects), objective.likelihood
    if len(bent) and len(suspects) == 1 and not minima.is_single:  # a scan will follow that valley
        bent, along = bent[is_unscanned := ~is_doubtful[bent, 0]], along[is_unscanned]
    if len(bent):
        starts = minima.points[bent] + np.array([-1, -0.5, 0.5, 1])[:, None, None] * along
        _release(minima, *_deepest(bent, starts, np.zeros(starts.shape[:2]), len(starts)))
    if np.count_nonzero(steps := likelihood.moving_steps[suspects]) and not likelihood.not_a_likelihood:
        # The fit of a step has looked wherever −ln L stays low, so only a poor fit can have a rival.
        is_poor = likelihood.misfit(minima.points, objective.data) != 0
        is_doubtful[:, steps] = (~minima.converged | is_poor)[:, None]
    if not is_doubtful.any() or not len(rows := np.flatnonzero(is_doubtful.any(axis=1) & ~np.isinf(minima.values))):
        return
    is_scanned, is_mixed = np.asarray(is_doubtful.any(axis=0)), landscape.mixed[suspects]
    scanned = suspects[is_scanned | (is_mixed & is_scanned[is_mixed].any())]
    # A fit may have widened a peak until it cannot see a narrow one, or narrowed it onto a fluctuation.
    origins = np.where(minima.converged[:, None], minima.points, minima.starts)[rows]
    origins[:, scanned] = np.clip(objective.likelihood.parameters.start, objective.lower, objective.upper)[scanned]
    if len(scanned) > 1:
        settled, _ = rough_fits(objective.holding(scanned), origins, _SCATTERED_STEPS, rows)
        _scan(minima, landscape, rows, settled.points, scanned, _SCATTERED_STARTS)
        origins = np.where(minima.converged[:, None], minima.points, minima.starts)[rows]
    for _ in range(len(suspects)):
        before = minima.values[rows]
        _scan(minima, landscape, rows, origins, scanned, 0)
        if not len(rows := rows[is_lower(minima.values[rows], before)]):
            break
        origins, scanned = minima.points[rows], suspects  # what was clear in one valley need not be in the next
    if should_fit and len(scanned) > 1:
        _scatter_densely(minima, landscape, np.flatnonzero(is_doubtful.any(axis=1) & minima.converged), scanned)


def _scatter_densely(minima: Minima, landscape: Landscape, rows: Indices, suspects: Indices) -> None:
    """A fit that still misses the data may have a valley left that is narrow along several suspects at once."""
    objective = minima.objective
    starts = min(_DENSE_STARTS, _DENSE_FLOATS // (objective.data.width * len(suspects)))
    if starts > _SCATTERED_STARTS and len(rows):
        rows = rows[objective.likelihood.misfit(minima.points[rows], objective.data.take(rows)) > 0]
        if len(rows):
            _scan(minima, landscape, rows, minima.points[rows], suspects, starts)


def _scan(
    minima: Minima, landscape: Landscape, rows: Indices, origins: Floats, suspects: Indices, scattered: int
) -> None:
    """Along each suspect, and from so many `scattered` starts for each."""

    def scan(searched: Minima) -> None:
        _scan_data(searched, landscape, rows, origins, suspects, scattered)

    if not settles_search(minima, suspects, scan):
        scan(minima)


def _scan_data(
    minima: Minima, landscape: Landscape, rows: Indices, origins: Floats, suspects: Indices, scattered: int
) -> None:
    objective = minima.objective
    anchor = visible(objective, np.quantile(origins, 0.5, axis=0, method="lower"))
    # Widths stop at a bound, since fits that narrow onto a fluctuation are slow and are refused in the end.
    narrowest = np.minimum(landscape.without_spikes(objective, _NARROW), origins.min(axis=0) / 2)
    broad = replace(objective, lower=np.where(landscape.is_width, np.maximum(narrowest, 0), objective.lower))
    weighted = broad.relaxed(weights_at=anchor)
    lattices = {at: landscape.lattice(objective, anchor, at) for at in suspects.tolist()}
    lattices = {at: lattice for at, lattice in lattices.items() if len(lattice[0]) > 2}
    least = np.where(objective.likelihood.moving_breaks, PLAIN_KINK, COMES_BACK)
    plans = [([at], nodes[:, None], False) for at, (nodes, angle) in lattices.items() if angle > least[at]]
    if scattered and len(lattices) > 1:
        plans.append((list(lattices), _scattered([nodes for nodes, _ in lattices.values()], scattered), True))
    most_nodes = max((len(nodes) for _, nodes, _ in plans), default=0)
    for part in np.array_split(np.arange(len(rows)), min(1 + most_nodes * origins.size // _FLOATS_AT_ONCE, len(rows))):
        valleys = [_valleys(minima, weighted, rows[part], origins[part], plan, len(lattices) == 1) for plan in plans]
        if not valleys:
            return
        found, starts = map(np.concatenate, zip(*valleys, strict=True))
        fits = local_minima(broad.on(broad.data.take(found)), starts, _race(minima, found))
        # What has left the lattice is a copy a period away, or a peak that has run out of the data.
        for at, (values, _) in lattices.items():
            has_left = np.abs(2 * fits.points[:, at] - values[0] - values[-1]) > _WITHIN_LATTICE * np.ptp(values)
            fits.converged[has_left] = False
        _offer_unless_spikes(minima, landscape, broad, found, fits)


def _valleys(
    minima: Minima, objective: Objective, rows: Indices, origins: Floats, plan: _Plan, is_alone: bool
) -> tuple[Indices, Floats]:
    """The data set and a point of each valley that is worth a free fit. `is_alone` says that one suspect is scanned."""
    (positions, nodes, is_free), known = plan, _known(minima)[rows]
    fitted, steps = (objective, _SCATTERED_STEPS) if is_free else (objective.holding(positions), _ROUGH_STEPS)

    def is_promising(rounds: int, depths: Floats) -> Mask:
        depths = depths.reshape(len(nodes), -1)
        return (_is_near(depths, depths, known) | (rounds < steps // 2)).ravel()

    # Only the fit of the data has to know its rivals; for a toy the lowest minimum is enough.
    starts, sets = _at_nodes(origins, positions, nodes), np.tile(rows, len(nodes))
    fits, gradients = rough_fits(
        fitted, np.concatenate(starts), steps, sets, None if minima.is_single else is_promising
    )
    points, depths, is_settled = _by_node(fits, len(nodes))
    floors = depths if is_free else _floors(depths, gradients[:, positions[0]].reshape(depths.shape))
    if minima.is_single:
        rivals = int(np.count_nonzero(floors < floors.min() + RIVAL_WITHIN))
        return _deepest(rows, points, floors, min(max(rivals, _ALWAYS_RELEASED), _MOST_RIVALS))
    if is_alone:
        rim, lowest = np.where(np.isfinite(depths), depths, -np.inf).max(axis=0), np.minimum(depths.min(axis=0), known)
        floors = np.where(is_settled & (floors - _UNSEEN_DEPTH * (1 + rim - floors) > lowest), np.inf, floors)
    return _deepest(rows, points, np.where(_is_near(floors, depths, known), floors, np.inf), _ALWAYS_RELEASED)


def _is_near(floors: Floats, depths: Floats, known: Floats) -> Mask:
    """Whether these nodes of a scan might lead below what is known, unlike its plateau beside a clear signal."""
    plateau = np.median(depths, axis=0)
    return ~(floors - np.maximum(plateau - floors, 0) > known + _OUT_OF_REACH) & np.isfinite(floors)


def _race(minima: Minima, rows: Indices) -> Race:
    return Race(rows, _known(minima), RIVAL_WITHIN if minima.is_single else HOPELESS_ABOVE)


def _known(minima: Minima) -> Floats:
    return np.where(minima.converged, minima.values, np.inf)


def _offer_unless_spikes(minima: Minima, landscape: Landscape, broad: Objective, rows: Indices, fits: Fits) -> None:
    """A fit that has gained much on its way to a bound of `broad` may narrow further."""

    def is_stopped(objective: Objective, points: Floats) -> Mask:
        return np.asarray(((points <= objective.lower) & landscape.is_width & objective.free).any(axis=1))

    known, is_narrow = _known(minima)[rows], is_stopped(broad, fits.points)
    minima.offer(rows, fits._replace(converged=fits.converged & ~is_narrow))
    if len(going := np.flatnonzero(is_narrow & fits.converged & (fits.values < known - _WORTH_NARROWING))):
        sharp = replace(
            broad, data=broad.data.take(rows[going]), lower=landscape.without_spikes(minima.objective, _SPIKE)
        )
        fits = local_minima(sharp, fits.points[going], _race(minima, rows[going]))
        is_peak = ~is_stopped(sharp, fits.points) & (fits.values < known[going] - RIVAL_WITHIN)
        minima.offer(rows[going], fits._replace(converged=fits.converged & is_peak))


def _floors(depths: Floats, slopes: Floats) -> Floats:
    """The depth of each valley at one of its nodes, and inf at the others. Slopes show valleys that depths hide."""
    slopes = np.where(np.isfinite(depths), slopes, np.nan)
    between = np.where((slopes[:-1] < 0) & (slopes[1:] > 0), np.minimum(depths[:-1], depths[1:]), np.inf)
    after, before = (np.pad(between, (ends, (0, 0)), constant_values=np.inf) for ends in ((0, 1), (1, 0)))
    floors = np.where(_are_valleys(depths) & np.isinf(after) & np.isinf(before), depths, np.inf)
    is_steeper = -slopes[:-1] > slopes[1:]  # the other end may be on a ridge, from where a fit can go anywhere
    floors[:-1] = np.minimum(floors[:-1], np.where(is_steeper, between, np.inf))
    floors[1:] = np.minimum(floors[1:], np.where(is_steeper, np.inf, between))
    return floors


def _scattered(lattices: list[Floats], each: int) -> Floats:
    """Evenly spread combinations of nodes, by the additive recurrence with the roots of the first primes."""
    primes = [n for n in range(2, 30 * len(lattices)) if all(n % d for d in range(2, int(n**0.5) + 1))]
    shares = np.outer(np.arange(1, 1 + each * len(lattices)), np.sqrt(primes[: len(lattices)])) % 1
    pairs = zip(shares.T, lattices, strict=True)
    return np.column_stack([np.interp(share, np.linspace(0, 1, len(nodes)), nodes) for share, nodes in pairs])


def _at_nodes(origins: Floats, positions: list[int], nodes: Floats) -> Floats:
    """As (nodes, data sets, parameters)."""
    points = np.repeat(origins[None], len(nodes), axis=0)
    points[:, :, positions] = nodes[:, None]
    return points


def _survey(objective: Objective, rows: Indices, starts: Floats) -> Fits:
    """Fit these data sets from starts of (nodes, rows)."""
    copied = len(rows) * objective.data.width * (objective.data.size > 1)
    parts = np.array_split(starts, min(1 + len(starts) * copied // _FLOATS_AT_ONCE, len(starts)))
    found = (local_minima(objective.on(objective.data.take(np.tile(rows, len(p)))), np.concatenate(p)) for p in parts)
    return _by_node(Fits(*map(np.concatenate, zip(*found, strict=True))), len(starts))


def _by_node(fits: Fits, nodes: int) -> Fits:
    return Fits(*(part.reshape(nodes, -1, *part.shape[1:]) for part in fits))


def _deepest(rows: Indices, points: Floats, floors: Floats, most: int) -> tuple[Indices, Floats]:
    """The deepest valleys of each data set. `floors` is (nodes, rows), and inf off the valleys."""
    deepest = np.argsort(floors, axis=0, kind="stable")[:most]
    ranks, among = np.nonzero(np.isfinite(np.take_along_axis(floors, deepest, axis=0)))
    return rows[among], points[deepest[ranks, among], among]


def _release(minima: Minima, rows: Indices, starts: Floats) -> None:
    minima.offer(rows, local_minima(minima.objective.on(minima.objective.data.take(rows)), starts))


def _are_valleys(depths: Floats) -> Mask:
    """The nodes that no neighbour is below; the last axis is the data set. Of a plateau, only the first node counts."""
    is_valley = np.isfinite(depths)
    for axis in range(depths.ndim - 1):
        rises = np.diff(depths, axis=axis, prepend=np.inf, append=np.inf)
        is_valley &= ~(np.delete(rises, -1, axis) >= -_LEVEL) & ~(np.delete(rises, 0, axis) < -_LEVEL)
    return is_valley
