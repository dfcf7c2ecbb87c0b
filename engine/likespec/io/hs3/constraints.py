"""Distributions of auxiliary data: constraint terms where they concern one parameter, or else small channels."""

import math
import re
from collections.abc import Callable
from typing import Any

from likespec.io.histfactory import poisson_keys
from likespec.io.hs3.catalogue import Entry, arguments, factor_names, type_of
from likespec.io.hs3.formulas import Formulas
from likespec.io.hs3.shapes import NORMAL_TYPES
from likespec.io.hs3.variables import flag
from likespec.io.json_checks import items, numbers
from likespec.problems import Problems, mistake

TermEntry = dict[str, dict[str, float]]  # a constraint term in the spec language
_WIDEST_LOG, _LARGEST_LOG = 25, 700  # beyond these, exp(σ²) and exp(μ) are near overflow


def counting_channel(entry: Entry, counts: list[float], formulas: Formulas, poi: str | None) -> dict[str, Any]:
    """A poisson_dist. The summands of its mean become components."""
    _, mean = arguments(entry, "x", "mean", optional=("integer",))
    if flag(entry, "integer", default=False):
        counts = [math.floor(count) for count in counts]
    parts = {"expected": formulas.text(mean)}
    if isinstance(mean, str) and formulas.leaves(parts["expected"]) and mean in formulas.functions:
        summands = formulas.functions[mean].get("summands", [])
        if summands and len(set(summands)) == len(summands):
            parts = {str(summand): formulas.text(summand) for summand in summands}
    channel: dict[str, Any] = {"kind": "counting", "data": counts[0] if len(counts) == 1 else counts}
    for name, text in parts.items():
        side = "signal" if poi in formulas.leaves(text) else "background"
        channel.setdefault(side, {})[name] = {"yield": formulas.use(text)}
    return channel


class Constraints:
    """Each counts once, however many channels name it. They are read last, when the model's parameters are known."""

    def __init__(self, formulas: Formulas) -> None:
        self._catalogue, self._formulas = formulas.catalogue, formulas
        self._wanted: dict[str, None] = {}
        self._done: set[str] = set()
        self._implied: dict[str, TermEntry] = {}
        self.systematics: dict[str, TermEntry] = {}  # nuisances even if nothing constrains them
        self.terms: dict[str, TermEntry] = {}
        self.correlations: list[dict[str, Any]] = []
        self.channels: dict[str, Any] = {}

    def add(self, name: str) -> None:
        self._catalogue.find("distribution", name)
        self._wanted[name] = None

    def imply(self, parameter: str, term: TermEntry) -> None:
        """The constraint term that a modifier stands for, unless a distribution constrains its parameter."""
        if self._implied.setdefault(parameter, term) != term:
            raise mistake(None, f"the modifiers that share the parameter '{parameter}' imply different constraints")

    def read(self, problems: Problems) -> None:
        for name in self._wanted:
            with problems.collecting():
                self._read(name)
        self.terms = self.systematics | self._implied | self.terms

    def _read(self, name: str) -> None:
        if name in self._done:
            return
        with self._catalogue.reading("distribution", name) as entry:
            _READERS[type_of(entry, _READERS)](self, entry)
        self._done.add(name)

    def _product(self, entry: Entry) -> None:
        for factor in factor_names(entry):
            self._read(factor)

    def _can_constrain(self, name: Any) -> bool:
        """Whether this is a parameter of the model, rather than a function or an auxiliary datum."""
        formulas = self._formulas
        if not isinstance(name, str) or name not in formulas.variables or name in formulas.functions:
            return False
        return name not in self.terms and (name in formulas.used or not formulas.variables[name].fixed)

    def _is_free(self, name: Any) -> bool:
        return self._constant(name) is None

    def _constant(self, argument: Any) -> float | None:
        return self._formulas.constant(self._formulas.text(argument))

    def _constrain(self, name: str, kind: str, **keys: float) -> None:
        self.terms[name] = {kind: keys}
        self._formulas.use(self._formulas.text(name))

    def _normal(self, entry: Entry) -> None:
        x, mean, sigma = arguments(entry, "x", "mean", "sigma")
        if self._is_free(x) or not (self._is_free(mean) or self._can_constrain(mean)):
            x, mean = mean, x
        centre, width = self._constant(x), self._constant(sigma)
        if centre is not None and width is not None and self._can_constrain(mean):
            self._constrain(mean, "normal", mean=centre, sigma=width)
        elif centre is not None:
            self.measure(entry["name"], centre, self._formulas.text(mean), sigma)
        else:
            self.measure(entry["name"], 0.0, f"{self._formulas.text(mean)} - {self._formulas.text(x)}", sigma)

    def _bifurcated(self, entry: Entry) -> None:
        x, mean, below, above = arguments(entry, "x", "mean", "sigmaL", "sigmaR")
        if not self._is_free(x) and self._can_constrain(mean):  # a mean above x leaves x on the left side
            x, mean, below, above = mean, x, above, below
        centre, sigma, sigma_above = map(self._constant, (mean, below, above))
        if centre is None or sigma is None or sigma_above is None or not self._can_constrain(x):
            message = "a bifurcated constraint needs constant widths, and a parameter without other constraint terms"
            raise mistake(None, message)
        self._constrain(x, "normal", mean=centre, sigma=sigma, sigma_above=sigma_above)

    def measure(self, name: str, measured: float, model: str, sigma: Any) -> None:
        """A single measurement with a normal error."""
        width = self._constant(sigma)
        data = {"columns": {"measured_value": [measured]}}
        channel = {"kind": "gaussian", "data": data, "measured": "measured_value", "model": self._formulas.use(model)}
        if width is None:
            channel |= {"sigma": self._formulas.use(self._formulas.text(sigma)), "method": "likelihood"}
        self.channels[name] = {**channel, "sigma": channel.get("sigma", width)}

    def _poisson(self, entry: Entry) -> None:
        x, mean = arguments(entry, "x", "mean", optional=("integer",))
        if (observed := self._constant(x)) is None:
            raise mistake(None, f"the count '{x}' of a Poisson constraint must be constant")
        self._formulas.leaves(self._formulas.text(mean))
        factors = self._formulas.functions.get(mean, {}).get("factors", [mean])
        scaled = [factor for factor in factors if self._is_free(factor)] or list(filter(self._can_constrain, factors))
        if len(scaled) == 1 and self._can_constrain(scaled[0]) and factors.count(scaled[0]) == 1:
            count = math.prod(self._constant(factor) or 0.0 for factor in factors if factor != scaled[0])
            observed = math.floor(observed) if flag(entry, "integer", default=False) else observed
            self._constrain(scaled[0], "poisson", **poisson_keys(count, observed))
        else:
            self.channels[entry["name"]] = counting_channel(entry, [observed], self._formulas, None)

    def _lognormal(self, entry: Entry) -> None:
        x, mu, sigma = arguments(entry, "x", "mu", "sigma")
        observed, centre, width = self._constant(x), self._constant(mu), self._constant(sigma)
        logarithm = re.fullmatch(r"log\(`?([^`()]+)`?\)", self._formulas.inlined(mu))
        if width is not None and not 0 < abs(width) < _WIDEST_LOG:
            raise mistake(None, f"'sigma' is the width of a logarithm, and cannot be {width:g}")
        if observed is not None and observed <= 0:
            raise mistake(None, f"'x' of a lognormal_dist must be above 0, not {observed:g}")
        if observed is not None and width is not None and logarithm and self._can_constrain(logarithm[1]):
            self._constrain(logarithm[1], "lognormal", median=observed, kappa=math.exp(abs(width)))
        elif observed is not None:
            self.measure(entry["name"], math.log(observed), self._formulas.text(mu), sigma)
        elif centre is not None and abs(centre) < _LARGEST_LOG and width is not None and self._can_constrain(x):
            # As a density of the parameter it carries 1/x, which moves the peak down by σ² in ln x.
            self._constrain(x, "lognormal", median=math.exp(centre - width**2), kappa=math.exp(abs(width)))
        else:
            raise mistake(None, "a lognormal constraint needs a constant 'x', or a constant 'mu' and 'sigma'")

    def _multivariate(self, entry: Entry) -> None:
        x, mean, rows = arguments(entry, "x", "mean", "covariances")
        size = len(items(x, "'x'"))
        if len(items(mean, "'mean'")) != size or len(items(rows, "'covariances'")) != size:
            raise mistake(None, "'x', 'mean' and 'covariances' must have the same length")
        covariance = [numbers(row, "a row of 'covariances'", size) for row in rows]
        if any(map(self._is_free, x)):
            x, mean = mean, x
        centres = [centre for centre in map(self._constant, x) if centre is not None]
        if len(centres) < size or not all(map(self._can_constrain, mean)) or len(set(mean)) < size:
            message = "a multivariate normal is supported only between constants and otherwise unconstrained parameters"
            raise mistake(None, message)
        if min(covariance[i][i] for i in range(size)) <= 0:
            raise mistake(None, "the diagonal of 'covariances' must be above 0")
        sigmas = [math.sqrt(covariance[i][i]) for i in range(size)]
        for name, centre, sigma in zip(mean, centres, sigmas, strict=True):
            self._constrain(name, "normal", mean=centre, sigma=sigma)
        if size > 1:
            span = range(size)
            matrix = [[1.0 if i == j else covariance[i][j] / (sigmas[i] * sigmas[j]) for j in span] for i in span]
            self.correlations.append({"between": mean, "matrix": matrix})


_READERS: dict[str, Callable[[Constraints, Entry], None]] = {
    **dict.fromkeys(NORMAL_TYPES, Constraints._normal),
    "bifurkated_gaussian_dist": Constraints._bifurcated,
    "poisson_dist": Constraints._poisson,
    "lognormal_dist": Constraints._lognormal,
    "multivariate_normal_dist": Constraints._multivariate,
    "uniform_dist": lambda *_: None,
    "product_dist": Constraints._product,
}
