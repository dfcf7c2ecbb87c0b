"""What all contenders share: the models' parameters, starting values and bounds, and the grid for limits."""

import gzip
import os
from pathlib import Path
from typing import Any

CORES = os.cpu_count() or 1
MASS_RANGE = (100.0, 160.0)
TIME_RANGE = (-2.0, 12.0)
MIXING_RANGE = (0.2, 12.0)
MIXING = {"tau": (1.4, 0.5, 3.0), "dm": (17.7, 17.2, 18.2), "mistag": (0.35, 0.0, 0.5), "scale": (1.0, 0.5, 2.0)}

# Each parameter has (start, lowest, highest). The starts are off the truth, as a user's guesses would be.
_PEAK = {"mean": (124.5, 115.0, 135.0), "sigma": (2.5, 0.2, 10.0), "slope": (-0.02, -1.0, -1e-4)}
SHAPES = {
    "normal": _PEAK,
    "crystal_ball": _PEAK | {"alpha": (1.5, 0.2, 5.0), "n": (3.0, 1.1, 50.0)},
    "voigt": _PEAK | {"width": (2.0, 0.1, 10.0)},
    "decay": {"tau": (1.0, 0.1, 10.0), "sigma": (0.5, 0.02, 5.0)},
}
CURVE_START = {"a": 8.0, "b": 0.5, "c": 0.5}  # y = a exp(−b x) + c
CONTOUR_POIS, CONTOUR_CL = ["n_sig", "sigma"], 0.6827

# A peak on one of three backgrounds, each with the true values of its parameters.
DIPHOTON_RANGE, DIPHOTON_BINS, DIPHOTON_PEAK = (110.0, 150.0), 80, {"mean": 125.0, "sigma": 2.0}
DIPHOTON_SIGNAL, DIPHOTON_BACKGROUND = 200.0, 20_000.0
DIPHOTON_FUNCTIONS = {"exponential": {"a": -0.025}, "power": {"b": -3.2}, "quadratic": {"c1": -0.48, "c2": 0.07}}


def parameters(shape: str, size: int) -> dict[str, tuple[float, float, float]]:
    """The parameters of an extended fit: a peak on an exponential, or a smeared decay alone."""
    shares = {"n_sig": 0.9} if shape == "decay" else {"n_sig": 0.25, "n_bkg": 0.75}
    return {name: (share * size, 0.0, 2.0 * size) for name, share in shares.items()} | SHAPES[shape]


def limit_grid(highest: float) -> list[float]:
    """Steps of 13% up to the POI's bound: about the coarsest scan that interpolates six limits to 1%."""
    return [highest / 1.13**step for step in reversed(range(26))]


def read_text(file: str) -> str:
    """The text of a JSON file, gzipped or not."""
    content = Path(file).read_bytes()
    return (gzip.decompress(content) if file.endswith(".gz") else content).decode()


def covariance_answer(names: list[str], values: Any, covariance: Any) -> dict[str, Any]:
    """A fit with a digest of its covariance: the correlations with r, and the error of the sum of all parameters."""
    errors, r = covariance.diagonal() ** 0.5, names.index("r")
    return {
        "values": dict(zip(names, values, strict=True)),
        "errors": dict(zip(names, errors, strict=True)) | {"the sum": covariance.sum() ** 0.5},
        "correlations": dict(zip(names, covariance[r] / errors / errors[r], strict=True)),
    }
