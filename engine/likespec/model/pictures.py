"""What a figure needs of a channel at one point: its data, its components and the error of their sum.

Errors are propagated linearly. Data that are blind or not fitted are NaN, so that no figure can show them.
"""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from scipy.special import ndtr

from likespec.arrays import Floats, Mask
from likespec.expressions import Node, constant, substitute
from likespec.model.channels.binned.terms import PoissonBins
from likespec.model.channels.rows import RowTerm
from likespec.model.fields.formulas import Vector
from likespec.model.parameters import ParameterTable
from likespec.model.predictions import BINS_AT_ONCE, Uncertainty, bin_errors, normalisation
from likespec.model.term import Term, TermData
from likespec.numerics.grouping import Grouping
from likespec.spec.types import Channel, Component, CountedChannel, Observable, TableChannel

ONE_SIGMA_TAIL = float(ndtr(-1))
_CURVE_POINTS = 400
_LOG_RANGE, _CROWDED = 50, 0.2  # max/min above the first and median/max below the second crowd a linear axis's start
_Shared = TypeVar("_Shared")


@dataclass(frozen=True)
class Viewpoint:
    table: ParameterTable
    point: Floats
    uncertainty: Uncertainty
    truth: Floats | None = None  # of Asimov data that stand in for all channels
    stand_in: Floats | None = None  # the values behind the data of blind channels, if not the starting ones
    # Of a view that is one of a series: what the first made and the others reuse. They then have the same bins.
    series: dict[Hashable, Any] | None = None

    def shared(self, key: Hashable, make: Callable[[], _Shared]) -> _Shared:
        if self.series is None:
            return make()
        if key not in self.series:
            self.series[key] = make()
        return cast(_Shared, self.series[key])

    def asimov_point(self, channel: Channel) -> Floats | None:
        if not channel.blind or self.truth is not None:
            return self.truth
        return self.table.start if self.stand_in is None else self.stand_in


class Prediction(NamedTuple):
    edges: Floats
    parts: Floats  # expected counts, as (components, bins)
    error: Floats  # of their sum


@dataclass(frozen=True, kw_only=True)
class Stack:
    """Counts in bins. Without an observable, the bins are centred on 0, 1, ..."""

    channel: Channel
    components: tuple[Component, ...]
    observable: Observable | None
    prediction: Prediction
    counts: Floats
    variances: Floats | None = None  # of weighted counts
    curves: Prediction | None = None  # the same in much finer bins, for events
    is_projection: bool = False  # along one of several observables
    is_asimov: bool
    shown_error: float = np.nan  # of the sum over the bins whose data are shown, in a counting or binned channel


class Line(NamedTuple):
    x: Floats
    y: Floats
    error: Floats


@dataclass(frozen=True, kw_only=True)
class Points:
    """The rows of a table, against the one column that the model uses, or else against their numbers."""

    channel: TableChannel
    column: str | None
    x: Floats
    y: Floats
    x_errors: Floats | None
    y_errors: Floats | None  # below and above, as (2, rows); None if the channel gives none
    model: Line
    at_rows: Line  # the model at the rows themselves
    residuals: Floats  # in units of the errors, if there are any
    is_asimov: bool
    is_fraction: bool = False  # of trials that passed
    remark: str = ""  # on its error bars, for the caption


def counted_picture(channel: CountedChannel, term: Term, view: Viewpoint) -> Stack:
    """`term` is the likelihood's, which serves if it has all the channel's bins and no others."""
    if not isinstance(term, PoissonBins) or len(term.channels) > 1 or channel.fitted is not None:
        term = PoissonBins([replace(channel, fitted=None)], view.table, channel.extended)
    fitted = channel.fitted_bins
    size, truth = len(fitted), view.asimov_point(channel)
    counts = term.observed.counts[0]
    total = None if channel.extended else counts[fitted].sum()
    variances = counts if term.observed.variances is None else term.observed.variances[0]
    if truth is not None:
        counts = term.expected(truth, term.observed)
        counts = counts if total is None else counts * total / counts[fitted].sum()
        variances = counts * term.weight_sizes

    position = {component.name: row for row, component in enumerate(channel.components)}
    parts, errors, scale = np.zeros((len(position), size)), [], 1.0
    is_shown, summed = fitted if truth is not None else open_bins(channel), np.zeros((1, len(view.point)))
    for tile in term.tiles:
        rates, row_bins = tile.rates.at(view.point[None], 1), tile.rates.by_bin.groups
        owners = np.array([position[name] for _, name in tile.labels])[tile.by_component.groups]
        np.add.at(parts, (owners, np.arange(size)[tile.bins][row_bins]), rates.by_row[0])
        scale, log_slope = normalisation(rates, tile, fitted, total)
        errors.append(abs(scale) * bin_errors(rates, tile, log_slope, view.uncertainty))
        total_shown, slope = rates.sums(Grouping(np.where(is_shown[tile.bins][row_bins], 0, -1), 1))
        summed += slope if log_slope is None else scale * (slope - np.outer(total_shown, log_slope))

    edges = channel.edges if channel.edges is not None and np.isfinite(channel.edges).all() else None
    return Stack(
        channel=channel,
        components=channel.components,
        observable=None if edges is None else channel.observable,
        prediction=Prediction(
            np.arange(size + 1) - 0.5 if edges is None else edges, scale * parts, np.concatenate(errors)
        ),
        counts=np.where(is_shown, counts, np.nan),
        shown_error=float(view.uncertainty.propagated(summed)[0]),
        variances=variances if term.not_a_likelihood else None,
        is_asimov=truth is not None,
    )


def projections_of(cells: Stack, channel: CountedChannel, view: Viewpoint) -> Iterator[Stack]:
    """The sums of the cells of a grid along each of its observables whose bins are closed."""
    if not channel.grid:
        return
    (tile,) = PoissonBins([channel], view.table, may_cut=False).tiles
    rates, parts = tile.rates.at(view.point[None], 1), cells.prediction.parts
    for x, bins in zip(channel.observables, channel.cells, strict=True):
        if not np.isfinite(edges := channel.grid[x.name]).all():
            continue
        values, jacobian = rates.sums(Grouping(bins[tile.rates.by_bin.groups], len(edges) - 1))
        if not channel.extended:
            jacobian = parts.sum() / values.sum() * (jacobian - np.outer(values, jacobian.sum(axis=0) / values.sum()))
        summed = partial(np.bincount, bins)
        yield replace(
            cells,
            observable=x,
            prediction=Prediction(edges, np.array(list(map(summed, parts))), view.uncertainty.propagated(jacobian)),
            counts=summed(cells.counts),
            variances=None if cells.variances is None else summed(cells.variances),
            is_projection=True,
        )


def open_bins(channel: CountedChannel) -> Mask:
    return channel.fitted_bins if channel.blind_bins is None else channel.fitted_bins & ~channel.blind_bins


def table_picture(channel: TableChannel, term: RowTerm, data: TermData, view: Viewpoint) -> Points:
    def line(x: Floats, field: Vector) -> Line:
        at, errors = field.at(view.point[None, term.columns.selector], 1), []
        for chunk in np.split(at.jacobian[0], range(BINS_AT_ONCE, len(x), BINS_AT_ONCE)):
            whole = np.zeros((len(chunk), len(view.point)))
            whole[:, term.columns.selector] = chunk
            errors.append(view.uncertainty.propagated(whole))
        return Line(x, at.value[0], np.concatenate(errors))

    column = _sole_column(channel, term.size)
    x = np.arange(term.size, dtype=float) if column is None else channel.columns[column.name]
    model = at_rows = line(x, term.model)
    if column is not None:
        spacing: Callable[..., Floats] = np.geomspace if spans_decades(x) else np.linspace
        grid = spacing(x.min(), x.max(), _CURVE_POINTS)
        model = line(grid, Vector(substitute(channel.model, {column: constant(grid)}), len(grid), term.columns))

    y, y_errors = term.plotted(view.point, data)
    return Points(
        channel=channel,
        column=None if column is None else column.name,
        x=x,
        y=y,
        x_errors=None if column is None else channel.column_errors.get(column.name),
        y_errors=y_errors,
        model=model,
        at_rows=at_rows,
        residuals=term.residuals(view.point, data),
        is_asimov=view.asimov_point(channel) is not None,
    )


def spans_decades(values: Floats) -> bool:
    """Whether a logarithmic axis suits these values."""
    return bool(0 < _LOG_RANGE * values.min() < values.max() and np.median(values) < _CROWDED * values.max())


def _sole_column(channel: TableChannel, size: int) -> Node | None:
    """The column of which the model is a function, if nothing else in it changes from row to row."""
    used = [free for free in channel.model.symbols if free.name in channel.columns]
    if len(used) != 1 or used[0].entries != range(size) or not np.ptp(channel.columns[used[0].name]):
        return None
    typical = constant(float(channel.columns[used[0].name][0]))
    return used[0] if substitute(channel.model, {used[0]: typical}).size is None else None
