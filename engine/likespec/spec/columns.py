"""The selected rows of a channel's table, as names in expressions."""

from likespec.arrays import Floats, Mask
from likespec.expressions import Node, constant, vector_symbol
from likespec.io.data.table import Table
from likespec.problems import Place


class Columns:
    """Columns become constants or, if `symbolic`, vector symbols whose values are gathered in `values`."""

    def __init__(self, table: Table, rows: Mask | None = None, *, symbolic: bool = False) -> None:
        self.table = table
        self.rows = rows
        self.symbolic = symbolic
        self.values: dict[str, Floats] = {}
        self.symbol_names: dict[str | None, str] = {}  # by the table's own spelling

    @property
    def size(self) -> int:
        return self.table.size if self.rows is None else int(self.rows.sum())

    def has(self, name: str, *, exactly: bool = False) -> bool:
        if exactly:
            return not self.table.anonymous and any(name == heading.strip() for heading in self.table.names)
        return self.table.find(name) is not None

    def node(self, name: str, *, may_be_text: bool = False) -> Node:
        if may_be_text and (cells := self.table.column(name)).dtype.kind == "U":
            return constant(cells if self.rows is None else cells[self.rows])
        values = self.table.numbers(name, self.rows)
        if not self.symbolic:
            return constant(values)
        name = self.symbol_names.setdefault(self.table.find(name), name)
        self.values[name] = values
        return vector_symbol(name, len(values))

    def place_of_row(self, index: int) -> Place:
        return self.table.place_of_row(index if self.rows is None else int(self.rows.nonzero()[0][index]))
