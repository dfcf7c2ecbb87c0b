"""Which data one analysis hides and another does not."""

import hashlib
from collections.abc import Hashable, Iterable

import numpy as np

from likespec.model.channels.kinds.registry import kind_of
from likespec.spec.types import Blinding, Channel, CountedChannel, Spec, UnbinnedChannel


def blind_part(channel: Channel) -> str | None:
    """Words for the bins or the range that a channel hides, if it is blind only in part."""
    match channel:
        case CountedChannel() if channel.blind_bins is not None:
            bins = np.flatnonzero(channel.blind_bins)
            runs = np.split(bins, np.flatnonzero(np.diff(bins) > 1) + 1)
            words = ", ".join(f"{run[0]} to {run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs)
            span = (
                ""
                if channel.edges is None
                else " (within [{:.10g}, {:.10g}])".format(*channel.edges[[bins[0], bins[-1] + 1]])
            )
            return f"bin{'s' * (len(bins) > 1)} {words}{span}"
        case UnbinnedChannel(blind_range=(low, high)):
            return f"the range [{low:.10g}, {high:.10g}]"
    return None


def shift_words(blinding: Blinding) -> str:
    """Equal only for the same shift."""
    mark = hashlib.sha256(blinding.phrase.encode(errors="replace")).hexdigest()[:8]
    return f"shifted within ±{blinding.scale:.10g} by the phrase #{mark}"


def blind_parts(spec: Spec) -> dict[str, str]:
    """How each channel that is blind in part, and each blind parameter, is hidden."""
    channels = {f"channel '{name}'": words for name, c in spec.channels.items() if (words := blind_part(c))}
    return channels | {f"parameter '{name}'": shift_words(p.blind) for name, p in spec.parameters.items() if p.blind}


def fitted_ends(channel: Channel) -> tuple[str, ...]:
    return tuple(f"{end:.10g}" for end in kind_of(channel).fitted_ends())


def hiding(channel: Channel) -> Hashable:
    """Equal for channels that hide the same data, and empty for one that hides none."""
    return "blind" if channel.blind else (*fitted_ends(channel), *filter(None, [blind_part(channel)]))


def exposed_parameters(old: Iterable[Spec], new: Iterable[Spec]) -> list[str]:
    """The blind parameters that the other side does not shift alike."""
    before, after = (
        {(name, shift_words(p.blind)) for spec in side for name, p in spec.parameters.items() if p.blind}
        for side in (old, new)
    )
    return sorted({name for name, _ in before ^ after})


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
