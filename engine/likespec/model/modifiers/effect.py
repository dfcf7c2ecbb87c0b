"""What every kind of modifier offers. An entry derives from the one of four classes that says where it acts."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import ClassVar, NamedTuple, Self

import numpy as np

from likespec.arrays import Floats, Indices, Mask
from likespec.expressions import Node
from likespec.model.fields.field import Field
from likespec.model.fields.interpolation import Morph
from likespec.model.parameters import Columns, ParameterTable
from likespec.spec.records import Phrase
from likespec.spec.types import Component, Modifier, Norms, Shifts


class Definition(NamedTuple):
    """Of a symbol, for the legend of `explain`. Formulas with the same words are listed together."""

    words: str
    formula: str = ""
    interpolation: str = ""  # to which the formula belongs
    aside: str = ""  # follows the words, if it holds for any component


class Sides(NamedTuple):
    """What a component becomes at θ = ±1, as (nuisances, bins), and what it is at 0."""

    up: Floats
    down: Floats
    nominal: Floats


class Effect(ABC):
    """One modifier of one component."""

    title: ClassVar[str]  # in `diff`
    is_binwise: ClassVar[bool] = False  # it has `reach` and `within`, so that a large channel may be cut into windows

    def __init__(self, modifier: Modifier, component: Component) -> None:
        self.modifier, self.component = modifier, component

    @classmethod
    def among(cls, effects: Iterable["Effect"]) -> list[Self]:
        """Those that act in this place."""
        return [effect for effect in effects if isinstance(effect, cls)]

    @property
    def systematics(self) -> tuple[str, ...]:
        """The nuisances that its fields depend on: all but those that touch single bins."""
        return tuple(filter(None, self.modifier.nuisances))

    @property
    def kinked_at_zero(self) -> Iterable[str]:
        """The systematics whose two sides may meet at an angle."""
        return ()

    def reach(self, template: Floats) -> Mask:
        """As (systematics, bins): where each may change the component."""
        return np.ones((len(self.systematics), len(template)), dtype=bool)

    def within(self, template: Floats, window: slice) -> Modifier:
        """The modifier of a component that has only these bins."""
        return self.modifier

    def in_parts(self) -> Iterable[Self]:
        """A few nuisances at a time, where the `sides` of all would be huge."""
        return [self]

    @abstractmethod
    def pattern(self) -> str:
        """Its part of the formula for ν. @ stands for what it acts on, except in a factor of the yield."""

    @abstractmethod
    def legend(self) -> Iterable[Definition]: ...

    @abstractmethod
    def summary(self) -> Iterable[Phrase]:
        """For the component's row in `explain`."""

    @abstractmethod
    def sides(self, template: Floats) -> Sides | None:
        """For `explain` to flag those that are huge or one-sided."""

    @abstractmethod
    def exported(self) -> Norms | Shifts | str:
        """Its equal among HistFactory's systematics, or else the name by which an export refuses it."""


class OnYield(Effect):
    """It multiplies the whole component, in any kind of channel."""

    is_binwise = True

    @classmethod
    @abstractmethod
    def factors(cls, rows: Sequence[Self | None], columns: Columns) -> Field:
        """Those of many components as one field, which is 1 in a row of None."""

    @abstractmethod
    def form(self) -> object:
        """Equal where the factors are the same function of the nuisances, so that channels can share a batch."""

    def expression(self, table: ParameterTable) -> Node | None:
        """The factor, if it is a short one. Its numbers may then differ between the channels of a batch."""
        return None


class _Morphing(Effect):
    @abstractmethod
    def vary(self, morph: Morph, rows: slice, nominal: Floats, columns: Columns) -> None:
        """Add its shifts from `nominal` to these rows."""


class OnTemplate(_Morphing):
    """It shifts the template, before any floor or response."""

    @property
    def is_logarithmic(self) -> bool:
        return False

    @abstractmethod
    def sides(self, template: Floats) -> Sides: ...


class OnResponse(_Morphing):
    """It shifts the response matrix."""


class OnBins(Effect):
    """It has a nuisance for each bin, which multiplies the finished component there or adds a multiple of its error."""

    @property
    def systematics(self) -> tuple[str, ...]:
        return ()

    @property
    @abstractmethod
    def errors(self) -> Floats: ...

    @abstractmethod
    def multiplied(self) -> Indices:
        """The bins whose nuisance is a factor."""

    @abstractmethod
    def added(self) -> Indices:
        """The bins whose nuisance adds to them."""
