"""Penalties, as for regularisation. They are added to −2 ln L, but they are no data."""

from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np

from likespec.arrays import Floats
from likespec.model.fields.formulas import Scalars
from likespec.model.parameters import Columns, ParameterTable
from likespec.model.rounding import Rewrite, Rounded, kinks_in
from likespec.model.term import Evaluation, Order, Term, TermData
from likespec.problems import Problem
from likespec.spec.types import Penalty


class PenaltyTerm(Term[TermData]):
    """P(θ)/2, the same in every data set."""

    measurements = 0
    is_penalty = True

    def __init__(self, penalty: Penalty, table: ParameterTable) -> None:
        self._penalty, self.place = penalty, penalty.place
        self._columns = Columns(table, [penalty.value])
        self._field = Scalars([penalty.value / 2], self._columns)
        if kinks := kinks_in([penalty.value], table):
            self.has_kinks, self.rounded = True, Rounded(kinks, table, self._rewritten)
        self.parameters, self.observed = self._columns.indices, TermData()
        self.notes = ("penalties are added to −2 ln L: they bias the fit, and its errors exceed the spread of toys",)

    def add(self, theta: Floats, data: TermData, total: Evaluation) -> None:
        wants_hessian, size = total.order >= Order.GAUSS_NEWTON, len(self.parameters)
        half = self._field.at(theta[:, self._columns.selector], 2 if wants_hessian else total.order.derivatives)
        total.value += half.value[:, 0]
        if total.order >= Order.GRADIENT and size:
            total.gradient[:, self._columns.selector] += half.jacobian[:, 0]
        if wants_hessian and size:
            half.add_curvature(np.ones((len(theta), 1)), hessian := np.zeros((len(theta), size, size)))
            total.hessian.add(self._columns.block, hessian if total.order is Order.HESSIAN else _convex_part(hessian))

    def _rewritten(self, rewrite: Rewrite) -> Term:
        return PenaltyTerm(replace(self._penalty, value=rewrite(self._penalty.value)), self._columns.table)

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
        return Problem(self.place, f"the penalty '{self._penalty.name}' is not a finite number")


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
