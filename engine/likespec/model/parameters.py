"""All parameters as one flat vector, and the part of it that a term touches."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from likespec.arrays import Floats, Indices, Mask
from likespec.expressions import Node
from likespec.numerics.cells import block, selector
from likespec.problems import listed
from likespec.spec.types import Parameter

_NUDGE = 1e-3  # of a starting value, at which an expectation may happen to be 0


class ParameterTable:
    """One entry for each scalar and for each item of a vector; scalars come first."""

    def __init__(self, parameters: Iterable[Parameter]) -> None:
        self.declared = sorted(parameters, key=lambda parameter: parameter.is_vector)
        self.owners = [parameter for parameter in self.declared for _ in parameter.value]
        self.names = [name for parameter in self.declared for name in parameter.entry_names]
        self.index = {name: position for position, name in enumerate(self.names)}
        ends = np.cumsum([len(parameter.value) for parameter in self.declared], dtype=int)
        self._spans = {p.name: np.arange(end - len(p.value), end) for p, end in zip(self.declared, ends, strict=True)}
        self.start: Floats = self._joined("value", float)
        self.lower: Floats = self._joined("lower", float)
        self.upper: Floats = self._joined("upper", float)
        self.fixed: Mask = self._joined("fixed", bool)
        self.is_constrained: Mask = np.array([owner.term is not None for owner in self.owners], dtype=bool)
        self.choices = {at: owner.choices for at, owner in enumerate(self.owners) if owner.choices}  # discrete entries

    def _joined(self, field: str, kind: type) -> Any:
        return np.concatenate([np.empty(0, kind), *(getattr(parameter, field) for parameter in self.declared)])

    def __len__(self) -> int:
        return len(self.names)

    def span(self, name: str) -> Indices:
        """The entries of a whole parameter."""
        return self._spans[name]

    def entries(self, names: Iterable[str]) -> Indices:
        return np.array([self.index[name] for name in names], dtype=int)

    def is_entry(self, symbol: Node) -> bool:
        """Whether a symbol is one number of a parameter, and not a vector or an observable."""
        return not symbol.is_bulk and symbol.name in self._spans

    def positions(self, symbol: Node) -> Any:
        """The entry of a scalar symbol, or the entries of a vector one."""
        return self._spans[symbol.name][0 if symbol.entries is None else symbol.entries]

    def entries_in(self, nodes: Iterable[Node]) -> Mask:
        """Those that these expressions use, beside any observables."""
        used = np.zeros(len(self), dtype=bool)
        for symbol in frozenset().union(*(node.symbols for node in nodes)):
            if symbol.name in self._spans and not isinstance(symbol.entries, str):
                used[self.positions(symbol)] = True
        return used

    def by_name(self, point: Floats) -> dict[str, Any]:
        """A point as `expressions.evaluate` takes it."""
        return {p.name: point[self._spans[p.name]] if p.is_vector else point[self.index[p.name]] for p in self.declared}

    def near_start(self) -> Floats:
        """The start and a point beside it, as (2, entries)."""
        return np.stack([self.start, self.start + _NUDGE * (np.abs(self.start) + (self.start == 0))])

    def replaced(self, point: Floats, values: Mapping[str, float]) -> Floats:
        changed = point.copy()
        changed[self.entries(values)] = list(values.values())
        return changed

    def listed(self, which: Mask | Indices) -> str:
        return listed(self.names[position] for position in np.arange(len(self))[which])


class Columns:
    """The entries that a term's fields depend on. Fields see only these, so their Jacobians stay narrow."""

    def __init__(self, table: ParameterTable, nodes: Iterable[Node] = (), entries: Iterable[str] = ()) -> None:
        self.table = table
        symbols = frozenset().union(*(node.symbols for node in nodes))
        used = np.zeros(len(table), dtype=bool)
        used[table.entries(entries)] = True
        for symbol in symbols:
            used[table.positions(symbol)] = True
        self.indices: Indices = np.flatnonzero(used)
        self._local = np.cumsum(used) - 1
        self.selector = selector(self.indices)
        self.block = block(self.indices, self.indices)

    def __len__(self) -> int:
        return len(self.indices)

    def of_symbol(self, symbol: Node) -> Any:
        return self._local[self.table.positions(symbol)]

    def order_of(self, symbol: Node) -> list[int]:
        """A key that sorts symbols as they were declared, so that no name has a part in the order of a sum."""
        return np.atleast_1d(self.of_symbol(symbol)).tolist()

    def of_entries(self, names: Iterable[str]) -> Indices:
        return self._local[self.table.entries(names)]
