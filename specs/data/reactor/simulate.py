"""Writes the simulated inputs of reactor.yaml beside this script. The experiment and its spectra are invented."""

from pathlib import Path

import numpy as np
from scipy.stats import norm

HERE = Path(__file__).parent
AMPLITUDE, SPLITTING = 0.085, 2.5  # sin²2θ, and Δm² in 10⁻³ eV²
DETECTORS = {"near": (0.4, 6000, 40), "middle": (1.1, 14000, 25), "far": (1.9, 30000, 15)}
ISOTOPES = {"U235": (0.58, 0.86), "U238": (0.08, 0.95), "Pu239": (0.29, 0.76), "Pu241": (0.05, 0.82)}  # share, MeV
ENERGIES, EDGES = np.arange(1.9, 9, 0.2), np.linspace(1, 7, 13)


def spectrum(share, temperature):
    falling = (ENERGIES - 1.8) ** 1.7 * np.exp(-ENERGIES / (1.3 * temperature))
    return share * falling / falling.sum()


def response(scale):
    """The chance that a neutrino of each energy is seen in each bin of prompt energy."""
    prompt = scale * (ENERGIES - 0.78)
    return np.diff(norm.cdf(EDGES[:, None], prompt, 0.1 * np.sqrt(prompt)), axis=0)


def write(name, columns, form):
    table = np.column_stack(list(columns.values()))
    np.savetxt(HERE / name, table, fmt=form, delimiter=",", header=",".join(columns), comments="")


generator = np.random.default_rng(13)
spectra = {name: spectrum(*own) for name, own in ISOTOPES.items()}
write("spectra.csv", {"E": ENERGIES, **spectra}, "%.5g")
for name, scale in {"response": 1, "response_up": 1.01, "response_down": 0.99}.items():
    np.savetxt(HERE / f"{name}.txt", response(scale).round(5), fmt="%g")
rows = [f"{name},{','.join(map(str, own))}\n" for name, own in DETECTORS.items()]
(HERE / "detectors.csv").write_text("".join(["name,baseline,exposure,accidentals\n", *rows]))
counts = {}
for name, (baseline, exposure, accidentals) in DETECTORS.items():
    survival = 1 - AMPLITUDE * np.sin(1.267 * SPLITTING * baseline / ENERGIES) ** 2
    signal = response(1) @ (exposure / baseline**2 * sum(spectra.values()) * survival)
    counts[name] = generator.poisson(signal + accidentals / (len(EDGES) - 1))
write("counts.csv", counts, "%d")
