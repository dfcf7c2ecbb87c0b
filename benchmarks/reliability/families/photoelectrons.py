"""The charge spectrum of a photomultiplier: a comb of peaks, which also fits at other gains or shifted by a tooth."""

import numpy as np
from family import Problem, bin_shares, log_uniform, poisson_nll, spec_of, valleys
from scipy.special import factorial, ndtr

IS_LATE = True
RANGE = (0.0, 160.0)
PEAKS = np.arange(10)
BOUNDS = {"light": (0, 5), "pedestal": (0, 50), "gain": (5, 50), "noise": (0.5, 10), "spread": (0.1, 15)}
BOUNDS["pulses"] = (0, np.inf)


def draw(rng: np.random.Generator, signal: float = 1.0, is_small: bool = False) -> Problem:
    edges = np.linspace(*RANGE, 41 if is_small else 81)

    def rates(light, pedestal, gain, noise, spread, pulses):
        below = sum(
            light**n / factorial(n) * ndtr((edges - pedestal - n * gain) / np.sqrt(noise**2 + n * spread**2))
            for n in PEAKS
        )
        return pulses * bin_shares(below)

    gain = rng.uniform(12, 28)
    truth = {"light": signal * log_uniform(rng, 0.4, 3), "pedestal": rng.uniform(15, 35), "gain": gain}
    truth |= {"noise": rng.uniform(2, 3.5), "spread": gain * rng.uniform(0.06, 0.25)}
    truth["pulses"] = log_uniform(rng, 300, 1000 if is_small else 20000)
    counts = rng.poisson(rates(**truth))
    start = {"light": 1, "pedestal": rng.uniform(15, 35), "gain": log_uniform(rng, 10, 35), "noise": 3, "spread": 3}
    start["pulses"] = counts.sum()

    def nll(*point):
        return poisson_nll(counts, rates(*point) + 1e-300)

    def starts():
        """Scan the pedestal and the gain. The mean charge then gives the light."""
        mean = counts @ (edges[1:] + edges[:-1]) / (2 * counts.sum())
        pedestals, gains = np.meshgrid(np.linspace(4, 46, 15), np.geomspace(5, 50, 32))
        lights = np.clip((mean - pedestals) / gains, 0.01, 5)
        points = np.dstack(np.broadcast_arrays(lights, pedestals, gains, 3, 0.15 * gains, counts.sum()))
        depths = nll(*points.reshape(-1, 6).T[:, :, None]).reshape(gains.shape)
        return [points[at, depths[at].argmin()] for at in valleys(depths.min(axis=1), 3)]

    define = {f"width_{n}": f"sqrt(noise**2 + {n} * spread**2)" for n in PEAKS}
    weights = ["1", *(f"light**{n} / {factorial(n, exact=True)}" for n in PEAKS[1:].tolist())]
    comb = " + ".join(
        f"{weight} / width_{n} * exp(-0.5 * ((charge - pedestal - {n} * gain) / width_{n})**2)"
        for n, weight in enumerate(weights)
    )
    channel = {
        "kind": "binned",
        "observable": "charge",
        "bins": len(counts),
        "data": counts.tolist(),
        "signal": {"flashes": {"yield": "pulses", "shape": {"formula": comb}}},
    }
    observables = {"charge": {"range": list(RANGE)}}
    spec = spec_of(start, BOUNDS, observables=observables, define=define, channels={"spectrum": channel})
    return Problem(spec, truth, nll, starts, BOUNDS)
