"""Small models on which a default inference was once slow, and the counts of a sweep of limits."""

from typing import Any

import numpy as np

LIMIT_PRECISION = 0.01  # to which the time of a limit by toys is scaled
SIGNAL_ERROR, BACKGROUND_ERROR = 1.05, 1.1


def counting_points(size: int) -> dict[str, Any]:
    random = np.random.default_rng(5)
    background = random.uniform(20, 200, size).round(2)
    return {"n": random.poisson(background) * 1.0, "s": random.uniform(5, 30, size).round(2), "b": background}


def share_of_precision(answer: dict[str, Any]) -> float:
    return (LIMIT_PRECISION * answer["mean"] / answer["error"]) ** 2


def _peak(events: Any, background: dict[str, Any], **parameters: Any) -> dict[str, Any]:
    signal = {"peak": {"yield": "s", "shape": {"normal": {"mean": "m", "sigma": 0.3}}}}
    channel = {"kind": "unbinned", "observable": "x", "data": events, "signal": signal, "background": {"b": background}}
    return {"poi": "s", "observables": {"x": {"range": [0, 10]}}, "parameters": parameters, "channels": {"c": channel}}


def small_analyses() -> dict[str, tuple[dict[str, Any], dict[str, Any]]]:
    """Each is a model and an inference."""
    random, x = np.random.default_rng(6), np.linspace(0, 10, 100)
    table = {"x": random.normal(x, 0.2), "y": random.normal(3 * np.sin(0.8 * x) + 1, 0.3)}
    wave = {
        "kind": "gaussian",
        "data": {"columns": table},
        "measured": "y",
        "sigma": 0.3,
        "model": "a * sin(w * x) + c",
    }
    count = {"kind": "counting", "data": 5, "signal": {"s": {"yield": "3 * g**2"}}, "background": {"b": {"yield": 2}}}
    islands = {"kind": "gaussian", "measured": [1, 0.5], "sigma": 0.4, "model": ["a**2", "b + 0.3 * a"]}
    events = np.append(random.normal(5, 0.3, 20), -4 * np.log1p(random.uniform(size=980) * np.expm1(-2.5)))
    falling, place = {"yield": "n", "shape": {"exponential": {"slope": "k"}}}, {"value": 5, "min": 1, "max": 9}
    known_peak = _peak(events, falling, s=20, n=900, k=-0.2, m=place | {"fixed": True})
    return {
        "fit with errors on x": (
            {"parameters": {"a": 1, "w": 0.3, "c": 0}, "channels": {"c": wave | {"column_errors": {"x": 0.2}}}},
            {"kind": "fit"},
        ),
        "compare with a squared yield": (
            {"parameters": {"g": 1}, "channels": {"c": count}},
            {"kind": "compare", "h0": {"g": 0}},
        ),
        "search in two events": (
            _peak([4.9, 5.2], {"yield": 1, "shape": "uniform"}, s={"value": 1, "min": 0}, m=place),
            {"kind": "significance", "search": {"over": "m", "range": [1, 9]}},
        ),
        "contour beside another": (
            {"parameters": {"a": 1, "b": 1}, "channels": {"c": islands}},
            {"kind": "contour", "pois": ["a", "b"]},
        ),
        "limit on 1,000 events": (known_peak, {"kind": "limit"}),
        "gof of 1,000 events": (known_peak, {"kind": "gof"}),
        "limit on 1,000 events, free mass": (_peak(events, falling, s=20, n=900, k=-0.2, m=place), {"kind": "limit"}),
    }
