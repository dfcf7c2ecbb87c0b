"""Excitations out of so many shots against the detuning of a square pulse, whose line has side lobes and may split."""

import numpy as np
from family import Problem, log_uniform, spec_of, valleys
from scipy.special import xlogy

BOUNDS = {"contrast": (0, 1), "centre": (-6, 6), "rabi": (0.1, 3), "dark": (0, 0.5)}


def draw(rng: np.random.Generator, signal: float = 1.0, is_small: bool = False) -> Problem:
    """Frequencies are in units of the inverse length of the pulse, so a Rabi frequency of 0.5 inverts the atom."""
    detuning = np.linspace(-6, 6, 31 if is_small else int(rng.integers(41, 120)))
    shots = int(log_uniform(rng, 20, 300))

    def line(centre, rabi):
        square = rabi**2 + (detuning - centre) ** 2
        return rabi**2 / square * np.sin(np.pi * np.sqrt(square)) ** 2

    def chance(contrast, centre, rabi, dark):
        return dark + (1 - dark) * contrast * line(centre, rabi)

    truth = {"contrast": signal * rng.uniform(0.4, 0.95), "centre": rng.uniform(-4, 4)}
    truth |= {"rabi": log_uniform(rng, 0.3, 2.5), "dark": rng.uniform(0.01, 0.1)}
    start = {"contrast": rng.uniform(0.5, 0.9), "centre": 0, "rabi": log_uniform(rng, 0.3, 1.5), "dark": 0.05}
    excited = rng.binomial(shots, chance(**truth))

    def nll(*point):
        p = chance(*point)
        return -(xlogy(excited, p) + xlogy(shots - excited, 1 - p)).sum(axis=1)

    def starts():
        centres = np.linspace(-6, 6, 161)
        best = []
        for rabi in np.linspace(0.1, 3, 40):
            lines = line(centres[:, None], rabi)
            centred = lines - lines.mean(axis=1, keepdims=True)
            heights = np.clip(centred @ excited / shots / (centred**2).sum(axis=1), 0.01, 0.99)
            darks = np.clip(excited.mean() / shots - heights * lines.mean(axis=1), 0.005, 0.5)
            points = np.column_stack(np.broadcast_arrays(np.minimum(heights / (1 - darks), 0.99), centres, rabi, darks))
            best.append(points[np.argmin(nll(*points.T[:, :, None]))])
        points = np.array(best)
        return points[valleys(nll(*points.T[:, :, None]), 4)]

    channel = {
        "kind": "binomial",
        "data": {"columns": {"detuning": detuning.tolist(), "excited": excited.tolist()}},
        "passed": "excited",
        "trials": shots,
        "model": "dark + (1 - dark) * contrast * (rabi / flopping * sin(pi * flopping))**2",
    }
    define = {"flopping": "sqrt(rabi**2 + (detuning - centre)**2)"}
    return Problem(spec_of(start, BOUNDS, define=define, channels={"line": channel}), truth, nll, starts, BOUNDS)
