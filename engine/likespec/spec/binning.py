"""A channel's bins, and the arrays that have one number for each of them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats, Mask
from likespec.io.data.table import Histogram
from likespec.spec.event_sums import booking_of, event_sums
from likespec.spec.events import column_items, held_histogram, is_histogram, is_root, read_fit_ranges
from likespec.spec.files import sole_path
from likespec.spec.items import Item, counted, require
from likespec.spec.limits import check_bins, check_magnitude
from likespec.spec.ntuples import Booking
from likespec.spec.scope import Scope, plain_numbers
from likespec.spec.source.samples import CONDITIONS
from likespec.spec.sources import open_rows, per_row
from likespec.spec.types import Observable

_EDGE_TOLERANCE = 1e-4  # of the narrowest bin; ROOT files may hold edges that were rounded to single precision


class Axis(NamedTuple):
    """What is known of the bins; `owner` and `unit` say who sets their number, for messages."""

    size: int | None = None
    edges: Floats | None = None
    observable: Observable | None = None
    owner: str = "the channel"
    unit: str = "bin"
    overflow: bool = False  # events outside the edges count in the end bins
    unmerged_edges: tuple[float, ...] | None = None  # those of all sources, if some of their bins are merged
    grid: tuple[tuple[Observable, tuple[float, ...]], ...] = ()  # several observables, each with its edges

    @property
    def unmerged(self) -> "Axis":
        if (edges := self.unmerged_edges) is None:
            return self
        return self._replace(size=len(edges) - 1, edges=np.array(edges), unmerged_edges=None, unit="starting bin")

    def merged(self, values: Floats) -> Floats:
        """Sums along the last axis, which runs over the unmerged bins."""
        if self.unmerged_edges is None or self.edges is None:
            return values
        return np.add.reduceat(values, np.searchsorted(self.unmerged_edges, self.edges[:-1]), axis=-1)

    def check_size(self, item: Item, size: int | None, subject: str) -> None:
        if self.size is not None and (size or 1) != self.size:
            length = "is a single number" if size is None else f"has {counted(size, 'entry', 'entries')}"
            raise item.mistake(f"{subject} {length}, but {self.owner} has {counted(self.size, self.unit)}")


class Contents(NamedTuple):
    values: Floats
    errors: Floats | None = None
    is_weighted: bool = False
    left_out: int = 0


def read_axis(channel: Item, observable: Observable | None, sources: Iterable[Item], scope: Scope) -> Axis:
    """From `bins`, or else from the first of the sources that is a histogram. No bins are merged yet."""
    axis = written_axis(channel["bins"]["start"] or channel["bins"], observable, sources, scope)
    return axis._replace(overflow=bool(channel["overflow"].value))


def written_axis(item: Item, observable: Observable | None, sources: Iterable[Item], scope: Scope) -> Axis:
    if item:
        bins = scope.constants(item, "'bins'", infinite=True)
        if not bins.ndim:
            return equal_bins(item, float(bins), observable)
        check_edges(item, bins, "for equal bins, give their number")
    elif histogram := next(filter(is_histogram, sources), None):
        item, bins = histogram, _histogram(histogram, scope)[2]
    else:
        return Axis(observable=observable)
    check_bins(item, len(bins) - 1)
    if observable:
        lower, upper, slack = observable.lower, observable.upper, edge_slack(bins)
        rule = f"bin edges must lie in the range of '{observable.name}', [{lower:.10g}, {upper:.10g}]"
        require(item, bins, (lower - slack <= bins) & (bins <= upper + slack), rule)
        bins = bins.clip(lower, upper)
    return Axis(len(bins) - 1, bins, observable)


def check_edges(item: Item, edges: Floats, hint: str | None = None) -> None:
    if edges.size < 2:
        raise item.mistake("a list of bin edges needs at least two", hint)
    require(item, edges, np.append(True, edges[1:] > edges[:-1]), "each bin edge must be above the one before")


def equal_bins(item: Item, number: float, observable: Observable | None) -> Axis:
    require(item, number, number >= 1 and number.is_integer(), "the number of bins must be a whole number above 0")
    check_bins(item, number)
    size = int(number)
    if observable is None:
        return Axis(size)
    lower, upper = observable.lower, observable.upper
    if np.isinf(upper - lower):
        raise item.mistake(f"the range of '{observable.name}' is open, so it has no equal bins", "list the bin edges")
    steps = np.arange(size + 1)
    edges = (lower * (size - steps) + upper * steps) / size  # dividing last keeps an edge such as 0.3 exact
    edges[[0, -1]] = lower, upper
    return Axis(size, edges, observable)


def edge_slack(edges: Floats) -> float:
    widths = np.diff(edges)
    return _EDGE_TOLERANCE * float(widths.min()) if np.isfinite(widths).any() else 0.0


def _on_edge(values: Floats, edges: Floats, slack: float) -> Mask:
    return np.isclose(values, edges, rtol=0, atol=slack)


def fitted_bins(item: Item, axis: Axis, scope: Scope) -> Mask:
    edges = axis.edges
    if edges is None:
        raise item.key_mistake("'fit_ranges' needs bin edges", "give the channel 'observable' and 'bins'")
    fitted, slack = np.zeros(len(edges) - 1, dtype=bool), edge_slack(edges)
    for ends in read_fit_ranges(item, edges[0], edges[-1], scope):
        indices = []
        for end in ends:
            matches = _on_edge(np.array(end), edges, slack)
            if not matches.any():
                after = np.searchsorted(edges, end)
                hint = f"the nearest are {edges[after - 1]:.10g} and {edges[after]:.10g}"
                raise item.mistake(f"a fit range must end on bin edges, but {end:.10g} is none", hint)
            indices.append(int(matches.argmax()))
        fitted[slice(*indices)] = True
    return fitted


def read_contents(item: Item, axis: Axis, scope: Scope, subject: str) -> Contents:
    """Constants, one for each bin, from a list, an expression or a source."""
    if axis.unmerged_edges:
        fine = read_contents(item, axis.unmerged, scope, subject)
        errors = None if fine.errors is None else np.sqrt(axis.merged(fine.errors**2))
        return fine._replace(values=axis.merged(fine.values), errors=errors)
    if axis.grid and (cells := _grid_contents(item, axis, scope, subject)):
        contents = cells
    elif not item.is_mapping:
        values = scope.constants(item, subject)
        if not values.ndim and values == 0:  # one 0 stands for all bins
            return Contents(np.zeros(axis.size or 1))
        contents = Contents(values)
    elif item["name"]:
        contents = _stored(item, axis, scope)
    elif item["counts"]:
        contents = Contents(_counts(item, scope))
    else:
        sums, squares = read_event_sums(item, axis, scope)[:, 0]
        contents = Contents(sums[:-1], np.sqrt(squares[:-1]), bool(item["weight"]), int(sums[-1]))
    if not contents.values.size:
        raise item.mistake(f"{subject} is empty")
    check_bins(item, contents.values.size)
    check_magnitude(item, contents.values)
    axis.check_size(item, len(contents.values) if contents.values.ndim else None, subject)
    return contents._replace(values=np.atleast_1d(contents.values))


def _grid_contents(item: Item, axis: Axis, scope: Scope, subject: str) -> Contents | None:
    """Of a nested list, an array, a TH2 or a TH3. None for whatever is flat."""
    values, edges = stored_grid(item, scope) if item.is_mapping else (nested_contents(item, scope, subject), None)
    if edges and axis.overflow:
        raise item["name"].mistake("'overflow' does not read the outer bins of a histogram in several observables")
    if values is None or values.ndim < 2:
        return None
    names = [x.name for x, _ in axis.grid]
    for found, needed in zip(held.axis_names if (held := held_histogram(item)) else (), names, strict=False):
        if found != needed and found in names:
            hint = f"put its axes in the order of the observables, as with project({', '.join(map(repr, names))})"
            raise item.mistake(f"this histogram has the axis '{found}' where {axis.owner} has '{needed}'", hint)
    if values.shape != (shape := tuple(len(along) - 1 for _, along in axis.grid)):
        found, needed = (" × ".join(map(str, sizes)) for sizes in (values.shape, shape))
        raise item.mistake(
            f"{subject} has {found} bins, but {axis.owner} has {needed}", "the first observable is outermost"
        )
    if edges is None:
        if item.is_mapping and item["weight"].value not in (None, 1):
            raise item["weight"].key_mistake("this is an array of bin contents, so 'weight' has no effect on it")
        return Contents(values.ravel())
    for stored, (_, along) in zip(edges, axis.grid, strict=True):
        _check_stored_edges(item, stored, np.array(along))
    return _stored(item, Axis(), scope)


def is_nested(item: Item) -> bool:
    return bool(item.is_list and len(item.value) and item[0].is_list)


def nested_contents(item: Item, scope: Scope, subject: str) -> Floats | None:
    """None unless it is a list of lists."""
    if not is_nested(item):
        return None
    if (values := plain_numbers(item.value)) is not None and np.isfinite(values).all():
        return values
    nested = [nested_contents(row, scope, subject) for row in item]
    rows = [scope.constants(row, subject) if found is None else found for row, found in zip(item, nested, strict=True)]
    for row in (row for row, found in zip(item, rows, strict=True) if found.shape != rows[0].shape):
        raise row.mistake(f"each list in {subject} must be as long as the first")
    return np.array(rows)


def stored_grid(source: Item, scope: Scope) -> tuple[Floats | None, list[Floats] | None]:
    """The contents of an array or a ROOT histogram with all their axes, and the edges of the latter."""
    if held := held_histogram(source):
        return held.contents, held.edges
    files, is_table = scope.names.files, any(source[key] for key in (*CONDITIONS, "column", "counts", "tree"))
    is_array = str(source["file"].value).lower().endswith(".npy") and not source["weight"]
    if not source["file"] or is_table or not (source["name"] or is_array):
        return None, None
    return source["file"].read(files.grid, sole_path(source["file"], files), source["name"].value)


def read_errors(item: Item, template: Contents, axis: Axis, scope: Scope) -> Floats:
    """The `errors` of a component."""
    if isinstance(item.value, str) and item.value == "from_template":
        if template.errors is None:
            hint = "a ROOT histogram or a column of events has them; otherwise list them"
            raise item.mistake("this template holds no errors", hint)
        return template.errors
    errors = read_contents(item, axis._replace(size=len(template.values)).unmerged, scope, "'errors'").values
    require(item, errors, errors >= 0, "an error cannot be negative")
    return np.sqrt(axis.merged(errors**2)) if axis.unmerged_edges else errors


def _histogram(source: Item, scope: Scope) -> tuple[Floats, Floats | None, Floats]:
    if held := held_histogram(source):
        return held.flat
    files = scope.names.files
    return source["file"].read(files.histogram, sole_path(source["file"], files), source["name"].value)


def _stored(source: Item, axis: Axis, scope: Scope) -> Contents:
    for key in (*CONDITIONS, "weight", "column", "counts", "tree"):
        if source[key] and (key, source[key].value) != ("weight", 1):  # which says that data are plain counts
            raise source[key].key_mistake(f"'name' picks a finished histogram, so '{key}' has no effect on it")
    values, errors, edges = _histogram(source, scope)
    if (held := held_histogram(source)) and len(held.edges) > 1 and axis.edges is not None:
        raise source.mistake(f"this histogram has {len(held.edges)} axes, but {axis.owner} has one", "project it")
    if (
        axis.edges is not None
        and len(edges) == len(axis.edges)
        and (edges != axis.edges).any()
        and is_histogram(source)
    ):
        _check_stored_edges(source, edges, axis.edges)
    if not (axis.overflow and (outside := _outside(source, scope))):
        return Contents(values, errors)
    ends = [0, len(values) - 1]
    if errors is not None:
        errors = np.sqrt(errors**2 + np.bincount(ends, np.square(np.asarray(outside.errors))))
    return Contents(values + np.bincount(ends, outside.contents), errors)


def _outside(source: Item, scope: Scope) -> Histogram | None:
    """The underflow and the overflow."""
    if held := held_histogram(source):
        if held.outside is None or not np.isfinite(held.outside.contents).all():
            raise source.mistake(
                "the channel has 'overflow', but this histogram has not kept what fell outside its bins"
            )
        return held.outside
    if not is_root(source) or _histogram(source, scope)[1] is None:
        return None
    files = scope.names.files
    return source["file"].read(files.outside, sole_path(source["file"], files), source["name"].value)


def histogram_title(source: Item) -> str:
    return "this histogram" if held_histogram(source) else f"the histogram '{source['name'].value}'"


def _check_stored_edges(source: Item, stored: Floats, edges: Floats) -> None:
    for i in np.flatnonzero(~_on_edge(stored, edges, edge_slack(stored)))[:1]:
        found = f"has an edge at {stored[i]:.10g} where the channel has {edges[i]:.10g}"
        raise source["name"].mistake(f"{histogram_title(source)} {found}")


def _counts(source: Item, scope: Scope) -> Floats:
    for key in ("weight", "column"):
        if source[key]:
            raise source[key].key_mistake(f"'counts' holds bin contents, but '{key}' is for events")
    if source["file"]:
        sole_path(source["file"], scope.names.files)
    return per_row(source["counts"], open_rows(source, scope.names, [source["counts"]]))


def event_axes(source: Item, axis: Axis) -> tuple[list[Item], list[Floats], bool]:
    """The columns, the edges of each, and whether events outside them count."""
    if axis.grid:
        columns = column_items(source, [x.name for x, _ in axis.grid])
        return columns, [np.array(along) for _, along in axis.grid], axis.overflow
    if axis.edges is None or not (axis.observable or source["column"]):
        other = "a histogram with 'name'" if is_root(source) else "a column of bin contents with 'counts'"
        hint = f"give the channel 'observable' and 'bins', or name {other}"
        raise source.mistake("these are events, but there are no bin edges to sort them into", hint)
    return column_items(source, [axis.observable.name if axis.observable else ""]), [axis.edges], axis.overflow


def read_event_sums(source: Item, axis: Axis, scope: Scope) -> Floats:
    """As `event_sums` gives them, in bins that are not merged."""
    return event_sums(source, *event_axes(source, axis), scope)


def book_contents(source: Item, axis: Axis, scope: Scope) -> Booking | None:
    """None if the source is no tree of events."""
    return booking_of(source, *event_axes(source, axis), scope)
