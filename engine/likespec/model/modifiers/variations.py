"""Systematics that are given by their two sides: on the yield, on the template and on the response."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import ClassVar, Self

import numpy as np

from likespec.arrays import Floats, Mask
from likespec.expressions import Node, symbol
from likespec.expressions.functions import exp
from likespec.model.fields.field import Field
from likespec.model.fields.interpolation import SCHEMES, Morph, NormFactors
from likespec.model.modifiers.effect import Definition, Effect, OnResponse, OnTemplate, OnYield, Sides
from likespec.model.parameters import Columns, ParameterTable
from likespec.spec.records import Phrase
from likespec.spec.types import Norms, ResponseShifts, Shifts, Variations, log_ratio

_MOST_NAMED = 3  # nuisances in a summary
_ODD = "Δ(θ) = θ (d₊ − d₋)/2"
_FORMULAS = {
    "code1": "κ(θ) = up^{θ} if θ ≥ 0,  else down^{−θ}",
    "code4": "κ(θ) = up^{θ} if θ ≥ 1,  down^{−θ} if θ ≤ −1,  else 1 + Σ_k a_k θ^{k},  k = 1 … 6,  "
    "smooth to second order",
    "combine": "ln κ(θ) = θ ln(up/down)/2 + θ h(2θ) ln(up · down)/2",
    "code0": f"{_ODD} + |θ| (d₊ + d₋)/2",
    "code2": f"{_ODD} + e (d₊ + d₋)/2,  e = θ² if |θ| ≤ 1,  else 2|θ| − 1",
    "code4p": f"{_ODD} + θ h(θ) (d₊ + d₋)/2",
}
_SHIFT = "Δ is the shift by a nuisance j, where d₊ and d₋ are its 'up' and 'down' less the nominal values"


class _TwoSided(Effect):
    modifier: Variations
    symbol: ClassVar[str]

    @property
    def kinked_at_zero(self) -> Iterable[str]:
        return compress(self.modifier.nuisances, map("code0".__eq__, self.modifier.interpolations))

    def summary(self) -> Iterator[Phrase]:
        return self._by_interpolation(None)

    def _by_interpolation(self, strengths: Floats | None) -> Iterator[Phrase]:
        nuisances, codes = self.modifier.nuisances, self.modifier.interpolations
        text = "{}: {} ({})" if strengths is None else "{}: {} ({}, strength {:span})"
        for code in dict.fromkeys(codes):
            names = [name for name, interpolation in zip(nuisances, codes, strict=True) if interpolation == code]
            which = ", ".join(names) if len(names) <= _MOST_NAMED else f"{len(names)} nuisances"
            yield text, self.symbol, which, code, strengths

    def _definitions(self, words: str, aside: str = "") -> Iterator[Definition]:
        for code in set(self.modifier.interpolations):
            yield Definition(words, _FORMULAS[code], code, aside)
            if "h(" in _FORMULAS[code]:
                yield Definition("", "h(θ) = (3θ⁵ − 10θ³ + 15θ)/8 if |θ| ≤ 1,  else sign θ")


class NormEffect(_TwoSided, OnYield):
    modifier: Norms
    title, symbol = "norm systematic", "κ"

    @property
    def kinked_at_zero(self) -> Iterable[str]:
        if "code1" not in (norms := self.modifier).interpolations:
            return ()
        return compress(norms.nuisances, (np.array(norms.interpolations) == "code1") & (norms.down != 1 / norms.up))

    @classmethod
    def factors(cls, rows: Sequence[Self | None], columns: Columns) -> Field:
        return NormFactors([row.modifier if row else None for row in rows], columns)

    def form(self) -> object:
        return self.modifier.up.tolist(), self.modifier.down.tolist(), self.modifier.interpolations

    def expression(self, table: ParameterTable) -> Node | None:
        """Percentages are plain powers."""
        norms = self.modifier
        if set(norms.interpolations) != {"code1"} or (norms.down != 1 / norms.up).any():
            return None
        exponent: Node | float = 0.0
        for name, up in zip(norms.nuisances, norms.up, strict=True):
            owner = table.owners[table.index[name]]
            entry = owner.entry_names.index(name) if owner.is_vector else None
            exponent += float(np.log(up)) * symbol(owner.name, entry)
        return exp(exponent)

    def pattern(self) -> str:
        return "Π_j κ_j"

    def legend(self) -> Iterator[Definition]:
        words = "κ is the factor by which a nuisance j scales a yield. It is 'up' at θ = 1 and 'down' at θ = −1"
        return self._definitions(words)

    def sides(self, template: Floats) -> Sides:
        return Sides(self.modifier.up[:, None], self.modifier.down[:, None], np.ones(1))

    def exported(self) -> Norms:
        return self.modifier


class ShapeEffect(_TwoSided, OnTemplate):
    modifier: Shifts
    title, symbol, is_binwise = "shape systematic", "Δ", True

    @property
    def is_logarithmic(self) -> bool:
        return self.modifier.logarithmic

    def vary(self, morph: Morph, rows: slice, nominal: Floats, columns: Columns) -> None:
        shifts = self.modifier
        up, down = (log_ratio(s, nominal) if shifts.logarithmic else s - nominal for s in (shifts.up, shifts.down))
        at, strengths = columns.of_entries(shifts.nuisances), shifts.strengths
        if strengths is None:
            morph.vary_by_name(rows, at, up, down, shifts.interpolations)
            return
        # The templates stand at sθ = ±1, and the even part is smooth for |sθ| < R.
        smooth_range = min(1.0, float(strengths.min()))
        for strength in np.unique(strengths).tolist():
            alike, scheme = strengths == strength, (SCHEMES["code4p"][0], smooth_range / strength)
            morph.vary(rows, at[alike], strength * up[alike], strength * down[alike], scheme)

    def reach(self, template: Floats) -> Mask:
        return np.asarray((self.modifier.up != template) | (self.modifier.down != template))

    def within(self, template: Floats, window: slice) -> Shifts:
        shifts, strengths = self.modifier, self.modifier.strengths
        up, down = shifts.up[:, window], shifts.down[:, window]
        kept = ((up != template[window]) | (down != template[window])).any(axis=1)
        kept[0 if strengths is None else strengths.argmin()] = True  # the weakest sets the range of all the others
        nuisances, codes = (tuple(compress(names, kept)) for names in (shifts.nuisances, shifts.interpolations))
        strengths = None if strengths is None else strengths[kept]
        return replace(
            shifts, nuisances=nuisances, up=up[kept], down=down[kept], interpolations=codes, strengths=strengths
        )

    def pattern(self) -> str:
        shifts = "Σ_j Δ_jb" if self.component.response is None else "Σ_j Δ_jt"
        return f"@ exp({shifts})" if self.is_logarithmic else f"(@ + {shifts})"

    def legend(self) -> Iterator[Definition]:
        aside = " (inside exp, the logarithms of their ratios to them)" if self.is_logarithmic else ""
        yield from self._definitions(_SHIFT, aside)
        if self.modifier.strengths is not None:
            words = "Where a component's shifts have strengths s, and r is the least of them and 1"
            yield Definition(words, "Δ(θ) = s θ (d₊ − d₋)/2 + s θ h(s θ/r) (d₊ + d₋)/2")

    def summary(self) -> Iterator[Phrase]:
        return self._by_interpolation(self.modifier.strengths)

    def sides(self, template: Floats) -> Sides:
        return Sides(self.modifier.up, self.modifier.down, template)

    def exported(self) -> Shifts | str:
        return "the logarithmic 'morphing' (Combine's shapeN)" if self.is_logarithmic else self.modifier


class ResponseEffect(_TwoSided, OnResponse):
    modifier: ResponseShifts
    title, symbol = "response systematic", "Δ of R"

    def vary(self, morph: Morph, rows: slice, nominal: Floats, columns: Columns) -> None:
        shifts = self.modifier
        up, down = ((side - nominal).reshape(len(side), -1) for side in (shifts.up, shifts.down))
        morph.vary_by_name(rows, columns.of_entries(shifts.nuisances), up, down, shifts.interpolations)

    def pattern(self) -> str:
        return "(@ + Σ_j Δ_jbt)"

    def legend(self) -> Iterator[Definition]:
        return self._definitions(_SHIFT)

    def sides(self, template: Floats) -> Sides:
        assert self.component.response is not None
        return Sides(*(matrix @ template for matrix in (self.modifier.up, self.modifier.down, self.component.response)))

    def exported(self) -> str:
        return "the 'response' systematics"
