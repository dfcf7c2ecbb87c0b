"""Which data one analysis hides and another does not."""

from collections.abc import Hashable, Iterable

from likespec.model.channels.kinds.registry import kind_of
from likespec.spec.types import Channel, Spec


def hiding(channel: Channel) -> Hashable:
    """Equal for channels that hide the same data, and empty for one that hides none."""
    if channel.blind:
        return "blind"
    return tuple(f"{end:.10g}" for end in kind_of(channel).fitted_ends())


def exposed_channels(old: Iterable[Spec], new: Iterable[Spec]) -> list[str]:
    """The channels that hide data on one side which the other side's results may rest on."""
    before, after = ({(name, hiding(c)) for spec in side for name, c in spec.channels.items()} for side in (old, new))
    exposed: set[str] = set()
    for side, other in ((before, after), (after, before)):
        names = {name for name, _ in side}
        for name, hidden in side - other:
            # A channel that only the other side has may be this one under another name.
            twins = {its for twin, its in other if twin == name or twin not in names}
            if hidden and twins - {hidden, "blind"}:
                exposed.add(name)
    return sorted(exposed)
