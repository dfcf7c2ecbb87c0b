"""Seeded inputs, written as files that every contender reads. Each function returns the task's arguments."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from models import MASS_RANGE, MIXING_RANGE, TIME_RANGE

SIGNAL_SHARE = 0.3


def _peak(shape: str, size: int, random: np.random.Generator) -> np.ndarray:
    from scipy.stats import crystalball

    if shape == "crystal_ball":
        return crystalball.rvs(1.2, 4.0, loc=125.0, scale=2.0, size=size, random_state=random)
    natural = 1.25 * random.standard_cauchy(size) if shape == "voigt" else 0.0
    return random.normal(125.0, 2.0, size) + natural


def _first_inside(values: np.ndarray, limits: tuple[float, float], size: int) -> np.ndarray:
    return values[(values > limits[0]) & (values < limits[1])][:size]


def events(folder: Path, shape: str, size: int, parquet: bool = False) -> dict[str, Any]:
    """Events of a peak on an exponential, or of a smeared decay. NextStat reads the Parquet copy."""
    random = np.random.default_rng(size)
    if shape == "decay":
        x = _first_inside(random.exponential(1.5, 2 * size) + random.normal(0.0, 0.3, 2 * size), TIME_RANGE, size)
    else:
        signal = round(SIGNAL_SHARE * size)
        peak = _first_inside(_peak(shape, 2 * signal, random), MASS_RANGE, signal)
        continuum = _first_inside(MASS_RANGE[0] + random.exponential(1 / 0.03, size), MASS_RANGE, size - signal)
        x = random.permutation(np.concatenate([peak, continuum]))
    file = folder / f"{shape}_{size}.npy"
    np.save(file, x)
    if parquet:
        import pyarrow.parquet

        pyarrow.parquet.write_table(pyarrow.table({"x": x}), file.with_suffix(".parquet"))
    return {"events": str(file), "shape": shape}


def tagged_decays(folder: Path, size: int) -> dict[str, Any]:
    """Rows t, tag and dt of a fast oscillation, in which each event has an estimate dt of its own resolution."""
    random = np.random.default_rng(size)
    t, dt = random.exponential(1.5, 2 * size), 0.02 + random.gamma(4, 0.006, 2 * size)
    tag = np.where(2 * random.random(2 * size) < 1 + 0.4 * np.cos(17.77 * t), 1.0, -1.0)
    rows = np.array([t + random.normal(0.0, 1.1 * dt), tag, dt])
    np.save(file := folder / f"decays_{size}.npy", rows[:, np.digitize(rows[0], MIXING_RANGE) == 1][:, :size])
    return {"events": str(file)}


def points(folder: Path, size: int) -> dict[str, Any]:
    """Rows x, y and sigma of measurements along a falling exponential with an offset."""
    x = np.linspace(0.0, 10.0, size)
    sigma = 0.1 + 0.02 * x
    file = folder / f"points_{size}.npy"
    np.save(file, [x, np.random.default_rng(size).normal(10.0 * np.exp(-0.7 * x) + 1.0, sigma), sigma])
    return {"points": str(file)}


def _modifier(name: str, kind: str, data: object = None) -> dict[str, Any]:
    return {"name": name, "type": kind, "data": data}


def _rounded(counts: np.ndarray) -> list[float]:
    return np.round(counts, 3).tolist()


def templates(folder: Path, bins: int, systematics: int) -> dict[str, Any]:
    """A pyhf workspace: a signal and four backgrounds, a simulation nuisance per bin, and two-sided systematics."""
    random = np.random.default_rng(bins)
    x = np.linspace(0.0, 1.0, bins)
    signal = 20.0 * np.exp(-0.5 * ((x - 0.5) / 0.05) ** 2) + 0.01
    backgrounds = [100.0 * np.exp(-slope * x) for slope in (0.0, 1.0, 2.0, 3.0)]
    samples = [{"name": "signal", "data": _rounded(signal), "modifiers": [_modifier("mu", "normfactor")]}]
    for index, counts in enumerate(backgrounds):
        modifiers = [_modifier("staterror_spectrum", "staterror", _rounded(0.5 * np.sqrt(counts)))]
        for number in range(index, systematics, len(backgrounds)):
            wave = 0.02 * np.cos(random.uniform(1.0, 30.0) * x + random.uniform(0.0, 2 * np.pi))
            shapes = {"hi_data": _rounded(counts * (1 + wave)), "lo_data": _rounded(counts * (1 - 0.8 * wave))}
            modifiers.append(_modifier(f"s{number}", "histosys", shapes))
            modifiers.append(_modifier(f"s{number}", "normsys", {"hi": 1.01, "lo": 0.992}))
        samples.append({"name": f"background{index}", "data": _rounded(counts), "modifiers": modifiers})
    workspace = {
        "channels": [{"name": "spectrum", "samples": samples}],
        "observations": [{"name": "spectrum", "data": random.poisson(signal + sum(backgrounds)).tolist()}],
        "measurements": [{"name": "strength", "config": {"poi": "mu", "parameters": []}}],
        "version": "1.0.0",
    }
    file = folder / f"templates_{bins}.json"
    file.write_text(json.dumps(workspace))
    return {"model": str(file)}
