"""The simulation errors of a template, each with its nuisance, as in Combine's autoMCStats."""

from collections.abc import Iterator

import numpy as np

from likespec.arrays import Floats, Indices, Mask
from likespec.model.modifiers.effect import Definition, OnBins
from likespec.spec.records import Phrase
from likespec.spec.types import BinErrors


class BinErrorEffect(OnBins):
    modifier: BinErrors
    title, is_binwise = "error_nuisances", True

    @property
    def errors(self) -> Floats:
        return self.modifier.errors

    @property
    def _is_normal(self) -> Mask:
        return np.array(self.modifier.nuisances, dtype=bool) & ~self.modifier.is_factor

    def multiplied(self) -> Indices:
        return np.flatnonzero(self.modifier.is_factor)

    def added(self) -> Indices:
        return np.flatnonzero(self._is_normal & (self.errors > 0))

    def within(self, template: Floats, window: slice) -> BinErrors:
        whole = self.modifier
        return BinErrors(
            nuisances=whole.nuisances[window], errors=self.errors[window], is_factor=whole.is_factor[window]
        )

    def pattern(self) -> str:
        return "@" + " × γ_b" * bool(self.modifier.is_factor.any()) + " + x_b s_b²/W_b" * bool(self._is_normal.any())

    def legend(self) -> Iterator[Definition]:
        if self.modifier.is_factor.any():
            yield Definition(
                "γ is the Poisson nuisance for the component's simulation error in a bin, or 1 where it has none."
            )
        if self._is_normal.any():
            yield Definition(
                "x is the normal nuisance for the simulation error in a bin, or 0 where there is none. s is the "
                "component's error times its scale and its factors κ, and W² is the sum of s² over the components "
                "that share x."
            )

    def summary(self) -> list[Phrase]:
        return []  # the table of nuisances lists them

    def sides(self, template: Floats) -> None:
        return None

    def exported(self) -> str:
        return "the 'error_nuisances' (Combine's autoMCStats)"
