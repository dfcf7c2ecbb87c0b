"""Penalties, vectors of derived values, errors of a response, and `fix` at the best fit, in linear normal models."""

import numpy as np
import pytest
from scipy.special import chdtrc, ndtr

import likespec
from likespec.export import to_hs3, to_pyhf
from likespec.problems import InputError
from likespec.review.explanation import explain

Y, STRENGTH = np.array([1.0, 4.0, 2.0, 5.0]), 2.0
DIFFERENCES = np.diff(np.eye(4), axis=0)
COVARIANCE = np.linalg.inv(np.eye(4) + STRENGTH * DIFFERENCES.T @ DIFFERENCES)


def ridge(**changes):
    spec = {"likespec": 1, "parameters": {"v": [1] * 4}, "define": {"w": "v * c", "c": [1, 2, 3, 0], "all": "sum(v)"}}
    spec["penalties"] = {"flat": f"{STRENGTH} * sum((v[1:] - v[:3])**2)"}
    spec["channels"] = {"c": {"kind": "gaussian", "measured": Y, "model": "v", "sigma": 1}}
    return spec | changes


def test_a_penalty_enters_the_fit_and_its_nll_but_not_the_deviance():
    fit, best = likespec.load(ridge()).fit(derived=["w", "a*"]), COVARIANCE @ Y
    assert [p.value for p in fit.parameters.values()] == pytest.approx(best)
    assert fit.covariance().array == pytest.approx(COVARIANCE)
    assert fit.deviance == pytest.approx(np.sum((Y - best) ** 2))
    assert 2 * fit.nll == pytest.approx(fit.deviance + STRENGTH * np.sum(np.diff(best) ** 2) + 4 * np.log(2 * np.pi))
    jacobian = np.vstack([np.diag([1, 2, 3, 0]), np.ones(4)])
    propagated = jacobian @ COVARIANCE @ jacobian.T
    errors = np.sqrt(propagated.diagonal())
    assert list(fit.derived) == ["w[0]", "w[1]", "w[2]", "w[3]", "all"]
    assert [estimate.error for estimate in fit.derived.values()] == pytest.approx(errors)
    assert fit.derived_correlation["w[1]"]["all"] == pytest.approx(propagated[1, 4] / errors[1] / errors[4])
    assert "w[3]" not in fit.derived_correlation


def test_an_entry_of_a_vector_definition_as_the_poi():
    found = likespec.load(ridge()).interval(poi="w[1]")
    assert (found.method, found.upper - found.value) == ("asymptotic", pytest.approx(2 * COVARIANCE[1, 1] ** 0.5, 1e-3))


def test_toys_do_not_fluctuate_a_penalty():
    truth = np.array([0.0, 3, 0, 0])
    found = likespec.load(ridge()).ensemble(poi="v[1]", truth={"v": truth}, toys=4000)
    assert found.bias == pytest.approx((COVARIANCE @ truth)[1] - 3, abs=0.03)
    assert found.spread == pytest.approx(np.linalg.norm(COVARIANCE[1]), rel=0.04)


def shrunk(measured, **others):
    channels = {"c": {"kind": "gaussian", "measured": measured, "model": "mu", "sigma": 1}} | others
    return likespec.load(
        {"likespec": 1, "parameters": {"mu": 1}, "penalties": {"p": "(mu - 2)**2"}, "channels": channels}
    )


def test_tests_of_a_penalised_model_use_toys_which_are_weighted_without_it():
    """The statistics rise with the measurement, whatever the penalty, so the p-values are those without one."""
    assert shrunk([2.5]).significance().p_value == pytest.approx(ndtr(-2.5), rel=0.15)
    assert shrunk([0.5]).cls(at=3).observed == pytest.approx(ndtr(-2.5) / ndtr(0.5), rel=0.15)


def test_goodness_of_fit_uses_toys():
    """At the truth 2 the fit is (y₁ + y₂ + 2)/3, which leaves χ²(1) + χ²(1)/9."""
    found = shrunk([0.5, 3.5]).gof(toys=8000)
    assert (found.method, found.dof, found.statistic) == ("toys", 1, pytest.approx(4.5))
    expected = chdtrc(1, np.maximum(4.5 - np.random.default_rng(0).chisquare(1, 10**5) / 9, 0)).mean()
    assert found.p_value == pytest.approx(expected, abs=3 * found.p_value_error)


def test_a_penalty_goes_with_the_channels_that_use_its_parameters():
    spec = ridge()
    spec["parameters"] = spec["parameters"] | {"k": 1}
    spec["channels"] = spec["channels"] | {"control": {"kind": "gaussian", "measured": [3], "model": "k", "sigma": 1}}
    assert likespec.load(spec).fit(channels=["con*"]).parameters["k"].value == pytest.approx(3)


def test_explain_shows_a_penalty_and_exports_refuse_it():
    assert "The penalty flat" in str(explain(likespec.load(ridge())))
    counting = {"c": {"kind": "counting", "data": 3, "signal": {"s": {"yield": "v[0]"}}}}
    for export in (to_hs3, to_pyhf):
        with pytest.raises(InputError, match="the penalty 'flat'"):
            export(ridge(channels=counting))


@pytest.mark.parametrize(
    ("penalty", "words"), [("v**2", "sum"), ("log(-v[0])", "starting values"), ("u", "unknown"), ("v[0] > v[1]", "abs")]
)
def test_bad_penalties(penalty, words):
    with pytest.raises(InputError, match=words):
        likespec.load(ridge(penalties={"p": penalty}))


def folded(errors):
    response = [[0.5, 0.1], [0.2, 0.6], [0, 0.2]]
    signal = {"s": {"template": "100 * v", "response": response, "errors": errors}}
    channel = {"kind": "binned", "data": [80, 170, 50], "signal": signal}
    channel["background"] = {"b": {"template": [10, 20, 10], "errors": [2, 0, 1]}}
    return likespec.load({"likespec": 1, "parameters": {"v": [1, 2]}, "channels": {"c": channel}})


def test_errors_of_a_response():
    widths = folded([[0.03, 0.02], [0.05, 0.06], [0, 0.01]]).spec.parameters["c_stat"].constraint.sigma
    assert widths == pytest.approx(np.sqrt([9 + 16 + 4, 25 + 144, 4 + 1]) / [80, 160, 50])
    for errors, words in (
        ([[0.1, 0.1]], "1 row"),
        ([[0, 0], [0, -1], [0, 0]], "negative"),
        ("from_template", "matrix"),
    ):
        with pytest.raises(InputError, match=words):
            folded(errors)


def shifted(**definitions):
    """y = mu + a1 + a2 + b, and a second measurement of a1."""
    nuisances = {name: {"normal": {"mean": 0, "sigma": 1}, "group": name[0] * 2} for name in ("a1", "a2", "b")}
    channel = {"kind": "gaussian", "measured": [5, 2], "model": ["mu + a1 + a2 + b", "a1"], "sigma": 1}
    spec = {"likespec": 1, "parameters": {"mu": 1}, "nuisances": nuisances, "channels": {"c": channel}}
    return likespec.load(spec | {"define": definitions})


@pytest.mark.parametrize(
    ("fix", "value", "variance"),
    [
        ({"group:aa": "best"}, 4, 2),
        ({"a?": "best", "group:b*": "best"}, 4, 1),
        ({"a2": 2, "a*": "best"}, 2, 2),
        ({"a*": 0.5}, 4, 2),
    ],
)
def test_patterns_groups_and_best_in_fix(fix, value, variance):
    found = shifted().fit(fix=fix).parameters["mu"]
    assert (found.value, found.error**2) == pytest.approx((value, variance))


def test_a_constant_called_best_keeps_its_meaning():
    assert shifted(best=3).fit(fix={"b": "best"}).parameters["b"].value == 3


@pytest.mark.parametrize(
    ("fix", "words"), [({"group:c": 0}, "in the group 'c'"), ({"z*": 0}, "matches"), ({"*": "best"}, "'mu' is fixed")]
)
def test_bad_fix(fix, words):
    with pytest.raises(InputError, match=words):
        shifted().interval(fix=fix)


@pytest.mark.parametrize("size", ["abs(v[0] - v[1])", "max(v[:2]) - min(v[0], v[1])"])
@pytest.mark.parametrize(("strength", "expected"), [(1, [1.5, 3.5]), (10, [2.5, 2.5])])
def test_a_kink_across_two_parameters(size, strength, expected):
    fit = likespec.load(ridge(penalties={"p": f"{strength} * ({size})"})).fit()
    assert [fit.parameters[name].value for name in ("v[0]", "v[1]")] == pytest.approx(expected, abs=1e-4)
    assert (fit.parameters["v[0]"].error is None) == any("kink" in note for note in fit.notes) == (strength == 10)


def test_the_information_includes_a_penalty():
    assert np.array(likespec.load(ridge()).information().matrix) == pytest.approx(np.linalg.inv(COVARIANCE))


def test_a_contour_in_a_definition_does_not_reveal_a_blind_parameter():
    spec = ridge(parameters={"v": [1] * 3, "k": {"value": 1, "blind": {"phrase": "some words", "scale": 1}}})
    spec["channels"]["c"] |= {"model": ["v[0]", "v[1]", "v[2]", "k"]}
    with pytest.raises(likespec.InferenceError, match="blind"):
        likespec.load(spec | {"penalties": {}, "define": {"g": "k + v[0]"}}).contour(pois=["g", "v[1]"])
