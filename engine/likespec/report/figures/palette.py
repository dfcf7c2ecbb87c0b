"""One colour for each component. It follows from the spec alone, so it is the same in every figure of every fit."""

import itertools
from collections.abc import Iterable

import numpy as np
from matplotlib.colors import to_hex, to_rgb

from likespec.report.figures import canvas
from likespec.spec.types import Channel, Component

_BACKGROUNDS = [canvas.BLUE, canvas.ORANGE, canvas.CYAN, canvas.BROWN, canvas.OLIVE, canvas.PURPLE, canvas.SLATE]
_BACKGROUNDS += [canvas.GREEN]
_SIGNALS = [canvas.RED, "#f7b8c4", "#e76300", "#8c1c3a", "#d85fb0"]


def _with_tints(colours: list) -> list[str]:
    """Then each a half lighter, and a third darker."""
    plain = np.array(list(map(to_rgb, colours)))
    return [to_hex(tuple(rgb)) for rgb in (*plain, *(1 + plain) / 2, *plain * 2 / 3)]


_COLOURS = {"background": _with_tints(_BACKGROUNDS), "signal": _with_tints(_SIGNALS)}


class Palette:
    """Components of one name share the first `color` that any of them has. The others take colours in turn."""

    def __init__(self, channels: Iterable[Channel]) -> None:
        groups = [channel.components for channel in channels]
        self._stated = {part.name: to_hex(part.color) for group in groups[::-1] for part in group if part.color}
        self._colours = dict(self._stated)
        turns = {
            role: itertools.cycle([colour for colour in colours if colour not in self._stated.values()] or colours)
            for role, colours in _COLOURS.items()
        }
        for group in groups:
            for part in (part for part in group if part.name not in self._colours):
                beside = {self._colours.get(other.name) for other in group}
                offered = itertools.islice(turns[part.role], len(_COLOURS[part.role]))
                self._colours[part.name] = next((c for c in offered if c not in beside), None) or next(turns[part.role])

    def is_stated(self, component: Component) -> bool:
        return component.name in self._stated

    def of(self, component: Component) -> str:
        return to_hex(component.color) if component.color else self._colours[component.name]
