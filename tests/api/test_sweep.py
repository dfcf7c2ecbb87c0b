import csv
import io
import json
import math

import pytest

import likespec
from likespec.cli.main import main

SPEC = """\
likespec: 1
sweep: {b: %s}
parameters: {s: 5}
channels:
  count:
    kind: counting
    data: {file: $(b).csv, counts: n}
    signal: {new: {yield: s}}
    background: {old: {yield: $(b)}}
inferences:
  best: {kind: fit}
  test: {kind: cls, at: 30, method: asymptotic}
"""


@pytest.fixture
def spec(tmp_path):
    for b in (10, 20, 30):
        (tmp_path / f"{b}.csv").write_text(f"n\n{2 * b + 5}\n")

    def write(values="[10, 20, 30]"):
        (tmp_path / "spec.yaml").write_text(SPEC % values)
        return str(tmp_path / "spec.yaml")

    return write


def test_each_point_has_its_own_answer(spec):
    for point, b in zip(likespec.load(spec()).fit().points, (10, 20, 30), strict=True):
        assert point.at == {"b": b}
        assert point.parameters["s"].value == pytest.approx(b + 5, abs=1e-3)
        assert point.parameters["s"].error == pytest.approx(math.sqrt(2 * b + 5), rel=1e-3)


def test_workers_do_not_change_the_numbers(spec):
    alone, shared = (likespec.load(spec(), jobs=jobs).cls(at=30, method="toys", toys=200) for jobs in (1, 2))
    assert [point.observed for point in alone.points] == [point.observed for point in shared.points]


def test_one_point_is_an_ordinary_analysis(spec, capsys):
    sweep = likespec.load(spec())
    assert sweep.at(b=20).fit().parameters["s"].value == pytest.approx(25, abs=1e-3)
    assert main(["run", spec(), "--at", "b=20.0", "--json", "-"]) == 0
    assert json.loads(capsys.readouterr().out)["results"]["best"]["parameters"]["s"]["value"] == pytest.approx(25, 1e-4)
    for wanted, message in [({"b": 21}, "no point with b = 21"), ({"c": 1}, "no variable 'c'"), ({}, "3 points")]:
        with pytest.raises(likespec.InputError, match=message):
            sweep.at(wanted)
    with pytest.raises(likespec.InputError, match="its own likelihood"):
        sweep.nll()


@pytest.mark.parametrize(("values", "bad"), [("[15, 20, 30]", 0), ("[10, 15, 30]", 1)])
def test_an_invalid_point_does_not_lose_the_others(spec, capsys, values, bad):
    assert main(["run", spec(values), "--json", "-"]) == 1
    written = json.loads(capsys.readouterr().out)
    points = written["results"]["test"]["points"]
    assert written["status"] == written["results"]["test"]["status"] == "failed"
    assert [point["status"] == "failed" for point in points] == [index == bad for index in range(3)]
    assert "15.csv" in points[bad]["reason"] and "observed" not in points[bad]
    assert points[2]["at"] == {"b": 30} and points[2]["tested_at"] == 30
    assert main(["validate", spec(values)]) == 2
    assert "b = 15" in capsys.readouterr().err


def test_a_sweep_without_a_valid_point_is_refused(spec):
    with pytest.raises(likespec.InputError, match=r"15\.csv"):
        likespec.load(spec("[15, 16]"))


def test_inputs_of_all_points_are_recorded_and_protected(spec, tmp_path, capsys):
    assert set(likespec.load(spec()).run().provenance["inputs"]) == {"spec.yaml", "10.csv", "20.csv", "30.csv"}
    assert main(["run", spec(), "--csv", str(tmp_path / "30.csv")]) == 2
    assert "will not be overwritten" in capsys.readouterr().err


def test_tables_have_a_row_for_each_point(spec, tmp_path, capsys):
    assert main(["run", spec("[10, 15, 30]"), "--csv", str(tmp_path / "out.csv")]) == 1
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["15", "FAILED"] in lines and ["30", "35.0", "±", "8.1"] in [line[:4] for line in lines]
    rows = list(csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text())))
    assert [(row["b"], row["best.status"]) for row in rows] == [("10", "ok"), ("15", "failed"), ("30", "ok")]
    assert float(rows[2]["best.parameters.s.value"]) == pytest.approx(35, abs=1e-3)


def test_text_stays_text_in_a_spreadsheet():
    channel = {"kind": "counting", "data": 1, "signal": {"new": {"yield": "s + 4"}}}
    spec = {"likespec": 1, "parameters": {"s": 1}, "channels": {"c": channel}, "inferences": {"=A1": {"kind": "fit"}}}
    rows = {field: (name, value) for name, field, value in csv.reader(io.StringIO(likespec.load(spec).run().to_csv()))}
    assert rows["status"] == ("'=A1", "ok")
    assert float(rows["parameters.s.value"][1]) == pytest.approx(-3, abs=1e-3)


def test_data_generated_at_one_point_serve_all(spec, tmp_path):
    assert main(["generate", spec(), "--at", "b=30", "--asimov", "-o", str(tmp_path / "made")]) == 0
    points = likespec.load(spec(), data=tmp_path / "made").fit().points
    assert [point.parameters["s"].value for point in points] == pytest.approx([25, 15, 5], abs=1e-3)


def test_a_bad_table_of_the_first_point_spares_the_others(tmp_path):
    (tmp_path / "a.csv").write_text("id,n\nx,1\ny,\n")
    (tmp_path / "b.csv").write_text("id,n\nx,1\ny,2\n")
    channel = "{for: {r: t}, kind: counting, data: r.n, signal: {s: {yield: mu}}}"
    head = "likespec: 1\nsweep: {k: [a, b]}\ntables: {t: {file: $(k).csv}}\nparameters: {mu: 1}\n"
    (tmp_path / "spec.yaml").write_text(f"{head}channels:\n  c_$(r.id): {channel}\n")
    bad, good = likespec.load(tmp_path / "spec.yaml").fit().points
    assert "a.csv:3:1" in bad.reason
    assert good.parameters["mu"].value == pytest.approx(1.5)
