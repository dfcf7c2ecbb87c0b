"""LaTeX tables and HEPData submissions, of models whose numbers have closed forms."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pyhf
import pytest
import yaml
from hepdata_validator.full_submission_validator import FullSubmissionValidator

import likespec
from every_kind import every_kind
from likespec.cli.main import main
from likespec.report.labels import Labels
from likespec.report.listings import listings_of
from likespec.report.tables import Table, facts

HOSTILE = r"\input{x} 5% & #1 \$ $\text{{a} \input{y}}$ $\text{\input y %}^2 \mu$ ^^5c <b> 漢"


def two_regions(control=None, search=None, **more):
    """The control region fixes k = 2 ± 0.1, so 50 − 20 k is the signal."""
    background = {"b": {"yield": "20 * k", "label": r"$t\bar{t}$"}}
    channels = {
        "control": {"kind": "counting", "data": 400, "background": {"b": {"yield": "200 * k"}}, **(control or {})},
        "search": {"kind": "counting", "data": 50, "signal": {"s": {"yield": "mu"}}, "background": background},
    }
    channels["search"] |= search or {}
    spec = {"likespec": 1, "poi": "mu", "parameters": {"mu": 5, "k": 1}, "channels": channels}
    return spec | {"inferences": {"best": {"kind": "fit"}}} | more


def submitted(spec, folder):
    """The columns of each table by their headings."""
    saved = likespec.load(spec).run().save_hepdata(folder)
    validator = FullSubmissionValidator()
    assert validator.validate(directory=str(folder)), [
        m.message for ms in validator.get_messages().values() for m in ms
    ]
    tables = {}
    for path in (path for path in saved.files if path.suffix == ".yaml" and path.stem != "submission"):
        table = yaml.safe_load(path.read_text("utf-8"))
        variables = table["independent_variables"] + table["dependent_variables"]
        tables[path.stem] = {variable["header"]["name"]: variable["values"] for variable in variables}
    return tables, saved.notes


def values(entries):
    return [entry["value"] for entry in entries]


def test_yields_have_correlated_sums_and_the_data(tmp_path):
    tables, _ = submitted(two_regions(), tmp_path)
    after = tables["best-yields-after"]
    assert values(after["component"]) == [r"$t\bar{t}$", "Total background", "s", "Total", "Data"]
    assert values(after["search"]) == pytest.approx([40, 40, 10, 50, 50], abs=1e-3)
    errors = [entry["errors"][0]["symerror"] for entry in after["search"][:4]]
    assert errors == pytest.approx([2, 2, 54**0.5, 50**0.5], rel=1e-3)
    assert values(after["control"])[2] == "-"
    assert values(tables["best-yields-before"]["search"]) == [20, 20, 5, 25, 50]
    assert values(tables["best-covariance"]["covariance"]) == pytest.approx([54, -0.2, -0.2, 0.01], rel=1e-3)


def test_the_attached_likelihood_is_the_fitted_one(tmp_path):
    check = {"kind": "counting", "validation": True, "data": 7, "background": {"b": {"yield": "3 * k"}}}
    spec = two_regions()
    submitted(spec | {"channels": spec["channels"] | {"check": check}}, tmp_path)
    workspace = pyhf.Workspace(json.loads((tmp_path / "likelihood-pyhf.json").read_text()))
    model = workspace.model()
    point = [{"k": 2, "mu": 10}[name] for name in model.config.par_names]
    assert model.expected_actualdata(point).tolist() == workspace.data(model) == [400, 50]


def test_a_written_table_is_read_again_with_its_bins(tmp_path):
    spec = every_kind(["fit"])
    spec["observables"]["x"] = {"range": [0, 3], "unit": "GeV"}
    submitted(spec, tmp_path)
    spec["channels"]["search"]["data"] = {"file": str(tmp_path / "fit-channel-search.yaml"), "name": "Data"}
    del spec["channels"]["search"]["bins"]
    channel = likespec.load(spec).spec.channels["search"]
    assert (channel.counts.tolist(), channel.edges.tolist()) == ([112, 127, 96], [0, 1, 2, 3])


def measurement(model="mu", **more):
    channel = {"kind": "gaussian", "measured": [125.09123], "sigma": 0.0002, "model": model}
    return {"likespec": 1, "poi": "mu", "parameters": {"mu": 125}, "channels": {"c": channel}} | more


def test_a_precise_value_keeps_its_digits_and_an_open_end_its_column(tmp_path):
    interval = {"range": {"kind": "interval", "method": "asymptotic"}}
    tables, notes = submitted(measurement(inferences=interval), tmp_path / "a")
    ((entry,),) = [tables["range"]["interval"]]
    assert entry["value"] == pytest.approx(125.09123, abs=1e-8)
    assert entry["errors"][0]["asymerror"] == pytest.approx({"plus": 2e-4, "minus": -2e-4}, rel=1e-3)
    assert notes == ["the likelihood is left out: HS3 cannot express the gaussian channel 'c'"]
    levelling = measurement("125.09123 + 1e-4 * (1 - exp(-mu))", inferences=interval, parameters={"mu": 0.1})
    found = submitted(levelling, tmp_path / "b")[0]["range"]
    assert values(found["interval, upper end"]) == ["inf"]
    assert values(found["interval, lower end"]) == pytest.approx([-np.log(3)], abs=1e-3)


def test_a_narrow_contour_keeps_its_digits(tmp_path):
    channels = {name: {"kind": "gaussian", "measured": [1e6], "sigma": 0.001, "model": name} for name in "ab"}
    contour = {"kind": "contour", "pois": ["a", "b"], "cl": [1 - np.exp(-0.5)], "method": "asymptotic"}
    spec = {"likespec": 1, "parameters": {"a": 1e6, "b": 1e6}, "channels": channels, "inferences": {"c": contour}}
    path = submitted(spec, tmp_path)[0]["c-39-3"]
    assert np.hypot(*(np.array(values(path[name])) - 1e6 for name in "ab")) == pytest.approx(0.001, rel=0.01)


def test_data_stand_only_beside_yields_of_the_same_bins(tmp_path):
    gapped = {"kind": "binned", "observable": "x", "bins": 3, "data": [10, 99, 10], "fit_ranges": [[0, 1], [2, 3]]}
    gapped["background"] = {"b": {"template": [5, 5, 5], "scale": "k"}}
    spec = two_regions({"data": [390, 410]}, observables={"x": {"range": [0, 3]}})
    after = submitted(spec | {"channels": spec["channels"] | {"gapped": gapped}}, tmp_path)[0]["best-yields-after"]
    assert values(after["gapped"])[-2:] == [pytest.approx(30, abs=1e-3), "-"]
    assert values(after["control (mean of 2)"])[-2:] == pytest.approx([400, 400], abs=0.01)


def test_a_row_does_not_take_the_label_of_one_channel_for_another(tmp_path):
    spec = two_regions({"background": {"b": {"yield": "200 * k", "label": "Z + jets"}}})
    assert values(submitted(spec, tmp_path)[0]["best-yields-after"]["component"])[0] == "b"


def test_a_limit_has_the_label_and_unit_of_its_parameter(tmp_path):
    parameters = {"mu": {"value": 5, "label": r"$\sigma$", "unit": "fb"}, "k": 1, "Z": {"value": 1, "fixed": True}}
    parameters["Z"]["label"] = "Charge"
    inferences = {kind: {"kind": kind, "method": "asymptotic"} for kind in ("limit", "significance")}
    spec = two_regions(parameters=parameters, inferences=inferences | {"parts": {"kind": "breakdown"}})
    tables, _ = submitted(spec, tmp_path / "a")
    assert values(tables["limit"]["quantity"]) == [r"95% upper limit on $\sigma$ [fb]"]
    assert values(tables["significance"]["quantity"])[0] == "Z"
    assert values(tables["parts"][r"error of $\sigma$ [fb]"])[0] == pytest.approx(54**0.5, rel=0.02)
    likespec.load(spec | {"inferences": inferences, "sweep": {"m": [1, 2]}}).run().save_tables(tmp_path)
    assert "m & observed [fb] &" in (tmp_path / "limit.tex").read_text()
    assert r"upper limit on $\sigma$ {[}fb{]}." in (tmp_path / "tables.tex").read_text()


def test_a_discrete_observable_has_its_values_and_plain_data_their_digits(tmp_path):
    tagged = {"kind": "unbinned", "observable": ["x", "tag"], "data": [[1, 1], [2, -1], [3, 1]]}
    tagged["signal"] = {"s": {"yield": "n", "shape": {"formula": "2 + tag"}}}
    plain = {"kind": "gaussian", "measured": [91187.612, 91187.634, 91187.601], "model": "m"}
    spec = {"likespec": 1, "observables": {"x": {"range": [0, 4]}, "tag": {"values": [-1, 1]}}}
    spec |= {"parameters": {"n": 3, "m": 91187}, "channels": {"tagged": tagged, "plain": plain}}
    spec["inferences"] = {"best": {"kind": "fit"}}
    by_tag = submitted(spec, tmp_path / "a")[0]["best-channel-tagged-tag"]
    assert (values(by_tag["tag"]), values(by_tag["Data"])) == ([-1, 1], [1, 2])
    likespec.load(spec).run().save_tables(tmp_path)
    assert "$91187.634$" in (tmp_path / "best-channel-plain.tex").read_text()


def test_every_remark_under_a_table_is_kept():
    tables = [facts(("mean", 1.0)), Table(("not normal",), [("it is skewed",), ("it has tails",)])]
    (listing,) = listings_of(tables, "The data.", Labels(None))
    assert listing.description == "The data. Not normal: it is skewed; it has tails"


def test_a_sweep_has_its_coordinates_and_contours(tmp_path):
    channel = {"kind": "gaussian", "measured": [0], "sigma": 1, "model": "mu * g * 1000.25 / m"}
    spec = measurement(channels={"c": channel}, sweep={"m": [1000.25, 1000.75], "g": [1, 2, 3]}, parameters={"mu": 1})
    tables, _ = submitted(spec | {"inferences": {"test": {"kind": "cls", "method": "asymptotic"}}}, tmp_path)
    assert values(tables["test"]["m"]) == [1000.25] * 3 + [1000.75] * 3
    assert values(tables["test"]["observed"])[0] == pytest.approx(0.3173105, abs=1e-5)
    assert values(tables["test-observed"]["g"]) == pytest.approx([1.96] * len(tables["test-observed"]["g"]), abs=0.005)


@pytest.mark.parametrize("option", ["--tables", "--hepdata"])
@pytest.mark.parametrize("blind", [True, {"bins": [1]}])
def test_nothing_blind_is_written(tmp_path, monkeypatch, option, blind):
    monkeypatch.chdir(tmp_path)
    written = []
    for hidden in (127, 4711):
        spec = every_kind(["fit"])
        spec["channels"]["search"] |= {"blind": blind, "data": [112, hidden, 96]}
        Path("spec.yaml").write_text(json.dumps(spec))
        assert main(["run", "spec.yaml", option, "out"]) == 0
        written.append({path.name: path.read_text("utf-8") for path in Path("out").iterdir()})
    assert written[0] == written[1]
    assert "Blind analysis" in written[0].get("submission.yaml", written[0].get("fit-yields-after.tex"))
    assert not any("Data" in text for name, text in written[0].items() if "yields" in name or blind is True)


def test_generated_data_do_not_pass_for_observed_ones(tmp_path):
    (spec := tmp_path / "spec.yaml").write_text(json.dumps(two_regions()))
    assert main(["generate", str(spec), "--output", str(tmp_path / "toy")]) == 0
    results = likespec.load(spec, data=tmp_path / "toy").run()
    results.save_hepdata(tmp_path / "record")
    first, *tables = yaml.safe_load_all((tmp_path / "record" / "submission.yaml").read_text())
    assert all("generated data" in entry["description"].lower() for entry in (*first["additional_resources"], *tables))
    assert {plot.get_suptitle() for plot in results.plot().values()} == {"Generated data"}


def test_every_kind_is_written_and_a_failure_is_named(tmp_path):
    spec = every_kind()
    spec["inferences"]["hopeless"] = {"kind": "fit", "fix": {"mu": -100, "lumi": 0, "rate": 0}}
    tables, notes = submitted(spec, tmp_path)
    assert {name.split("-")[0] for name in tables} == set(spec["inferences"]) - {"hopeless"}
    assert "'hopeless' is left out, as it failed" in notes


def test_latex_has_rounded_numbers_and_formulas(tmp_path):
    likespec.load(two_regions()).run().save_tables(tmp_path)
    lines = (tmp_path / "best-yields-after.tex").read_text().splitlines()
    assert r"$t\bar{t}$ & $400 \pm 20$ & $40.0 \pm 2.0$ \\" in lines
    assert r"s & -- & $10.0 \pm 7.3$ \\" in lines
    assert r"Data & $400$ & $50$ \\" in lines


def test_users_text_stays_text(tmp_path):
    spec = two_regions({"label": HOSTILE}, title=HOSTILE)
    spec["channels"]["1-2"] = spec["channels"].pop("search")
    spec["channels"]["1-2"]["signal"]["3-4"] = {"yield": 1}
    submitted(spec, tmp_path / "record")
    likespec.load(spec).run().save_tables(tmp_path)
    text = (tmp_path / "tables.tex").read_text("utf-8")
    assert r"\input" not in text and "^^" not in text and r"^2 \mu$" in text
    if shutil.which("pdflatex"):
        command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "-interaction=nonstopmode", "tables.tex"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
        assert done.returncode == 0, done.stdout[-1000:]


def test_no_table_is_written_if_one_would_replace_an_input(tmp_path, capsys):
    (path := tmp_path / "best-covariance.yaml").write_text(text := json.dumps(two_regions()))
    assert main(["run", str(path), "--hepdata", str(tmp_path)]) == 2
    assert "is an input of the analysis" in capsys.readouterr().err
    assert [file.read_text() for file in tmp_path.iterdir()] == [text]


def test_files_that_hepdata_would_refuse_are_named(tmp_path):
    (tmp_path / "old.yaml").write_text("mine")
    assert "also holds 'old.yaml'" in likespec.load(two_regions()).run().save_hepdata(tmp_path).notes[0]
    assert (tmp_path / "old.yaml").read_text() == "mine"
