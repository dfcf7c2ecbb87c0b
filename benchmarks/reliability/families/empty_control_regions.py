"""Counts whose backgrounds come from control regions that expect so little that they are often empty."""

import numpy as np
from family import Problem, log_uniform, poisson_nll, spec_of


def draw(rng: np.random.Generator, signal: float = 1.0, is_small: bool = False) -> Problem:
    size = 1 if is_small else int(rng.integers(1, 5))
    efficiencies, transfers = rng.uniform(1, 3, size), np.array([log_uniform(rng, 0.3, 5) for _ in range(size)])
    names = [f"b{i}" for i in range(size)]
    truth = {"mu": signal * rng.uniform(0.3, 3)} | {
        n: log_uniform(rng, 0.1, 3) / t for n, t in zip(names, transfers, strict=True)
    }
    start, bounds = {name: log_uniform(rng, 0.01, 100) for name in truth}, dict.fromkeys(truth, (0, np.inf))

    def rates(mu, *backgrounds):
        return np.hstack([mu * efficiencies + np.hstack(backgrounds), transfers * np.hstack(backgrounds)])

    counts, scattered, channels = rng.poisson(rates(*truth.values())), rng.uniform(0.1, 3, (3, 1 + size)), {}
    for i, name in enumerate(names):
        parts = {"signal": {"s": {"yield": f"{efficiencies[i]} * mu"}}, "background": {"b": {"yield": name}}}
        channels[f"search{i}"] = {"kind": "counting", "data": int(counts[i]), **parts}
        control = {"b": {"yield": f"{transfers[i]} * {name}"}}
        channels[f"control{i}"] = {"kind": "counting", "data": int(counts[size + i]), "background": control}
    spec = spec_of(start, bounds, channels=channels)
    return Problem(
        spec, truth, lambda *point: poisson_nll(counts, rates(*point)), lambda: scattered, bounds, "significance"
    )
