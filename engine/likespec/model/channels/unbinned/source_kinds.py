"""Which kind of source the components of an unbinned channel need."""

from likespec.model.channels.unbinned.sources import EventSource, Source
from likespec.model.shapes.registry import is_plain_product
from likespec.spec.types import Component, Shifts, UnbinnedChannel


def source_of(channel: UnbinnedChannel, component: Component) -> Source:
    is_plain = not (channel.given or channel.simulation or any(x.values for x in channel.observables))
    if is_plain and all(map(_is_product, channel.components)):
        return EventSource(channel, component)
    from likespec.model.channels.unbinned.joint_sources import JointSource

    return JointSource(channel, component)


def _is_product(component: Component) -> bool:
    """Of plain shapes in one observable each."""
    assert component.shape
    return is_plain_product(component.shape) and not any(isinstance(some, Shifts) for some in component.modifiers)
