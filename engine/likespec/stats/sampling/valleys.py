"""Narrow modes that neither particles nor descents come across, as that of a sharp line in a wide range of masses.

The posterior is scanned as finely as is affordable along each parameter that can make several, and across all those.
What is narrower than its steps is sought at the places that the formulas mark.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from likespec.arrays import Floats, Indices
from likespec.fit.search.landscape import landscape_of
from likespec.model.term import Order
from likespec.stats.sampling.densities import Formula
from likespec.stats.sampling.marks import marks_of, nodes_at
from likespec.stats.sampling.mixture import Mixture
from likespec.stats.sampling.posterior import Posterior, Target

_WORK, _WORK_OF_A_PARAMETER = 2e7, 10  # nodes × data in all scans together; a parameter costs as much as so many data
_FEWEST_NODES, _MOST_NODES, _NODES_AT_ONCE = 32, 2**15, 2048  # of one scan
_SCATTERED_KEPT = 16
_LEVEL = 1e-12  # of the energy: a smaller dip is rounding
_ZOOMS, _ZOOM = 4, np.linspace(-1, 1, 9)  # each narrows a valley's bracket to a quarter


class Valleys(NamedTuple):
    floors: Floats  # the values in the deepest
    needles: float  # how many on one line, at most, are narrower than the steps of its scan


def valleys(target: Target, wide: Mixture, origins: Floats, most: int) -> Valleys:
    """Those on lines through the `origins`. Nodes lie as densely as `wide` is."""
    posterior, size = target.posterior, origins.shape[1]
    is_suspect = landscape_of(posterior.likelihood).suspects[posterior.entries]
    columns = np.flatnonzero(is_suspect | [isinstance(prior, Formula) for prior in posterior.priors])
    work = (posterior.study.objective.data.width + _WORK_OF_A_PARAMETER * size) * len(posterior.bases)
    count = int(np.clip(_WORK / (work * len(origins) * max(len(columns), 1)), _FEWEST_NODES, _MOST_NODES))
    floors, depths, needles = [origins[:0]], [np.empty(0)], 0.0
    marks = {column: marks_of(posterior, column, origins[0]) for column in columns.tolist()}
    if len(columns) > 1:
        lowest = _lowest_scattered(target, wide, origins[0], marks, count * len(origins) * len(columns))
        floors, depths, origins = [lowest], [np.zeros(len(lowest))], np.vstack([origins, lowest[0]])
    for column in columns.tolist():
        z = ndtri((np.arange(count * len(origins)) + 0.5) / (count * len(origins)))
        nodes = target.coordinates.alone(column).mapped(
            wide.means[0, column] + wide.roots[0, column, column] * z[:, None]
        )
        for turn, origin in enumerate(origins):  # the lines' nodes interleave, since a narrow mode may show on all
            marked, share = nodes_at(
                marks[column][: None if turn == 0 else 0], count * len(origins), posterior.sizes[column]
            )
            places, energy, narrow = _along(
                posterior, origin, column, nodes.values[turn :: len(origins), 0], marked, most
            )
            needles = max(needles, narrow / share)
            floors.append(np.where(np.arange(size) == column, places[:, None], origin))
            depths.append(energy - energy.min(initial=np.inf))
    return Valleys(np.vstack(floors)[np.argsort(np.concatenate(depths), kind="stable")[:most]], needles)


def _lowest_scattered(target: Target, wide: Mixture, origin: Floats, marks: dict[int, Floats], count: int) -> Floats:
    """Of points that differ from the origin in all these columns at once, for modes that no line passes through."""
    generator, lowest = np.random.default_rng(0), np.empty((0, len(origin)))
    for turn in range(2 + count // _NODES_AT_ONCE):
        drawn = target.coordinates.mapped(wide.draw(min(count, _NODES_AT_ONCE), generator)).values
        for column, places in marks.items():
            if turn > count // _NODES_AT_ONCE and len(places):  # the last turn combines the marks
                drawn[:, column] = generator.choice(places, len(drawn))
        values = np.vstack(
            [lowest, np.unique(np.where(np.isin(np.arange(len(origin)), list(marks)), drawn, origin), axis=0)]
        )
        lowest = values[np.argsort(_energy(target.posterior, values), kind="stable")[:_SCATTERED_KEPT]]
    return lowest


def _energy(posterior: Posterior, values: Floats) -> Floats:
    energy = posterior.evaluate(values, Order.VALUE)[0]
    is_inside = ((posterior.lower <= values) & (values <= posterior.upper)).all(axis=1)
    return np.where(np.isfinite(energy) & is_inside, energy, np.inf)


def _along(
    posterior: Posterior, origin: Floats, column: int, nodes: Floats, marked: Floats, most: int
) -> tuple[Floats, Floats, int]:
    """The places and energies of the floors on one line, and how many more the `marked` values show than the nodes."""

    def energy_at(places: Floats) -> Floats:
        parts = np.array_split(places.ravel(), 1 + places.size // _NODES_AT_ONCE)
        rows = (np.where(np.arange(len(origin)) == column, part[:, None], origin) for part in parts)
        return np.concatenate([_energy(posterior, some) for some in rows]).reshape(places.shape)

    is_regular = np.isin(every := np.union1d(nodes, marked), nodes)
    nodes, energy = every, energy_at(every)
    narrow = len(found := _dips(energy)) - len(_dips(energy[is_regular]))
    found = found[np.argsort(energy[found], kind="stable")[:most]]
    places, depths, reach = nodes[found], energy[found], (nodes[found + 1] - nodes[found - 1]) / 2
    for _ in range(_ZOOMS if len(found) else 0):
        energy = energy_at(trials := places[:, None] + reach[:, None] * _ZOOM)
        places, depths = trials[np.arange(len(found)), energy.argmin(axis=1)], energy.min(axis=1)
        reach = reach * (_ZOOM[1] - _ZOOM[0])
    return places, depths, narrow


def _dips(energy: Floats) -> Indices:
    rises, rounding = np.diff(energy), _LEVEL * (1 + np.abs(energy[1:-1]))
    return 1 + np.flatnonzero((rises[:-1] < -rounding) & (rises[1:] >= -rounding))
