"""Expands `for`, `where` and `$(...)`, and gives each part the variables that it may use."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from likespec.arrays import Indices
from likespec.documents import BROKEN, Bindings, LocatedDict, LocatedList, key_place_of, place_of
from likespec.io.data.table import Table
from likespec.problems import InputError, Place, Problem, mistake
from likespec.spec.source import rows
from likespec.spec.source.layout import FLAG_KEYS, LOOP_KEYS, NAME_KEYS, SPEC_LAYOUT, TEXT_KEYS, Layout
from likespec.spec.source.limits import MAX_LOOP_ROWS, MAX_LOOP_VALUES, MAX_PARAMETER_ENTRIES
from likespec.spec.source.mentions import Mentions
from likespec.spec.source.placeholders import fill_flag, fill_text, fill_value
from likespec.spec.source.rows import Row, Variable
from likespec.spec.source.salvage import BrokenLoop
from likespec.spec.source.selections import uses_columns
from likespec.spec.types import ROLES


@dataclass(frozen=True, slots=True)
class _Scope:
    """The rows of the enclosing loops, and whether the sweep's point reaches this far."""

    bindings: Bindings
    note: str
    swept: bool

    def enter(self, row: Row) -> "_Scope":
        note = f"{self.note}, {row.note}" if self.note else f"row {row.note}"
        return _Scope({**self.bindings, **row.bindings}, note, self.swept)


@dataclass(slots=True)
class SharedParts:
    """What the expansions of one file at different sweep points have in common."""

    mentions: Mentions = field(default_factory=Mentions)
    untouched: dict[Hashable, Any] = field(default_factory=dict)
    selects_events: dict[int, bool] = field(default_factory=dict)  # of a loop's `where`, by the id of its entry


class Expansion:
    """Of one part of a file. What mentions none of `swept_names` comes out as the same object at every point."""

    def __init__(
        self, tables: Mapping[str, Table], point: Row | None, swept_names: frozenset[str], shared: SharedParts
    ) -> None:
        # A mistake in a loop is reported for the first row that has it.
        self._problems: dict[Hashable, list[Problem]] = {}
        self._tables, self._point, self._swept_names = tables, point, swept_names
        self._mentions, self._untouched = shared.mentions, shared.untouched
        self._selects_events = shared.selects_events
        self._variables: dict[Hashable, Variable] = {}
        self._spent = 0

    def of(self, written: LocatedDict) -> LocatedDict:
        scope = _Scope({}, "", swept=self._point is not None)
        self._check_size(written, SPEC_LAYOUT, scope)
        self._spent = 0
        expanded = self._part(written, SPEC_LAYOUT, scope, named=False)
        if self._problems:
            raise InputError(*(problem for found in self._problems.values() for problem in found))
        return expanded

    def _check_size(self, entry: LocatedDict, layout: Layout, scope: _Scope) -> None:
        """Add up what the loops would generate, so that too much is refused before the time and memory are spent."""
        for key in layout.keys() & entry.keys():
            made = 0
            for inner in entry[key].values():
                if not (isinstance(inner, LocatedDict) and (summary := self._mentions.summary(inner)).has_loops):
                    continue
                outer = replace(scope, swept=False) if self._is_untouched(inner, scope) else scope
                scopes = [outer]
                if "for" in inner:
                    variables, indices = self._loop(inner, outer)
                    copied = summary.values - self._mentions.summary(inner["for"]).values
                    per_row = copied + sum(len(variable.columns) for variable in variables) // 8
                    count = len(indices[0] if indices else ())
                    self._spend(inner, rows.COST_OF_A_CONDITION + per_row * count)
                    made += count
                    if key in ("parameters", "nuisances") and made > MAX_PARAMETER_ENTRIES:
                        message = f"this makes {made:,} parameters, more than the limit of {MAX_PARAMETER_ENTRIES:,}"
                        raise mistake(key_place_of(inner, "for", inner.place), message)
                    scopes = [outer.enter(row) for row in rows.rows_at(variables, indices)] if layout[key] else []
                for inner_scope in scopes:
                    self._check_size(inner, layout[key], inner_scope)

    def _is_untouched(self, written: Any, scope: _Scope) -> bool:
        return scope.swept and self._swept_names.isdisjoint(self._mentions.names(written))

    def _spend(self, entry: LocatedDict, values: int) -> None:
        self._spent += values
        if self._spent > MAX_LOOP_VALUES:
            message = f"the loops generate too much: the limit is {MAX_LOOP_VALUES:,} values"
            raise mistake(key_place_of(entry, "for", entry.place), message)

    def _part(self, written: Any, layout: Layout | None, scope: _Scope, *, named: bool) -> Any:
        """A mapping or list, expanded. `layout` is that of a named entry: of each value if `named`, else of itself."""
        if self._is_untouched(written, scope):
            key = (id(written), scope.note, *scope.bindings.items())
            if key in self._untouched:
                return self._untouched[key]
            expanded = self._part(written, layout, replace(scope, swept=False), named=named)
            if not self._problems:
                self._untouched[key] = expanded
            return expanded
        if not (scope.swept or scope.note):
            summary = self._mentions.summary(written)
            if not (summary.has_placeholders or summary.has_loops):
                return written
        if isinstance(written, LocatedList):
            return self._list(written, scope)
        return self._section(written, layout, scope) if named else self._mapping(written, layout, scope)

    def _list(self, written: LocatedList, scope: _Scope, *, of_names: bool = False) -> LocatedList:
        items = LocatedList(self._noted(written.place, scope), self._visible(scope))
        if set(map(type, written)) <= {int, float}:
            items.extend(written)
            items.spots = written.spots
            return items
        items.extend(self._value(written, index, None, scope, is_name=of_names) for index in range(len(written)))
        items.spots = [spot if isinstance(spot, tuple) else self._noted(spot, scope) for spot in written.spots]
        return items

    def _mapping(self, written: LocatedDict, layout: Layout | None, scope: _Scope) -> LocatedDict:
        mapping = LocatedDict(self._noted(written.place, scope), self._visible(scope))
        for key, value in written.items():
            if layout and key in layout:
                self._put(mapping, written, key, self._part(value, layout[key], scope, named=True), scope)
            elif layout is None or key not in LOOP_KEYS or (key == "where" and self._keeps_where(written)):
                self._put(mapping, written, key, self._value(written, key, None, scope), scope)
        return mapping

    def _keeps_where(self, entry: LocatedDict) -> bool:
        return "for" not in entry or self._selects_events.get(id(entry), False)

    def _section(self, written: LocatedDict, layout: Layout | None, scope: _Scope) -> LocatedDict:
        section = LocatedDict(self._noted(written.place, scope), self._visible(scope))
        for key, entry in written.items():
            is_loop = isinstance(entry, LocatedDict) and "for" in entry
            for inner in map(scope.enter, rows.rows_at(*self._loop(entry, scope))) if is_loop else [scope]:
                value = BROKEN if isinstance(entry, BrokenLoop) else self._value(written, key, layout, inner)
                self._put(section, written, key, value, inner)
        return section

    def _value(
        self, written: Any, key: str | int, layout: Layout | None, scope: _Scope, *, is_name: bool = False
    ) -> Any:
        value, is_name = written[key], is_name or key in NAME_KEYS
        if is_name and isinstance(value, LocatedList):
            return self._list(value, scope, of_names=True)
        if isinstance(value, LocatedDict | LocatedList):
            return self._part(value, layout, scope, named=False)
        if not (isinstance(value, str) and "$(" in value):
            return value
        place = self._noted(place_of(written, key, written.place), scope)
        try:
            fill = fill_text if is_name or key in TEXT_KEYS else fill_flag if key in FLAG_KEYS else fill_value
            return fill(value, self._visible(scope), place)
        except InputError as error:
            self._report(written, key, error, place)
            return value

    def _put(self, mapping: LocatedDict, written: LocatedDict, key: str, value: Any, scope: _Scope) -> None:
        key_spot, spot = written.key_spots[key], written.spots[key]
        if "$(" not in key and key not in mapping and isinstance(spot, tuple):
            mapping.put(key, value, key_spot, spot)
            return
        place = self._noted(key_place_of(written, key, written.place), scope)
        try:
            name = fill_text(key, self._visible(scope), place)
            _check_unused(name, key, written[key], mapping, place)
            mapping.put(name, value, place, self._noted(place_of(written, key, place), scope))
        except InputError as error:
            self._report(written, ("key", key), error, place)

    def _loop(self, entry: LocatedDict, scope: _Scope) -> tuple[list[Variable], list[Indices]]:
        mentioned = (self._mentions.names(entry[key]) for key in LOOP_KEYS if key in entry)
        if self._point is None or not all(map(self._swept_names.isdisjoint, mentioned)):
            return self._chosen_rows(entry, scope)
        key = ("rows", id(entry), *scope.bindings.items())
        chosen = self._untouched.get(key) or self._chosen_rows(entry, scope)
        if not self._problems:
            self._untouched[key] = chosen
        return chosen

    def _chosen_rows(self, entry: LocatedDict, scope: _Scope) -> tuple[list[Variable], list[Indices]]:
        place = self._noted(place_of(entry, "for", entry.place), scope)
        try:
            variables = [self._variable(entry, name, scope) for name in entry["for"]]
            indices = rows.combinations(variables, MAX_LOOP_ROWS, place)
            if "where" in entry:
                place = self._noted(place_of(entry, "where", entry.place), scope)
                arguments = entry["where"], place, variables, indices, self._visible(scope)
                self._selects_events[id(entry)] = _may_have_events(entry) and uses_columns(*arguments)
                if not self._keeps_where(entry):
                    indices = rows.keep_where(*arguments, partial(self._spend, entry))
        except InputError as error:
            self._report(entry, "for", error, place)
            return [], []
        return variables, indices

    def _variable(self, entry: LocatedDict, name: str, scope: _Scope) -> Variable:
        loop = entry["for"]
        place = self._noted(place_of(loop, name, loop.place), scope)
        taken = [*scope.bindings, *(self._point.bindings if self._point else ())]
        if any(outer.partition(".")[0] == name for outer in taken):
            message = f"'{name}' is already the variable of an enclosing loop or of the sweep"
            raise mistake(key_place_of(loop, name, place), message, "give this one another name")
        source = self._value(loop, name, None, scope)
        if not isinstance(loop[name], str):
            return rows.list_variable(name, source)
        key = (id(entry), name, source)
        if key not in self._variables:
            table = rows.named_table(str(source), self._tables, place)
            rows.check_row_count(table.size, MAX_LOOP_ROWS, place)
            self._variables[key] = rows.table_variable(name, table, self._mentions.names(entry))
        return self._variables[key]

    def _visible(self, scope: _Scope) -> Bindings:
        return {**self._point.bindings, **scope.bindings} if scope.swept and self._point else scope.bindings

    def _noted(self, place: Place, scope: _Scope) -> Place:
        point = self._point.note if scope.swept and self._point else None
        within = ", ".join(filter(None, (place.within, point and f"at {point}", scope.note))) or None
        return Place(place.file, place.line, place.column, within, place.source, point or place.point)

    def _report(self, written: Any, key: Hashable, error: InputError, place: Place) -> None:
        placed = [replace(problem, place=problem.place or place) for problem in error.problems]
        self._problems.setdefault((id(written), key), placed)


def _may_have_events(entry: LocatedDict) -> bool:
    """Whether it is a sample, or a channel with a source."""
    if isinstance(entry, BrokenLoop) or "file" in entry or "columns" in entry:
        return True
    components = [component for role in ROLES for component in entry.get(role, {}).values()]
    parts = [entry.get("data"), *(component.get("template") for component in components if isinstance(component, dict))]
    return entry.get("kind") in ("binned", "unbinned") and any(isinstance(part, dict) for part in parts)


def _check_unused(name: str, key: str, entry: Any, mapping: LocatedDict, place: Place) -> None:
    if name not in mapping:
        return
    if "$(" not in key and isinstance(entry, dict) and "for" in entry:
        hint = f"put a variable into the name, as in {name}_$(...)"
        raise mistake(place, f"the loop gives the name '{name}' more than once", hint)
    first = key_place_of(mapping, name, place)
    origin = ", ".join(filter(None, (f"line {first.line}" if first.line else None, first.within)))
    raise mistake(place, f"the name '{name}' is already taken", f"it first comes from {origin}")
