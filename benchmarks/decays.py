"""An angular analysis and a Dalitz plot: the models that the contenders share, and their seeded events."""

from pathlib import Path
from typing import Any

import numpy as np

ANGLES = {"cl": (-1.0, 1.0), "ck": (-1.0, 1.0), "phi": (-np.pi, np.pi)}
COEFFICIENTS = {"FL": 0.6, "S3": -0.03, "S4": -0.08, "S5": -0.1, "AFB": 0.05, "S7": 0.02, "S8": 0.04, "S9": -0.03}
ANGULAR_START = dict.fromkeys(COEFFICIENTS, 0.0) | {"FL": 0.5}
# The functions of the angles that 1 − FL, FL and the other coefficients multiply, as a factor for each angle.
ANGULAR_TERMS = {
    "FT": ("(1 + cl*cl) / 2", "1 - ck*ck", "1"),
    "FL": ("1 - cl*cl", "2 * ck*ck", "1"),
    "S3": ("1 - cl*cl", "1 - ck*ck", "cos(2 * phi)"),
    "S4": ("2 * cl * sqrt(1 - cl*cl)", "2 * ck * sqrt(1 - ck*ck)", "cos(phi)"),
    "S5": ("sqrt(1 - cl*cl)", "2 * ck * sqrt(1 - ck*ck)", "cos(phi)"),
    "AFB": ("4 * cl / 3", "1 - ck*ck", "1"),
    "S7": ("sqrt(1 - cl*cl)", "2 * ck * sqrt(1 - ck*ck)", "sin(phi)"),
    "S8": ("2 * cl * sqrt(1 - cl*cl)", "2 * ck * sqrt(1 - ck*ck)", "sin(phi)"),
    "S9": ("1 - cl*cl", "1 - ck*ck", "sin(2 * phi)"),
}

PARENT, DAUGHTER = 1.87, 0.14  # masses, of a decay into three equal particles
MASS_SUM = PARENT**2 + 3 * DAUGHTER**2  # s12 + s13 + s23
DALITZ_RANGE = (0.0, 3.1)
RHO = (0.775, 0.15)  # the mass and width of the first resonance, a vector in s12; the second is a scalar in s13
DALITZ_TRUTH = {"r": 1.5, "phase": 1.0, "mass": 1.0, "width": 0.13}
DALITZ_PARAMETERS = {
    "r": (1, 0, 10),
    "phase": (0.5, -np.pi, np.pi),
    "mass": (0.98, 0.85, 1.4),
    "width": (0.1, 0.03, 0.5),
}


def dalitz_parameters(floats: bool) -> dict[str, tuple[float, float, float]]:
    """Start, lower and upper bound. `floats` frees the second resonance's mass and width, besides its coupling."""
    return {name: row for name, row in DALITZ_PARAMETERS.items() if floats or name in ("r", "phase")}


def _angular_rate(cl: np.ndarray, ck: np.ndarray, phi: np.ndarray) -> np.ndarray:
    c, sl, sk = COEFFICIENTS, np.sqrt(1 - cl**2), np.sqrt(1 - ck**2)
    rate = (1 - c["FL"]) * sk**2 * (1 + cl**2) / 2 + 2 * c["FL"] * (ck * sl) ** 2 + 4 / 3 * c["AFB"] * sk**2 * cl
    rate += (sk * sl) ** 2 * (c["S3"] * np.cos(2 * phi) + c["S9"] * np.sin(2 * phi))
    even, odd = 2 * cl * c["S4"] + c["S5"], 2 * cl * c["S8"] + c["S7"]
    return rate + 2 * sk * ck * sl * (even * np.cos(phi) + odd * np.sin(phi))


def _accepted(points: np.ndarray, heights: np.ndarray, size: int, random: np.random.Generator) -> np.ndarray:
    kept = points[:, random.random(len(heights)) * heights.max() < heights]
    assert kept.shape[1] >= size
    return kept[:, :size]


def angular_events(folder: Path, size: int) -> dict[str, Any]:
    random = np.random.default_rng(size)
    points = np.array([random.uniform(*ends, 6 * size) for ends in ANGLES.values()])
    np.savez(
        file := folder / "angles.npz",
        **dict(zip(ANGLES, _accepted(points, _angular_rate(*points), size, random), strict=True)),
    )
    return {"events": str(file)}


def _phase_space(size: int, random: np.random.Generator) -> np.ndarray:
    """Rows s12 and s13, evenly inside the boundary, which is where the Gram determinant is positive."""
    s12, s13 = points = random.uniform(*DALITZ_RANGE, (2, 3 * size))
    s23 = MASS_SUM - s12 - s13
    inside = (s23 > 0) & (s12 * s13 * s23 > (DAUGHTER * (PARENT**2 - DAUGHTER**2)) ** 2)
    return points[:, inside][:, :size]


def pole(s: np.ndarray, mass: float, width: float) -> np.ndarray:
    return 1 / (mass**2 - s - 1j * mass * width)


def first_amplitude(s12: np.ndarray, s13: np.ndarray) -> np.ndarray:
    return (2 * s13 + s12 - MASS_SUM) * pole(s12, *RHO)


def dalitz_events(folder: Path, size: int, simulated: int) -> dict[str, Any]:
    random, (r, phase, mass, width) = np.random.default_rng(size), DALITZ_TRUTH.values()
    s12, s13 = points = _phase_space(40 * size, random)
    rate = np.abs(first_amplitude(s12, s13) + r * np.exp(1j * phase) * pole(s13, mass, width)) ** 2
    files = {}
    for name, (x, y) in (
        ("events", _accepted(points, rate, size, random)),
        ("simulation", _phase_space(simulated, random)),
    ):
        np.savez(file := folder / f"{name}.npz", s12=x, s13=y)
        files[name] = str(file)
    return files
