"""Which kind of source the components of an unbinned channel need."""

from likespec.model.channels.unbinned.sources import EventSource, Source
from likespec.model.shapes.registry import factors_of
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
    factors = factors_of(component.shape)
    has_efficiency = any(shape.efficiency for shape in (component.shape, *factors))
    has_shifts = any(isinstance(modifier, Shifts) for modifier in component.modifiers)
    return not (has_efficiency or has_shifts) and all(len(factor.observables) == 1 for factor in factors)
