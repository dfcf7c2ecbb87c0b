"""Events of a normal peak of free place and width on an exponential, from starting values that are far off."""

import numpy as np
from family import (
    Problem,
    bin_shares,
    exponential_events,
    exponential_pdf,
    log_uniform,
    mixture_fits,
    normal_events,
    normal_pdf,
    spec_of,
    valleys,
)
from scipy.special import ndtr

RANGE = LOW, HIGH = (100.0, 160.0)
BOUNDS = {"n_sig": (0, 1e6), "n_bkg": (0, 1e6), "mean": RANGE, "sigma": (0.3, 30), "slope": (-1, 1)}


def draw(rng: np.random.Generator, signal: float = 1.0, is_small: bool = False) -> Problem:
    n_bkg = log_uniform(rng, 100, 150 if is_small else 5000)
    mean, sigma, slope = rng.uniform(108, 152), rng.uniform(0.7, 4), -rng.uniform(0.005, 0.06)
    n_sig = 10 + rng.uniform(3, 25) * np.sqrt(n_bkg * 3.5 * sigma / (HIGH - LOW))
    peak = normal_events(rng, rng.poisson(signal * n_sig), mean, sigma, *RANGE)
    events = np.concatenate([exponential_events(rng, n_bkg, slope, *RANGE), peak])
    truth = {"n_sig": signal * n_sig, "n_bkg": n_bkg, "mean": mean, "sigma": sigma, "slope": slope}
    start = {
        "n_sig": n_sig * 10 ** rng.uniform(-1.5, 1),
        "n_bkg": n_bkg * 10 ** rng.uniform(-1, 1),
        "mean": np.clip(mean + sigma * rng.uniform(-6, 6), LOW + 1, HIGH - 1),
        "sigma": np.clip(sigma * 10 ** rng.uniform(-0.6, 0.6), 0.31, 29),
        "slope": rng.uniform(-0.1, 0.03),
    }
    channel = {
        "kind": "unbinned",
        "observable": "mass",
        "data": events.tolist(),
        "signal": {"peak": {"yield": "n_sig", "shape": {"normal": {"mean": "mean", "sigma": "sigma"}}}},
        "background": {"continuum": {"yield": "n_bkg", "shape": {"exponential": {"slope": "slope"}}}},
    }

    def nll(n_sig, n_bkg, mean, sigma, slope):
        density = n_sig * normal_pdf(events, mean, sigma, *RANGE) + n_bkg * exponential_pdf(events, slope, *RANGE)
        return (n_sig + n_bkg)[:, 0] - np.log(density).sum(axis=1)

    def starts():
        counts, edges = np.histogram(events, 300, RANGE)
        for width in (0.3, 0.8, 2, 5, 15):
            places = np.arange(LOW, HIGH + 1e-9, width / 2)
            ratios = bin_shares(ndtr((edges - places[:, None]) / width)) / bin_shares(np.exp(slope * edges))
            shares, depths = mixture_fits(ratios, counts)
            for at in valleys(depths, 2 if width < 1 else 1):
                yield shares[at] * len(events), (1 - shares[at]) * len(events), places[at], width, slope

    spec = spec_of(start, BOUNDS, observables={"mass": {"range": list(RANGE)}}, channels={"sample": channel})
    return Problem(spec, truth, nll, starts, BOUNDS)
