"""What every kind of channel offers. Whatever is meant for a higher layer is plain data."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from likespec.arrays import Floats, Mask
from likespec.expressions import Node
from likespec.model.parameters import ParameterTable
from likespec.model.pictures import Points, Stack, Viewpoint
from likespec.model.shapes.numeric import NumericDensity, Values
from likespec.model.term import Term, TermData
from likespec.spec.records import Phrase, Statement
from likespec.spec.types import Channel, Component, Observable

# Takes neighbouring channels that name the same builder, and the ParameterTable.
TermBuilder = Callable[..., Iterable[Term]]
Fact = tuple[str, Node | Observable | Phrase | str | float | None]  # a row of `explain`, left out if it is None
ExportForm = Literal["templates", "binned shapes", "events"]


class Sample(NamedTuple):
    """Data for `describe`."""

    quantity: str
    values: Floats
    weights: Floats
    squared_weights: Floats
    edges: Floats | None = None  # if the values are the centres of bins
    note: str | None = None


class ChannelKind(ABC):
    """One channel. What only some kinds have, such as shapes or ranges, has a default that says there is none."""

    entry: ClassVar[str]  # what one item of its data is called
    data_fields: ClassVar[tuple[str, ...]]  # of its record, which `diff` never shows of a blind channel

    def __init__(self, channel: Channel) -> None:
        self.channel = channel

    # The likelihood, and its checks at the starting values.

    @abstractmethod
    def builder(self) -> TermBuilder: ...

    def is_pooled(self) -> bool:
        """Whether it joins the other channels of its builder even if they are not its neighbours."""
        return False

    def has_relative_yields(self) -> bool:
        """Whether it takes its number of events from the data."""
        return False

    def pdfs(self, component: Component, values: Values) -> Iterable[tuple[NumericDensity, Values]]:
        """The factors of a component's shape, each with the values at which it must be a density."""
        return ()

    def flaw(self, component: Component, values: Values) -> str | None:
        """Why a component's shape is no density, if that shape has no such factors."""
        return None

    # For `explain` and `diff`.

    @abstractmethod
    def statement(self, table: ParameterTable) -> Statement: ...

    @abstractmethod
    def layout(self) -> Iterable[Fact]: ...

    @abstractmethod
    def data_summary(self) -> Phrase:
        """Asked for only if it is not blind."""

    def expressions(self) -> Mapping[str, Node | None]:
        """Those outside its components, by their keys."""
        return {}

    def empty_bins(self) -> Mask:
        return np.zeros(0, dtype=bool)

    def fitted_ends(self) -> Floats:
        """Of its fitted ranges, if it hides the data outside them."""
        return np.empty(0)

    def unordered_data(self) -> Mapping[tuple[str, str], Floats]:
        """Columns whose rows may come in any order, by their field and name."""
        return {}

    # For other outputs.

    @abstractmethod
    def pictures(self, view: Viewpoint, term: Term, data: TermData) -> Iterable[Stack | Points]: ...

    @staticmethod
    def overviews(channels: Sequence[Channel], view: Viewpoint) -> Iterable[Stack]:
        """Pictures of several channels of this kind together."""
        return ()

    @abstractmethod
    def sample(self) -> Sample | None:
        """None if its residuals are described in the place of its data."""

    @abstractmethod
    def export_form(self) -> ExportForm | None:
        """None if the exports refuse it."""

    def has_squared_weights(self) -> bool:
        return False
