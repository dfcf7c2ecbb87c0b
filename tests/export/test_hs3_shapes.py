"""Skewed peaks, decays and tables keep their likelihood through HS3."""

import json

import numpy as np
import pytest

import likespec
from likespec.export import to_hs3

NORMALS = {"sum": [{"fraction": "f", "normal": {"mean": 0.1, "sigma": 0.3}}, {"normal": {"mean": 0, "sigma": "b"}}]}
SHAPES = {
    "landau_dist": {"landau": {"location": "a", "scale": "b"}},
    "bifurkated_gaussian_dist": {"normal": {"mean": "a", "sigma": "b", "sigma_high": 2}},
    "generic_dist johnson": {"johnson": {"mean": "a", "sigma": "b", "gamma": -0.3, "delta": 1.2}},
    "generic_dist decay": {"decay": {"tau": "a", "dm": 2, "cos": "f", "two_sided": True}},
    "generic_dist table": {"formula": "curve(x - f) * abs(complex(a, x))**2"},
    "decay_dist": {"convolve": [{"decay": {"tau": "a"}}, {"normal": {"mean": 0.1, "sigma": "b"}}]},
    "mixture_model": {"convolve": [{"decay": {"tau": "a", "two_sided": True}}, NORMALS]},
}


def spec_of(shape):
    events = np.linspace(-0.5, 5, 12).tolist()
    return {
        "likespec": 1,
        "observables": {"x": {"range": [-1, 6]}},
        "parameters": {"n": 10, "a": 1.2, "b": 0.8, "f": 0.4},
        "define": {"curve(u)": {"interpolate": {"x": [-3, 0, 1, 4, 9], "y": [1, 3, 2, 5, 1]}, "method": "pchip"}},
        "channels": {
            "c": {
                "kind": "unbinned",
                "observable": "x",
                "data": events,
                "signal": {"s": {"yield": "n", "shape": shape}},
            }
        },
    }


@pytest.mark.parametrize("name", SHAPES)
def test_a_shape_comes_back_with_its_likelihood(name, tmp_path):
    (path := tmp_path / "spec.yaml").write_text(json.dumps(spec_of(SHAPES[name])))
    to_hs3(path).write(model := tmp_path / "model.json")
    assert name.split()[0] in model.read_text()
    for values in ({}, {"a": 1.5}):
        assert likespec.load(model).nll(values) == pytest.approx(likespec.load(path).nll(values), abs=1e-6)
