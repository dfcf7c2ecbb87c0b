"""The true value of a blind parameter is in no output."""

import json
import math
import re
from pathlib import Path

import numpy as np
import pytest
import yaml

import likespec
from likespec.cli.main import main
from likespec.inference.registry import kind_named
from likespec.inference.result import Result
from likespec.spec.source.inference_schemas import kind_schemas

CONTROL, SEARCH = 731, 389
K = CONTROL / 700
MU = (SEARCH - 200 * K) / 110
ERROR = math.sqrt(SEARCH + CONTROL * (200 / 700) ** 2) / 110


def model(phrase="a heron in the rain", mu=(), search=(), **more):
    blind = {"blind": {"phrase": phrase, "scale": 0.6}} if phrase else {}
    counted = {"signal": {"s": {"yield": "110 * mu"}}, "background": {"b": {"yield": "200 * k"}}}
    return {
        "likespec": 1,
        "poi": "mu",
        "parameters": {"mu": {"value": 1, **blind, **dict(mu)}, "k": 1},
        "define": {"rate": "3.3 * mu", "twice_k": "2 * k"},
        "channels": {
            "control": {"kind": "counting", "data": CONTROL, "background": {"b": {"yield": "700 * k"}}},
            "search": {"kind": "counting", "data": SEARCH, **counted, **dict(search)},
        },
        **more,
    }


def shift_of(spec):
    return likespec.load(spec).fit().parameters["mu"].value - MU


@pytest.fixture(scope="module")
def pair():
    return likespec.load(model()), likespec.load(model(None)), shift_of(model())


def test_a_fit_has_true_errors_and_nothing_that_reveals_the_value(pair):
    blind, _, shift = pair
    fit = blind.fit(derived=["rate", "twice_k"])
    assert 1e-3 < abs(shift) <= 0.6
    assert (fit.parameters["mu"].error, fit.parameters["k"].value) == pytest.approx((ERROR, K), rel=1e-3)
    assert (fit.parameters["mu"].blind, fit.parameters["k"].blind) == (True, None)
    assert (list(fit.yields), list(fit.channels), list(fit.derived)) == (["control"], ["control"], ["twice_k"])
    assert dict(fit.derived_correlation) == {"twice_k": {"twice_k": 1}}
    assert all(word in " ".join(fit.notes) for word in ("shifted", "'search'", "'rate'"))
    figures = fit.plot()
    assert "'search'" in " ".join(figures.notes)
    assert [label.get_text() for label in figures["regions"].axes[1].get_xticklabels()] == ["control"]


def test_the_shift_is_uniform_and_fixed_by_the_phrase():
    from scipy.stats import kstest

    shifts = [shift_of(model(f"phrase {number}")) for number in range(60)]
    assert kstest(shifts, "uniform", (-0.6, 1.2)).pvalue > 0.01
    assert shift_of(model("phrase 0", mu={"value": 2})) == pytest.approx(shifts[0], abs=1e-3)


@pytest.mark.parametrize(
    ("kind", "options", "values"),
    [
        ("interval", {"method": "asymptotic"}, lambda r: [r.value, r.lower, r.upper]),
        ("scan", {"points": 5}, lambda r: [r.value, *r.values]),
        ("contour", {"pois": ["k", "mu"], "method": "asymptotic"}, lambda r: [r.best[1], r.regions[0].paths[0][3][1]]),
        ("breakdown", {}, lambda r: [r.value]),
        ("impacts", {}, lambda r: [r.value]),
        ("impacts", {"poi": "k"}, lambda r: [r.impacts["mu"].value]),
        ("information", {}, lambda r: [r.at["mu"]]),
    ],
)
def test_every_value_has_the_same_shift(pair, kind, options, values):
    blind, true, shift = pair
    found, expected = (np.array(values(analysis.infer(kind, **options))) for analysis in (blind, true))
    assert found - expected == pytest.approx(np.full(len(found), shift), abs=1e-3)


def test_a_scan_takes_its_values_as_shifted_ones(pair):
    blind, true, shift = pair
    scan = blind.scan(values=[1, 1.5, 2])
    assert scan.values == [1, 1.5, 2]
    assert scan.delta == pytest.approx(true.scan(values=[1 - shift, 1.5 - shift, 2 - shift]).delta, abs=0.02)
    with pytest.raises(likespec.InferenceError, match="away from its bounds"):
        likespec.load(model(mu={"min": 0})).scan(range=[0.5, 3])


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *((kind, {}) for kind in ("limit", "cls", "significance", "power")),
        ("compare", {"h0": {"mu": 0}}),
        ("fit", {"fix": {"mu": 1}}),
        ("fit", {"fix": {"m*": "best"}}),
        ("gof", {"fix": {"mu": 1}}),
        ("interval", {"poi": "rate"}),
        ("significance", {"poi": "k", "search": {"over": "mu", "range": [0, 3]}}),
    ],
)
def test_what_would_reveal_it_is_refused(pair, kind, options):
    with pytest.raises(likespec.InferenceError, match="blind"):
        pair[0].infer(kind, **options)


def test_another_parameter_can_be_tested(pair):
    found, expected = (a.compare(h0={"k": 1}, method="asymptotic").p_value for a in pair[:2])
    assert found == pytest.approx(expected, rel=1e-4)
    found, expected = (a.interval(poi="twice_k", method="asymptotic").upper for a in pair[:2])
    assert found == pytest.approx(expected, rel=1e-4)


def test_a_kind_that_declares_nothing_refuses(pair, monkeypatch):
    assert Result.blindness == "refuses"
    monkeypatch.setattr(kind_named("fit").result, "blindness", Result.blindness)
    with pytest.raises(likespec.InferenceError, match="could reveal"):
        pair[0].fit()


@pytest.mark.parametrize("kind", kind_schemas())
def test_every_kind_says_how_it_hides_one(kind):
    result = kind_named(kind).result
    assert result.blindness != "refuses"
    assert result.blindness != "shifts" or result.veiled is not Result.veiled


def test_data_of_known_truth_do_not_tell_the_shift(pair, tmp_path):
    blind, _, shift = pair
    assert blind.fit(data={"asimov": {"mu": 2}}).parameters["mu"].value == pytest.approx(2, abs=1e-3)
    assert blind.fit(channels=["control"]).parameters["mu"].value == 1
    assert blind.ensemble(toys=20).truth == 1
    (path := tmp_path / "spec.yaml").write_text(yaml.safe_dump(model()))
    assert main(["generate", str(path), "--asimov", "-o", str(tmp_path / "made")]) == 0
    for known in (likespec.load(model(search={"blind": True})), likespec.load(path, data=tmp_path / "made")):
        assert abs(known.fit().parameters["mu"].value - 1 - shift) > 0.01


@pytest.mark.parametrize(("kind", "bounds"), [("fit", {"max": 1.2}), ("interval", {"max": 1.7}), ("scan", {"max": 2})])
def test_an_answer_on_a_bound_is_withheld(kind, bounds):
    options = {"method": "asymptotic"} if kind == "interval" else {}
    with pytest.raises(likespec.InferenceError, match="withheld"):
        likespec.load(model(mu=bounds)).infer(kind, **options)


def test_a_note_on_another_minimum_has_no_numbers():
    spec = model(search={"signal": {"s": {"yield": "110 * mu**2"}}})
    spec["channels"]["sign"] = {"kind": "counting", "data": 95, "background": {"b": {"yield": "100 + 3 * mu"}}}
    notes = " ".join(likespec.load(spec).fit().notes)
    assert "several minima" in notes
    assert not re.search(r"\d\.\d", notes)


def test_no_command_shows_the_true_digits(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    inferences = {
        "best": {"kind": "fit", "derived": ["rate"]},
        "range": {"kind": "interval", "method": "asymptotic", "derived": ["rate"]},
        "again": {"kind": "fit", "data": {"asimov": {"mu": 0}, "from": "best"}},
    }
    Path("spec.yaml").write_text(yaml.safe_dump(model(inferences=inferences), sort_keys=False))
    Path("open.yaml").write_text(yaml.safe_dump(model(None, inferences=inferences), sort_keys=False))
    run = ["spec.yaml", "--jobs", "1"]
    assert main(["run", *run, "--json", "out.json", "--csv", "out.csv", "--report", "out.html"]) == 0
    assert [main(["lock", *run]), main(["run", *run, "--locked"]), main(["explain", "spec.yaml"])] == [0, 0, 0]
    assert [main(["diff", "open.yaml", *run, "--results"]), main(["convert", "spec.yaml", "--to", "pyhf"])] == [1, 2]
    Path("spec.yaml").write_text(Path("spec.yaml").read_text().replace("heron", "stork"))
    assert main(["run", *run, "--locked"]) == 1
    Path("spec.yaml").write_text(Path("open.yaml").read_text())
    assert main(["run", *run, "--locked"]) == 1
    files = (Path(name).read_text() for name in ("out.json", "out.csv", "out.html", "spec.yaml.lock"))
    text = "\n".join([*capsys.readouterr(), *files])
    assert all(words in text for words in ("not compared", "blinding of the parameter", "'mu' is no longer blind"))
    assert json.loads(Path("out.json").read_text())["provenance"]["blind_parameters"] == ["mu"]
    numbers = np.array([float(found) for found in re.findall(r"(?<![\w.+/])\d+\.\d+(?![\w.])", text)])
    for secret in (MU, 110 * MU, 3.3 * MU):
        assert not np.isclose(numbers, secret, rtol=1e-3).any()


def test_the_likelihood_and_other_specs_get_no_value(pair, tmp_path):
    with pytest.raises(likespec.InferenceError, match="blind"):
        pair[0].nll({"mu": 1.5})
    (path := tmp_path / "first.yaml").write_text(yaml.safe_dump(model(inferences={"best": {"kind": "fit"}})))
    later = {"likespec": 1, "nuisances": {"mu": {"from": {"spec": str(path), "inference": "best"}}}}
    with pytest.raises(likespec.InputError, match="it is blind"):
        likespec.load(later)


def test_an_included_parameter_stays_blind_or_becomes_so(pair, tmp_path):
    (blind := tmp_path / "blind.yaml").write_text(yaml.safe_dump(model()))
    (plain := tmp_path / "plain.yaml").write_text(yaml.safe_dump(model(None, nuisances={"tied": "normal"})))
    key = {"blind": model()["parameters"]["mu"]["blind"]}
    for file, change in ((blind, 2), (plain, key)):
        spec = {"likespec": 1, "include": [str(file)], "parameters": {"mu": change}}
        assert shift_of(spec) == pytest.approx(pair[2], abs=1e-3)
    with pytest.raises(likespec.InputError, match="cannot be blind"):
        likespec.load({"likespec": 1, "include": [str(plain)], "parameters": {"tied": key}})


def test_one_that_the_best_choice_does_not_use_keeps_the_specs_value():
    spec = model(search={"data": 209, "signal": {"s": {"yield": "110 * mu * present"}}}, poi="k")
    spec["parameters"]["present"] = {"choices": [1, 0]}
    analysis = likespec.load(spec)
    fit = analysis.fit()
    assert (fit.choices["present"].value, fit.parameters["mu"].value) == (0, 1)


def test_sweights_may_rest_on_a_blind_shape_but_not_on_a_blind_yield():
    generator = np.random.default_rng(1)
    events = np.r_[generator.normal(0.5, 0.05, 200), generator.random(200)].tolist()
    parts = {
        "signal": {"s": {"yield": "n", "shape": {"normal": {"mean": "m", "sigma": 0.05}}}},
        "background": {"b": {"yield": "b", "shape": "uniform"}},
    }

    def sweights(name):
        parameters = {"n": {"value": 150}, "b": {"value": 150}, "m": {"value": 0.5}}
        parameters[name]["blind"] = {"phrase": "x", "scale": 0.1}
        channels = {"c": {"kind": "unbinned", "observable": "x", "data": events, **parts}}
        spec = {"likespec": 1, "observables": {"x": {"range": [0, 1]}}, "parameters": parameters, "channels": channels}
        return likespec.load(spec).sweights()

    assert (sweights("m").arrays["weight.s"] + sweights("m").arrays["weight.b"]) == pytest.approx(1, abs=1e-3)
    with pytest.raises(likespec.InferenceError, match="blind"):
        sweights("n")


@pytest.mark.parametrize(
    ("change", "words"), [({"fixed": True}, "cannot be blind"), ({"blind": {"phrase": "x", "scale": 0}}, "above 0")]
)
def test_mistakes(change, words):
    with pytest.raises(likespec.InputError, match=words):
        likespec.load(model(mu=change))
