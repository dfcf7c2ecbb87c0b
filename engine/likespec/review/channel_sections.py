"""One channel's data, components and yields."""

from collections.abc import Iterator, Mapping

from likespec.model.modifiers.registry import effects_of
from likespec.report.sections import Section
from likespec.report.tables import Cell, Table, facts
from likespec.review.formulas import components_of, expectation, kind_of
from likespec.review.words import entries, listed, shown, worded
from likespec.review.writing import Writer
from likespec.spec.items import counted
from likespec.spec.types import (
    BinnedChannel,
    BinomialChannel,
    Channel,
    Component,
    CountingChannel,
    GaussianChannel,
    Observable,
    UnbinnedChannel,
)


def channel_section(channel: Channel, yields: Mapping[tuple[str, str], float], write: Writer) -> Section:
    paragraphs = list(filter(None, [channel.label, channel.description]))
    data = "blind" if channel.blind else _data(channel)
    rows: list[tuple[Cell, ...]] = [
        (c.role, c.name, yields[channel.name, c.name], expectation(c, channel, write), _systematics(c))
        for c in components_of(channel)
    ]
    if len(rows) > 1:
        rows.append(("total", "", sum(yields[channel.name, c.name] for c in components_of(channel)), "", ""))
    components = Table(("", "component", "yield", "ν", "systematics"), rows)
    tables = [facts(("kind", kind_of(channel)), *_layout(channel, write), ("data", data)), components]
    return Section(f"Channel {channel.name}", paragraphs, tables)


def _range(observable: Observable) -> str:
    return f"{observable.name} in {shown([observable.lower, observable.upper])} {observable.unit or ''}".rstrip()


def _layout(channel: Channel, write: Writer) -> Iterator[tuple[str, Cell]]:
    match channel:
        case BinnedChannel():
            yield "observable", _range(channel.observable) if channel.observable else None
            yield "bins", channel.bins
            yield "edges", None if channel.edges is None else shown(channel.edges)
            yield "fitted bins", None if channel.fitted is None else int(channel.fitted.sum())
        case UnbinnedChannel():
            yield from (("observable", _range(observable)) for observable in channel.observables)
            yield "fit ranges", shown(channel.fit_ranges) if channel.fit_ranges else None
        case GaussianChannel():
            yield "model f", write(channel.model)
            yield "σ", None if channel.sigma is None else write(channel.sigma)
            yield "covariance", None if channel.covariance is None else shown(channel.covariance)
            yield "δ", channel.delta if "huber" in channel.loss else None
            yield from ((f"errors of {name}", entries(errors)) for name, errors in channel.column_errors.items())
        case BinomialChannel():
            yield "model f", write(channel.model)
    yield "columns", listed(getattr(channel, "columns", ()), None) or None
    if not getattr(channel, "extended", True):
        yield "yields", "relative, and shown scaled to the data"


def _data(channel: Channel) -> str | None:
    match channel:
        case CountingChannel(counts=counts) if counts is not None:
            return shown(counts[0]) if len(counts) == 1 else f"{counted(len(counts), 'repeat')}: {shown(counts)}"
        case BinnedChannel(counts=counts) if counts is not None:
            if channel.fitted is not None:
                return f"{shown(counts[channel.fitted])} in the fitted bins, total {shown(counts.sum())}"
            return f"{shown(counts)}, total {shown(counts.sum())}"
        case UnbinnedChannel(weights=weights):
            events = counted(len(next(iter(channel.events.values()))), "event")
            return events if weights is None else f"{events} of total weight {shown(weights.sum())}"
        case GaussianChannel():
            return counted(channel.size, "row")
        case BinomialChannel(passed=passed, trials=trials) if passed is not None:
            return f"{counted(len(trials), 'row')}: {shown(passed.sum())} of {shown(trials.sum())} trials passed"
    return None


def _systematics(component: Component) -> str:
    return "; ".join(worded(phrase) for effect in effects_of(component) for phrase in effect.summary())
