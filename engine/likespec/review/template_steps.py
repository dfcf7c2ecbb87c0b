"""What was done to the templates: merged bins, and systematics that were smoothed, symmetrised or pruned."""

from likespec.report.sections import Section
from likespec.report.tables import Table, abridged
from likespec.review.words import listed
from likespec.spec.types import NOISE, BinnedChannel, Spec

_MOST_PLACES = 4


def template_section(spec: Spec, full: bool) -> Section:
    merged = [
        (name, channel.unmerged_bins, channel.bins, ", ".join(f"{edge:.6g}" for edge in channel.edges))
        for name, channel in spec.channels.items()
        if isinstance(channel, BinnedChannel) and channel.unmerged_bins and channel.edges is not None
    ]
    places: dict[tuple[str, ...], list[str]] = {}
    for channel in spec.channels.values():
        for component in channel.components:
            for step in component.steps:
                if step.action != NOISE:
                    places.setdefault(step[:3], []).append(f"{component.name} in {channel.name}")
    order = {name: rank for rank, name in enumerate(dict.fromkeys(step[0] for step in places))}
    rows = [
        (*step, listed(places[step], None if full else _MOST_PLACES))
        for step in sorted(places, key=lambda s: order[s[0]])
    ]
    steps = Table(("systematic", "step", "", "for"), rows)
    tables = [Table(("merged bins of", "from", "to", "edges"), merged)]
    return Section(
        "What was done to the templates",
        [],
        tables + ([steps] if full else list(abridged(steps, "first rows", "explain --full lists all"))),
    )
