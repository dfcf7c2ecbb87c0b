"""Counts in an energy scan, where a resonance of free mass and width interferes with the continuum at a free phase."""

import numpy as np
from family import Problem, linear_fits, log_uniform, poisson_nll, spec_of, valleys

RANGE = LOW, HIGH = (4.0, 4.6)
BOUNDS = {"amplitude": (0, np.inf), "mass": RANGE, "width": (0.01, 0.3), "level": (0, np.inf)}


def draw(rng: np.random.Generator, signal: float = 1.0, is_small: bool = False) -> Problem:
    energy = np.linspace(*RANGE, 25 if is_small else int(rng.integers(40, 100)))
    level, width = log_uniform(rng, 30, 3000), log_uniform(rng, 0.05 if is_small else 0.02, 0.12)
    beam, falling = level * rng.uniform(0.05, 0.3), (LOW / energy) ** 2
    amplitude = log_uniform(rng, 5, 30) / np.sqrt(2 * np.pi * level * width / (energy[1] - LOW))

    def rates(amplitude, phase, mass, width, level):
        resonance = amplitude * np.exp(1j * phase) / (2 * (energy - mass) / width + 1j)
        return level * falling * np.abs(1 + resonance) ** 2 + beam

    truth = {"amplitude": signal * amplitude, "phase": rng.uniform(-np.pi, np.pi), "mass": rng.uniform(4.08, 4.52)}
    truth |= {"width": width, "level": level}
    start = {"amplitude": log_uniform(rng, 0.1, 1), "phase": 0, "mass": rng.uniform(4.1, 4.5), "width": 0.05}
    start["level"] = level * log_uniform(rng, 0.5, 2)
    counts = rng.poisson(rates(**truth))

    def starts():
        """At a given mass and width the rates are linear in a constant, an even and an odd line shape."""
        errors = np.sqrt(counts + 1)
        for trial in (0.01, 0.025, 0.06, 0.15, 0.3):
            masses = np.linspace(*RANGE, int(2.4 / trial) + 1)
            z = 2 * (energy - masses[:, None]) / trial
            bases = np.dstack([z**0, 1 / (1 + z**2), z / (1 + z**2)]) * (falling / errors)[:, None]
            coefficients, depths = linear_fits(bases, (counts - beam) / errors)
            for at in valleys(depths, 2 if trial < 0.02 else 1):
                constant, even, odd = coefficients[at]
                real = odd / (2 * constant)
                imaginary = np.sqrt(max(1 + even / constant - real**2, 0.01)) - 1
                yield np.hypot(real, imaginary), np.arctan2(imaginary, real), masses[at], trial, constant

    define = {
        "energy": energy.tolist(),
        "z": "2 * (energy - mass) / width",
        "line": "1 + (amplitude**2 + 2 * amplitude * (z * cos(phase) + sin(phase))) / (1 + z**2)",
    }
    channel = {
        "kind": "binned",
        "data": counts.tolist(),
        "signal": {"hadrons": {"template": f"level * ({LOW} / energy)**2 * line"}},
        "background": {"beam": {"template": [beam] * len(energy)}},
    }
    spec = spec_of(start, BOUNDS, define=define, channels={"scan": channel})
    return Problem(spec, truth, lambda *point: poisson_nll(counts, rates(*point)), starts, BOUNDS)
