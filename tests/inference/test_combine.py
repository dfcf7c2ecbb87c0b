import math

import pytest
from scipy import stats

import likespec
from measurements import measured


def test_numbers_need_no_channel():
    result = likespec.load({"likespec": 1}).combine(p_values=[0.1, 0.02])
    assert (result.dof, result.p_value) == (4, pytest.approx(0.002 * (1 - math.log(0.002))))
    assert likespec.load({"likespec": 1}).combine(p_values=[1, 1]).p_value == 1


def combined(first, second=None):
    inferences = {
        "one": {"channels": ["row0"], **first},
        "two": second or {"kind": "significance", "channels": ["row1"]},
    }
    inferences["both"] = {"kind": "combine", "p_values": ["one", "two"]}
    return measured({"a": 0}, ("a", 1, 1), ("a", 2, 1), poi="a", inferences=inferences).run()


def test_an_earlier_result_gives_its_global_p_value():
    both = combined({"kind": "significance", "trials": 2})["both"]
    assert both.p_value == pytest.approx(stats.combine_pvalues([1 - stats.norm.cdf(1) ** 2, stats.norm.sf(2)]).pvalue)
    assert not any("independent" in note for note in both.notes)


def test_monte_carlo_errors_are_carried_on():
    results = combined({"kind": "compare", "h0": {"a": 0}, "h1": {"a": 1}, "toys": 500})
    one, other = results["one"], results["two"].p_value
    assert results["both"].p_value_error == pytest.approx(-math.log(one.p_value * other) * other * one.p_value_error)


def test_a_bound_stays_a_bound_and_a_failure_a_failure():
    assert combined({"kind": "compare", "h0": {"a": -9}, "h1": {"a": 1}, "toys": 500})["both"].p_value_is_bound
    assert "'one', which failed" in combined({"kind": "gof"})["both"].reason


def test_shared_data_are_refused():
    assert "both use channel 'row0'" in combined({"kind": "significance"}, {"kind": "gof"})["both"].reason
