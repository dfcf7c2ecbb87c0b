"""Far from the range, or far wider than it, a shape is still normalised or else is NaN. It is never noise."""

import numpy as np
import pytest
from numpy.polynomial import legendre

import likespec
from likespec.expressions import evaluate, stream
from likespec.model.shapes.registry import density_of

TAILS = {"alpha_low": 1.2, "n_low": 3, "alpha_high": 1.7, "n_high": 1.5}
SHAPES = {
    "double tail, far": {"double_crystal_ball": {"mean": "far", "sigma": 1, **TAILS}},
    "double tail, far below": {"double_crystal_ball": {"mean": "-far", "sigma": 1, **TAILS}},
    "double tail, wide": {"double_crystal_ball": {"mean": "far / 3", "sigma": "far", **TAILS}},
    "tail, far": {"crystal_ball": {"mean": "far", "sigma": 1, "alpha": 1.2, "n": 3}},
    "tail, wide": {"crystal_ball": {"mean": 0, "sigma": "far", "alpha": 1.2, "n": 3}},
    "tail, high power": {"crystal_ball": {"mean": 6, "sigma": 1, "alpha": 1.2, "n": "far"}},
    "normal": {"normal": {"mean": "far", "sigma": "far"}},
    "breit_wigner": {"breit_wigner": {"mean": "far", "width": 0.7}},
    "relativistic": {"relativistic_breit_wigner": {"mean": "far", "width": 0.7}},
    "voigt": {"voigt": {"mean": "far", "width": 0.7, "sigma": 1}},
    "student_t": {"student_t": {"mean": "far", "sigma": 0.7, "dof": 2}},
    "exponential": {"exponential": {"slope": "1 / far"}},
    "lognormal": {"lognormal": {"mu": "far", "sigma": "far"}},
    "gamma": {"gamma": {"shape": 2, "scale": "far", "location": "-far"}},
    "argus": {"argus": {"endpoint": "far", "slope": -2}},
    "bell in a formula": {"formula": "exp(-(x - far)**2 / (2 * far**2))"},
    "convolve": {"convolve": [{"breit_wigner": {"mean": "far", "width": 1}}, {"normal": {"mean": 0, "sigma": 1}}]},
}


@pytest.mark.parametrize("name", SHAPES)
def test_a_density_has_unit_area_or_is_nan(name):
    component = {"yield": 1, "shape": SHAPES[name]}
    channel = {"kind": "unbinned", "observable": "x", "data": [1.5], "signal": {"s": component}}
    document = {"observables": {"x": {"range": [1, 2.3]}}, "parameters": {"far": 5}, "channels": {"c": channel}}
    spec = likespec.load({"likespec": 1, **document}).spec
    pdf = density_of(spec.channels["c"].components[0].shape, spec.observables["x"]).normalised(stream("x"))
    nodes, weights = legendre.leggauss(20)
    distances = 3.7 * 10.0 ** np.arange(1, 19)
    areas = np.array([0.65 * weights @ evaluate(pdf, {"x": 1.65 + 0.65 * nodes, "far": far}) for far in distances])
    np.testing.assert_allclose(areas[:3], 1, rtol=1e-7)
    np.testing.assert_allclose(areas[~np.isnan(areas)], 1, rtol=1e-6)
