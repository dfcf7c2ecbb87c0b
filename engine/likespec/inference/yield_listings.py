"""A fit's yields as papers have them: a column for each channel, and a row for each component and sum."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

from likespec.inference.expectations import ChannelTotals, ComponentYield
from likespec.report.labels import Label, written
from likespec.report.listings import Column, Listing
from likespec.report.tables import Cell
from likespec.spec.types import Channel

_MOST_CHANNELS = 50  # in one table, since each may have components of its own
_STAGES = {"prefit": "before", "postfit": "after"}


def yield_listings(
    channels: Sequence[Channel], yields: Mapping[str, Mapping[str, ComponentYield]], totals: Mapping[str, ChannelTotals]
) -> Iterator[Listing]:
    shown = [channel for channel in channels if channel.name in totals]
    for stage, first in itertools.product(_STAGES, range(0, len(shown), _MOST_CHANNELS)):
        some = shown[first : first + _MOST_CHANNELS]
        parts = [part for channel in some for part in channel.components]
        labels = {part.name: written(part) for part in sorted(parts, key=lambda part: bool(part.label))}
        rows: dict[str, list[tuple[str, list[Cell]]]] = {}
        for role, name in dict.fromkeys((part.role, part.name) for part in parts):
            has = (any((part.role, part.name) == (role, name) for part in channel.components) for channel in some)
            cells = [getattr(yields[c.name][name], stage) if it else None for c, it in zip(some, has, strict=True)]
            rows.setdefault(role, []).append((labels[name], cells))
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
    name, remark = written(channel), " (validation)" * channel.validation
    return Label(name + remark) if isinstance(name, Label) else name + remark
