"""The standard Landau density φ(λ) = (1/π) ∫₀^∞ t^(−t) e^(−λt) sin(πt) dt, and its tails.

Their logarithms are smooth and nearly straight in asinh λ, so they are kept as polynomials on even panels in that.
"""

import math
from functools import cache
from typing import Any

import numpy as np
from numpy.polynomial import polynomial
from scipy import special

from likespec.arrays import Floats
from likespec.expressions import functions as fn
from likespec.expressions.graph import Node, Operation
from likespec.numerics.quadrature import unit_rule

_FIRST, _LAST = -2.875, 40.0  # in asinh λ: φ underflows below, and above it is 1/λ² to rounding
_WIDTH, _ORDER = 0.125, 10  # of the panels; the logarithms are then right to 1e-10
_ANGLES = (np.arange(320) + 0.5) * (math.pi / 320)
_STEP = 0.15
_TIMES = np.exp(np.arange(-36, 5, _STEP))


def _below_zero(x: Floats) -> tuple[Floats, Floats]:
    """ln φ and ln Φ by Zolotarev's Φ = (1/π) ∫₀^π e^(−s) dθ, with s = e^(−λ − θ cot θ) θ/sin θ. Nothing cancels."""
    log_s = np.minimum(np.log(_ANGLES / np.sin(_ANGLES)) - _ANGLES / np.tan(_ANGLES) - x[:, None], 100)
    s = np.exp(log_s)
    density, below = (special.logsumexp(terms, axis=1) - math.log(len(_ANGLES)) for terms in (log_s - s, -s))
    return density, below


def _above_zero(x: Floats) -> tuple[Floats, Floats]:
    """ln φ and ln(1 − Φ) by the trapezoidal rule in ln t."""
    t = _TIMES / (x[:, None] + 3)
    terms = np.exp(-t * (np.log(t) + x[:, None])) * np.sin(math.pi * t) * (_STEP / math.pi)
    return np.log(np.vecdot(terms, t)), np.log(terms.sum(axis=1))


@cache
def _tables() -> Floats:
    """Of ln φ and of ln(Φ/(1 − Φ)), as (2, power, panel)."""
    nodes = unit_rule(_ORDER)[0]
    x = np.sinh(np.arange(_FIRST, _LAST, _WIDTH)[:, None] + _WIDTH * nodes).ravel()
    (left, below), (right, above) = _below_zero(x[x < 0]), _above_zero(x[x >= 0])
    odds = np.append(below - np.log1p(-np.exp(below)), np.log1p(-np.exp(above)) - above)
    values = np.reshape([np.append(left, right), odds], (2, -1, _ORDER))
    return np.linalg.solve(polynomial.polyvander(nodes - 0.5, _ORDER - 1), values.mT)


@cache
def _coefficients(table: int, order: int) -> Floats:
    return polynomial.polyder(_tables()[table], order, scl=1 / _WIDTH)


def _read(table: int, order: int, w: Any) -> Any:
    coefficients = _coefficients(table, order)
    place = (np.clip(w, _FIRST, _LAST) - _FIRST) / _WIDTH
    panel = np.minimum(np.nan_to_num(place).astype(np.intp), coefficients.shape[1] - 1)
    within, total = place - panel - 0.5, 0.0
    for row in coefficients[::-1]:
        total = total * within + row.take(panel)
    return total if order else total + (-2, 1)[table] * np.maximum(w - _LAST, 0)


_LOG_DENSITY: Operation = Operation(
    "log_landau", lambda k, w: _read(0, int(k), w), lambda _, k, w: (0, _LOG_DENSITY(k + 1, w))
)


def landau_density(x: Node) -> Node:
    return fn.exp(_LOG_DENSITY(0, fn.asinh(x)))


# landau_tail(side, λ) is the probability below λ for a side of 1, and above it for −1.
landau_tail = Operation(
    "landau_tail",
    lambda side, x: special.expit(side * _read(1, 0, np.arcsinh(x))),
    lambda _, side, x: (0, side * landau_density(x)),
)
