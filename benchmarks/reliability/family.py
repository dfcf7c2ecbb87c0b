"""What a family of hard models provides, and the arithmetic that families share. Nothing here uses likespec.

A family is one file in families/, with a function `draw(rng, signal=1.0, is_small=False) -> Problem`. `signal` scales
the true parameter of interest, so that 0 gives data for the size of a test. `is_small` asks for a model that is quick
to fit and true to its data, as coverage needs it. `IS_LATE = True` marks a family that the search was not tuned on.
"""

import importlib
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtr, xlogy

Array = np.ndarray
INVALID = 1e12  # stands for −ln L where the model is undefined, since SciPy's line search needs a number


@dataclass(frozen=True)
class Problem:
    spec: dict[str, Any]  # or a pyhf workspace. Its starting values are poor
    truth: dict[str, float]  # the parameter of interest comes first; points hold the parameters in this order
    nll: Callable[..., Array]  # −ln L up to a constant, of one column (points, 1) for each parameter, as (points,)
    starts: Callable[[], Iterable[Sequence[float]]]  # for the reference, besides the truth: from a dense scan, or many
    bounds: dict[str, tuple[float, float]]  # of those parameters that have any
    test: str = "compare"  # or "significance": the default test of a parameter of interest of 0

    @property
    def poi(self) -> str:
        return next(iter(self.truth))

    def values(self, points: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.nan_to_num(self.nll(*np.atleast_2d(points).T[:, :, None]), nan=INVALID, posinf=INVALID)

    def reference(self) -> float:
        """The lowest value that SciPy reaches from the truth and from the family's starts."""
        with np.errstate(all="ignore"):
            starts = [list(self.truth.values()), *self.starts()]
        return min(self._descend(np.array(start, dtype=float)) for start in starts)

    def _descend(self, start: Array) -> float:
        """L-BFGS-B on central differences, in units of the curvature at the start."""
        lower, upper = np.array([self.bounds.get(name, (-np.inf, np.inf)) for name in self.truth], dtype=float).T
        start, size = np.clip(start, lower, upper), len(start)
        stencil = np.vstack([np.zeros(size), np.eye(size), -np.eye(size)])
        step = 1e-4 * (np.abs(start) + 0.1)
        around = self.values(start + stencil * step)
        curvature = np.abs(around[1 : size + 1] + around[size + 1 :] - 2 * around[0]) / step**2
        unit = np.clip((curvature + 1e-300) ** -0.5, step, 1e4 * step)

        def value_and_slope(z: Array) -> tuple[float, Array]:
            probes = np.clip(start + (z + 1e-5 * stencil) * unit, lower, upper)
            found, widths = self.values(probes), np.diag(probes[1 : size + 1] - probes[size + 1 :]) / unit
            return found[0], (found[1 : size + 1] - found[size + 1 :]) / widths

        bounds = list(zip((lower - start) / unit, (upper - start) / unit, strict=True))
        options = {"ftol": 1e-12, "gtol": 1e-3, "maxfun": 300}
        return float(minimize(value_and_slope, np.zeros(size), jac=True, bounds=bounds, options=options).fun)


@cache
def families() -> dict[str, ModuleType]:
    """By name, the late ones last."""
    names = sorted(path.stem for path in Path(__file__).with_name("families").glob("*.py"))
    found = {name: importlib.import_module(f"families.{name}") for name in names}
    return dict(sorted(found.items(), key=lambda item: is_late(item[1])))


def is_late(family: ModuleType) -> bool:
    return getattr(family, "IS_LATE", False)


def drawn(name: str, seed: int, **options: Any) -> Problem:
    return families()[name].draw(np.random.default_rng([zlib.crc32(name.encode()), seed]), **options)


def spec_of(start: dict[str, float], bounds: dict[str, tuple[float, float]], **sections: Any) -> dict[str, Any]:
    """The first of the starting values is that of the parameter of interest."""
    parameters = {name: {"value": float(value)} for name, value in start.items()}
    for name, ends in bounds.items():
        parameters[name] |= {key: float(end) for key, end in zip(("min", "max"), ends, strict=True) if np.isfinite(end)}
        parameters[name]["value"] = float(np.clip(start[name], *ends))
    return {"likespec": 1, "poi": next(iter(start)), "parameters": parameters, **sections}


def curve(model: str, sigma: float, **columns: Array) -> dict[str, Any]:
    """A channel whose column `y` has normal errors."""
    table = {name: column.tolist() for name, column in columns.items()}
    return {"kind": "gaussian", "data": {"columns": table}, "measured": "y", "model": model, "sigma": sigma}


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def exponential_events(rng: np.random.Generator, expected: float, slope: float, low: float, high: float) -> Array:
    return low + np.log1p(rng.random(rng.poisson(expected)) * np.expm1(slope * (high - low))) / slope


def normal_events(rng: np.random.Generator, count: int, mean: float, sigma: float, low: float, high: float) -> Array:
    """So many inside the range."""
    events = rng.normal(mean, sigma, 20 + 5 * count)
    return events[(events > low) & (events < high)][:count]


def exponential_pdf(x: Array, slope: Array, low: float, high: float) -> Array:
    slope = np.where(slope == 0, 1e-12, slope)
    return slope * np.exp(slope * (x - low)) / np.expm1(slope * (high - low))


def normal_pdf(x: Array, mean: Array, sigma: Array, low: float, high: float) -> Array:
    area = np.sqrt(2 * np.pi) * sigma * (ndtr((high - mean) / sigma) - ndtr((low - mean) / sigma))
    return np.exp(-0.5 * ((x - mean) / sigma) ** 2) / area


def bin_shares(cumulative: Array) -> Array:
    """From an antiderivative at the edges."""
    return np.diff(cumulative, axis=-1) / (cumulative[..., -1:] - cumulative[..., :1])


def poisson_nll(counts: Array, rates: Array) -> Array:
    return np.where(rates < 0, np.inf, rates - counts - xlogy(counts, rates) + xlogy(counts, counts)).sum(axis=-1)


def squares_nll(measured: Array, predicted: Array, sigma: Array | float) -> Array:
    return 0.5 * (((measured - predicted) / sigma) ** 2).sum(axis=-1)


def linear_fits(bases: Array, measured: Array) -> tuple[Array, Array]:
    """For bases (nodes, rows, coefficients): the coefficients at each node, and the sum of squared residuals."""
    coefficients = np.linalg.pinv(bases) @ measured
    return coefficients, (((bases @ coefficients[..., None])[..., 0] - measured) ** 2).sum(axis=-1)


def mixture_fits(ratios: Array, weights: Array | float = 1.0) -> tuple[Array, Array]:
    """For signal over background pdf as (nodes, events or bins): the signal's best share at each node, and −ln L."""
    share, excess = np.full((len(ratios), 1), 1e-3), ratios - 1
    for _ in range(8):
        scores = excess / (1 + share * excess)
        move = (weights * scores).sum(axis=1, keepdims=True) / (weights * scores**2).sum(axis=1, keepdims=True)
        share = np.clip(share + move, share / 10, 0.95)
    return share[:, 0], -(weights * np.log1p(share * excess)).sum(axis=1)


def valleys(depths: Array, most: int) -> Array:
    """The indices of the deepest local minima of a scan along one parameter."""
    padded = np.pad(depths, 1, constant_values=np.inf)
    found = np.flatnonzero((depths < padded[:-2]) & (depths <= padded[2:]))
    return found[np.argsort(depths[found])[:most]]
