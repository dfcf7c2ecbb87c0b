"""A broken line whose knee is free, so that the likelihood has a kink at every row."""

import numpy as np
from family import Problem, curve, linear_fits, log_uniform, spec_of, squares_nll, valleys

BOUNDS = {"knee": (1.5, 8.5)}


def draw(rng: np.random.Generator, signal: float = 1.0, is_small: bool = False) -> Problem:
    rows = 15 if is_small else int(rng.integers(15, 80))
    x = (np.arange(rows) + rng.random(rows)) * 10 / rows
    change = rng.choice([-1, 1]) * log_uniform(rng, 3, 30) / np.sqrt(rows)

    def model(change, knee, level, slope):
        return level + slope * x + change * np.maximum(x - knee, 0)

    truth = {"change": signal * change, "knee": rng.uniform(2.5, 7.5), "level": rng.normal(0, 3), "slope": rng.normal()}
    start = {"change": rng.normal(), "knee": rng.uniform(1.5, 8.5), "level": 0, "slope": 0}
    y = rng.normal(model(**truth))

    def starts():
        knees = np.union1d(np.linspace(1.5, 8.5, 700), np.clip(x, 1.5, 8.5))
        coefficients, depths = linear_fits(np.dstack(np.broadcast_arrays(np.maximum(x - knees[:, None], 0), 1, x)), y)
        return [np.insert(coefficients[at], 1, knees[at]) for at in valleys(depths, 2)]

    spec = spec_of(
        start, BOUNDS, channels={"line": curve("level + slope * x + change * max(x - knee, 0)", 1, x=x, y=y)}
    )
    return Problem(spec, truth, lambda *point: squares_nll(y, model(*point), 1), starts, BOUNDS)
