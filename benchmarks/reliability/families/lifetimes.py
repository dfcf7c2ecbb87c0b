"""Decay times of two components with free lifetimes, over flat accidentals. Each of the three can mimic another."""

import itertools

import numpy as np
from family import Problem, exponential_events, exponential_pdf, log_uniform, spec_of

RANGE = LOW, HIGH = (0.0, 20.0)
BOUNDS = dict.fromkeys(["n_fast", "n_slow", "n_flat"], (0, np.inf)) | {"tau_fast": (0.02, 5), "tau_slow": (0.5, 20)}


def draw(rng: np.random.Generator, signal: float = 1.0, is_small: bool = False) -> Problem:
    n_slow, tau_slow = log_uniform(rng, 60, 80) if is_small else log_uniform(rng, 150, 1500), rng.uniform(1.5, 6)
    n_fast, tau_fast = n_slow * log_uniform(rng, 0.2, 0.8 if is_small else 2), tau_slow / log_uniform(rng, 3, 20)
    n_flat = n_slow * log_uniform(rng, 0.03, 0.3)
    fast = exponential_events(rng, signal * n_fast, -1 / tau_fast, *RANGE)
    slow = exponential_events(rng, n_slow, -1 / tau_slow, *RANGE)
    times = np.concatenate([fast, slow, rng.uniform(*RANGE, rng.poisson(n_flat))])
    truth = {"n_fast": signal * n_fast, "n_slow": n_slow, "n_flat": n_flat, "tau_fast": tau_fast, "tau_slow": tau_slow}
    start = {name: len(times) * log_uniform(rng, 0.05, 1) for name in ("n_fast", "n_slow", "n_flat")}
    start |= {"tau_fast": log_uniform(rng, 0.05, 2), "tau_slow": log_uniform(rng, 2, 15)}

    def decay(tau):
        return exponential_pdf(times, -1 / tau, *RANGE)

    def nll(n_fast, n_slow, n_flat, tau_fast, tau_slow):
        density = n_fast * decay(tau_fast) + n_slow * decay(tau_slow) + n_flat / HIGH
        return (n_fast + n_slow + n_flat)[:, 0] - np.log(density).sum(axis=1)

    def starts():
        """Pairs of lifetimes, with yields by expectation maximisation: the best pair in each band of the shorter."""
        for band in np.geomspace(0.02, 5, 12).reshape(4, 3):
            pairs = np.array([p for p in itertools.product(band, np.geomspace(0.5, 20, 10)) if p[0] < p[1]])
            pdfs = np.stack(np.broadcast_arrays(decay(pairs[:, :1]), decay(pairs[:, 1:]), 1 / HIGH), axis=1)
            yields = np.full((len(pairs), 1, 3), len(times) / 3)
            for _ in range(40):
                yields = yields * ((1 / (yields @ pdfs)) @ pdfs.swapaxes(1, 2))
            points = np.hstack([yields[:, 0], pairs])
            yield points[np.argmin(nll(*points.T[:, :, None]))]

    channel = {
        "kind": "unbinned",
        "observable": "time",
        "data": times.tolist(),
        "signal": {"fast": {"yield": "n_fast", "shape": {"exponential": {"slope": "-1 / tau_fast"}}}},
        "background": {
            "slow": {"yield": "n_slow", "shape": {"exponential": {"slope": "-1 / tau_slow"}}},
            "accidentals": {"yield": "n_flat", "shape": "uniform"},
        },
    }
    spec = spec_of(start, BOUNDS, observables={"time": {"range": list(RANGE)}}, channels={"decays": channel})
    return Problem(spec, truth, nll, starts, BOUNDS)
