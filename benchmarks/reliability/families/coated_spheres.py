"""Small-angle scattering off spheres with a shell. Fringes can be miscounted, and the core's contrast has any sign."""

import numpy as np
from family import Problem, log_uniform, spec_of, squares_nll, valleys

IS_LATE = True
BOUNDS = {"forward": (0, np.inf), "radius": (2, 20), "shell": (0.5, 8), "core": (-3, 3)}


def sphere(x):
    return 3 * (np.sin(x) - x * np.cos(x)) / x**3


def draw(rng: np.random.Generator, signal: float = 1.0, is_small: bool = False) -> Problem:
    """Lengths are in nm. The core's contrast is in units of the shell's, and the flat background is about 1."""
    q = np.geomspace(0.1, 1.5, 30 if is_small else int(rng.integers(50, 120)))

    def form(radius, shell, core):
        outer = radius + shell
        return (sphere(q * outer) + (core - 1) * (radius / outer) ** 3 * sphere(q * radius)) ** 2

    def model(forward, radius, shell, core, flat):
        return forward * form(radius, shell, core) + flat

    forward = log_uniform(rng, 100, 5000)
    truth = {"forward": signal * forward, "radius": log_uniform(rng, 4, 15), "shell": rng.uniform(1, 5)}
    truth |= {"core": rng.uniform(-1.5, 2.5), "flat": rng.uniform(0.7, 1.4)}
    start = {"forward": forward * log_uniform(rng, 0.2, 5), "radius": log_uniform(rng, 5, 12), "shell": 2}
    start |= {"core": 0.5, "flat": 1}
    expected = model(**truth)
    sigma = np.hypot(log_uniform(rng, 0.05, 0.3) * np.sqrt(expected), 0.03 * expected)
    y = rng.normal(expected, sigma)

    def starts():
        """Scan the particle, and solve for the scale and the background: the best valleys for three kinds of core."""
        radii, shells = np.meshgrid(np.linspace(2, 20, 61), np.linspace(0.5, 8, 14), indexing="ij")
        weights = sigma**-2 / (sigma**-2).sum()
        for cores in ([-2.5, -1.3, -0.6], [-0.2, 0.2, 0.6], [1.3, 2, 3]):
            forms = form(radii[..., None], shells[..., None], np.reshape(cores, (3, 1, 1, 1)))
            means = forms @ weights
            overlaps = forms @ (weights * (y - y @ weights))
            scales = np.maximum(overlaps / (forms**2 @ weights - means**2), 0)
            depths = -scales * overlaps
            for at in valleys(depths.min(axis=(0, 2)), 2):
                kind, column = np.unravel_index(depths[:, at].argmin(), depths[:, at].shape)
                scale, mean = scales[kind, at, column], means[kind, at, column]
                yield scale, radii[at, column], shells[at, column], cores[kind], y @ weights - scale * mean

    define = {
        "inner": "q * radius",
        "outer": "q * (radius + shell)",
        "whole": "sin(outer) - outer * cos(outer)",
        "amplitude": "3 * (whole + (core - 1) * (sin(inner) - inner * cos(inner))) / outer**3",
    }
    channel = {
        "kind": "gaussian",
        "data": {"columns": {"q": q.tolist(), "y": y.tolist(), "error": sigma.tolist()}},
        "measured": "y",
        "model": "forward * amplitude**2 + flat",
        "sigma": "error",
    }
    spec = spec_of(start, BOUNDS, define=define, channels={"intensity": channel})
    return Problem(spec, truth, lambda *point: squares_nll(y, model(*point), sigma), starts, BOUNDS)
