"""`from`, within a spec and across specs. The earlier fit is a straight line, whose result has a closed form."""

import json
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import likespec
from likespec.cli.main import main
from likespec.export import to_hs3
from likespec.inference.kinds import fit as fit_kind
from likespec.spec.earlier_records import Observations
from likespec.spec.shared_data import hold_same_data

X, Y, SIGMA = np.array([1.0, 2, 3, 4, 5]), np.array([1.31, 1.78, 2.62, 2.94, 3.57]), 0.2
DESIGN = np.column_stack([X**0, X])
COVARIANCE = np.linalg.inv(DESIGN.T @ DESIGN) * SIGMA**2
LINE = COVARIANCE @ DESIGN.T @ Y / SIGMA**2
FROM = {"from": {"spec": "parts/line.yaml", "inference": "best"}}
FIT = {"best": {"kind": "fit"}}


def line_spec(**channel):
    points = {"kind": "gaussian", "data": {"file": "points.csv"}, "measured": "y", "model": "a + b * x", "sigma": SIGMA}
    inferences = {**FIT, "flat": {"kind": "fit", "fix": {"b": 0}}, "test": {"kind": "gof"}}
    return {"parameters": {"a": 0, "b": 1}, "channels": {"points": points | channel}, "inferences": inferences}


def user_spec(**more):
    """It measures mu + a + 6 b."""
    reading = {"kind": "gaussian", "measured": [9.0], "model": "mu + a + 6 * b", "sigma": 0.1}
    spec = {"poi": "mu", "parameters": {"mu": 0}, "nuisances": {"a": FROM, "b": FROM}}
    return spec | {"channels": {"reading": reading}, "inferences": FIT} | more


@pytest.fixture
def write(tmp_path):
    def write(name, spec):
        (path := tmp_path / name).write_text(json.dumps({"likespec": 1, **spec}, indent=1))
        return path

    (tmp_path / "parts").mkdir()
    np.savetxt(tmp_path / "parts/points.csv", np.column_stack([X, Y]), "%g", ",", header="x,y", comments="")
    write("parts/line.yaml", line_spec())
    return write


def check_mu(fit, has_errors=True):
    assert fit.parameters["mu"].value == pytest.approx(9 - LINE @ [1, 6], abs=1e-4)
    assert fit.parameters["mu"].error ** 2 == pytest.approx(0.01 + has_errors * (COVARIANCE @ [1, 6] @ [1, 6]))


def test_constraints_keep_their_correlation(write):
    check_mu(likespec.load(write("user.yaml", user_spec())).fit())


def test_fixed_values(write):
    spec = user_spec(nuisances={}, parameters={"mu": 0, **dict.fromkeys("ab", FROM | {"fixed": True})})
    check_mu(likespec.load(write("user.yaml", spec)).fit(), has_errors=False)


def test_an_included_nuisance_can_be_fixed_at_an_earlier_value(write):
    write("model.yaml", user_spec(nuisances={"a": "normal", "b": "normal"}))
    spec = {"include": ["model.yaml"], "parameters": dict.fromkeys("ab", FROM | {"fixed": True})}
    check_mu(likespec.load(write("user.yaml", spec)).fit(), has_errors=False)


def test_a_renamed_include_still_finds_its_parameter(write):
    write("model.yaml", user_spec())
    check_mu(likespec.load(write("user.yaml", {"include": [{"file": "model.yaml", "rename": {"a": "c"}}]})).fit())


def test_two_includes_may_name_one_fit_by_different_paths(write):
    write("model.yaml", user_spec())
    write("parts/other.yaml", {"nuisances": {"a": {"from": {"spec": "line.yaml", "inference": "best"}}}})
    check_mu(likespec.load(write("user.yaml", {"include": ["model.yaml", "parts/other.yaml"]})).fit())


def test_a_vector_under_another_name(write):
    write("parts/line.yaml", line_spec(model="c[0] + c[1] * x") | {"parameters": {"c": [0, 1]}, "inferences": FIT})
    spec = user_spec(nuisances={"v": {"from": FROM["from"] | {"parameter": "c"}}}, define={"a": "v[0]", "b": "v[1]"})
    check_mu(likespec.load(write("user.yaml", spec)).fit())


def test_the_earlier_fit_runs_once_for_a_whole_sweep(write, monkeypatch):
    fitted, parameters = [], fit_kind._parameters
    monkeypatch.setattr(fit_kind, "_parameters", lambda s, *rest: fitted.append(s.spec.file) or parameters(s, *rest))
    spec = user_spec(sweep={"start": [0, 1, 2]}, parameters={"mu": "start"})
    results = likespec.load(write("user.yaml", spec)).run()
    for point in results["best"].points:
        check_mu(point)
    assert sum(file.endswith("line.yaml") for file in fitted) == 1
    assert set(results.provenance["inputs"]) == {"user.yaml", "parts/line.yaml", "parts/points.csv"}


def counts(**inferences):
    """The control region gives k = 1.5."""
    control = {"kind": "counting", "data": 150, "background": {"b": {"yield": "100 * k"}}}
    search = {
        "kind": "counting",
        "data": 7,
        "signal": {"s": {"yield": "10 * mu"}},
        "background": {"b": {"yield": "20 * k"}},
    }
    return {
        "poi": "mu",
        "parameters": {"mu": 1, "k": 1},
        "channels": {"CR": control, "SR": search},
        "inferences": {"control": {"kind": "fit", "channels": ["CR"]}, **inferences},
    }


def check_asimov(fit):
    assert (fit.parameters["mu"].value, fit.parameters["k"].value) == pytest.approx((2, 1.5), abs=1e-3)
    assert fit.parameters["mu"].error == pytest.approx(np.sqrt(50 + 150 / 25) / 10, rel=1e-3)


def test_asimov_data_at_an_earlier_fit(write, monkeypatch):
    data = {"asimov": {"mu": 2}, "from": "control"}
    analysis = likespec.load(path := write("counts.yaml", counts(expected={"kind": "fit", "data": data})))
    check_asimov(analysis.run(only="expected")["expected"])
    check_asimov(analysis.fit(data=data))
    other = data | {"from": {"spec": "counts.yaml", "inference": "control"}}
    check_asimov(likespec.load(write("user.yaml", counts(e={"kind": "fit", "data": other}))).run()["e"])
    monkeypatch.chdir(path.parent)
    check_asimov(likespec.load({"likespec": 1, **counts()}).fit(data=other))


def test_asimov_data_fail_with_the_fit_that_they_need(write):
    spec = counts(expected={"kind": "fit", "data": {"asimov": {}, "from": "control"}})
    spec["inferences"]["control"]["channels"] = ["SR"]  # which cannot tell mu from k
    assert "'control', which failed: the parameters" in likespec.load(write("a.yaml", spec)).run()["expected"].reason


@pytest.mark.parametrize(
    ("source", "message"),
    [("later", "no inference named 'later' comes before"), ("test", "'gof', which gives no values for Asimov data")],
)
def test_asimov_data_need_an_earlier_fit(write, source, message):
    spec = counts(test={"kind": "gof"}, e={"kind": "fit", "data": {"asimov": {}, "from": source}}, later=FIT["best"])
    with pytest.raises(likespec.InputError, match=message):
        likespec.load(write("a.yaml", spec))


@pytest.mark.parametrize(
    ("reference", "earlier", "message"),
    [
        ({"inference": "bset"}, {}, "no inference named 'bset'; did you mean 'best'"),
        ({"inference": "test"}, {}, "is of kind 'gof'"),
        ({"inference": "flat"}, {}, "no error for 'b': it is held fixed"),
        ({"parameter": "c"}, {}, "has no parameter 'c'"),
        ({"spec": "missing.yaml"}, {}, "missing.yaml"),
        ({"spec": "user.yaml"}, {}, "circle: user.yaml needs user.yaml"),
        ({}, {"sweep": {"s": [1, 2]}, "parameters": {"a": "s", "b": 1}}, "has a sweep"),
        ({}, {"parameters": {"a": 0, "b": {"value": 0, "max": 0.1}}}, "no error for 'b': it ends on a bound"),
        ({}, {"channels": line_spec(model="a + b")["channels"]}, "'best' in line.yaml failed: .*degenerate"),
        ({}, {"channels": line_spec(blind=True)["channels"]}, "blind"),
        ({}, {"channels": line_spec(model="a + c")["channels"]}, "line.yaml has mistakes"),
    ],
)
def test_mistakes_in_a_reference(write, reference, earlier, message):
    write("parts/line.yaml", line_spec() | earlier)
    spec = user_spec(nuisances={"a": "normal", "b": {"from": FROM["from"] | reference}})
    with pytest.raises(likespec.InputError, match=rf"user.yaml:\d+:\d+: .*{message}"):
        likespec.load(write("user.yaml", spec))


def test_a_blind_parameter_gives_no_value(write):
    spec = counts(expected={"kind": "fit", "data": {"asimov": {}, "from": "control"}})
    spec["parameters"]["k"] = {"value": 1, "blind": {"phrase": "quiet", "scale": 0.3}}
    assert "'k' is blind" in likespec.load(write("counts.yaml", spec)).run()["expected"].reason
    k = {"from": {"spec": "counts.yaml", "inference": "control"}, "fixed": True}
    with pytest.raises(likespec.InputError, match="no value for 'k': it is blind"):
        likespec.load(write("user.yaml", {"parameters": {"k": k}}))


def test_asimov_data_say_that_their_fit_was_blind(write):
    spec = counts(whole=FIT["best"], expected={"kind": "fit", "data": {"asimov": {}, "from": "whole"}})
    spec["channels"]["SR"]["blind"] = True
    assert "'whole' rests on stand-in data for 'SR'" in likespec.load(write("a.yaml", spec)).run()["expected"].notes


def test_hidden_data_of_the_earlier_spec_change_no_output(write, tmp_path, capsys):
    k = {"from": {"spec": "counts.yaml", "inference": "control"}}
    user, outputs = str(write("user.yaml", {"nuisances": {"k": k}, "inferences": FIT})), []
    for control, hidden in ((150, 7), (150, 90), (151, 7)):
        spec = counts()
        spec["channels"]["CR"]["data"] = control
        spec["channels"]["SR"] |= {"blind": True, "data": hidden}
        write("counts.yaml", spec)
        (tmp_path / "user.yaml.lock").unlink(missing_ok=True)
        assert main(["run", user, "--json", "-"]) == main(["lock", user]) == main(["explain", user]) == 0
        outputs.append((capsys.readouterr().out, (tmp_path / "user.yaml.lock").read_text()))
    assert outputs[0] == outputs[1]
    assert json.loads(outputs[0][1])["inputs"] != json.loads(outputs[2][1])["inputs"]


def test_a_validation_channel_may_hold_the_earlier_data(write):
    again = line_spec(data={"file": "parts/points.csv"}, validation=True)["channels"]
    check_mu(likespec.load(write("user.yaml", user_spec(channels=user_spec()["channels"] | again))).fit())


def test_a_parameter_that_the_best_choice_does_not_use_gives_no_value(write):
    spec = line_spec(model="a + where(form == 1, b * x, c)")
    write("parts/line.yaml", spec | {"parameters": {"a": 0, "b": 1, "c": 0, "form": {"choices": [0, 1]}}})
    check_mu(likespec.load(write("user.yaml", user_spec())).fit())
    with pytest.raises(likespec.InputError, match="no parameter 'c' in its likelihood"):
        likespec.load(write("user.yaml", {"parameters": {"c": FROM | {"fixed": True}}}))


def test_a_circle_is_located_where_it_closes(write):
    back = {"from": {"spec": "../user.yaml", "inference": "best"}}
    write("parts/line.yaml", line_spec() | {"nuisances": {"mu": back}})
    with pytest.raises(likespec.InputError, match=r"line.yaml:\d+:\d+: .*user.yaml needs line.yaml needs user.yaml"):
        likespec.load(write("user.yaml", user_spec()))


@pytest.mark.parametrize("rows", [slice(None), slice(None, None, -1)])
def test_a_copy_of_the_earlier_data_is_refused(write, rows):
    copy = line_spec(data={"columns": {"x": X[rows].tolist(), "y": Y[rows].tolist()}})["channels"]["points"]
    with pytest.raises(likespec.InputError, match="twice: its channel 'points' and the channel 'again'"):
        likespec.load(write("user.yaml", user_spec(channels={"again": copy})))


def test_data_are_followed_down_a_chain_and_between_fits(write):
    write("user.yaml", user_spec())
    mu = {"from": {"spec": "user.yaml", "inference": "best"}}
    channels = line_spec(data={"file": "parts/points.csv"}, model="a + mu * x")["channels"]
    with pytest.raises(likespec.InputError, match="twice: its channel 'points'"):
        likespec.load(write("top.yaml", {"parameters": {"a": 0}, "nuisances": {"mu": mu}, "channels": channels}))
    with pytest.raises(likespec.InputError, match=r"twice: the fit 'best' in user\.yaml rests on"):
        likespec.load(write("top.yaml", {"nuisances": {"mu": mu, "a": FROM}}))


@pytest.mark.parametrize("kind", [{"kind": "unbinned"}, {"kind": "binned", "bins": 5}])
@pytest.mark.parametrize(("where", "is_shared"), [("run > 100", False), ("run > 98", True)])
def test_events_are_shared_only_if_rows_are(write, tmp_path, kind, where, is_shared):
    x = np.random.default_rng(1).exponential(1, 200).round(1).clip(0, 5)
    for name in ("one", "copy"):
        np.savetxt(tmp_path / f"{name}.csv", np.c_[np.arange(200), x], "%g", ",", header="run,x", comments="")

    def spec(data, **more):
        shape = {"yield": "n", "shape": {"exponential": {"slope": "k"}}}
        channel = {"kind": "unbinned", "observable": "x", "data": data, "signal": {"s": shape}} | more.pop("kind", {})
        return {"observables": {"x": {"range": [0, 5]}}, "channels": {"c": channel}, "inferences": FIT, **more}

    write("first.yaml", spec({"file": "one.csv", "where": "run <= 100"}, kind=kind, parameters={"n": 90, "k": -1}))
    slope = {"k": {"from": {"spec": "first.yaml", "inference": "best"}}}
    path = write("user.yaml", spec({"file": "copy.csv", "where": where}, parameters={"n": 90}, nuisances=slope))
    assert main(["validate", str(path)]) == 2 * is_shared


def test_an_included_channel_is_known_under_a_new_name(write):
    write("first.yaml", counts())
    k = {"k": {"from": {"spec": "first.yaml", "inference": "control"}}}
    with pytest.raises(likespec.InputError, match="twice: its channel 'CR' and the channel 'new_CR'"):
        likespec.load(write("user.yaml", {"include": [{"file": "first.yaml", "prefix": "new_"}], "nuisances": k}))


def test_a_nuisance_of_both_specs_keeps_its_correlation_or_is_refused(write):
    def region(count, events):
        component = {"yield": events, "systematics": {"lumi": "10%"}}
        return {"c": {"kind": "counting", "data": count, "background": {"b": component}}}

    def source(name):
        return {"from": {"spec": f"{name}.yaml", "inference": "best"}}

    for name, count in (("k", 10_000), ("j", 500)):
        first = {"parameters": {name: 1}, "nuisances": {"lumi": "normal"}, "channels": region(count, f"9000 * {name}")}
        write(f"{name}.yaml", first | {"inferences": FIT})

    def load(**nuisances):
        spec = {"parameters": {"mu": 1}, "channels": region(1100, "100 * mu + 900 * k")}
        return likespec.load(write("user.yaml", spec | {"nuisances": {"k": source("k"), **nuisances}}))

    # The luminosity cancels in the background, and is left in the signal.
    error = np.sqrt(1100 + 10_000 / 100 + (100 * np.log(1.1)) ** 2) / 100
    assert load(lumi=source("k")).fit().parameters["mu"].error == pytest.approx(error, rel=1e-3)
    with pytest.raises(likespec.InputError, match="correlates 'k' with 'lumi', which has another constraint term"):
        load(lumi="normal")
    with pytest.raises(likespec.InputError, match="correlates 'j' with 'lumi'"):
        load(lumi=source("k"), j=source("j"))


def test_the_digest_of_a_blind_spec_follows_the_earlier_data_but_not_the_last_digits_of_their_fit(write, monkeypatch):
    def inputs(y):
        line = line_spec(data={"columns": {"x": X.tolist(), "y": y.tolist()}})
        line["channels"]["hidden"] = {"kind": "counting", "blind": True, "data": 3, "signal": {"s": {"yield": 2}}}
        write("parts/line.yaml", line | {"inferences": {"best": {"kind": "fit", "channels": ["points"]}}})
        spec = user_spec()
        spec["channels"]["reading"]["blind"] = True
        return likespec.load(write("user.yaml", spec)).run().provenance["inputs"]

    first, parameters = inputs(Y), fit_kind._parameters
    assert first != inputs(Y + 0.01)

    def on_another_machine(*arguments):
        found = parameters(*arguments)
        return {name: replace(fitted, value=fitted.value * (1 + 1e-7)) for name, fitted in found.items()}

    monkeypatch.setattr(fit_kind, "_parameters", on_another_machine)
    assert first == inputs(Y)


def observed(values, channel):
    return Observations(channel=channel, values=(np.asarray(values, dtype=float),), rows=None)


@given(st.integers(0, 1000), st.sampled_from([4, 30, 3000]), st.integers(0, 8), st.sampled_from([1, 30, 1000]))
def test_independent_samples_are_not_taken_for_copies(seed, size, digits, scale):
    one, other = np.random.default_rng(seed).exponential(scale, (2, size)).round(digits)
    assert not hold_same_data(observed(one, "a"), observed(other, "b"))


def test_falling_spectra_agree_in_their_tails_by_chance():
    spectra = np.random.default_rng(1).poisson(np.geomspace(1e5, 0.3, 14), (300, 2, 14))
    assert not any(hold_same_data(observed(one, "a"), observed(other, "b")) for one, other in spectra)


def test_copies_are_known_by_their_values():
    events = np.random.default_rng(1).normal(125, 2, 5000)
    assert hold_same_data(observed(events, "a"), observed(events[::-100], "b"))
    assert hold_same_data(observed(events.round(1), "a"), observed(events.round(1)[::-1], "b"))
    assert hold_same_data(observed([351, 203, 141], "a"), observed([351, 203, 141], "b"))
    assert hold_same_data(observed([12], "a"), observed([12], "a"))
    assert not hold_same_data(observed([12], "a"), observed([12], "b"))


@pytest.mark.parametrize(
    ("name", "old", "new"), [("points.csv", "1.31", "1.3100001"), ("line.yaml", '"best": {', '"best": {"poi": "a",')]
)
def test_a_lock_notices_a_change_two_specs_down(write, tmp_path, capsys, name, old, new):
    write("user.yaml", user_spec())
    mu = {"from": {"spec": "user.yaml", "inference": "best"}}
    top = str(write("top.yaml", {"nuisances": {"mu": mu}, "inferences": FIT}))
    assert main(["lock", top]) == main(["run", top, "--locked"]) == 0
    (path := tmp_path / "parts" / name).write_text(path.read_text().replace(old, new))
    assert main(["run", top, "--locked"]) == 1
    assert f"the input 'parts/{name}' changed" in capsys.readouterr().err
    assert main(["run", top, "--json", str(path)]) == 2


def test_a_spec_under_review_reads_no_other_outside_its_folder(write, tmp_path, capsys):
    (tmp_path / "inner").mkdir()
    outside = {"from": {"spec": "../parts/line.yaml", "inference": "best"}}
    path = str(write("inner/user.yaml", user_spec(nuisances={"a": outside, "b": outside})))
    assert main(["validate", path, "--review"]) == 2
    assert "leads out of the repository" in capsys.readouterr().err
    assert main(["validate", path, "--allow", str(tmp_path / "parts")]) == 0


def test_diff_runs_the_earlier_spec_of_a_revision(write, tmp_path, monkeypatch, capsys):
    write("user.yaml", user_spec())
    monkeypatch.chdir(tmp_path)
    for command in ("init -q", "add .", "-c user.name=A -c user.email=a@example.org commit -qm first"):
        subprocess.run(["git", *command.split()], check=True)
    assert main(["diff", "HEAD:user.yaml", "user.yaml"]) == 0
    write("parts/line.yaml", line_spec(sigma=2 * SIGMA))
    assert main(["diff", "HEAD:user.yaml", "user.yaml"]) == 1
    assert "nuisance b: constraint term" in capsys.readouterr().out


def test_explain_names_the_earlier_fit(write, capsys):
    assert main(["explain", str(write("user.yaml", user_spec()))]) == 0
    assert "'best' in line.yaml" in capsys.readouterr().out


def test_an_export_holds_the_numbers(write, tmp_path):
    spec = user_spec(channels={"c": {"kind": "counting", "data": 9, "signal": {"s": {"yield": "mu + a + 6 * b"}}}})
    to_hs3(write("user.yaml", spec)).write(tmp_path / "out.json")
    fit = likespec.load(tmp_path / "out.json").fit()
    assert fit.parameters["mu"].error ** 2 == pytest.approx(9 + COVARIANCE @ [1, 6] @ [1, 6], rel=1e-4)
