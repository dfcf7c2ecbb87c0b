import json
import shlex
from pathlib import Path

import jsonschema_rs
import pytest
import yaml

import likespec
from likespec.cli.main import main
from likespec.review.starter import KINDS, starter


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("blind", [False, True])
def test_a_starter_runs(kind, blind):
    assert main(["new", kind]) == 0
    path = Path(f"{kind}.yaml")
    if blind:
        path.write_text(path.read_text().replace("# blind: true", "blind: true"))
    results = likespec.load(path).run()
    assert results.status == "ok" and len(results) > 1
    assert bool(results.provenance["blind"]) == blind


def test_nothing_is_overwritten(capsys):
    Path("mine.yaml").write_text("mine")
    Path("link.yaml").symlink_to("nowhere.yaml")
    assert [main(["new", "binned", name]) for name in ("mine.yaml", "link.yaml", ".", "no/folder.yaml")] == [2] * 4
    assert Path("mine.yaml").read_text() == "mine"
    assert sorted(path.name for path in Path().iterdir()) == ["link.yaml", "mine.yaml"]
    assert main(["new", "binned", "-"]) == 0
    assert capsys.readouterr().out == starter("binned")


def test_the_printed_schemas_stand_alone(capsys):
    def validator(*arguments):
        assert main(["schema", *arguments]) == 0
        text = capsys.readouterr().out
        assert ".schema.json" not in text
        return jsonschema_rs.validator_for(json.loads(text))

    of_specs, of_results = validator(), validator("results")
    assert all(of_specs.is_valid(yaml.safe_load(starter(kind))) for kind in KINDS)
    assert not of_specs.is_valid(yaml.safe_load(starter("counting").replace("yield", "yeild")))
    assert of_results.is_valid(likespec.load(yaml.safe_load(starter("gaussian"))).run().to_dict())
    assert not of_results.is_valid({"likespec": 1})


def test_the_hook_checks_every_file(capsys):
    (hook,) = yaml.safe_load((Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text())
    command = shlex.split(hook["entry"])[1:]
    Path("good.yaml").write_text(starter("counting"))
    Path("bad.yaml").write_text(starter("counting").replace("30 * mu", "30 * nu"))
    assert main([*command, "good.yaml", "good.yaml"]) == 0
    capsys.readouterr()
    assert main([*command, "bad.yaml", "absent.yaml", "good.yaml"]) == 2
    said = capsys.readouterr()
    assert said.out == "good.yaml: valid\n"
    assert said.err.startswith("bad.yaml:") and "'absent.yaml' does not exist" in said.err
