"""The parameters that a workspace's modifiers imply, and the measurement's changes to them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from likespec.io.histfactory import poisson_keys, range_keys
from likespec.io.json_checks import fields, items, numbers, shown
from likespec.problems import mistake

_GAMMA_BOUNDS = (1e-10, 10.0)
_ALPHA_BOUNDS = (-5.0, 5.0)
_COMMON_SETTINGS = ("inits", "bounds", "fixed")
_CONSTRAINT_SETTINGS = {
    "normsys": ("auxdata",),
    "histosys": ("auxdata",),
    "lumi": ("auxdata", "sigmas"),
    "staterror": ("auxdata", "sigmas"),
    "shapesys": ("auxdata", "factors"),
}
_LUMI_NEEDS = ("inits", "bounds", "auxdata", "sigmas")
_VECTORS = ("shapefactor", "shapesys", "staterror")


@dataclass(slots=True)
class Parameter:
    """The fields are pyhf's settings, with one item per entry. An upper bound of None is no bound."""

    kind: str
    inits: list[float]
    bounds: list[Sequence[Any]]
    fixed: list[bool]
    auxdata: list[float] = field(default_factory=list)
    sigmas: list[float] = field(default_factory=list)
    factors: list[float] = field(default_factory=list)

    def configure(self, settings: dict[str, Any] | None) -> None:
        settings = settings or {"name": None}
        optional = _COMMON_SETTINGS + _CONSTRAINT_SETTINGS.get(self.kind, ())
        fields(settings, f"the entry of a {self.kind}", ("name",), optional)
        if self.kind == "lumi" and (missing := [key for key in _LUMI_NEEDS if key not in settings]):
            raise mistake(None, f"lumi has no defaults, so the measurement must give its {', '.join(missing)}")
        for key in ("inits", "auxdata", "sigmas", "factors"):
            if key in settings:
                setattr(self, key, numbers(settings[key], f"'{key}'", len(self.inits)))
        if "bounds" in settings:
            self.bounds = [numbers(pair, "a pair of 'bounds'", 2) for pair in items(settings["bounds"], "'bounds'")]
            if len(self.bounds) != len(self.inits):
                raise mistake(None, f"'bounds' has {len(self.bounds)} pairs, but must have {len(self.inits)}")
        if "fixed" in settings:
            if not isinstance(settings["fixed"], bool):
                raise mistake(None, f"'fixed' must be true or false, not {shown(settings['fixed'])}")
            self.fixed = [settings["fixed"]] * len(self.inits)
        self._check()

    def _check(self) -> None:
        for start, (lower, upper) in zip(self.inits, self.bounds, strict=True):
            if start < lower or (upper is not None and start > upper):
                bounds = f"[{lower:g}, {math.inf if upper is None else upper:g}]"
                raise mistake(None, f"the starting value {start:g} is outside the bounds {bounds}")
        for key, widths in (("sigmas", self.sigmas), ("factors", self.factors)):
            if not all(0 < width < math.inf for width in widths):
                raise mistake(None, f"'{key}' must be finite and above 0")
        if self.factors and min(self.auxdata) < 0:
            raise mistake(None, "the 'auxdata' of a shapesys are counts and cannot be negative")

    @property
    def is_constrained(self) -> bool:
        return self.kind in _CONSTRAINT_SETTINGS

    def entry(self) -> dict[str, Any]:
        """The parameter or nuisance in the spec language."""
        entry: dict[str, Any] = {}
        if self.factors:
            entry["poisson"] = poisson_keys(self.factors, self.auxdata)
        elif self.is_constrained:
            entry["normal"] = {"mean": self._shaped(self.auxdata), "sigma": self._shaped(self.sigmas)}
        lower, upper = zip(*self.bounds, strict=True)
        return entry | {"value": self._shaped(self.inits)} | range_keys(lower, upper, self.fixed)

    def _shaped(self, values: list[float]) -> float | list[float]:
        return values if self.kind in _VECTORS else values[0]


def free_factor(kind: str, size: int) -> Parameter:
    """pyhf's implicit upper bound of 10 is dropped: it would silently cut off a limit."""
    return Parameter(kind, [1.0] * size, [(0.0, None)] * size, [False] * size)


def unit_normal(kind: str) -> Parameter:
    return Parameter(kind, [0.0], [_ALPHA_BOUNDS], [False], auxdata=[0.0], sigmas=[1.0])


def shapesys(nominal: Sequence[float], errors: Sequence[float]) -> Parameter:
    """Pois(τ | γτ) with τ = (nominal/error)². A bin without either keeps a fixed γ with τ = 1."""
    ratios = [n / e if n > 0 and e > 0 else None for n, e in zip(nominal, errors, strict=True)]
    counts = [1.0 if ratio is None else ratio * ratio for ratio in ratios]
    size, fixed = len(counts), [ratio is None for ratio in ratios]
    return Parameter("shapesys", [1.0] * size, [_GAMMA_BOUNDS] * size, fixed, auxdata=counts, factors=counts)


def staterror(relative: Sequence[float]) -> Parameter:
    """N(1 | γ, σ). A bin without an error keeps a fixed γ with σ = 1."""
    size, fixed, sigmas = len(relative), [sigma == 0 for sigma in relative], [sigma or 1.0 for sigma in relative]
    return Parameter("staterror", [1.0] * size, [_GAMMA_BOUNDS] * size, fixed, auxdata=[1.0] * size, sigmas=sigmas)
