"""Sources of events in ROOT trees and Parquet files, as requests for histograms that are filled together."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from likespec.arrays import Floats
from likespec.documents import place_of
from likespec.expressions import Node, is_text, symbol
from likespec.expressions.event_arrays import array_column, text_column, whole_arrays
from likespec.expressions.graph import INTEGRAL, ONE, ZERO, topological
from likespec.io.data.files import DataFiles
from likespec.io.data.table import ONE_PER_ROW, UNNAMED_ROW, ArrayTable
from likespec.io.events.filling import FaultyEvents, Origin, add_from
from likespec.io.events.histograms import Request, Selection, Weighting
from likespec.io.events.trees import ARRAY, NUMBER, OTHER, TEXT, holds_trees, title_of
from likespec.problems import InputError, Place, did_you_mean, mistake
from likespec.spec.columns import Columns
from likespec.spec.earlier_records import TableRows
from likespec.spec.files import paths_of
from likespec.spec.items import AlreadyReported, Attempts, Item
from likespec.spec.namespace import Namespace
from likespec.spec.patterns import is_pattern
from likespec.spec.scope import Scope
from likespec.spec.source.samples import CONDITIONS, NOMINAL_WEIGHT
from likespec.spec.sources import check_constant, columns_behind, named_column

T = TypeVar("T")
Edges = tuple[tuple[float, ...], ...]
_SYMBOLS: dict[str, Callable[[str], Node]] = {NUMBER: symbol, ARRAY: array_column, TEXT: text_column}


class Booking(NamedTuple):
    files: Mapping[Origin, Item]
    request: Request
    items: Sequence[Item]  # for each of the request's nodes
    is_secret: bool


class _NeedsWholeTable(Exception):
    """An expression has a value for each row of the table, or reads numbers from text."""


class _Trees(Columns):
    """The columns of all files of a source, as symbols."""

    def __init__(self, kinds: Mapping[str, str], title: str) -> None:
        super().__init__(ArrayTable(title, kinds, lambda _: {}, Place(title), size=0))
        self.kinds = kinds

    def node(self, name: str, *, may_be_text: bool = False) -> Node:
        kind = self.kinds[heading := self.table.find(name) or name]
        if kind == OTHER:
            message = f"column '{heading}' of {self.table.title} holds neither numbers nor arrays of them"
            raise mistake(None, message, ONE_PER_ROW + ", or one list of them")
        if kind == TEXT and not may_be_text:
            raise _NeedsWholeTable
        return _SYMBOLS[kind](heading)


class Ntuples:
    """For one point of a spec. While it `waits`, a histogram that is not filled yet counts as a reported mistake."""

    def __init__(self, names: Namespace) -> None:
        self.names, self.waits = names, False
        self._filler = names.files.filler
        self._kept: dict[Hashable, tuple[Any, dict[Hashable, Any]]] = {}

    @staticmethod
    def of(names: Namespace) -> "Ntuples":
        if Ntuples not in names.meanings:
            names.meanings[Ntuples] = Ntuples(names)
        return names.meanings[Ntuples]

    def _once(self, key: Hashable, build: Callable[[], T]) -> T:
        """Whoever asks again still hears of the names that it used, or a sweep would miss that they change."""
        names = self.names
        if key not in self._kept:
            outer, names.uses = names.uses, {}
            try:
                self._kept[key] = build(), names.uses
            finally:
                outer.update(names.uses)
                names.uses = outer
        names.uses.update(self._kept[key][1])
        return self._kept[key][0]

    def open_all(self, sources: Iterable[Item]) -> None:
        """Look into all their files at once, on the workers. Mistakes show when each is booked."""
        origins: dict[Origin, bool] = {}
        for source in {(*_files_key(source), _is_blind(source)): source for source in sources}.values():
            with suppress(InputError):
                for path in filter(holds_trees, paths_of(source["file"], self.names.files)):
                    origin = Origin(path, source["tree"].value)
                    origins[origin] = origins.get(origin, True) and _is_blind(source)
        self._filler.read_headers(origins)

    def book(self, source: Item, columns: Sequence[Item], edges: Edges = (), overflow: bool = False) -> Booking | None:
        """None if the source must be read as a whole table."""
        key = ("booking", id(source.value), source.key, *(column.value for column in columns), edges, overflow)
        return self._once(key, partial(self._booking, source, columns, edges, overflow))

    def _booking(self, source: Item, columns: Sequence[Item], edges: Edges, overflow: bool) -> Booking | None:
        is_secret = not edges or _is_blind(source)
        has_sweights = source["weight"].is_mapping  # which whoever gets the events matches to their rows
        if (has_sweights and edges) or (opened := self._opened(source, is_secret)) is None:
            return None
        conditions = [source[key] for key in CONDITIONS if source[key]]
        weights = [source[key] for key in ("weight", "reweight", NOMINAL_WEIGHT)]
        items = [*conditions, *columns, *(Item(None, source, w.key) if w.is_mapping else w for w in weights)]
        defaults = [*[ONE] * (len(items) - 1), ZERO]
        try:
            with Attempts() as attempt:
                nodes = [
                    attempt(self._node, item, *opened) if item else n for item, n in zip(items, defaults, strict=True)
                ]
        except _NeedsWholeTable:
            return None
        selection = Selection(tuple(nodes[: len(conditions)]), tuple(nodes[len(conditions) : -3]), edges, overflow)
        return Booking(opened[0], Request(selection, Weighting(*nodes[-3:])), items, is_secret)

    def has_arrays(self, source: Item, columns: Sequence[Item]) -> bool:
        if (opened := self._opened(source, is_secret=True)) is None:
            return False
        trees, items = opened[1].columns, [*columns, *(source[key] for key in (*CONDITIONS, "weight", "reweight"))]
        assert isinstance(trees, _Trees)
        return any(
            trees.kinds[name] == ARRAY for item in items for name in columns_behind(item, trees.table, self.names)
        )

    def _opened(self, source: Item, is_secret: bool) -> tuple[dict[Origin, Item], Scope] | None:
        if not source["file"] or source["name"] or source["counts"]:
            return None
        return self._once(_files_key(source), partial(self._open, source, is_secret))

    def _open(self, source: Item, is_secret: bool) -> tuple[dict[Origin, Item], Scope] | None:
        paths = paths_of(source["file"], self.names.files)
        if not all(map(holds_trees, paths)):
            return None
        files = {Origin(path, source["tree"].value): entry for path, entry in paths.items()}
        self._filler.read_headers(dict.fromkeys(files, is_secret))
        with Attempts() as attempt:
            headers = [attempt((source["tree"] or entry).read, self._filler.header, at) for at, entry in files.items()]
        kinds = {name: kind for header in reversed(headers) for name, kind in header.kinds.items()}
        self.names.uses.update(dict.fromkeys(("column", name) for name in kinds))
        return files, Scope(self.names, columns=_Trees(kinds, title_of(next(iter(paths)), headers[0].name)))

    def _node(self, item: Item, files: Mapping[Origin, Item], scope: Scope) -> Node:
        key = ("node", id(scope), item.key, repr(item.value), *item.bindings.items())
        return self._once(key, partial(self._parsed, item, files, scope))

    def _parsed(self, item: Item, files: Mapping[Origin, Item], scope: Scope) -> Node:
        trees = scope.columns
        assert isinstance(trees, _Trees)
        if item.key is None and not trees.has(item.value):
            item.read(trees.table.load, [item.value])
        if name := item.value if item.key is None else named_column(item, trees.table, self.names):
            node = item.read(trees.node, name)
        else:
            node = self._expression(item, scope, trees.table.title)
        if node.size is not None:
            raise _NeedsWholeTable
        if not node.symbols:
            check_constant(item, node, trees.table)
        inside = (part for part in topological([node]) if part.operation is INTEGRAL)
        if any(free.entries is not None for integral in inside for free in integral.symbols):
            raise item.mistake("an integral cannot hold a column of arrays")
        if item.key != "reweight" and (arrays := whole_arrays(node)):
            hint = f"take an entry such as {arrays[0]}[0], or its len, sum, min or max"
            raise item.mistake(f"'{arrays[0]}' is an array, but one number is needed for each event", hint)
        for origin in files:
            for free in sorted(node.symbols, key=lambda free: free.name):
                item.read(self._check_column, origin, free.name, trees.kinds[free.name])
        return node

    def _expression(self, item: Item, scope: Scope, title: str) -> Node:
        try:
            node = scope.anything(item, f"'{item.key}'" if isinstance(item.key, str) else "a column")
        except InputError as error:
            is_unknown = [problem.message.startswith("unknown name") for problem in error.problems]
            told = (
                replace(p, message=f"{p.message} in {title}") if u else p
                for p, u in zip(error.problems, is_unknown, strict=True)
            )
            raise InputError(*told) from None
        if is_text(node):
            raise item.mistake("this is text, but a number is needed")
        return node

    def _check_column(self, origin: Origin, name: str, kind: str) -> None:
        header = self._filler.header(origin)
        if not (heading := self._heading(origin, name)):
            message = f"{title_of(origin.path, header.name)} has no column '{name}'"
            raise mistake(None, message, did_you_mean(name, header.kinds))
        if header.kinds[heading] != kind:
            found = f"{header.kinds[heading]} in {title_of(origin.path, header.name)}"
            raise mistake(None, f"'{name}' is {found}, but {kind} in an earlier file")

    def _heading(self, origin: Origin, name: str) -> str:
        kinds = self._filler.header(origin).kinds
        return name if name in kinds else _Trees(kinds, title_of(*origin)).table.find(name) or ""

    def recall(self, bookings: Iterable[Booking]) -> bool:
        """Whether all of them are filled, once the cache has been asked."""
        return self._filler.recall(_wanted(bookings))

    def fill(self, bookings: Sequence[Booking]) -> None:
        try:
            self._filler.fill(_wanted(bookings), self._heading)
        except FaultyEvents as error:
            raise _located(error, bookings, self.names.files) from None

    def sums(self, booking: Booking) -> Floats:
        """As described at Request, over all files in their order."""
        total = None
        for origin in booking.files:
            if self._filler.sums(origin, booking.request) is None:
                if self.waits:
                    raise AlreadyReported
                self.fill([booking])
            try:
                total = add_from(origin, booking.request, total, self._filler.sums(origin, booking.request))
            except FaultyEvents as error:
                raise _located(error, [booking], self.names.files) from None
        assert total is not None
        return total

    def events(self, booking: Booking) -> tuple[list[Floats], Floats, TableRows]:
        """The columns and the weights of the selected events, and which rows of all files these are."""
        nodes = booking.request.selection.columns
        chunks, size = [[np.empty(0, int), *[np.empty(0)] * (len(nodes) + 1)]], 0
        try:
            for origin in booking.files:
                chunks += (
                    [size + rows, *rest] for rows, *rest in self._filler.events(origin, booking.request, self._heading)
                )
                size += self._filler.header(origin).cuts[-1]
        except FaultyEvents as error:
            raise _located(error, [booking], self.names.files) from None
        rows, *columns, weights = map(np.concatenate, zip(*chunks, strict=True))
        sources = tuple(Place(str(path), within=tree) for path, tree in booking.files)
        measured = frozenset(free.name for node in nodes for free in node.symbols)
        return columns, weights, TableRows(sources=sources, size=size, columns=measured, chosen=rows)


def _is_blind(source: Item) -> bool:
    """Open data count too beside blind ones, since they may share a file, which a key in the cache identifies."""
    channels = source.ancestor(2).value.values() if source.key == "data" else ()
    return any(isinstance(channel, Mapping) and channel.get("blind") for channel in channels)


def _files_key(source: Item) -> tuple[Hashable, ...]:
    written = place_of(source.value, "file", Place("")).file or source["file"].place.file
    return "files", written, repr(source["file"].value), source["tree"].value


def may_hold_trees(source: Item) -> bool:
    """Judged by the spec alone, so that other sources need not load the readers of trees."""
    keys = source.value
    if not isinstance(keys, dict) or "name" in keys or "counts" in keys or "file" not in keys:
        return False
    return any(map(_may_name_trees, keys["file"] if isinstance(keys["file"], list) else [keys["file"]]))


@lru_cache(maxsize=256)
def _may_name_trees(name: str) -> bool:
    return holds_trees(path := Path(str(name))) or is_pattern(path.suffix or path.name)


def _wanted(bookings: Iterable[Booking]) -> dict[Origin, dict[Request, bool]]:
    wanted: dict[Origin, dict[Request, bool]] = {}
    for files, request, _, is_secret in bookings:
        for origin in files:
            requests = wanted.setdefault(origin, {})
            requests[request] = is_secret or requests.get(request, False)
    return wanted


def _located(error: FaultyEvents, bookings: Iterable[Booking], read: DataFiles) -> InputError:
    fault = error.fault
    if error.is_of_entry and read.is_hiding(error.origin.path):
        fault = f"has no valid value in {title_of(*error.origin)} ({UNNAMED_ROW})"
    for files, request, items, _ in bookings:
        if error.origin in files and error.node is None:
            return InputError(*(replace(problem, place=files[error.origin].place) for problem in error.fault.problems))
        for node, item in zip(request.nodes, items, strict=True):
            if error.origin in files and node is error.node and item:
                return item.mistake(f"'{str(item.value)[:80]}' {fault}")
    raise error
