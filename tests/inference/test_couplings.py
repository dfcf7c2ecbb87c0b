"""Expectations that are quadratic in a parameter, which have a second solution and a ridge at 0."""

import numpy as np
import pytest

from likespec.problems import InferenceError
from measurements import counted, measured


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_an_interval_holds_both_solutions(unit):
    analysis = measured({"c": 0}, (f"(c / {unit})**2 - 4 * c / {unit}", 0, 0.5), poi="c")
    found = analysis.interval()
    inner, outer = np.sqrt([3.5, 4.5])
    assert np.ravel(found.pieces) / unit == pytest.approx(2 + np.array([-outer, -inner, inner, outer]), rel=1e-4)
    assert found.value / unit == pytest.approx(0, abs=1e-6)  # of two that are equally good, the one by the start


def test_a_fit_finds_the_deeper_solution():
    best = counted({"c": 0}, ("400 + 40 * (c**2 - 4 * c)", 400), ("100 + 15 * c", 160)).fit()
    assert best.parameters["c"].value == pytest.approx(4)
    assert any("several minima" in note for note in best.notes)


@pytest.mark.parametrize("expected", ["400 + 40 * mu**2 - 100 * mu", "400 + 40 * mu - 100 * sqrt(mu)"])
def test_there_is_no_limit_below_a_second_solution(expected):
    analysis = counted({"mu": {"value": 0.01, "min": 0}}, (expected, 390), poi="mu")
    with pytest.raises(InferenceError, match="another minimum"):
        analysis.limit(method="asymptotic")


def test_a_sign_that_makes_no_difference_is_no_second_solution():
    found = measured({"k": 1}, ("k**2", 1, 0.1), poi="k").interval()
    assert (found.lower, found.upper) == pytest.approx(np.sqrt([0.9, 1.1]), rel=1e-4)


def test_a_fit_leaves_a_ridge_on_a_bound():
    analysis = counted({"k": {"value": 0, "min": 0}}, ("100 + 10 * k**2", 120))
    assert analysis.fit().parameters["k"].value == pytest.approx(np.sqrt(2))


def test_the_construction_of_neyman_gives_the_same_interval_for_a_square():
    bounded = {"mu": {"value": 1, "min": 0}}
    plain, root = (counted(bounded, (f"10 + {own}", 8), poi="mu").interval() for own in ("mu", "mu**2"))
    assert root.method == "exact"
    assert root.upper**2 == pytest.approx(plain.upper, rel=1e-2)
