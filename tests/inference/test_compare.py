import math

import pytest
from scipy import stats

from likespec import InferenceError
from measurements import counted, measured


def test_two_simple_hypotheses_follow_the_normal_distribution():
    analysis = measured({"m": {"value": 0, "fixed": True}}, ("m", 1.5, 1))
    toys = analysis.compare(h0={"m": 0}, h1={"m": 2}, toys=8000)
    formula = analysis.compare(h0={"m": 0}, h1={"m": 2}, method="asymptotic")
    p_value, power = stats.norm.sf(1.5), stats.norm.sf(stats.norm.isf(0.05) - 2)
    assert (toys.method, toys.statistic) == ("toys", pytest.approx(1.5**2 - 0.5**2))
    assert (formula.p_value, formula.power) == pytest.approx((p_value, power))
    assert toys.p_value == pytest.approx(p_value, abs=4 * toys.p_value_error)
    assert toys.power == pytest.approx(power, abs=4 * toys.power_error)
    assert toys.power_error < 0.02
    assert toys.type_2_error == 1 - toys.power
    assert "type II" in str(toys.tables())


def test_regular_nested_hypotheses_use_wilks_theorem_and_toys_agree():
    analysis = measured({"a": 0, "b": 0}, ("a", 1, 1), ("b", 4, 2))
    result = analysis.compare(h0={"a": 0, "b": 0})
    assert (result.method, result.dof, result.rejected) == ("asymptotic", 2, False)
    assert result.p_value == pytest.approx(math.exp(-5 / 2))
    assert result.power == pytest.approx(stats.ncx2.sf(stats.chi2.isf(0.05, 2), 2, 5))
    toys = analysis.compare(h0={"a": 0, "b": 0}, method="toys", toys=4000)
    assert toys.power == pytest.approx(result.power, abs=4 * toys.power_error)


def test_a_null_on_a_bound_has_half_the_tail():
    analysis = measured({"a": {"value": 1, "min": 0}}, ("a", 1.5, 1))
    result = analysis.compare(h0={"a": 0})
    assert result.method == "toys"
    assert result.p_value == pytest.approx(stats.norm.sf(1.5), abs=4 * result.p_value_error)
    assert analysis.compare(h0={"a": 0}, method="asymptotic").p_value == pytest.approx(stats.norm.sf(1.5))


def test_with_counts_the_size_stays_below_alpha():
    result = counted({"m": 1}, ("m", 3)).compare(h0={"m": 1}, h1={"m": 4}, toys=20000)
    assert result.type_1_error == pytest.approx(stats.poisson.sf(3, 1), abs=0.004)  # from 3 on it would be 8%
    assert result.power == pytest.approx(stats.poisson.sf(3, 4), abs=0.015)
    assert result.p_value == pytest.approx(stats.poisson.sf(2, 1), abs=0.008)
    assert not result.rejected


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"h0": {"a": 0}, "h1": {"a": 0}}, "same hypothesis"),
        ({"h0": {"a": 0}, "h1": {"a": 0, "b": 1}}, "swap"),
        ({"h0": {"a": 0}, "method": "asymptotic"}, "no information on 'b'"),
        ({"h0": {"a": 0}, "alpha": 1e-4, "toys": 100}, "at least 100000"),
    ],
)
def test_what_has_no_answer_fails(options, reason):
    with pytest.raises(InferenceError, match=reason):
        measured({"a": 1, "b": 1}, ("a", 1, 1), ("a * b", 2, 1)).compare(**options)


@pytest.mark.parametrize(("null", "measurement", "below"), [(0, 5.2, math.inf), (3, 8, 34 / 6)])
def test_five_sigma_on_and_near_a_bound(null, measurement, below):
    """Below the bound the statistic is null² − 2 x null, so it is as large again `below` standard deviations down."""
    analysis, alpha = measured({"a": {"value": 1, "min": 0}}, ("a", measurement, 1)), stats.norm.sf(5)
    result = analysis.compare(h0={"a": null}, alpha=alpha)
    assert result.p_value == pytest.approx(stats.norm.sf([measurement - null, below]).sum(), rel=0.08)
    assert result.p_value_error < 0.03 * result.p_value
    assert result.critical_value == pytest.approx(25, abs=0.25)
    assert result.power == pytest.approx(stats.norm.sf(5 + null - measurement), abs=0.025)


def test_five_sigma_with_few_counts():
    result = counted({"a": {"value": 1, "min": 0}}, ("a + 0.5", 9)).compare(h0={"a": 0}, alpha=stats.norm.sf(5))
    assert (result.p_value, result.type_1_error) == pytest.approx(stats.poisson.sf([8, 7], 0.5), rel=1e-3)


def test_a_tail_that_no_truth_within_the_bounds_reaches():
    analysis = measured({"a": {"value": 0.5, "min": 0, "max": 1}}, ("a", 9, 1))
    assert analysis.compare(h0={"a": 0}).p_value_is_bound
    with pytest.raises(InferenceError, match="set 'toys'"):
        analysis.compare(h0={"a": 0}, alpha=1e-9)
