"""The shapes of binned channels in several observables."""

from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from likespec.spec.types import CountedChannel, Shape

if TYPE_CHECKING:
    from likespec.model.joint.cells import CellShares

_built: WeakKeyDictionary[CountedChannel, dict[Shape, "CellShares"]] = WeakKeyDictionary()  # integrals take time


def cell_shares(channel: CountedChannel, shape: Shape) -> "CellShares":
    from likespec.model.joint.cells import CellShares

    known = _built.setdefault(channel, {})
    if shape not in known:
        known[shape] = CellShares(shape, channel)
    return known[shape]
