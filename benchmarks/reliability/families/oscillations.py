"""A damped sine at uneven times, with up to sixty valleys in its frequency, and a phase without bounds."""

import numpy as np
from family import Problem, curve, linear_fits, log_uniform, spec_of, squares_nll, valleys


def draw(rng: np.random.Generator, signal: float = 1.0, is_small: bool = False) -> Problem:
    x = np.sort(rng.uniform(0, 10, 20 if is_small else rng.integers(25, 120)))
    fastest, damping = log_uniform(rng, 2, 3 if is_small else 40), rng.choice([0, 0.05, 0.15])
    bounds = {"height": (0, np.inf), "frequency": (0.5, fastest)}
    envelope = np.exp(-damping * x)
    height = log_uniform(rng, 4, 40) * np.sqrt(2 / np.sum(envelope**2))

    def model(height, frequency, phase, level):
        return level + height * envelope * np.sin(frequency * x + phase)

    truth = {"height": signal * height, "frequency": rng.uniform(0.7, 0.95 * fastest), "phase": rng.uniform(-3, 3)}
    truth["level"] = rng.normal(0, 3)
    start = {
        "height": height * log_uniform(rng, 0.1, 5),
        "frequency": rng.uniform(0.5, fastest),
        "phase": 0,
        "level": 0,
    }
    y = rng.normal(model(**truth))

    def starts():
        frequencies = np.linspace(0.5, fastest, int(20 * fastest))
        angles = frequencies[:, None] * x
        coefficients, depths = linear_fits(
            np.dstack([envelope * np.sin(angles), envelope * np.cos(angles), angles**0]), y
        )
        for at in valleys(depths, 3):
            sine, cosine, level = coefficients[at]
            yield np.hypot(sine, cosine), frequencies[at], np.arctan2(cosine, sine), level

    channel = curve(f"level + height * exp(-{damping} * x) * sin(frequency * x + phase)", 1, x=x, y=y)
    spec = spec_of(start, bounds, channels={"wave": channel})
    return Problem(spec, truth, lambda *point: squares_nll(y, model(*point), 1), starts, bounds)
