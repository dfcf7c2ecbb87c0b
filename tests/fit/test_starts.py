"""The way from an invalid start to a valid one."""

import numpy as np
import pytest

import likespec
from likespec.fit.minimize import minimize
from likespec.stats.study import Setting


def test_a_valid_start_is_found_beside_the_given_one_if_none_lies_beside_the_specs():
    """With r = −8 the yield is positive only if both nuisances are far out, and 2a² − 6a − 9 = 0 at the minimum."""
    nuisance = {"normal": {"mean": 0, "sigma": 1}, "max": 5}
    count = {"kind": "counting", "data": 1, "signal": {"s": {"yield": "r + a + c"}}}
    spec = {"likespec": 1, "parameters": {"r": 1}, "nuisances": {"a": nuisance, "c": nuisance}}
    analysis = likespec.load(spec | {"channels": {"count": count}})
    held = Setting(analysis.spec, analysis.likelihood(), {"fix": {"r": -8}}).objective
    best = minimize(held, np.array([-8, 4, 3.9]), is_near=True).best
    assert best.point[1:] == pytest.approx((6 + 108**0.5) / 4)
