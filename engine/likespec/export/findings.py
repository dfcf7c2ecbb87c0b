"""What a target format cannot express, and what changes on the way to it."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from likespec.problems import Place, Problems
from likespec.spec.types import (
    BinnedChannel,
    Channel,
    CountingChannel,
    GaussianChannel,
    Spec,
    UnbinnedChannel,
)

EventChannel = CountingChannel | BinnedChannel | UnbinnedChannel
_MOST_LISTED = 6


def listed(names: Iterable[str]) -> str:
    quoted = [f"'{name}'" for name in dict.fromkeys(names)]
    rest = len(quoted) - _MOST_LISTED
    return ", ".join(quoted[:_MOST_LISTED]) + (f" and {rest} more" if rest > 0 else "")


class Findings:
    def __init__(self, target: str, *, may_approximate: bool = False) -> None:
        self.target, self.may_approximate = target, may_approximate
        self._problems = Problems()
        self._changes: dict[str, list[str]] = defaultdict(list)

    def refuse(self, place: Place, feature: str, hint: str | None = None) -> None:
        self._problems.add(place, f"{self.target} cannot express {feature}", hint)

    def note(self, change: str, names: Collection[str]) -> None:
        """`change` befalls the things with these names."""
        if names:
            self._changes[change] += names

    def approximate(self, place: Place, feature: str, names: Collection[str], change: str) -> None:
        if self.may_approximate:
            self.note(change, names)
        elif names:
            self.refuse(place, f"{feature} of {listed(names)}", f"with --approximate-interpolation, {change}")

    def finish(self) -> tuple[str, ...]:
        """The notes, unless something was refused."""
        self._problems.raise_any()
        return tuple(f"{listed(names)}: {change}" for change, names in self._changes.items())

    def event_channels(self, spec: Spec) -> list[EventChannel]:
        """The channels that count events; the others are refused."""
        if not spec.channels:
            self.refuse(Place(spec.file), "a model without channels")
        for channel in spec.channels.values():
            self._check(channel)
        return [c for c in spec.channels.values() if isinstance(c, EventChannel) and not c.blind]

    def _check(self, channel: Channel) -> None:
        place, name = channel.place, channel.name
        if channel.blind:
            self._problems.may_quote = False
            message = f"the channel '{name}' is blind, but an exported file holds the observed data"
            self._problems.add(place, message, "unblind it, or give it data from 'likespec generate'")
        if not isinstance(channel, EventChannel):
            self.refuse(
                place, f"the {'gaussian' if isinstance(channel, GaussianChannel) else 'binomial'} channel '{name}'"
            )
        is_binned = isinstance(channel, BinnedChannel)
        if getattr(channel, "fitted" if is_binned else "fit_ranges", None) is not None:
            self.refuse(place, f"the 'fit_ranges' of '{name}'")
        if getattr(channel, "squared_weights", None) is not None:
            self.refuse(place, f"the weighted data of the binned channel '{name}'")
