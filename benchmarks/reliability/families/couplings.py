"""Ratios to a prediction that are quadratic in two to four couplings without bounds, which all start at 0."""

import itertools

import numpy as np
from family import Problem, curve, log_uniform, spec_of, squares_nll


def draw(rng: np.random.Generator, signal: float = 1.0, is_small: bool = False) -> Problem:
    size = 2 if is_small else int(rng.integers(2, 5))
    rows, sigma = size + int(rng.integers(2, 9)), log_uniform(rng, 0.02, 0.3)
    # Each row is a sum of squared amplitudes, which grow along the spectrum at a rate that depends on the coupling.
    growth = np.linspace(0.3, 1, rows)[:, None, None] ** rng.uniform(0, 2, size)
    amplitudes = growth * (rng.normal(0, 0.4, (3, size)) + rng.normal(0, 0.15, (rows, 3, size)))
    linear, quadratic = 2 * amplitudes[:, 0], amplitudes.swapaxes(1, 2) @ amplitudes

    def model(*couplings):
        c = np.column_stack(couplings)
        return 1 + c @ linear.T + np.einsum("pi,rij,pj->pr", c, quadratic, c)

    names = [f"c{i}" for i in range(size)]
    truth = dict(zip(names, rng.normal(0, 1.5, size) * [signal, *[1] * (size - 1)], strict=True))
    y, scattered = rng.normal(model(*truth.values())[0], sigma), rng.normal(0, 3, (400, size))
    terms = {f"a{i}": (linear[:, i], f"c{i}") for i in range(size)}
    for i, j in itertools.combinations_with_replacement(range(size), 2):
        terms[f"b{i}{j}"] = ((1 + (i != j)) * quadratic[:, i, j], f"c{i} * c{j}")

    def starts():
        c = scattered
        for damping in np.geomspace(1, 1e-4, 30):  # Levenberg's method, on all of them at once
            slopes = linear + 2 * np.einsum("rij,pj->pri", quadratic, c)
            normal = slopes.swapaxes(1, 2) @ slopes + damping * np.eye(size)
            c = c + np.linalg.solve(normal, slopes.swapaxes(1, 2) @ (y - model(*c.T))[..., None])[..., 0] / 2
        return c[np.argsort(squares_nll(y, model(*c.T), sigma))[[0, 10, 40]]]

    formula = " + ".join(["1", *(f"{name} * {product}" for name, (_, product) in terms.items())])
    channel = curve(formula, sigma, y=y, **{name: column for name, (column, _) in terms.items()})
    spec = spec_of(dict.fromkeys(names, 0), {}, channels={"spectrum": channel})
    return Problem(spec, truth, lambda *point: squares_nll(y, model(*point), sigma), starts, {})
