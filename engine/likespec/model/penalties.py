"""Penalties, as for regularisation. They are added to −2 ln L, but they are no data."""

from collections.abc import Collection, Iterable

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import Node
from likespec.expressions import functions as fn
from likespec.expressions.graph import topological
from likespec.model.fields.formulas import Scalars
from likespec.model.parameters import Columns, ParameterTable
from likespec.model.term import Evaluation, Order, Term, TermData
from likespec.problems import Problem
from likespec.spec.types import Penalty

_KINKED = (fn.absolute, fn.minimum, fn.maximum)


class PenaltyTerm(Term[TermData]):
    """P(θ)/2, the same in every data set."""

    measurements = 0
    is_penalty = True

    def __init__(self, penalty: Penalty, table: ParameterTable) -> None:
        self._name, self.place = penalty.name, penalty.place
        self._columns = Columns(table, [penalty.value])
        self._half, self._field = penalty.value / 2, Scalars([penalty.value / 2], self._columns)
        self._rounded_fields = {0.0: self._field}
        self._kinks = [node for node in topological([self._half]) if _is_kink(node, table)]
        self.has_kinks = bool(self._kinks)
        self.parameters, self.observed = self._columns.indices, TermData()
        self.notes = ("penalties are added to −2 ln L: they bias the fit, and its errors exceed the spread of toys",)

    def add(self, theta: Floats, data: TermData, total: Evaluation) -> None:
        wants_hessian, size = total.order >= Order.GAUSS_NEWTON, len(self.parameters)
        field = self._rounded((total.relaxation.kink_widths or {}).get(self, 0.0))
        half = field.at(theta[:, self._columns.selector], 2 if wants_hessian else total.order.derivatives)
        total.value += half.value[:, 0]
        if total.order >= Order.GRADIENT and size:
            total.gradient[:, self._columns.selector] += half.jacobian[:, 0]
        if wants_hessian and size:
            half.add_curvature(np.ones((len(theta), 1)), hessian := np.zeros((len(theta), size, size)))
            total.hessian.add(self._columns.block, hessian if total.order is Order.HESSIAN else _convex_part(hessian))

    def kink_width(self, point: Floats, data: TermData, share: float) -> float:
        return share * self.has_kinks

    def _rounded(self, share: float) -> Scalars:
        """With each |x| as √(x² + w²), where w is this share of the size that the starting values give x."""
        if share not in self._rounded_fields:
            start = self._columns.table.start[None, self._columns.selector]
            slopes = Scalars([_offset(*kink.arguments) for kink in self._kinks], self._columns).at(start, 1).jacobian[0]
            sizes = np.nan_to_num(np.abs(slopes) @ np.where(start[0] == 0, 1, np.abs(start[0])), posinf=0)
            widths = dict(zip(self._kinks, share * np.where(sizes > 0, sizes, 1), strict=True))
            new: dict[Node, Node] = {}
            for node in topological([self._half]):
                parts = [new[argument] for argument in node.arguments]
                if node in widths:
                    size = fn.sqrt(_offset(*parts) ** 2 + widths[node] ** 2)
                    sign = -1 if node.operation is fn.minimum else 1
                    new[node] = size if len(parts) == 1 else (parts[0] + parts[1] + sign * size) / 2
                else:
                    new[node] = node if tuple(parts) == node.arguments else node.operation(*parts)
            self._rounded_fields[share] = Scalars([new[self._half]], self._columns)
        return self._rounded_fields[share]

    def constant(self, point: Floats, data: TermData) -> Floats:
        return np.zeros(1)

    def asimov(self, point: Floats) -> TermData:
        return self.observed

    def sample(self, point: Floats, count: int, generator: np.random.Generator) -> TermData:
        return self.observed

    def members(self) -> list[Term]:
        return []

    def fault(self, point: Floats, data: TermData) -> Problem | None:
        if np.isfinite(self._field.at(point[None, self._columns.selector], 0).value).all():
            return None
        return Problem(self.place, f"the penalty '{self._name}' is not a finite number")


def _is_kink(node: Node, table: ParameterTable) -> bool:
    return node.operation in _KINKED and bool(node.symbols) and all(map(table.is_entry, node.symbols))


def _offset(first: Node, second: Node | None = None) -> Node:
    """What is 0 in the kink of abs, min or max."""
    return first if second is None else first - second


def _convex_part(hessians: Floats) -> Floats:
    """Without negative eigenvalues, as (points, n, n). A quadratic penalty has one matrix for all points."""
    distinct = hessians[:1] if (hessians == hessians[:1]).all() else hessians
    levels, directions = np.linalg.eigh(np.nan_to_num(distinct, posinf=0, neginf=0))
    return hessians - (directions * np.minimum(levels, 0)[:, None]) @ directions.mT


def penalty_terms(penalties: Iterable[Penalty], table: ParameterTable, among: Collection[Term] | None) -> list[Term]:
    """With `among`, the terms of some of the channels, only the penalties that share a parameter with those."""
    terms: list[Term] = [PenaltyTerm(p, table) for p in penalties if p.value.symbols or p.value.value]
    if among is None:
        return terms
    return [term for term in terms if any(np.isin(term.parameters, other.parameters).any() for other in among)]
