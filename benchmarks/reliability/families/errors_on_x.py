"""A parabola through points with errors on both axes. Near the vertex a row's true x has two minima."""

import numpy as np
from family import Problem, curve, log_uniform, spec_of


def draw(rng: np.random.Generator, signal: float = 1.0, is_small: bool = False) -> Problem:
    true_x = np.linspace(-2, 2, 10 if is_small else int(rng.integers(8, 25)))
    sigma, sigma_x = log_uniform(rng, 0.08, 0.5), log_uniform(rng, 0.05, 0.4)
    truth = {"a": signal * rng.choice([-1, 1]) * rng.uniform(0.3, 1.5), "b": rng.normal(0, 0.7), "c": rng.normal()}
    x, y = rng.normal(true_x, sigma_x), rng.normal(np.polyval(list(truth.values()), true_x), sigma)
    start = dict(zip(truth, rng.normal(0, 1, 3), strict=True))
    scattered = np.polyfit(x, y, 2) * [1.3, 1, 1] + rng.normal(0, 0.3, (5, 3))

    def nll(a, b, c):
        """A row's true x is a root of a cubic, and so an eigenvalue of its companion matrix."""
        a, weight = np.where(a == 0, 1e-9, a), (sigma / sigma_x) ** 2
        cubic = np.broadcast_arrays(3 * a * b, b**2 + 2 * a * (c - y) + weight, b * (c - y) - weight * x)
        companion = np.zeros((len(a), len(x), 3, 3)) + np.eye(3, k=-1)
        companion[:, :, 0] = -np.stack(cubic, axis=-1) / (2 * a[..., None] ** 2)
        roots = np.moveaxis(np.linalg.eigvals(companion).real, -1, 0)
        squares = ((a * roots**2 + b * roots + c - y) / sigma) ** 2 + ((roots - x) / sigma_x) ** 2
        return 0.5 * squares.min(axis=0).sum(axis=1)

    channel = curve("a * x**2 + b * x + c", sigma, x=x, y=y) | {"column_errors": {"x": sigma_x}}
    return Problem(spec_of(start, {}, channels={"points": channel}), truth, nll, lambda: scattered, {})
