"""Similar templates with yields of at least 0, and an efficiency of at most 1. Several are truly on their bounds."""

import numpy as np
from family import Problem, log_uniform, poisson_nll, spec_of


def draw(rng: np.random.Generator, signal: float = 1.0, is_small: bool = False) -> Problem:
    size, events = 2 if is_small else int(rng.integers(2, 6)), log_uniform(rng, 10, 3000)
    x = np.linspace(0, 1, size + int(rng.integers(3, 9)))
    shapes = np.exp(-0.5 * ((x - rng.permutation(np.linspace(0, 1, size + 1))[:, None]) / rng.uniform(0.15, 0.5)) ** 2)
    shapes, known = shapes / shapes.sum(axis=1, keepdims=True), np.full(len(x), events / len(x))
    shapes[0] *= 2 * np.sqrt(events)
    yields = [f"n{i}" for i in range(size)]
    truth = {"mu": signal * rng.uniform(0.2, 3), "efficiency": rng.choice([1, 0.97])}
    truth |= {name: rng.choice([0, 0, 1, 5]) * np.sqrt(events) for name in yields}
    start = {"mu": log_uniform(rng, 0.01, 30), "efficiency": rng.uniform(0.3, 1)}
    start |= {name: rng.choice([0, 0.1, 3]) * events for name in yields}
    bounds = dict.fromkeys(truth, (0, np.inf)) | {"efficiency": (0, 1)}

    def rates(mu, efficiency, *yields):
        return efficiency * (known + mu * shapes[0]) + sum(
            n * shape for n, shape in zip(yields, shapes[1:], strict=True)
        )

    counts, calibration = rng.poisson(rates(*truth.values())), rng.normal(truth["efficiency"], 0.05)
    scattered = rng.uniform(0, 1, (3, len(truth))) * [5, 1, *[events] * size]
    others = {name: {"template": shape.tolist(), "scale": name} for name, shape in zip(yields, shapes[1:], strict=True)}
    channels = {
        "spectrum": {
            "kind": "binned",
            "data": counts.tolist(),
            "signal": {"new": {"template": shapes[0].tolist(), "scale": "mu * efficiency"}},
            "background": {"known": {"template": known.tolist(), "scale": "efficiency"}}
            | {f"source_{name}": component for name, component in others.items()},
        },
        "calibration": {"kind": "gaussian", "measured": [calibration], "model": "efficiency", "sigma": 0.05},
    }

    def nll(*point):
        return poisson_nll(counts, rates(*point)) + 0.5 * ((point[1][:, 0] - calibration) / 0.05) ** 2

    return Problem(spec_of(start, bounds, channels=channels), truth, nll, lambda: scattered, bounds, "significance")
