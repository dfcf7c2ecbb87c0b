"""Whether a posterior can be normalised, and which moments it has.

Chains cannot tell: a tail that never falls may lie far below the peak. So the marginal density of each parameter is
followed outwards, with the others integrated by Laplace's method, and the mass in each decade shows its power law.
"""

import math
from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats, Indices
from likespec.fit.search.landscape import landscape_of
from likespec.problems import InferenceError, listed
from likespec.stats.sampling.densities import Formula
from likespec.stats.sampling.modes import Modes, descend
from likespec.stats.sampling.posterior import Target

_RATIO, _STEPS = 4.0, 12  # between distances from the mode, which reach 10⁷ widths
_LEAST_STEPS = 3  # of a tail that is judged; one that ends sooner has met the edge of the model
_STEADY_STEPS = 6  # over which a likelihood that can recur must fall, since a few may do so by chance
_MARGIN = 0.1  # of a power, by which it must clear a limit
_BEYOND_FLOATS = 800.0  # a fall of ln p that no volume within the range of floats makes up for
_WIDEST = 1e3  # conditional widths; beyond that, a marginal width is that of a flat direction
_MOST_LINEAR = 8  # parameters of a linear model that are followed: those nearest to a flat direction
_HORIZON, _HARMLESS = 1e6, 1e-3  # a tail that adds this share to the variance within so many widths changes nothing
_ROUNDING = 1e-15  # of a parameter's value: a width from which no tail can be followed
_FLOATS_AT_ONCE = 2_000_000


class Tails(NamedTuple):
    moments: Floats  # for each parameter, the order below which its moments exist
    notes: list[str]


def examine_tails(target: Target, mode: Modes) -> Tails:
    """Raises InferenceError for an improper posterior."""
    posterior, coordinates, normal = target.posterior, target.coordinates, mode.normals
    centre = coordinates.mapped(normal.means[:1]).values[0]
    marginal, conditional = np.linalg.norm(normal.roots[0], axis=1), 1 / np.linalg.norm(normal.inverses[0], axis=0)
    widths = np.minimum(marginal, _WIDEST * conditional) * target.slopes(normal.means[:1])[0]
    if (is_sunk := conditional * target.slopes(normal.means[:1])[0] < _ROUNDING * np.abs(centre)).any():
        raise InferenceError(
            f"the posterior has a peak along {listed(np.array(posterior.names)[is_sunk])} that is as narrow as "
            "rounding, as at the bottom of a funnel; write a parameter with a fitted spread as centre + spread × z, "
            "or keep the spread away from 0"
        )
    ends = [
        (column, end)
        for column, prior in enumerate(posterior.priors)
        for side, end in enumerate((prior.lower, prior.upper))
        if prior.may_be_heavy
        and (math.isinf(end) or (isinstance(prior, Formula) and prior.remainders[side] == math.inf))
    ]
    if posterior.is_linear:
        ends.sort(key=lambda end: (end[0] != posterior.poi, -marginal[end[0]] / conditional[end[0]]))
        ends = [
            end
            for rank, end in enumerate(ends)
            if rank < 2 * _MOST_LINEAR or isinstance(posterior.priors[end[0]], Formula)
        ]
    tails, step = Tails(np.full(len(centre), np.inf), []), max(_FLOATS_AT_ONCE // len(centre) ** 2, 1)
    for first in range(0, len(ends), step):
        columns, bounds = (np.array(part) for part in zip(*ends[first : first + step], strict=True))
        for column, end, masses in zip(
            columns, bounds, _followed(target, centre, widths, columns, bounds), strict=True
        ):
            _judge(target, column, end, masses, centre[column] + np.sign(end) * _HORIZON * widths[column], tails)
    return tails


def _followed(target: Target, centre: Floats, widths: Floats, columns: Indices, ends: Floats) -> Floats:
    """ln of the mass in one e-fold of the distance, as (ends, steps). NaN from where the model is not defined."""
    coordinates, is_open, here = target.coordinates, np.isinf(ends), centre[columns]
    values, is_held = np.tile(centre, (len(ends), 1)), columns[:, None] == np.arange(len(centre))
    masses, rows = np.full((len(ends), 2 * _STEPS + 1), np.nan), np.arange(len(ends))
    for step in range(2 * _STEPS + 1):
        distances = np.where(is_open, np.sign(ends) * widths[columns] * _RATIO**step, (here - ends) / _RATIO**step)
        values[is_held] = np.where(is_open, here, ends) + distances
        found = descend(target, coordinates.points_of(values[rows]), is_held[rows])
        values[rows] = coordinates.mapped(found.normals.means).values
        logs = found.log_masses + np.log(np.abs(distances[rows]) / target.slopes(found.normals.means)[is_held[rows]])
        masses[rows, step] = np.where(np.isfinite(logs), logs, np.nan)
        is_over = target.posterior.is_linear & is_open[rows] & (logs < masses[rows, 0] - _BEYOND_FLOATS)
        if step >= _STEPS:  # a tail that is still levelling off is followed farther
            is_over |= np.diff(masses[rows, step - 2 : step + 1], 2)[:, 0] < _MARGIN
        if not len(rows := rows[np.isfinite(logs) & ~is_over]):
            break
    return masses


def _judge(target: Target, column: int, end: float, masses: Floats, horizon: float, tails: Tails) -> None:
    posterior, masses = target.posterior, masses[~np.isnan(masses)]
    if len(masses) <= _LEAST_STEPS:
        return
    powers, name = np.diff(masses) / math.log(_RATIO), posterior.names[column]
    # One step alone may be spoilt by a fit that fell short.
    power = powers[-2:].min()
    if math.isinf(end) and landscape_of(posterior.likelihood).recurrent[posterior.entries[column]]:
        power = powers[_LEAST_STEPS:][-_STEADY_STEPS:].max(initial=power)
    is_remote = masses[-1] - masses[0] + 2 * math.log(_HORIZON) < math.log(_HARMLESS)
    if power < -_MARGIN:
        if math.isinf(end) and len(masses) > _STEPS and (not is_remote or -power - _MARGIN > 2):
            tails.moments[column] = min(tails.moments[column], -power - _MARGIN)
    elif math.isinf(end) and power < _MARGIN and is_remote:
        tails.notes.append(
            f"'{name}' is taken to end at {horizon:.1g}. Any bound from a few errors up to there gives these results, "
            "but without one the posterior has a faint tail that falls only as 1/x"
        )
    else:
        how = "falls too slowly" if power < 1 - _MARGIN else "does not fall"
        how = (
            f"{how} as '{name}' goes to {'+∞' if end > 0 else '−∞'}"
            if math.isinf(end)
            else f"diverges at '{name}' = {end:g}"
        )
        raise InferenceError(
            f"the posterior is improper: its density {how}, so it cannot be normalised; give '{name}' a bound or a "
            "proper prior"
        )
