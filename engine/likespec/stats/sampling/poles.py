"""Whether a derived quantity is infinite somewhere within the posterior, as a ratio is where its denominator is 0."""

import numpy as np

from likespec.arrays import Floats
from likespec.model.derived import Derived
from likespec.model.term import Order
from likespec.stats.sampling.posterior import Posterior

_ZOOMS, _NODES = 8, 17
_REACH = 1.15  # of the way to the outermost draw, which may have stopped just short of a pole
_BLOWN_UP = 100.0  # times the farthest draw; a pole that leaves the variance finite grows less under those zooms
_VOID = 10.0  # in ln p, below that at the farthest draw


def has_pole(posterior: Posterior, function: Derived, values: Floats, draws: Floats) -> bool:
    """Sought on the lines from the median draw to the outermost ones. `values` are the parameters of each draw."""
    first, middle, last = np.argsort(draws)[[0, len(draws) // 2, -1]]
    for outermost in (first, last) if values.size and not function.is_linear else ():
        ends = values[middle] + np.outer([0, _REACH], values[outermost] - values[middle])
        ends = np.clip(ends, posterior.lower, posterior.upper)
        for _ in range(_ZOOMS):
            line = np.linspace(ends[0], ends[1], _NODES)
            sizes = np.abs(function.values(posterior.points(line, posterior.bases[0])) - draws[middle])
            top = np.nan_to_num(sizes).argmax()
            ends = line[np.clip([top - 1, top + 1], 0, _NODES - 1)]
        if sizes[top] > _BLOWN_UP * (draws[last] - draws[first]) > 0:
            at_pole, at_draw = posterior.evaluate(np.array([ends[0], values[outermost]]), Order.VALUE)[0]
            if at_pole < at_draw + _VOID:
                return True
    return False
