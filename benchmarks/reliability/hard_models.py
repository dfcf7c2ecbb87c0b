"""Seeded random models that are hard to fit."""

import numpy as np


def template_workspace(seed: int) -> dict:
    """A pyhf workspace with strong, one-sided and conflicting systematics, and sparse bins."""
    rng = np.random.default_rng([1, seed])
    nuisances = [f"sys{i}" for i in range(rng.integers(3, 13))]
    truth = dict(zip(nuisances, rng.normal(0, 1, len(nuisances)), strict=True))
    channels, observations = [], []
    for c in range(rng.integers(1, 4)):
        bins, size = int(rng.integers(2, 9)), 10 ** rng.uniform(0, 3)
        samples, expected = [], np.zeros(bins)
        for s in range(rng.integers(2, 5)):
            nominal = size * rng.uniform(0.2, 1) * np.exp(-rng.uniform(0, 5) * np.linspace(0, 1, bins))
            modifiers = [
                {"name": f"stat{c}", "type": "staterror", "data": (nominal * rng.uniform(0.02, 0.3, bins)).tolist()}
            ]
            if s == 0:
                nominal, modifiers = 0.3 * nominal[::-1], [{"name": "mu", "type": "normfactor", "data": None}]
            true = nominal.copy()
            for name in nuisances:
                # Each channel is generated with its own value of a nuisance, so that the channels conflict.
                theta = truth[name] + rng.normal(0, 0.7)
                if rng.random() < 0.35:
                    up, down = np.exp(_sides(rng, rng.normal(0, 0.25)))
                    modifiers.append({"name": name, "type": "normsys", "data": {"hi": up, "lo": down}})
                    true *= (up if theta > 0 else down) ** abs(theta)
                if rng.random() < 0.3:
                    up, down = np.exp(
                        _sides(rng, rng.normal(0, 0.2) * np.linspace(-1, 1, bins) + rng.normal(0, 0.08, bins))
                    )
                    sides = {"hi_data": (nominal * up).tolist(), "lo_data": (nominal * down).tolist()}
                    modifiers.append({"name": name, "type": "histosys", "data": sides})
                    true *= (up if theta > 0 else down) ** abs(theta)
            samples.append({"name": f"sample{s}", "data": nominal.tolist(), "modifiers": modifiers})
            expected += true
        channels.append({"name": f"channel{c}", "samples": samples})
        observations.append({"name": f"channel{c}", "data": rng.poisson(expected).tolist()})
    config = {"poi": "mu", "parameters": [{"name": "mu", "bounds": [[0, 100]]}]}
    return {
        "channels": channels,
        "observations": observations,
        "measurements": [{"name": "m", "config": config}],
        "version": "1.0.0",
    }


def _sides(rng: np.random.Generator, shift: np.ndarray | float) -> np.ndarray:
    """Two variations in five have both sides in one direction, or only one side."""
    return np.array([shift, shift * rng.choice([-1, -0.6, -1.5, 0, 0.8])])


PEAK_RANGE = (100.0, 160.0)
PEAK_BOUNDS = {"n_sig": (0, 1e6), "n_bkg": (0, 1e6), "mean": PEAK_RANGE, "sigma": (0.3, 30), "slope": (-1, 1)}


def peak_problem(seed: int) -> tuple[np.ndarray, dict[str, float]]:
    """Events of a normal peak on an exponential, and starting values that are far off."""
    rng = np.random.default_rng([2, seed])
    low, high = PEAK_RANGE
    n_bkg, mean, sigma, slope = (
        10 ** rng.uniform(2, 3.7),
        rng.uniform(108, 152),
        rng.uniform(0.7, 4),
        -rng.uniform(0.005, 0.06),
    )
    n_sig = 10 + rng.uniform(3, 25) * np.sqrt(n_bkg * 3.5 * sigma / (high - low))
    continuum = low + np.log1p(rng.random(rng.poisson(n_bkg)) * np.expm1(slope * (high - low))) / slope
    events = np.concatenate([continuum, rng.normal(mean, sigma, rng.poisson(n_sig))])
    start = {
        "n_sig": n_sig * 10 ** rng.uniform(-1.5, 1),
        "n_bkg": n_bkg * 10 ** rng.uniform(-1, 1),
        "mean": float(np.clip(mean + sigma * rng.uniform(-6, 6), low + 1, high - 1)),
        "sigma": float(np.clip(sigma * 10 ** rng.uniform(-0.6, 0.6), 0.31, 29)),
        "slope": rng.uniform(-0.1, 0.03),
    }
    return events[(events > low) & (events < high)], start


def peak_spec(seed: int) -> dict:
    events, start = peak_problem(seed)
    channel = {
        "kind": "unbinned",
        "observable": "mass",
        "data": events,
        "signal": {"peak": {"yield": "n_sig", "shape": {"normal": {"mean": "mean", "sigma": "sigma"}}}},
        "background": {"continuum": {"yield": "n_bkg", "shape": {"exponential": {"slope": "slope"}}}},
    }
    return {
        "likespec": 1,
        "observables": {"mass": {"range": list(PEAK_RANGE)}},
        "parameters": {
            name: {"value": start[name], "min": low, "max": high} for name, (low, high) in PEAK_BOUNDS.items()
        },
        "channels": {"sample": channel},
    }
