"""The families of constraint terms. Each array has one item for each entry of the nuisance θ."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np

from likespec.arrays import Floats
from likespec.spec.records import Phrase, Statement, record


@record
class Constraint(ABC):
    family: ClassVar[str]  # its key in a spec
    has_term: ClassVar[bool] = True

    @abstractmethod
    def prior(self) -> tuple[Floats, Floats]:
        """The centre and the width that the term alone would give θ."""

    @abstractmethod
    def one_sigma(self, value: float) -> tuple[float, ...]:
        """The values of a single θ one width above and below this one; none if it has no width."""

    @abstractmethod
    def observing(self, values: Floats) -> Self | None:
        """The same with other auxiliary observations, or None if they are impossible."""

    @abstractmethod
    def phrase(self) -> Phrase:
        """Its name and numbers."""

    @abstractmethod
    def statement(self) -> Statement | None:
        """Its general form, and what that adds to −ln L."""


@record
class NormalConstraint(Constraint):
    family = "normal"
    mean: Floats
    sigma: Floats
    sigma_above: Floats | None = None  # the width where the parameter is above `mean`, if it differs

    @property
    def upper_sigma(self) -> Floats:
        return self.sigma if self.sigma_above is None else self.sigma_above

    def prior(self) -> tuple[Floats, Floats]:
        return self.mean, (self.sigma + self.upper_sigma) / 2

    def one_sigma(self, value: float) -> tuple[float, ...]:
        return value + self.upper_sigma[0], value - self.sigma[0]

    def observing(self, values: Floats) -> Self:
        return replace(self, mean=values)

    def phrase(self) -> Phrase:
        widths = "{:span}" if self.sigma_above is None else "{:span} below, {:span} above"
        return f"normal({{:span}}, {widths})", self.mean, self.sigma, self.sigma_above

    def statement(self) -> Statement:
        if self.sigma_above is None:
            return Statement("normal(m, σ)", "½ [(θ − m)²/σ² + ln(2π σ²)]")
        formula = "½ [(θ − m)²/σ² + ln(2π (σ₋ + σ₊)²/4)],  σ = σ₊ if θ > m,  else σ₋"
        return Statement("normal(m, σ₋ below, σ₊ above)", formula)


@record
class LogNormalConstraint(Constraint):
    family = "lognormal"
    median: Floats
    kappa: Floats

    def prior(self) -> tuple[Floats, Floats]:
        return self.median, self.median * np.abs(np.log(self.kappa))

    def one_sigma(self, value: float) -> tuple[float, ...]:
        factor = max(self.kappa[0], 1 / self.kappa[0])
        return value * factor, value / factor

    def observing(self, values: Floats) -> Self | None:
        return replace(self, median=values) if (values > 0).all() else None

    def phrase(self) -> Phrase:
        return "lognormal({:span}, {:span})", self.median, self.kappa

    def statement(self) -> Statement:
        return Statement("lognormal(m, κ)", "½ [(ln θ − ln m)²/(ln κ)² + ln(2π (ln κ)²)]")


@record
class PoissonConstraint(Constraint):
    """Poisson(observed | count × θ)."""

    family = "poisson"
    count: Floats
    observed: Floats

    def prior(self) -> tuple[Floats, Floats]:
        return self.observed / self.count, np.sqrt(np.where(self.observed > 0, self.observed, 1)) / self.count

    def one_sigma(self, value: float) -> tuple[float, ...]:
        return (value + self.count[0] ** -0.5, value - self.count[0] ** -0.5) if self.count[0] > 0 else ()

    def observing(self, values: Floats) -> Self | None:
        return replace(self, observed=values) if (values >= 0).all() else None

    def phrase(self) -> Phrase:
        return "poisson({:span} | {:span} θ)", self.observed, self.count

    def statement(self) -> Statement:
        return Statement("poisson(a | τ θ)", "τ θ − a ln(τ θ) + ln a!")


@record
class UniformConstraint(Constraint):
    """Its limits are the parameter's bounds."""

    family, has_term = "uniform", False

    def prior(self) -> tuple[Floats, Floats]:
        return np.array(np.nan), np.array(np.nan)

    def one_sigma(self, value: float) -> tuple[float, ...]:
        return ()

    def observing(self, values: Floats) -> None:
        return None

    def phrase(self) -> Phrase:
        return ("uniform: no term",)

    def statement(self) -> None:
        return None
