"""The fits that a profile already has lead to its next crossing."""

import math

import pytest
from scipy.optimize import brentq

import likespec
from likespec.report.origin import replayed
from likespec.stats.asymptotics import Exclusion


@pytest.mark.parametrize("background", [8, 50, 3000])
def test_one_crossing_places_the_next_within_the_tolerance(background):
    count = {"kind": "counting", "data": background, "signal": {"s": {"yield": "r"}}}
    count["background"] = {"b": {"yield": background}}
    spec = {"likespec": 1, "poi": "r", "parameters": {"r": {"value": 1, "min": 0}}, "channels": {"c": count}}
    with replayed(likespec.load(spec).limit(method="asymptotic").origin) as study:
        profile = Exclusion(study).asimov
        profile.end(4.0, 1)
        guess = profile.first_guess(2.0)
    exact = brentq(lambda r: 2 * (r - background * math.log1p(r / background)) - 2.0, 0, 1e3)
    assert guess == pytest.approx(exact, rel=1e-4)
