"""The pyhf, patchset, XML and HS3 sections of docs/published-results.md."""

import json
import shutil
from pathlib import Path

import pytest

import likespec
from likespec.io.data.files import DataFiles
from likespec.io.registry import read_foreign
from likespec.problems import InputError

PAGE = Path(__file__).parents[2] / "docs" / "published-results.md"
PUBLISHED = [f"sbottom_{point}" for point in ("A_1300", "A_1400", "A_1500", "B_1400", "C_1600")]
PUBLISHED += ["1Lbb_750_100", "1Lbb_700_400", "2L0J_simplified_400_100", "2-bin_1-channel"]


def check_row(name, *values):
    """The numbers in the page's row for `name` are these, to their last digit."""
    lines = PAGE.read_text(encoding="utf-8").splitlines()
    (row,) = (line for line in lines if line.startswith(f"| `{name}` |"))
    cells = [cell for cell in map(str.strip, row.split("|")) if cell.replace(".", "", 1).isdigit()]
    for cell, value in zip(cells, values, strict=True):
        assert float(cell) == pytest.approx(value, abs=0.7 * 10.0 ** -len(cell.partition(".")[2]))


def workspace(shared_data, name):
    (path,) = (shared_data / "histfactory").glob(f"{name}.json*")
    return path


def cls(source):
    return likespec.load(source).cls(method="asymptotic")


@pytest.mark.parametrize("name", PUBLISHED)
def test_workspaces_give_the_published_cls(shared_data, name):
    path = workspace(shared_data, name)
    results = json.loads((shared_data / "published.json").read_text(encoding="utf-8"))["results"]
    published = next(r["value"] for r in results if shared_data / r["file"] == path and "CLs" in r["quantity"])
    ours = cls(path)
    assert [ours.observed, ours.expected[2]] == pytest.approx([published["CLs_obs"], published["CLs_exp"][2]], abs=1e-5)
    assert list(ours.expected) == pytest.approx(published["CLs_exp"], rel=1e-3)
    check_row(name, ours.observed, published["CLs_obs"], ours.expected[2], published["CLs_exp"][2])


@pytest.mark.parametrize("name", ["agc_ttbar", "agc_ml", "ttbar_ljets"])
def test_the_page_has_our_fits(shared_data, name):
    analysis = likespec.load(workspace(shared_data, name))
    best = analysis.fit().parameters[analysis.spec.poi]
    check_row(name, best.value, best.error)


def test_patches_give_the_published_cls(shared_data):
    folder, files, memo, rows = shared_data / "histfactory/1Lbb_patchset", DataFiles(), {}, []
    harvest = files.json(folder / "harvest.json")
    for masses in ("600_250", "1000_0", "650_0", "300_50", "375_50"):
        options = {"patchset": folder / "patchset.json.gz", "patch": f"C1N2_Wh_hbb_{masses}"}
        ours = cls({"likespec": 1, **read_foreign(folder / "BkgOnly.json.gz", options, files, memo)}).observed
        rows.append((options["patch"], ours, harvest[options["patch"]]["CLs_obs"]))
        assert ours == pytest.approx(rows[-1][2], abs=1.2e-4)
    for row in rows:
        check_row(*row)


def test_the_xml_example_differs_from_pyhf_by_its_poisson_constraints(shared_data, tmp_path):
    by_pyhf = 0.5247478
    original = shared_data / "histfactory/xml_example"
    for folder in ("config", "data"):
        (tmp_path / folder).mkdir()
        for file in (original / folder).iterdir():
            shutil.copyfile(file, tmp_path / folder / file.name)
    channel = tmp_path / "config/example_channel.xml"
    channel.write_text(channel.read_text().replace('ConstraintType="Poisson"', 'ConstraintType="Gaussian"'))
    assert cls(tmp_path / "config/example.xml").observed == pytest.approx(by_pyhf, abs=1e-6)
    check_row("example", cls(original / "config/example.xml").observed, by_pyhf)


def test_roots_unbinned_export(shared_data):
    ours = likespec.load(shared_data / "hs3/psi2S_root640.json").fit().parameters["n_sig"].value
    assert ours == pytest.approx(1407.6666, abs=0.02)
    check_row("psi2S_root640", ours, 1407.6666)


def test_roots_histfactory_export(shared_data, tmp_path):
    path = shared_data / "hs3/sbottom_A_1300_root640.json"
    content = json.loads(path.read_text().replace('"Poisson"', '"Gauss"'))
    point = content["parameter_points"][0]
    point["parameters"] = [entry for entry in point["parameters"] if "gamma_stat" not in entry["name"]]
    (tmp_path / "normal.json").write_text(json.dumps(content))
    assert cls(tmp_path / "normal.json").observed == pytest.approx(0.244436, abs=1e-5)
    (ours,) = likespec.load(path).scan(values=[1]).delta
    assert ours == pytest.approx(1.9381, abs=1e-3)
    check_row("sbottom_A_1300_root640", ours, 1.9381)


@pytest.mark.parametrize("kind", ["correlated", "uncorrelated"])
def test_simple_models_equal_their_pyhf_twins_with_relative_errors(shared_data, tmp_path, kind):
    name = f"simplemodel_{kind}-background"
    path = shared_data / f"hs3/{name}_hs3.json"
    text = json.dumps(json.loads(path.read_text())).replace("[3.0, 7.0]", str([3 / 50, 7 / 52]))
    (tmp_path / "relative.json").write_text(text)
    twin = cls(shared_data / f"hs3/{name}_hifa.json").observed
    assert cls(tmp_path / "relative.json").observed == pytest.approx(twin, abs=1e-6)
    check_row(f"{name}_hs3", cls(path).observed, twin)


@pytest.mark.parametrize("name", ["rf501_simultaneouspdf", "combine_long_exercise_part1_nosys"])
def test_files_without_an_analysis_are_refused(shared_data, name):
    with pytest.raises(InputError, match="no 'analyses'"):
        likespec.load(shared_data / f"hs3/{name}.json")
