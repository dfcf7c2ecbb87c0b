"""Events of a peak whose place is free in both of two observables, and which starts anywhere."""

import numpy as np
from family import (
    Problem,
    exponential_events,
    exponential_pdf,
    log_uniform,
    mixture_fits,
    normal_events,
    normal_pdf,
    spec_of,
    valleys,
)

RANGE = (0.0, 10.0)
BOUNDS = {"n_sig": (0, np.inf), "n_bkg": (0, np.inf), "x0": (0.5, 9.5), "y0": (0.5, 9.5)}


def draw(rng: np.random.Generator, signal: float = 1.0, is_small: bool = False) -> Problem:
    n_bkg, slope = log_uniform(rng, 60, 100 if is_small else 600), -rng.uniform(0.05, 0.3)
    (x0, y0), (width, height) = rng.uniform(1, 9, 2), rng.uniform(0.8 if is_small else 0.25, 1.2, 2).tolist()
    n_sig = 6 + rng.uniform(3, 10) * np.sqrt(n_bkg * 4 * np.pi * width * height / 100)
    count, continuum = rng.poisson(signal * n_sig), exponential_events(rng, n_bkg, slope, *RANGE)
    x = np.concatenate([continuum, normal_events(rng, count, x0, width, *RANGE)])
    y = np.concatenate([rng.uniform(*RANGE, len(continuum)), normal_events(rng, count, y0, height, *RANGE)])
    truth = {"n_sig": signal * n_sig, "n_bkg": n_bkg, "x0": x0, "y0": y0, "slope": slope}
    start = {"n_sig": n_sig * log_uniform(rng, 0.1, 5), "n_bkg": n_bkg * log_uniform(rng, 0.3, 3)}
    start |= {"x0": rng.uniform(1, 9), "y0": rng.uniform(1, 9), "slope": rng.uniform(-0.5, 0.1)}
    peak = {"x": {"normal": {"mean": "x0", "sigma": width}}, "y": {"normal": {"mean": "y0", "sigma": height}}}
    smooth = {"x": {"exponential": {"slope": "slope"}}, "y": "uniform"}
    channel = {
        "kind": "unbinned",
        "observable": ["x", "y"],
        "data": {"columns": {"x": x.tolist(), "y": y.tolist()}},
        "signal": {"peak": {"yield": "n_sig", "shape": {"product": peak}}},
        "background": {"continuum": {"yield": "n_bkg", "shape": {"product": smooth}}},
    }

    def pdfs(x0, y0, slope):
        return normal_pdf(x, x0, width, *RANGE) * normal_pdf(y, y0, height, *RANGE), exponential_pdf(
            x, slope, *RANGE
        ) / 10

    def nll(n_sig, n_bkg, x0, y0, slope):
        of_signal, of_background = pdfs(x0, y0, slope)
        return (n_sig + n_bkg)[:, 0] - np.log(n_sig * of_signal + n_bkg * of_background).sum(axis=1)

    def starts():
        along, across = (np.linspace(0.5, 9.5, int(12 / size)) for size in (width, height))
        shares, depths = np.array(
            [mixture_fits(np.divide(*pdfs(at, across[:, None], slope))) for at in along]
        ).swapaxes(0, 1)
        for i in valleys(depths.min(axis=1), 3):
            for j in valleys(depths[i], 2):
                yield shares[i, j] * len(x), (1 - shares[i, j]) * len(x), along[i], across[j], slope

    observables = {name: {"range": list(RANGE)} for name in "xy"}
    spec = spec_of(start, BOUNDS, observables=observables, channels={"sample": channel})
    return Problem(spec, truth, nll, starts, BOUNDS)
