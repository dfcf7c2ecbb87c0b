"""A blind channel's data are not read, and nothing that is written depends on them."""

import json
import math
from pathlib import Path

import pytest

import likespec
from likespec.cli.main import main

SPEC = """likespec: 1
poi: mu
observables: {{x: {{range: [0, 2]}}}}
parameters: {{mu: 1}}
channels:
  secret:
    blind: true
    {channel}
inferences:
  best: {{kind: fit}}
  range: {{kind: interval, method: toys, toys: 100}}
"""
EVENTS = "signal: {s: {yield: 100 * mu, shape: uniform}}"
# Each has the error 0.1 on mu.
CHANNELS = {
    "counting": ["kind: counting", "data: {file: data.csv, counts: y}", "signal: {s: {yield: 100 * mu}}"],
    "binned": ["kind: binned", "data: {file: data.csv, counts: y}", "signal: {s: {template: [60, 40], scale: mu}}"],
    "histogram": ["kind: binned", "observable: x", "bins: 2", "data: {file: data.csv, column: y / 100}", EVENTS],
    "unbinned": ["kind: unbinned", "observable: x", "data: {file: data.csv, column: y / 100}", EVENTS],
    "gaussian": ["kind: gaussian", "data: {file: data.csv}", "measured: y", "model: mu * t", "sigma: 0.5"],
    "binomial": ["kind: binomial", "data: {file: data.csv}", "passed: y", "trials: 50", "model: mu / 2 + 0 * t"],
}
TABLES = ("gaussian", "binomial")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_spec(kind, *more):
    Path("spec.yaml").write_text(SPEC.format(channel="\n    ".join([*CHANNELS[kind], *more])))


def write_data(first, second):
    Path("data.csv").write_text(f"t,y\n3,{first}\n4,{second}\n")


@pytest.mark.parametrize("kind", CHANNELS)
def test_asimov_data_stand_in_for_absent_data(kind):
    write_spec(kind)
    if kind in TABLES:  # the model needs the other columns
        Path("data.csv").write_text("t\n3\n4\n")
    mu = likespec.load("spec.yaml").fit().parameters["mu"]
    assert (mu.value, mu.error) == pytest.approx((1, 0.1), rel=1e-3)


@pytest.mark.parametrize("kind", CHANNELS)
def test_nothing_depends_on_the_data(kind):
    write_spec(kind)
    seen = []
    for number, data in enumerate([(31, 17), ("unreadable", -5)]):
        write_data(*data)
        results = likespec.load("spec.yaml").run()
        assert results.status == "ok"
        assert main(["generate", "spec.yaml", "--output", f"toy{number}"]) == 0
        seen.append([results.to_json(), str(results), Path(f"toy{number}/data_secret.csv").read_text()])
        assert list(results.provenance["inputs"]) == ["spec.yaml"]
    assert seen[0] == seen[1]


@pytest.mark.parametrize("sweep", ["", "sweep: {size: [1, 2]}\ntitle: $(size)\n"])
def test_blind_data_are_not_overwritten(sweep):
    write_spec("counting")
    Path("spec.yaml").write_text(Path("spec.yaml").read_text() + sweep)
    write_data(31, 17)
    assert main(["run", "spec.yaml", "--jobs", "1", "--csv", "data.csv"]) == 2
    assert "31" in Path("data.csv").read_text()
    assert list(likespec.load("spec.yaml").run("best").provenance["inputs"]) == ["spec.yaml"]


def test_every_output_says_so(capsys):
    write_spec("counting")
    assert main(["run", "spec.yaml", "--jobs", "1", "--json", "out.json", "--csv", "out.csv"]) == 0
    for text in (capsys.readouterr().out, Path("out.json").read_text(), Path("out.csv").read_text()):
        assert text.count("channel 'secret' is blind") == 2
    assert json.loads(Path("out.json").read_text())["provenance"]["blind"] == ["secret"]
    assert main(["lock", "spec.yaml", "--jobs", "1"]) == main(["validate", "spec.yaml"]) == 0
    assert capsys.readouterr().out.count("blind") == 2
    assert json.loads(Path("spec.yaml.lock").read_text())["blind"] == ["secret"]


@pytest.mark.parametrize("kind", CHANNELS)
def test_a_diff_does_not_see_the_data(kind, tmp_path, monkeypatch):
    for side, data in (("old", (31, 17)), ("new", (5, 9))):
        (tmp_path / side).mkdir()
        monkeypatch.chdir(tmp_path / side)
        write_spec(kind)
        write_data(*data)
    assert main(["diff", "../old/spec.yaml", "spec.yaml", "--jobs", "1"]) == 0


def test_a_sweep_says_so():
    write_spec("counting")
    text = Path("spec.yaml").read_text().replace("100 * mu", "size * mu") + "sweep: {size: [100, 400]}\n"
    Path("spec.yaml").write_text(text)
    results = likespec.load("spec.yaml").run("best")
    assert [point.parameters["mu"].error for point in results["best"].points] == pytest.approx([0.1, 0.05], rel=1e-3)
    assert "is blind" in str(results)
    assert results.to_csv().count("is blind") == 2


@pytest.mark.parametrize("kind", CHANNELS)
def test_blind_data_are_not_described(kind):
    write_spec(kind)
    write_data(31, 17)
    with pytest.raises(likespec.InferenceError, match="is blind"):
        likespec.load("spec.yaml").describe()


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("counting", 0.24),
        ("binned", 0.48),
        ("histogram", 0.02),
        ("unbinned", 0.02),
        ("gaussian", 6.44),
        ("binomial", 0.96),
    ],
)
def test_unblinding_is_one_line(kind, value):
    write_spec(kind)
    write_data(31, 17)
    Path("spec.yaml").write_text(Path("spec.yaml").read_text().replace("    blind: true\n", ""))
    fit = likespec.load("spec.yaml").fit()
    assert fit.parameters["mu"].value == pytest.approx(value, rel=1e-4)
    assert not any("blind" in note for note in fit.notes)


def test_open_channels_keep_their_data():
    def counter(**more):
        return {"kind": "counting", "data": 140, "signal": {"s": {"yield": "100 * mu"}}, **more}

    channels = {"a": counter(blind=True), "b": counter(blind=True), "c": counter()}
    analysis = likespec.load({"likespec": 1, "parameters": {"mu": 1}, "channels": channels})
    fit = analysis.fit()
    assert (fit.parameters["mu"].value, fit.parameters["mu"].error) == pytest.approx(
        (340 / 300, math.sqrt(340) / 300), rel=1e-3
    )
    assert fit.notes == ("channels 'a', 'b' are blind: Asimov data at the spec's values stand in",)
    assert analysis.fit(channels=["c"]).notes == ()


@pytest.mark.parametrize(
    ("kind", "old", "new", "words"),
    [
        ("binned", "kind: binned", "kind: binned\n    extended: false", "its number of events is not known"),
        ("unbinned", "kind: unbinned", "kind: unbinned\n    extended: false", "its number of events is not known"),
        ("gaussian", "sigma: 0.5", "", "Asimov data need 'sigma'"),
        ("gaussian", "sigma: 0.5", "sigma: sqrt(y)", "which 'blind' hides"),
        ("gaussian", "data.csv}", "data.csv, where: y > 20}", "which 'blind' hides"),
        ("gaussian", "mu * t", "mu * y", "which 'blind' hides"),
        ("binomial", "trials: 50", "trials: y + t", "which 'blind' hides"),
        ("binned", "{mu: 1}", "{mu: -1}", "made at the spec's values"),
        ("unbinned", "{mu: 1}", "{mu: -1}", "made at the spec's values"),
        ("binomial", "{mu: 1}", "{mu: 3}", "made at the spec's values"),
        ("gaussian", "sigma: 0.5", "sigma: t - 3", "must be above 0"),
    ],
)
def test_mistakes_have_a_place_and_show_no_data(kind, old, new, words):
    write_spec(kind)
    write_data(31, 17)
    Path("spec.yaml").write_text(Path("spec.yaml").read_text().replace(old, new))
    with pytest.raises(likespec.InputError) as caught:
        likespec.load("spec.yaml")
    (problem,) = caught.value.problems
    assert problem.place.line
    assert words in str(problem)
    assert "31" not in problem.message and "17" not in problem.message


SIGNAL = {"name": "s", "data": [100], "modifiers": [{"name": "mu", "type": "normfactor", "data": None}]}
WORKSPACE = {
    "version": "1.0.0",
    "channels": [{"name": "secret", "samples": [SIGNAL]}],
    "observations": [{"name": "secret", "data": [140]}],
    "measurements": [{"name": "only", "config": {"poi": "mu", "parameters": []}}],
}
CARD = "imax 1\njmax 0\nkmax 0\nbin secret\nobservation 140\nbin secret\nprocess s\nprocess 0\nrate 100\n"


@pytest.mark.parametrize("file", ["spec.yaml", "model.json", "card.txt"])
def test_an_included_channel_can_be_blinded(file):
    write_spec("counting")
    Path("spec.yaml").write_text(Path("spec.yaml").read_text().replace("    blind: true\n", ""))
    Path("model.json").write_text(json.dumps(WORKSPACE))
    Path("card.txt").write_text(CARD)
    analysis = likespec.load({"likespec": 1, "include": [{"file": file, "blind": ["secret"]}]})
    fit = analysis.fit()
    assert fit.parameters[analysis.spec.poi].value == pytest.approx(1, rel=1e-3)
    assert "is blind" in fit.notes[0]
    with pytest.raises(likespec.InputError, match="did you mean 'secret'"):
        likespec.load({"likespec": 1, "include": [{"file": file, "blind": ["secert"]}]})
