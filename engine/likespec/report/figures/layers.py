"""Which components a figure stacks, in which order and colours."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from likespec.model.pictures import Stack
from likespec.report.figures.palette import Palette
from likespec.report.labels import Labels, label_of
from likespec.spec.types import Component

# Of more components than the first number, only the second keep an entry of their own.
_CROWDED = {"background": (10, 7), "signal": (6, 4)}
_REST = {"background": ("Other", "0.82"), "signal": ("Other signals", "#6b1020")}

Key = tuple[str, str]  # a component's role and name


class Look(NamedTuple):
    """What the figures of one fit share."""

    labels: Labels
    palette: Palette
    ranks: Mapping[Key, int]  # 0 for the largest component
    stage: str


class Layer(NamedTuple):
    label: str
    colour: str
    rows: list[int]  # the components in it


def key_of(component: Component) -> Key:
    return component.role, component.name


def ranked_components(stacks: Sequence[Stack]) -> dict[Key, int]:
    """By their shares of the bins, so that a component that fills a small signal region counts too."""
    weights: dict[Key, float] = {}
    for stack in stacks:
        sizes = np.abs(stack.prediction.parts)
        for component, share in zip(stack.components, np.nan_to_num(sizes / sizes.sum(axis=0)), strict=True):
            weights[key_of(component)] = weights.get(key_of(component), 0) + share.mean()
    return {key: rank for rank, key in enumerate(sorted(weights, key=lambda key: -weights[key]))}


def layers_of(stack: Stack, look: Look) -> list[Layer]:
    """From the bottom up. Components of one label and colour are one layer."""
    rows, layers = {key_of(component): row for row, component in enumerate(stack.components)}, []
    for role, (most, kept) in _CROWDED.items():
        ranked = [key for key in ranked_components([stack]) if key[0] == role]
        plain = [key for key in ranked if not look.palette.is_stated(stack.components[rows[key]])]
        if rest := plain[kept:] if len(plain) > most else []:
            layers.append(Layer(*_REST[role], [rows[key] for key in rest]))
        alike: dict[tuple[str, str], list[int]] = {}
        for key in sorted((key for key in ranked if key not in rest), key=lambda key: -look.ranks.get(key, len(rows))):
            component = stack.components[rows[key]]
            alike.setdefault((label_of(component), look.palette.of(component)), []).append(rows[key])
        layers += [Layer(*appearance, members) for appearance, members in alike.items()]
    return layers
