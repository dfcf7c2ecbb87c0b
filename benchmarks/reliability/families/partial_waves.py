"""Decay angles from interfering S, P and D waves. Several sets of sizes and phases give nearly or just the same."""

import numpy as np
from family import Problem, log_uniform, spec_of

IS_LATE = True
BOUNDS = {"d_wave": (0, 5), "p_wave": (0, 5)}
NODES, WEIGHTS = np.polynomial.legendre.leggauss(4)  # exact for the intensity, which is of degree 6


def intensity(z, d_wave, p_wave, d_phase, p_phase):
    """With the acceptance. The S wave is 1."""
    p, d = p_wave * np.sqrt(3) * z, d_wave * np.sqrt(5) * (1.5 * z**2 - 0.5)
    real, imaginary = 1 + p * np.cos(p_phase) + d * np.cos(d_phase), p * np.sin(p_phase) + d * np.sin(d_phase)
    return (1 - 0.4 * z**2) * (real**2 + imaginary**2)


def draw(rng: np.random.Generator, signal: float = 1.0, is_small: bool = False) -> Problem:
    count = int(log_uniform(rng, 100, 200) if is_small else log_uniform(rng, 250, 1200))
    impurity = rng.uniform(0.01, 0.1)

    def density(z, *waves):
        area = (WEIGHTS * intensity(NODES, *waves)).sum(axis=-1, keepdims=True)
        return (1 - impurity) * intensity(z, *waves) / area + impurity / 2

    truth = {"d_wave": signal * log_uniform(rng, 0.4, 2), "p_wave": log_uniform(rng, 0.3, 2)}
    truth |= {"d_phase": rng.uniform(-np.pi, np.pi), "p_phase": rng.uniform(-np.pi, np.pi)}
    start = {"d_wave": log_uniform(rng, 0.1, 1), "p_wave": 1, "d_phase": rng.choice([0, 1]), "p_phase": 0}
    tried = rng.uniform(-1, 1, 30 * count)
    heights = density(tried, *truth.values())
    cosines = tried[rng.uniform(0, 1.01 * heights.max(), len(tried)) < heights][:count]
    guesses = rng.uniform([0.05, 0.05, -np.pi, 0], [3, 3, np.pi, np.pi], (200, 4))

    def nll(*waves):
        return -np.log(density(cosines, *waves)).sum(axis=1)

    def starts():
        return guesses[np.argsort(nll(*guesses.T[:, :, None]))[:8]]

    define = {
        "p": "p_wave * sqrt(3) * z",
        "d": "d_wave * sqrt(5) * (1.5 * z**2 - 0.5)",
        "real": "1 + p * cos(p_phase) + d * cos(d_phase)",
        "imaginary": "p * sin(p_phase) + d * sin(d_phase)",
    }
    waves = {"formula": "(1 - 0.4 * z**2) * (real**2 + imaginary**2)"}
    channel = {
        "kind": "unbinned",
        "observable": "z",
        "extended": False,
        "data": cosines.tolist(),
        "signal": {"waves": {"yield": 1 - impurity, "shape": waves}},
        "background": {"combinatorial": {"yield": impurity, "shape": "uniform"}},
    }
    spec = spec_of(start, BOUNDS, observables={"z": {"range": [-1, 1]}}, define=define, channels={"angles": channel})
    return Problem(spec, truth, nll, starts, BOUNDS)
