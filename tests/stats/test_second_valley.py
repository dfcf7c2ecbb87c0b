"""The place of a weak peak, whose critical value is well above that of χ²."""

import numpy as np

from small_specs import one_channel

X, PLACES = np.linspace(0, 10, 21), np.linspace(0, 10, 201)
PEAKS = np.exp(-0.5 * ((X - PLACES[:, None]) / 0.5) ** 2)
SHAPES = PEAKS / np.linalg.norm(PEAKS, axis=1, keepdims=True)


def profile(y):
    """Δχ² at each place, for each row of y."""
    gains = np.maximum(y @ SHAPES.T, 0) ** 2
    return gains.max(axis=-1, keepdims=True) - gains


def test_toys_add_the_piece_of_a_valley_that_the_formulas_reject():
    first, second = 60, 140
    y = 2.1 * SHAPES[first] + 1.75 * SHAPES[second]
    toys = 1.75 * SHAPES[second] + np.random.default_rng(0).normal(size=(4000, len(X)))
    observed = profile(y)[second]
    assert observed > 1.3
    assert (profile(toys)[:, second] > observed).mean() > 0.4
    channel = {"kind": "gaussian", "data": {"columns": {"x": X.tolist(), "y": y.tolist()}}, "measured": "y", "sigma": 1}
    parameters = {"a": {"value": 1, "min": 0}, "m": {"value": 3, "min": 0, "max": 10}}
    analysis = one_channel(channel | {"model": "a * exp(-0.5 * ((x - m) / 0.5)**2)"}, parameters)
    pieces = analysis.interval(poi="m", toys=300).pieces
    assert [[low < place < high for place in (3, 5, 7)] for low, high in pieces] == [[1, 0, 0], [0, 0, 1]]
