"""Which kind of source the components of an unbinned channel need."""

from collections.abc import Sequence

from likespec.model.channels.unbinned.sources import EventSource, Source
from likespec.model.shapes.registry import is_plain_product
from likespec.spec.types import Component, Shifts, UnbinnedChannel


def source_of(channel: UnbinnedChannel, component: Component) -> Source:
    is_plain = not (channel.given or channel.simulation or any(x.values for x in channel.observables))
    if is_plain and all(map(_is_product, channel.components)):
        return EventSource(channel, component)
    return _joint_source(channel, component)


def for_integrals(sources: Sequence[Source]) -> Sequence[Source]:
    """A conditional peak runs askew through the grid of a product, and only joint meshes and integrals follow it."""
    is_askew = any(isinstance(source, EventSource) and any(source.given.values()) for source in sources)
    return [_joint_source(source.channel, source.component) for source in sources] if is_askew else sources


def _joint_source(channel: UnbinnedChannel, component: Component) -> Source:
    from likespec.model.channels.unbinned.joint_sources import JointSource

    return JointSource(channel, component)


def _is_product(component: Component) -> bool:
    """Of plain shapes in one observable each."""
    assert component.shape
    return is_plain_product(component.shape) and not any(isinstance(some, Shifts) for some in component.modifiers)
