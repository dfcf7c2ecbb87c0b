import numpy as np
import pytest
from scipy import special

from likespec.problems import InputError
from measurements import counted, measured


def test_values_keep_their_order_and_impossible_ones_are_none():
    scan = counted({"a": 1}, ("a", 4)).scan(poi="a", values=[9, -1, 4, 0.5, 9])
    assert scan.values == [9, -1, 4, 0.5, 9]
    assert scan.delta[1] is None
    assert scan.delta[:1] + scan.delta[2:] == pytest.approx(2 * special.kl_div(4, np.array([9, 4, 0.5, 9])), abs=1e-9)


def test_range_profiles_the_nuisances():
    scan = measured({"a": 0}, ("a + 2 * t", 1, 1), nuisances={"t": "normal"}).scan(poi="a", range=[-4, 6], points=3)
    assert (scan.values, scan.delta) == ([-4, 1, 6], pytest.approx([5, 0, 5], abs=1e-9))


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_default_range_is_three_sigma_within_the_bounds(unit):
    scan = measured({"a": {"value": unit, "min": 0}}, (f"a / {unit}", 1, 1)).scan(poi="a")
    assert (scan.values[0], scan.values[-1] / unit, scan.delta[-1]) == pytest.approx((0, 4, 9))


def test_default_range_of_a_profile_that_levels_off():
    scan = measured({"a": 0.1}, ("tanh(a)", 0, 1)).scan(poi="a")
    assert 3 <= scan.values[-1] < 100
    assert scan.delta == pytest.approx(np.tanh(scan.values) ** 2, abs=1e-9)


def test_a_definition():
    analysis = measured({"a": 0, "b": 0}, ("a", 1, 3), ("b", 2, 4), define={"s": "a + b", "square": "b**2"})
    scan = analysis.scan(poi="s", derived=["s"])
    assert scan.delta == pytest.approx(((np.array(scan.values) - 3) / 5) ** 2, abs=1e-5)
    assert (scan.values[0], scan.values[-1], scan.derived["s"].error) == pytest.approx((-12, 18, 5), rel=1e-4)
    assert analysis.scan(poi="square", values=[-1, 36]).delta == [None, pytest.approx(1, abs=1e-4)]


def test_a_lower_point_restarts_the_fit():
    """The well at a = 2 is 1e-5 wide, so no search sees it. χ² is 4 in it, and 16 + a² elsewhere."""
    well = ("exp(-(1e4 * (a**3 + a - 10))**2)", 1, 0.25)
    scan = measured({"a": -1}, well, ("a", 0, 1)).scan(poi="a", values=[0, 2])
    assert (scan.value, scan.delta) == (pytest.approx(2), pytest.approx([12, 0], abs=1e-6))
    assert any("restarted" in note for note in scan.notes)


@pytest.mark.parametrize("unit", [1, 1e26])
@pytest.mark.parametrize("count", [1, 4, 9])
def test_a_half_life_whose_best_value_may_be_infinite(count, unit):
    analysis = counted({"a": {"value": 1, "min": 0}}, ("a + 3", count), define={"life": f"{unit} / a"})
    lives = np.array([0.02, 0.1, 1, 30, 1000])
    expected = 2 * (special.kl_div(count, 3 + 1 / lives) - special.kl_div(count, max(count, 3)))
    assert analysis.scan(poi="life", values=(unit * lives).tolist()).delta == pytest.approx(expected, abs=1e-4)


def test_values_and_a_range_exclude_each_other():
    with pytest.raises(InputError, match="either 'values'"):
        counted({"a": 1}, ("a", 4)).scan(poi="a", values=[1], range=[1, 2])
