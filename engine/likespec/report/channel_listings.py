"""The numbers behind each channel's figure."""

from collections.abc import Iterable, Iterator

import numpy as np

from likespec.arrays import Floats
from likespec.model.channels.kinds.registry import kind_of
from likespec.model.pictures import Points, Stack
from likespec.numerics.covariance import Covariance
from likespec.report.figures.channels import picture_name, scene_of
from likespec.report.labels import Labels, in_words, written
from likespec.report.listings import Bin, Column, Exact, Listing, labelled
from likespec.report.origin import Origin
from likespec.report.tables import Cell, Estimate, Span
from likespec.spec.types import CountedChannel, Observable


def channel_listings(origin: Origin, best: tuple[Floats, Covariance]) -> Iterator[Listing]:
    """A channel of one bin has none, since the yields say it all."""
    scene = scene_of(origin, best)
    for channel in scene.channels:
        is_counted = isinstance(channel, CountedChannel)
        for position, picture in enumerate(scene.pictures(channel)):
            subject = f"The data and the fitted model of the channel {in_words(channel)}."
            if isinstance(picture, Points):
                yield Listing(picture_name(picture), subject, *_of_points(picture, scene.labels))
            elif len(picture.counts) > 1:
                axes, columns = _of_stack(picture)
                if is_counted and (start := scene.before()):
                    before = start.pictures(channel)[position]
                    assert isinstance(before, Stack)
                    columns.append(Column("Total before the fit", _total(before)))
                yield Listing(picture_name(picture), f"{subject} Entries are events in a bin.", axes, columns)


def _estimates(values: Iterable[float], errors: Iterable[float]) -> list[Cell]:
    pairs = zip(map(float, values), map(float, errors), strict=True)
    return [None if np.isnan(v) else Estimate(value=v, error=e if np.isfinite(e) else None) for v, e in pairs]


def _total(stack: Stack) -> list[Cell]:
    return _estimates(stack.prediction.parts.sum(axis=0), stack.prediction.error)


def _axis(x: Observable, edges: Floats, bins: Iterable[int]) -> Column:
    """A bin around one value of a discrete observable goes by that value."""
    places: list[Cell | Bin] = []
    for low, high in (edges[i : i + 2].tolist() for i in bins):
        inside = [float(value) for value in x.values or () if low <= value < high]
        places.append(inside[0] if len(inside) == 1 else Bin(low, high))
    return Column(written(x), places, x.unit)


def _of_stack(stack: Stack) -> tuple[list[Column], list[Column]]:
    channel, edges = stack.channel, stack.prediction.edges
    grid = {stack.observable.name: edges} if stack.observable else {}
    if isinstance(channel, CountedChannel) and not stack.is_projection:  # a figure has no room for an open bin
        grid = dict(channel.grid or {})
        if channel.edges is not None and channel.observable and not grid:
            grid = {channel.observable.name: channel.edges}
    observables = {x.name: x for x in (*getattr(channel, "observables", ()), getattr(channel, "observable", None)) if x}
    cells = np.indices([len(along) - 1 for along in grid.values()]).reshape(len(grid), len(stack.counts) * bool(grid))
    axes = [_axis(observables[name], along, bins) for (name, along), bins in zip(grid.items(), cells, strict=True)]
    columns = [
        Column(written(c), part.tolist()) for c, part in zip(stack.components, stack.prediction.parts, strict=True)
    ]
    columns.append(Column("Total", _total(stack)))
    if not stack.is_asimov:
        counts: list[Cell] = [None if np.isnan(n) else int(n) if n % 1 == 0 else n for n in stack.counts.tolist()]
        data = counts if stack.variances is None else _estimates(stack.counts, np.sqrt(stack.variances))
        columns.insert(0, Column("Data", data))
    return axes or [Column(kind_of(channel).entry, range(len(stack.counts)))], columns


def _of_points(points: Points, labels: Labels) -> tuple[list[Column], list[Column]]:
    unit, y = getattr(points.channel, "unit", None), points.y.tolist()
    axis = labelled(points.column, points.x.tolist(), labels) if points.column else Column("row", range(len(y)))
    columns = [Column("Model", _estimates(points.at_rows.y, points.at_rows.error), unit)]
    if not points.is_asimov:
        data: list[Cell] = [None if np.isnan(value) else Exact(value) for value in y]
        if points.y_errors is not None:
            below, above = points.y_errors
            spans: list[Cell] = [Span(*row) for row in zip(y, (y - below).tolist(), (y + above).tolist(), strict=True)]
            data = _estimates(y, above) if np.array_equal(below, above) else spans
        columns.insert(0, Column("Data", data, unit))
    return [axis], columns
