import pyhf
import pytest

import likespec
from exported_models import assert_same_nll, random_points, random_templates, reloaded, templates_with_formulas
from likespec.export import to_pyhf


def counting(background, nuisances, **more):
    channel = {"kind": "counting", "data": 30, "signal": {"s": {"yield": "mu / 4"}}, "background": {"b": background}}
    parameters = {"mu": {"value": 1, "min": 0}}
    return {"likespec": 1, "parameters": parameters, "nuisances": nuisances, "channels": {"c": channel}, **more}


def sliced_errors():
    nuisances = {"g": {"normal": {"mean": [1, 1.1, 1], "sigma": [0.1, 0.2, 0.3]}, "min": 0}}
    spec = counting({"yield": 20}, nuisances)
    spec["channels"]["z"] = {"kind": "binned", "data": [9], "background": {"b": {"template": [7], "scale": "g[2:3]"}}}
    component = {"template": [5, 6], "scale": "g[0:2]"}
    spec["channels"]["y"] = {"kind": "binned", "data": [4, 8], "background": {"b": component}}
    return spec


def empty_bin():
    spec = random_templates(5)
    for name in ("top", "w"):
        spec["channels"]["sr"]["background"][name]["errors"][1] = 0
    return spec


MODELS = {
    **{f"random_{seed}": random_templates(seed) for seed in range(4)},
    "empty_bin": empty_bin(),
    "sliced_errors": sliced_errors(),
    "sideband": counting({"yield": "2 * n"}, {"n": {"poisson": {"count": 1, "observed": 9}}}),
    "normal_yield": counting({"yield": "n"}, {"n": {"normal": {"mean": 20, "sigma": 3}}}),
    "entry": counting(
        {"yield": 20, "systematics": {"v[1]": {"norm": {"up": 1.2, "down": 0.9}}}},
        {"v": {"normal": {"mean": [0, 0.3], "sigma": 1}}},
    ),
}


def in_pyhf(model, point):
    values = model.config.suggested_init()
    for name, value in point.items():
        stem, _, index = name.partition("[")
        position = model.config.par_slice(name if name in model.config.parameters else stem).start
        values[position + (0 if name in model.config.parameters else int(index[:-1]))] = value
    return values


@pytest.mark.parametrize("name", MODELS)
def test_pyhf_finds_the_same_likelihood_and_best_fit(name):
    analysis, workspace = likespec.load(MODELS[name]), pyhf.Workspace(to_pyhf(MODELS[name]).content)
    model = workspace.model()
    data = workspace.data(model)
    for point in random_points(analysis):
        assert -model.logpdf(in_pyhf(model, point), data)[0] == pytest.approx(analysis.nll(point), rel=1e-11)
    best = analysis.fit()
    values, twice_nll = pyhf.infer.mle.fit(data, model, return_fitted_val=True, tolerance=1e-12)
    assert twice_nll / 2 == pytest.approx(best.nll, abs=1e-5)
    mu = best.parameters["mu"]
    assert values[model.config.poi_index] == pytest.approx(mu.value, abs=0.01 * (mu.error or 1))


@pytest.mark.parametrize("seed", range(8))
def test_a_round_trip_keeps_the_likelihood(seed, tmp_path):
    model = random_templates(seed)
    assert_same_nll(likespec.load(model), reloaded(to_pyhf(model), tmp_path / "model.json"))


def test_errors_come_out_as_they_were_written():
    model = random_templates(1)
    model["channels"]["sr"]["background"]["top"]["scale"] = "k * lumi"
    samples = {sample["name"]: sample for sample in to_pyhf(model).content["channels"][0]["samples"]}
    (errors,) = (modifier["data"] for modifier in samples["w"]["modifiers"] if modifier["type"] == "staterror")
    assert errors == pytest.approx(model["channels"]["sr"]["background"]["w"]["errors"], rel=1e-12)


def test_open_bounds_leave_room_for_the_fit_and_are_noted():
    conversion = to_pyhf(counting({"yield": 2}, {}))  # the best mu is 112
    assert conversion.content["measurements"][0]["config"]["parameters"][0]["bounds"] == [[0, 1e5]]
    assert conversion.notes == ("'mu': pyhf needs bounds, so an open side ends at ±100000",)


def test_a_percentage_needs_the_opt_in_and_keeps_its_ends(tmp_path):
    model = counting({"yield": 20, "systematics": {"a": "50%"}}, {"a": "normal"})
    with pytest.raises(likespec.InputError, match=r"code1 .* of 'a' .*; with --approximate-interpolation"):
        to_pyhf(model)
    conversion = to_pyhf(model, approximate_interpolation=True)
    assert any("'a': the interpolation 'code1' becomes code4" in note for note in conversion.notes)
    original, copy = likespec.load(model), reloaded(conversion, tmp_path / "model.json")
    for theta in (-2, -1, 0, 1, 2):
        assert copy.nll({"a": theta}) == pytest.approx(original.nll({"a": theta}), rel=1e-13)


def test_the_one_normal_factor_becomes_lumi(tmp_path):
    model = counting({"yield": "20 * eff"}, {"eff": {"normal": {"mean": 1, "sigma": 0.1}}})
    model["channels"]["c"]["data"] = [30, 28]
    conversion = to_pyhf(model)
    assert any("'eff': it is renamed 'lumi'" in note for note in conversion.notes)
    assert_same_nll(likespec.load(model), reloaded(conversion, tmp_path / "m.json"), {"eff": "lumi", "mu": "mu"}.get)


def test_a_formula_of_fixed_parameters_and_a_response_are_multiplied_out(tmp_path):
    variation = {"a": {"shape": {"up": [11, 21, 33], "down": [9, 18, 29]}}}
    component = {"template": [10, 20, 30], "response": [[0.8, 0.2, 0], [0.1, 0.5, 0.7]], "systematics": variation}
    model = counting({"yield": 20}, {"a": "normal"})
    model["parameters"]["f"] = {"value": 2, "fixed": True}
    model["channels"]["d"] = {"kind": "binned", "data": [20, 40], "background": {"b": component | {"scale": "sqrt(f)"}}}
    assert_same_nll(likespec.load(model), reloaded(to_pyhf(model), tmp_path / "model.json"))


def test_refused_powers_come_in_the_written_order():
    model = counting({"yield": " * ".join(f"{name} * {name}" for name in "abcdef")}, {})
    model["parameters"] |= dict.fromkeys("abcdef", 1)
    with pytest.raises(likespec.InputError) as raised:
        to_pyhf(model)
    assert [problem.message.split("'")[1] for problem in raised.value.problems] == list("abcdef")


def test_each_missing_feature_is_named():
    with pytest.raises(likespec.InputError) as raised:
        to_pyhf(templates_with_formulas())
    for words in (
        "the correlation of 'a', 'tied'",
        "the lognormal constraint term of 'rate'",
        "a power of 'rate'",
        "the formula of 'mu'",
        "the constraint term of 'wide'",
        "the constraint term of 'flat'",
        "Combine's interpolation of 'lopsided'",
    ):
        assert f"pyhf cannot express {words}" in str(raised.value)
