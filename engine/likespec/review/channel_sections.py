"""Each channel's data, components and yields."""

from collections.abc import Mapping

from likespec.expressions import Node
from likespec.model.blinding import open_part
from likespec.model.channels.kinds.base import Fact
from likespec.model.channels.kinds.registry import kind_of
from likespec.model.modifiers.registry import effects_of
from likespec.report.sections import Section
from likespec.report.tables import Cell, Table, facts
from likespec.review.formulas import expectation
from likespec.review.hidden_data import blind_part
from likespec.review.words import shown, worded
from likespec.review.writing import Writer
from likespec.spec.records import Phrase
from likespec.spec.types import ROLES, Channel, Component, Observable, Spec

_MOST_SECTIONS = 50  # each fills half a page


def channel_sections(spec: Spec, yields: Mapping[tuple[str, str], float], write: Writer, full: bool) -> list[Section]:
    """Unless `full`, many channels get a row each, and only the first its section."""
    channels = list(spec.channels.values())
    if full or len(channels) <= _MOST_SECTIONS:
        return [_section(channel, yields, write) for channel in channels]
    rows = [_row(channel, yields, write) for channel in channels]
    words = f"Each of the {len(rows):,} channels has a row. The first follows in detail; explain --full shows all so."
    table = Table(("channel", "kind", "bins", "components", "systematics", *ROLES, "data"), rows)
    return [Section("Channels", [words], [table]), _section(channels[0], yields, write)]


def _row(channel: Channel, yields: Mapping[tuple[str, str], float], write: Writer) -> tuple[Cell, ...]:
    components = channel.components
    systematics = set().union(*(effect.systematics for c in components for effect in effects_of(c)))
    by_role = ([yields[channel.name, c.name] for c in components if c.role == role] for role in ROLES)
    counts = (count or None for count in (channel.bin_count, len(components), len(systematics)))
    data = _cell(_data(channel), write)
    return channel.name, channel.kind, *counts, *(sum(parts) if parts else None for parts in by_role), data


def _section(channel: Channel, yields: Mapping[tuple[str, str], float], write: Writer) -> Section:
    paragraphs = list(filter(None, [channel.label, channel.description]))
    kind = kind_of(channel)
    stated: list[Fact] = [
        ("kind", channel.kind),
        *kind.layout(),
        ("yields", "relative, and shown scaled to the data" if kind.has_relative_yields() else None),
        ("data", _data(channel)),
        ("validation", "it is in no likelihood, but fits predict it" if channel.validation else None),
    ]
    rows: list[tuple[Cell, ...]] = [
        (c.role, c.name, yields[channel.name, c.name], expectation(c, channel, write), _systematics(c))
        for c in channel.components
    ]
    if len(rows) > 1:
        rows.append(("total", "", sum(yields[channel.name, c.name] for c in channel.components), "", ""))
    components = Table(("", "component", "yield", "ν", "systematics"), rows)
    tables = [facts(*((label, _cell(value, write)) for label, value in stated)), components]
    return Section(f"Channel {channel.name}", paragraphs, tables)


def _data(channel: Channel) -> Phrase:
    if channel.blind:
        return ("blind",)
    text, *values = kind_of(open_part(channel)).data_summary()
    part = blind_part(channel)
    return (f"blind in {part}; of the rest, {text.replace(' in the fitted bins', '')}" if part else text, *values)


def _cell(value: Node | Observable | Phrase | str | float | None, write: Writer) -> Cell:
    match value:
        case Node():
            return write(value)
        case Observable(values=values) if values:
            return f"{value.name} among {shown(list(values))} {value.unit or ''}".rstrip()
        case Observable():
            return f"{value.name} in {shown([value.lower, value.upper])} {value.unit or ''}".rstrip()
        case tuple():
            return worded(value)
    return value


def _systematics(component: Component) -> str:
    return "; ".join(worded(phrase) for effect in effects_of(component) for phrase in effect.summary())
