"""A table in HEPData's YAML, as columns, as a histogram or as a matrix."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

from likespec.arrays import Floats
from likespec.io.data.cells import is_number, to_number, to_numbers
from likespec.io.data.table import Histogram, Table
from likespec.io.data.text import MIB, read_text
from likespec.problems import InputError, Place, listed, mistake

MAX_HEPDATA_BYTES = 16 * MIB  # HEPData itself takes tables of up to 10 MB
MAX_HEPDATA_CELLS = 2_000_000  # which only aliases can reach in a file of that size
_DEEPEST = 20  # a table has 8 levels, and libyaml's composer recurses without limit
_INFINITY = re.compile(r"([-+]?)\.inf", re.IGNORECASE)
_VARIABLES = ("independent_variables", "dependent_variables")


class _Column(NamedTuple):
    cells: dict[int, str]  # by row
    lines: Sequence[int]  # of its variable's rows
    with_errors: set[int] | None = None  # of an error: the rows that list any. One that they leave out is 0


class HepDataTable(Table):
    """A variable X is a column. Its bins give `X low` and `X high`, and an error L gives `X L`, `X L +` and `X L -`."""

    def __init__(self, path: Path) -> None:
        self._file, self._spent = str(path), 0
        self._columns: dict[str, _Column] = {}
        self._lines: list[int] = []
        self._independent: list[str] = []
        self._dependent: list[str] = []
        document = self._document(read_text(path, MAX_HEPDATA_BYTES))
        independent, dependent = (self._list(document.get(key)) for key in _VARIABLES)
        names = iter(self._names([*independent, *dependent]))
        for variables, found in ((independent, self._independent), (dependent, self._dependent)):
            for variable in variables:
                found.append(name := next(names))
                self._add_variable(name, variable, has_errors=found is self._dependent)
        if not self._lines:
            raise mistake(Place(self._file), "this HEPData table has no rows")
        if len(self._dependent) == 1:  # then its errors also go by their labels alone
            start = f"{self._dependent[0]} "
            errors = {name.removeprefix(start): c for name, c in self._columns.items() if c.with_errors is not None}
            self._columns = errors | self._columns
        super().__init__(f"'{path}'", self._columns)

    # As a table.

    @property
    def size(self) -> int:
        return len(self._lines)

    def place_of_row(self, i: int) -> Place:
        return Place(self._file, self._lines[i])

    def _cells(self, name: str) -> Iterator[str]:
        cells, _, with_errors = self._columns[name]
        return (cells.get(row, "0" if row in (with_errors or ()) else "") for row in range(self.size))

    def _read(self, names: Sequence[str]) -> Mapping[str, Floats]:
        return {name: to_numbers(list(self._cells(name)), self.mark) for name in names}

    def _bad_cell(self, name: str, row: int, others: int) -> InputError:
        column = self._columns[name]
        place = Place(self._file, column.lines[row])
        if column.cells.get(row) == "" and f"{name} +" in self._columns:
            return mistake(place, f"the error '{name}' is not symmetric here", f"use `{name} +` and `{name} -`")
        (problem,) = super()._bad_cell(name, row, others).problems
        return mistake(place, problem.message, problem.hint)

    def histogram(self, name: str) -> Histogram:
        hint = "read its column with 'counts' in the place of 'name'"
        if len(self._independent) != 1 or f"{self._independent[0]} low" not in self._columns:
            raise mistake(None, f"{self.title} has no bins of one variable, so it is no histogram", hint)
        low, high = (self._edges(f"{self._independent[0]} {side}") for side in ("low", "high"))
        for row in np.flatnonzero(np.append(False, low[1:] != high[:-1]) | ~(low < high))[:1]:
            raise mistake(self.place_of_row(row), "this bin does not rise from the end of the one before", hint)
        return Histogram(self.numbers(name), None, np.append(low, high[-1]))

    def _edges(self, name: str) -> Floats:
        """Unlike other numbers they may be infinite."""
        cells = self._cells(name)
        return np.array([float(c) if c in ("inf", "+inf", "-inf") else to_number(c, self.mark) for c in cells])

    def matrix(self, name: str | None, symmetric: bool) -> Floats:
        """The first independent variable gives the row. Of a symmetric matrix one triangle is enough."""
        if len(self._independent) != 2:
            message = f"a matrix has two independent variables, but {self.title} has {len(self._independent)}"
            raise mistake(None, message)
        if name is None and len(self._dependent) != 1:
            raise mistake(None, f"{self.title} holds {listed(self._dependent)}", "say which one with 'name'")
        entries = self.numbers(name or self._dependent[0])
        bins = [self._bins(variable) for variable in self._independent]
        orders = [list(dict.fromkeys(along)) for along in bins]
        if symmetric:
            orders = [self._common_order(*orders)] * 2
        else:  # a covariance may follow its table of data in any order, but a channel's bins rise
            for variable, order in zip(self._independent, orders, strict=True):
                if _is_numeric(order) and not _rises(order):
                    raise mistake(None, f"the bins of '{variable}' in {self.title} do not rise", "sort its rows")
        if math.prod(map(len, orders)) > 2 * self.size:
            raise mistake(None, f"{self.title} lacks most pairs of its bins", "list the entries that are 0 too")
        matrix = np.full(list(map(len, orders)), np.nan)
        places = [{key: position for position, key in enumerate(order)} for order in orders]
        for row, (first, second) in enumerate(zip(*bins, strict=True)):
            if not math.isnan(matrix[cell := (places[0][first], places[1][second])]):
                raise mistake(self.place_of_row(row), "this pair of bins is listed twice")
            matrix[cell] = entries[row]
        matrix = np.where(np.isnan(matrix), matrix.T, matrix) if symmetric else matrix
        for i, j in np.argwhere(np.isnan(matrix))[:1]:
            raise mistake(None, f"{self.title} has no entry for row {i + 1} and column {j + 1} of its matrix")
        return matrix

    def _bins(self, variable: str) -> list[tuple[float | str, ...]]:
        """What tells each row's bin from the others, however its numbers are spelled."""
        has_edges = len(self._columns.get(f"{variable} low", _Column({}, ())).cells) == self.size
        names = [f"{variable} low", f"{variable} high"] if has_edges else [variable]
        rows = zip(*map(self._cells, names), strict=True)
        return [tuple(to_number(cell, self.mark) if is_number(cell) else cell for cell in row) for row in rows]

    def _common_order(self, one: list[Any], other: list[Any]) -> list[Any]:
        if set(one) != set(other):
            raise mistake(None, f"the two variables of {self.title} have different bins, so it is not symmetric")
        if one == other:
            return one
        if _is_numeric(one):
            for order in filter(_rises, (one, other)):
                return order
        raise mistake(None, f"the two variables of {self.title} list their bins in different orders, and neither rises")

    # Reading.

    def _document(self, text: str) -> dict[str, Any]:
        try:
            depth = 0
            for event in yaml.parse(text, yaml.CBaseLoader):
                depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
                if depth > _DEEPEST:
                    raise self._mistake(event, "this is nested more deeply than any HEPData table")
            nodes = [node for node in yaml.compose_all(text, yaml.CBaseLoader) if isinstance(node, yaml.MappingNode)]
        except yaml.YAMLError as error:
            mark, cause = getattr(error, "problem_mark", None), getattr(error, "problem", None)
            place = Place(self._file, mark.line + 1, mark.column + 1) if mark else Place(self._file)
            raise mistake(place, f"this is not valid YAML: {cause or 'it has a control character'}") from None
        documents = list(map(self._mapping, nodes))
        tables = [document for document in documents if "dependent_variables" in document]
        if len(tables) > 1:
            raise mistake(None, f"'{self._file}' holds {len(tables)} HEPData tables", "save the one you need by itself")
        if not tables:
            is_index = any("data_file" in document for document in documents)
            hint = "name one of the files that it lists" if is_index else "data in YAML need 'dependent_variables'"
            raise mistake(None, f"'{self._file}' is no HEPData table", hint)
        return tables[0]

    def _names(self, variables: Sequence[Any]) -> list[str]:
        """Namesakes are told apart by the qualifiers in which they differ, or else by their numbers."""
        names, qualifiers = [], []
        for node in variables:
            variable = self._mapping(node, "header", "values")
            names.append(self._text(self._mapping(variable["header"], "name")["name"]))
            entries = (self._mapping(entry, "name", "value") for entry in self._list(variable.get("qualifiers")))
            qualifiers.append([(self._text(entry["name"]), self._text(entry["value"])) for entry in entries])
        namesakes = Counter(names)
        uses = Counter((name, pair) for name, pairs in zip(names, qualifiers, strict=True) for pair in set(pairs))
        for position, (name, pairs) in enumerate(zip(names, qualifiers, strict=True)):
            if own := [pair[1] for pair in pairs if uses[name, pair] < namesakes[name]]:
                names[position] = f"{name} ({', '.join(own)})"
        return _numbered(names)

    def _add_variable(self, name: str, node: Any, has_errors: bool) -> None:
        rows = self._list(self._mapping(node)["values"])
        lines = [row.start_mark.line + 1 for row in rows]
        if self._columns and len(rows) != self.size:
            raise self._mistake(node, f"'{name}' has {len(rows)} values, but the variable before it has {self.size}")
        self._lines, columns, with_errors = lines, {name: _Column({}, lines)}, set[int]()
        for row, entry in enumerate(map(self._mapping, rows)):
            cells: dict[str, str] = {side: self._text(entry[side]) for side in ("low", "high") if side in entry}
            middle = sum(to_number(cell, self.mark) for cell in cells.values()) / 2 if len(cells) == 2 else None
            value = self._text(entry["value"]) if "value" in entry else "" if middle is None else repr(middle)
            columns[name].cells[row] = value
            if has_errors and (errors := self._errors(entry, value)):
                with_errors.add(row)
                cells |= errors
            for suffix, cell in cells.items():
                column = _Column({}, lines, with_errors if has_errors else None)
                columns.setdefault(f"{name} {suffix}", column).cells[row] = cell
        for twice in columns.keys() & self._columns.keys():
            raise self._mistake(node, f"this gives a second column named '{twice}'")
        self._columns |= columns

    def _errors(self, entry: Mapping[str, Any], value: str) -> dict[str, str]:
        """Each is the signed shift of the value, as HEPData has it."""
        nodes, cells = self._list(entry.get("errors")), dict[str, str]()
        errors = list(map(self._mapping, nodes))
        labels = _numbered([self._text(error["label"]) if "label" in error else "error" for error in errors])
        for node, error, label in zip(nodes, errors, labels, strict=True):
            if "symerror" in error:
                up = self._shift(error["symerror"], value)
                down = _changed(up, -1)
            elif "asymerror" in error:
                sides = self._mapping(error["asymerror"], "plus", "minus")
                up, down = (self._shift(sides[side], value) or "0" for side in ("plus", "minus"))
            else:
                raise self._mistake(node, "an error needs 'symerror' or 'asymerror'")
            is_symmetric = "symerror" in error or to_number(up, self.mark) == -to_number(down, self.mark)
            cells |= {label: up if is_symmetric else "", f"{label} +": up, f"{label} -": down}
        return cells

    def _shift(self, node: Any, value: str) -> str:
        text = self._text(node)
        if not (text.endswith("%") and is_number(percent := text[:-1].strip())):
            return text
        return _changed(percent, abs(to_number(value, self.mark)) / 100)

    def _mapping(self, node: Any, *required: str) -> dict[str, Any]:
        if not isinstance(node, yaml.MappingNode):
            raise self._mistake(node, "a HEPData table has a mapping here")
        self._spend(node)
        mapping = {self._text(key): value for key, value in node.value}
        if len(mapping) < len(node.value):
            raise self._mistake(node, "a key is repeated in this mapping")
        if "<<" in mapping:
            raise self._mistake(node, "the merge key '<<' is not read")
        for key in (key for key in required if key not in mapping):
            raise self._mistake(node, f"a HEPData table has '{key}' here")
        return mapping

    def _list(self, node: Any) -> list[Any]:
        if node is None or (isinstance(node, yaml.ScalarNode) and node.value in ("", "null", "~")):
            return []
        if not isinstance(node, yaml.SequenceNode):
            raise self._mistake(node, "a HEPData table has a list here")
        return node.value

    def _text(self, node: Any) -> str:
        if not isinstance(node, yaml.ScalarNode):
            raise self._mistake(node, "a HEPData table has a number or a word here")
        infinity = _INFINITY.fullmatch(text := node.value.strip())
        return f"{infinity[1]}inf" if infinity else text

    def _spend(self, node: Any) -> None:
        self._spent += len(node.value) + 1
        if self._spent > 2 * MAX_HEPDATA_CELLS:
            raise self._mistake(node, f"this table is larger than the limit of {MAX_HEPDATA_CELLS:,} values")

    def _mistake(self, node: Any, message: str) -> InputError:
        return mistake(Place(self._file, node.start_mark.line + 1, node.start_mark.column + 1), message)


def _is_numeric(bins: Sequence[Any]) -> bool:
    return all(isinstance(key[0], float) for key in bins)


def _rises(bins: Sequence[Any]) -> bool:
    return all(a[0] < b[0] for a, b in itertools.pairwise(bins))


def _changed(cell: str, factor: float) -> str:
    """A cell that is no number stays as it is, and is refused where it is used."""
    return repr(factor * to_number(cell, Table.mark)) if is_number(cell) else cell


def _numbered(names: Sequence[str]) -> list[str]:
    """A name that is repeated gets 1, 2, ... after it."""
    totals, seen = Counter(names), Counter[str]()
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(f"{name} {seen[name]}" if totals[name] > 1 else name)
    return numbered
