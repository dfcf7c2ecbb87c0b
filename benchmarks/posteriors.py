"""What the Bayesian jobs share: a spectrum with ten parameters, and the measure of a sampler's work."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

EFFECTIVE_SAMPLES = 10_000  # of the worst parameter, to which each sampler's CPU time is scaled
EVIDENCE_ERROR = 0.05  # likewise
HIGHEST_FACTOR = 10.0  # pyhf's default bound of a free factor, which gives every contender the same flat prior

ENERGIES = np.arange(0.5, 60)
LINES = {f"line_{k}": 6.0 * k + 3 for k in range(1, 9)}  # their places; each has a width of 2.5 bins
RANGES = {"level": (0.0, 500.0), "slope": (0.0, 0.2)} | dict.fromkeys(LINES, (0.0, 200.0))  # of the flat priors
_PEAKS = np.exp(-0.5 * ((ENERGIES - np.array(list(LINES.values()))[:, None]) / 2.5) ** 2)


def spectrum(values: Any) -> Any:
    return values[0] * np.exp(-values[1] * ENERGIES) + values[2:] @ _PEAKS


COUNTS = np.random.default_rng(3).poisson(spectrum(np.array([120, 0.03, 40, 5, 25, 0, 60, 10, 3, 30])))


def spectrum_spec() -> dict[str, Any]:
    lines = {name: {"template": peak.tolist(), "scale": name} for name, peak in zip(LINES, _PEAKS, strict=True)}
    continuum = {"continuum": {"template": "level * exp(-slope * energy)"}}
    return {
        "likespec": 1,
        "parameters": {name: {"value": high / 4, "min": low, "max": high} for name, (low, high) in RANGES.items()},
        "define": {"energy": ENERGIES.tolist()},
        "channels": {"spectrum": {"kind": "binned", "data": COUNTS.tolist(), "signal": lines, "background": continuum}},
    }


def share_of_evidence(answer: Mapping[str, Any]) -> float:
    """Errors fall as the root of the work. A smaller one than was asked for earns nothing."""
    return min((EVIDENCE_ERROR / answer["error"]) ** 2, 1)


def share_of_samples(answer: dict[str, Any]) -> float:
    """Replaces the `draws` of an answer, each (chains, draws), by what is compared. The bulk ESS is ArviZ's."""
    try:
        from arviz import ess
    except ImportError:
        from arviz_stats.base import array_stats

        ess = array_stats.ess
    draws = {name: np.asarray(values) for name, values in answer.pop("draws").items() if np.ptp(values)}
    sizes = {name: float(ess(values, method="bulk")) for name, values in draws.items()}
    poi = draws[answer["poi"]]
    answer |= {"mean": poi.mean(), "error": poi.std() / math.sqrt(sizes[answer["poi"]]), "ess": min(sizes.values())}
    return answer["ess"] / EFFECTIVE_SAMPLES
