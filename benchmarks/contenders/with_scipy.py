"""scipy.optimize.least_squares, with a Jacobian written by hand."""

from functools import partial

import numpy as np

from models import CURVE_START
from worker import Answer, Attempt, Attempts


def curve(x: np.ndarray, a: float, b: float, c: float) -> np.ndarray:
    return a * np.exp(-b * x) + c


def curve_gradient(x: np.ndarray, a: float, b: float, c: float) -> np.ndarray:
    fall = np.exp(-b * x)
    return np.array([fall, -a * x * fall, np.ones_like(x)])


def least_squares(points: str) -> Attempts:
    from scipy import optimize

    x, y, sigma = np.load(points)

    def call(method: str) -> Answer:
        best = optimize.least_squares(
            lambda p: (curve(x, *p) - y) / sigma,
            list(CURVE_START.values()),
            jac=lambda p: (curve_gradient(x, *p) / sigma).T,
            method=method,
        )
        errors = np.sqrt(np.diag(np.linalg.inv(best.jac.T @ best.jac)))
        return {
            "values": dict(zip(CURVE_START, best.x, strict=True)),
            "errors": dict(zip(CURVE_START, errors, strict=True)),
        }

    for method in ("lm", "trf"):
        yield Attempt(method, partial(call, method))
