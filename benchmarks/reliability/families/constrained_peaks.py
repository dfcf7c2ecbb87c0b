"""A binned peak whose place has a constraint term, of half its width to twenty times that."""

import numpy as np
from family import Problem, bin_shares, log_uniform, mixture_fits, poisson_nll, spec_of, valleys
from scipy.special import ndtr

BOUNDS = {"n_sig": (0, np.inf), "n_bkg": (0, np.inf)}


def draw(rng: np.random.Generator, signal: float = 1.0, is_small: bool = False) -> Problem:
    edges = np.linspace(100, 160, 31 if is_small else 81)
    n_bkg, slope = log_uniform(rng, 300, 1e5), -rng.uniform(0.005, 0.05)
    place, sigma = rng.uniform(112, 148), rng.uniform(1.5 if is_small else 0.5, 2.5)
    spread = min(sigma * log_uniform(rng, 0.5, 20), 12)
    measured = rng.normal(place, spread)
    n_sig = 10 + rng.uniform(3, 12) * np.sqrt(n_bkg * 3.5 * sigma / 60)

    def shapes(place, slope):
        return bin_shares(ndtr((edges - place) / sigma)), bin_shares(np.exp(slope * (edges - 130)))

    counts = rng.poisson(np.dot([signal * n_sig, n_bkg], shapes(place, slope)))
    truth = {"n_sig": signal * n_sig, "n_bkg": n_bkg, "slope": slope, "place": place}
    start = {"n_sig": n_sig * log_uniform(rng, 0.05, 5), "n_bkg": n_bkg * log_uniform(rng, 0.3, 3)}
    start["slope"] = rng.uniform(-0.08, 0.02)
    channel = {
        "kind": "binned",
        "observable": "mass",
        "bins": len(counts),
        "data": counts.tolist(),
        "signal": {"peak": {"yield": "n_sig", "shape": {"normal": {"mean": "place", "sigma": sigma}}}},
        "background": {"continuum": {"yield": "n_bkg", "shape": {"exponential": {"slope": "slope"}}}},
    }

    def nll(n_sig, n_bkg, slope, place):
        peak, continuum = shapes(place, slope)
        return poisson_nll(counts, n_sig * peak + n_bkg * continuum) + 0.5 * ((place[:, 0] - measured) / spread) ** 2

    def starts():
        places = np.arange(100, 160, sigma / 3)
        shares, depths = mixture_fits(np.divide(*shapes(places[:, None], slope)), counts)
        for at in valleys(depths + 0.5 * ((places - measured) / spread) ** 2, 4):
            yield shares[at] * counts.sum(), (1 - shares[at]) * counts.sum(), slope, places[at]

    nuisances = {"place": {"normal": {"mean": measured, "sigma": spread}}}
    observables = {"mass": {"range": [100, 160]}}
    spec = spec_of(start, BOUNDS, nuisances=nuisances, observables=observables, channels={"spectrum": channel})
    return Problem(spec, truth, nll, starts, BOUNDS)
