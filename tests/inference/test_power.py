import pytest
from scipy import optimize, stats

from likespec import InputError
from measurements import counted, measured


def test_a_normal_measurement():
    result = measured({"s": 0}, ("s", 1, 2), poi="s").power(at=8, z=3, power=0.5)
    assert result.method == "asymptotic"
    assert (result.power, result.required) == pytest.approx((stats.norm.cdf(1), 6), rel=1e-5)
    assert "power at s = 8" in str(result.tables())


def test_toys_agree_with_the_closed_form_within_their_errors():
    analysis = measured({"s": 0}, ("s + shift", 1, 4), poi="s", nuisances={"shift": {"normal": {"sigma": 3}}})
    result, z = analysis.power(at=10, method="toys", toys=4000), stats.norm.isf(0.05)
    assert result.power == pytest.approx(stats.norm.cdf(2 - z), abs=4 * result.power_error)
    assert result.required == pytest.approx(5 * (z + stats.norm.ppf(0.9)), abs=4 * result.required_error)
    assert result.required_error < 0.5


@pytest.mark.parametrize(("background", "z"), [(0.5, 3), (0.5, 5), (0, 5)])
def test_few_counts_are_summed_exactly(background, z):
    result = counted({"s": {"value": 1, "min": 0}}, (f"s + {background}", 0), poi="s").power(at=6, z=z)
    kept = next(n for n in range(99) if stats.poisson.sf(n, background) <= stats.norm.sf(z))
    required = optimize.brentq(lambda s: stats.poisson.sf(kept, s + background) - 0.9, 0, 99)
    assert result.method == "exact"
    assert result.type_1_error == pytest.approx(stats.poisson.sf(kept, background), rel=1e-3)
    assert (result.power, result.required) == pytest.approx((stats.poisson.sf(kept, 6 + background), required), 1e-5)


def test_a_power_beyond_the_bound_is_left_open():
    result = measured({"s": {"value": 0, "max": 1}}, ("s", 0, 2), poi="s").power()
    assert result.required is None
    assert "was not found" in result.notes[-1]


def test_the_size_is_given_once():
    with pytest.raises(InputError, match="'alpha' and 'z'"):
        measured({"s": 0}, ("s", 1, 2), poi="s").power(alpha=0.1, z=3)
