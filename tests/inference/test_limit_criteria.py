"""CLs+b and the power constraint, against the closed forms of a normal measurement and of a count."""

import pytest
from scipy.special import gammainccinv, ndtri

import likespec

Z = float(ndtri(0.95))


def normal(measured):
    channel = {"kind": "gaussian", "measured": [measured], "model": "mu", "sigma": 1}
    return likespec.load({"likespec": 1, "parameters": {"mu": 1}, "channels": {"c": channel}})


def count(observed, background):
    components = {"signal": {"s": {"yield": "mu"}}, "background": {"b": {"yield": background}}}
    channel = {"kind": "counting", "data": observed, **components}
    return likespec.load({"likespec": 1, "parameters": {"mu": 1}, "channels": {"c": channel}})


@pytest.mark.parametrize(("options", "tolerance"), [({"method": "asymptotic"}, 2e-3), ({"method": "toys"}, 0.08)])
@pytest.mark.parametrize("measured", [-2.5, -1.635, -1, 0.7, 6])
def test_clsb_of_a_normal_measurement(measured, options, tolerance):
    limit = normal(measured).limit(criterion="clsb", **options)
    assert limit.observed == pytest.approx(max(measured + Z, 0), abs=tolerance)
    assert limit.expected == pytest.approx([max(k + Z, 0) for k in range(-2, 3)], abs=2 * tolerance)
    assert (limit.observed == 0) == any("every value" in note for note in limit.notes)


@pytest.mark.parametrize(("observed", "background"), [(0, 1), (3, 3), (0, 3.5)])
def test_clsb_of_a_count(observed, background):
    limit = count(observed, background).limit(criterion="clsb")
    assert limit.method == "exact"
    assert limit.observed == pytest.approx(max(gammainccinv(observed + 1, 0.05) - background, 0), abs=5e-3)


@pytest.mark.parametrize(("options", "tolerance"), [({"method": "asymptotic"}, 2e-3), ({"method": "toys"}, 0.08)])
@pytest.mark.parametrize("measured", [-2.5, 0.7])
def test_the_power_constraint_only_raises(measured, options, tolerance):
    limit = normal(measured).limit(criterion="clsb", power_constraint=0.16, **options)
    assert limit.observed == pytest.approx(max(measured, ndtri(0.16)) + Z, abs=tolerance)
    assert limit.unconstrained == pytest.approx(max(measured + Z, 0), abs=tolerance)
    assert len(limit.expected) == 5


def test_the_power_constraint_of_a_count():
    """Of a background of 3.5, P(n ≤ 1) = 0.136 and P(n ≤ 2) = 0.321."""
    limit = count(0, 3.5).limit(criterion="clsb", power_constraint=0.16)
    assert limit.observed == pytest.approx(gammainccinv(3, 0.05) - 3.5, abs=5e-3)
    assert "limit" in limit.plot()


def test_the_figure_of_a_limit_of_zero():
    assert "limit" in normal(-2.5).limit(criterion="clsb", method="asymptotic").plot()
