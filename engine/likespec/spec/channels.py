"""How each kind of channel is read."""

from collections.abc import Callable
from typing import NamedTuple

from likespec.spec import event_channels, table_channels
from likespec.spec.items import Item
from likespec.spec.scope import Scope
from likespec.spec.types import Channel


class Reader(NamedTuple):
    build: Callable[[Item, Scope], Channel]
    with_table: Callable[..., Channel]  # takes a channel of this kind, and the Table that replaces its data


READERS = {
    "counting": Reader(event_channels.build_counting, event_channels.counting_with_table),
    "binned": Reader(event_channels.build_binned, event_channels.binned_with_table),
    "unbinned": Reader(event_channels.build_unbinned, event_channels.unbinned_with_table),
    "gaussian": Reader(table_channels.build_gaussian, table_channels.gaussian_with_table),
    "binomial": Reader(table_channels.build_binomial, table_channels.binomial_with_table),
}
