"""Two appearance counts and a disappearance spectrum, with the degeneracies of octant, mass ordering and CP phase."""

import itertools

import numpy as np
from family import Problem, log_uniform, poisson_nll, spec_of

IS_LATE = True
BOUNDS = {"mixing": (0, 1), "octant": (0.3, 0.7), "splitting": (-5, 5)}
PHASE, MATTER, SOLAR = 1.026, 0.23, 0.035  # at 810 km: the phase of 0.001 eV² at 1 GeV, of matter, the solar amplitude
PEAK, FLUX_ERROR = 2.0, 0.08
BEAMS = {"neutrinos": 1, "antineutrinos": -1}


def draw(rng: np.random.Generator, signal: float = 1.0, is_small: bool = False) -> Problem:
    """`mixing` is sin 2θ₁₃, `octant` is sin² θ₂₃, and `splitting` is Δm² in 0.001 eV², with its sign."""
    energy = np.linspace(0.8, 3.6, 10 if is_small else int(rng.integers(12, 30)))
    exposure, profile = log_uniform(rng, 600, 20000), np.exp(-0.5 * ((energy - PEAK) / 0.6) ** 2)
    muons, signs = exposure * profile / profile.sum(), np.array(list(BEAMS.values()))
    exposures = exposure * np.array([1, rng.uniform(0.3, 0.8)])
    backgrounds = np.concatenate([0.012 * exposures, 0.02 * muons])

    def rates(mixing, delta, octant, splitting, flux):
        phase = PHASE * splitting / PEAK
        leading = mixing * np.sqrt(octant) * phase * np.sinc((phase - signs * MATTER) / np.pi)
        solar = SOLAR * np.sqrt(1 - octant)
        appearing = np.abs(leading * np.exp(1j * (phase + signs * delta)) + solar) ** 2
        surviving = 1 - 4 * octant * (1 - octant) * np.sin(PHASE * splitting / energy) ** 2
        return flux * np.concatenate([exposures * appearing, muons * surviving], axis=-1) + backgrounds

    truth = {"mixing": signal * rng.uniform(0.2, 0.4), "delta": rng.uniform(-np.pi, np.pi)}
    truth |= {"octant": rng.uniform(0.38, 0.62), "splitting": rng.choice([-1, 1]) * rng.uniform(2, 3), "flux": 1.0}
    start = {"mixing": rng.uniform(0.1, 0.5), "delta": 0, "octant": 0.5, "splitting": rng.uniform(1.5, 3.5)}
    counts, measured_flux = rng.poisson(rates(**truth)), rng.normal(1, FLUX_ERROR)

    def nll(*point):
        return poisson_nll(counts, rates(*point)) + 0.5 * ((point[-1][:, 0] - measured_flux) / FLUX_ERROR) ** 2

    def starts():
        """Each ordering, octant and half of the phase's circle."""
        size = abs(truth["splitting"])
        return itertools.product([0.3], [-1.5, 1.5], [0.42, 0.58], [-size, size], [1])

    define = {"energy": energy.tolist(), "muons": muons.tolist(), "phase": f"{PHASE} * splitting / {PEAK}"}
    define["solar"] = f"{SOLAR} * sqrt(1 - octant)"
    channels = {}
    for at, (beam, sign) in enumerate(BEAMS.items()):
        leading, shifted = f"leading_{beam}", f"(phase - {sign * MATTER})"
        define[leading] = f"mixing * sqrt(octant) * phase * sin({shifted}) / {shifted}"
        chance = f"{leading}**2 + solar**2 + 2 * {leading} * solar * cos(phase + {sign} * delta)"
        channels[beam] = {
            "kind": "counting",
            "data": int(counts[at]),
            "signal": {"appearing": {"yield": f"flux * {exposures[at]} * ({chance})"}},
            "background": {"intrinsic": {"yield": float(backgrounds[at])}},
        }
    survival = f"1 - 4 * octant * (1 - octant) * sin({PHASE} * splitting / energy)**2"
    channels["disappearance"] = {
        "kind": "binned",
        "data": counts[2:].tolist(),
        "signal": {"surviving": {"template": f"flux * muons * ({survival})"}},
        "background": {"neutral_currents": {"template": backgrounds[2:].tolist()}},
    }
    nuisances = {"flux": {"normal": {"mean": measured_flux, "sigma": FLUX_ERROR}}}
    spec = spec_of(start, BOUNDS, nuisances=nuisances, define=define, channels=channels)
    return Problem(spec, truth, nll, starts, BOUNDS)
