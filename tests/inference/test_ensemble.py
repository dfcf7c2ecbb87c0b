import math

import pytest
from scipy import stats

import likespec
from measurements import counted, measured
from small_specs import search


def test_a_linear_model_is_unbiased_and_covers():
    analysis = measured({"a": 0}, ("a + shift", 9, 4), poi="a", nuisances={"shift": {"normal": {"sigma": 3}}})
    result = analysis.ensemble(truth={"a": 2, "shift": 1}, toys=4000, cl=0.9)
    for name, expected in {"bias": 0, "pull_mean": 0, "pull_width": 1, "coverage": 0.9}.items():
        assert getattr(result, name) == pytest.approx(expected, abs=4 * getattr(result, f"{name}_error"))
    assert (result.bias_error, result.pull_width_error) == pytest.approx((5 / 4000**0.5, 8000**-0.5), rel=0.1)
    assert result.wilks_p_value == pytest.approx(stats.kstest(result.statistics, "chi2", (1,)).pvalue, abs=0.01)
    assert result.wilks_p_value > 0.001
    assert "coverage of the 90% interval" in str(result.tables())


def test_a_bound_biases_the_fit_and_breaks_wilks_theorem():
    result = measured({"a": {"value": 0, "min": 0}}, ("a", 1, 1), poi="a").ensemble(toys=2000)
    assert result.bias == pytest.approx(1 / math.sqrt(2 * math.pi), abs=4 * result.bias_error)
    assert result.coverage == pytest.approx(stats.norm.cdf(1), abs=4 * result.coverage_error)
    assert result.wilks_p_value < 1e-9
    assert "on a bound" in result.notes[-1]


def test_the_numbers_do_not_depend_on_the_number_of_jobs(monkeypatch):
    monkeypatch.setattr("likespec.workers.pool._NOT_WORTH_STARTING", 0)
    alone = counted({"a": 20}, ("a * k", 20), poi="a", nuisances={"k": {"lognormal": {"kappa": 1.1}}})
    shared = likespec.Analysis(alone.spec, workers=likespec.workers.pool.Workers(3))
    assert shared.ensemble(toys=13000).values.tobytes() == alone.ensemble(toys=13000).values.tobytes()
    shared.workers.close()


@pytest.mark.parametrize(
    ("b", "options"),
    [
        (100, {"truth": {"b": 150}, "fix": {"b": 100}}),
        (150, {"fix": {"b": 100}}),
        ({"value": 100, "fixed": True}, {"truth": {"b": 150}}),
    ],
)
def test_data_are_made_at_the_truth_whatever_the_fit_holds(b, options):
    analysis = search([10], {"template": [1], "scale": "b"}, [100], parameters={"b": b})
    study = analysis.ensemble(toys=2000, **options)
    assert (study.bias, study.spread) == pytest.approx((5, 160**0.5 / 10), abs=0.1)
    fit = analysis.fit(data={"asimov": options.get("truth", {})}, fix=options.get("fix", {}))
    assert fit.parameters["mu"].value == pytest.approx(6)
    assert all(any("away from the truth" in note for note in result.notes) for result in (study, fit))
