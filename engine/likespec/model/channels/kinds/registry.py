"""The entry for each kind of channel."""

from likespec.model.channels.kinds.base import ChannelKind
from likespec.model.channels.kinds.counted import BinnedKind, CountingKind
from likespec.model.channels.kinds.tables import BinomialKind, GaussianKind
from likespec.model.channels.kinds.unbinned import UnbinnedKind
from likespec.spec.types import Channel

CHANNELS: dict[str, type[ChannelKind]] = {
    "counting": CountingKind,
    "binned": BinnedKind,
    "unbinned": UnbinnedKind,
    "gaussian": GaussianKind,
    "binomial": BinomialKind,
}


def kind_of(channel: Channel) -> ChannelKind:
    return CHANNELS[channel.kind](channel)
