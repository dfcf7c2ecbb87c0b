"""A fit's yields as papers have them: a column for each channel, and a row for each component and sum."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

from likespec.inference.expectations import ChannelTotals, ComponentYield
from likespec.report.labels import joined, merged, written
from likespec.report.listings import Column, Listing
from likespec.report.tables import Cell
from likespec.spec.types import Channel, Component, CountedChannel

_MOST_CHANNELS = 50  # in one table, since each may have components of its own
_STAGES = {"prefit": "before", "postfit": "after"}


def yield_listings(
    channels: Sequence[Channel], yields: Mapping[str, Mapping[str, ComponentYield]], totals: Mapping[str, ChannelTotals]
) -> Iterator[Listing]:
    shown = [channel for channel in channels if channel.name in totals]
    for stage, first in itertools.product(_STAGES, range(0, len(shown), _MOST_CHANNELS)):
        some = shown[first : first + _MOST_CHANNELS]
        namesakes: dict[tuple[str, str], dict[str, Component]] = {}
        for channel in some:
            for part in channel.components:
                namesakes.setdefault((part.role, part.name), {})[channel.name] = part
        rows: dict[str, list[tuple[str, list[Cell]]]] = {}
        for (role, name), parts in namesakes.items():
            cells = [getattr(yields[c.name][name], stage) if c.name in parts else None for c in some]
            rows.setdefault(role, []).append((written(merged(list(parts.values()))), cells))
        sums = [totals[channel.name] for channel in some]
        groups = [rows.get("background", [])]
        if len(rows) > 1:
            groups += [[("Total background", [getattr(s.background, stage, None) for s in sums])], rows["signal"]]
        else:
            groups += [rows.get("signal", [])]
        groups.append([("Total", [getattr(s.total, stage) for s in sums])])
        if any(s.data is not None for s in sums):
            groups.append([("Data", [s.data if s.data is None or s.data % 1 else int(s.data) for s in sums])])
        names, lines = zip(*itertools.chain(*groups), strict=True)
        yield Listing(
            f"yields {_STAGES[stage]}",
            f"The yields {_STAGES[stage]} the fit. The errors of sums take the correlations into account.",
            [Column("component", names)],
            [Column(_heading(c), cells) for c, cells in zip(some, zip(*lines, strict=True), strict=True)],
            ruled=list(itertools.accumulate(map(len, groups))),
        )


def _heading(channel: Channel) -> str:
    repeats = channel.counts if isinstance(channel, CountedChannel) and channel.has_repeats else None
    mean = f" (mean of {len(repeats)})" if repeats is not None and len(repeats) > 1 else ""
    return joined(written(channel), " (validation)" * channel.validation, mean)
