import json
import math

import pytest

import likespec
from likespec.cli.main import main

CARD = """\
imax 1
bin one
observation 7
bin one one one
process ggH qqH bkg
process -1 0 1
rate 2 1 4
lumi lnN 1.025 1.025 -
"""
SPEC = """\
likespec: 1
parameters: {mu: 1}
nuisances:
  k: {lognormal: {kappa: 1.1}}
channels:
  one:
    kind: counting
    data: 7
    signal:
      new: {yield: 3 * mu**2}
    background:
      old: {yield: 4 * k}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "card.txt").write_text(CARD)
    (tmp_path / "spec.yaml").write_text(SPEC)
    return tmp_path


@pytest.mark.parametrize("output", [["-o", "new.yaml"], ["new.yaml"]])
def test_a_card_becomes_a_spec_that_runs(output, folder):
    assert main(["convert", "card.txt", *output]) == 0
    assert "lumi: 2.5%" in (folder / "new.yaml").read_text()
    poisson, pull = 7 - 7 * math.log(7) + math.lgamma(8), math.log(2 * math.pi) / 2
    assert likespec.load("new.yaml").fit().nll == pytest.approx(poisson + pull)


def test_without_an_output_the_spec_is_printed(capsys, folder):
    assert main(["convert", "card.txt", "--strengths", "per_process"]) == 0
    (folder / "printed.yaml").write_text(capsys.readouterr().out)
    assert list(likespec.load("printed.yaml").spec.parameters) == ["r_ggH", "r_qqH", "lumi"]


def test_an_export_keeps_its_notes_out_of_the_json(capsys):
    assert main(["convert", "card.txt", "--to", "pyhf", "--approximate-interpolation"]) == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out)["measurements"][0]["config"]["poi"] == "r"
    assert "note: 'lumi': the interpolation 'code1' becomes code4" in printed.err


def test_force_replaces_a_file(folder):
    assert main(["convert", "card.txt", "spec.yaml", "--force"]) == 0
    assert (folder / "spec.yaml").read_text().startswith("# Converted from card.txt\n")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("card.txt spec.yaml", "spec.yaml: this file exists; replace it with --force"),
        ("card.txt card.txt --force", "is an input"),
        ("spec.yaml spec.yaml --to hs3 --force", "is an input"),
        ("card.txt new.json", "export with --to pyhf"),
        ("card.txt a.yaml -o b.yaml", "already given"),
        ("card.txt new.yaml --patch x", "must be given together"),
        ("card.txt new.yaml --analysis x", "a Combine datacard"),
        ("card.txt nowhere/new.yaml", "does not exist"),
        ("missing.txt new.yaml", "missing.txt"),
        ("spec.yaml new.yaml", "already a spec"),
        ("spec.yaml new.json --to pyhf", "spec.yaml:4:3: pyhf cannot express the lognormal constraint term of 'k'"),
        ("spec.yaml new.json --to pyhf", "spec.yaml:10:7: pyhf cannot express a power of 'mu'"),
    ],
)
def test_a_mistake_leaves_the_files_alone(arguments, words, capsys, folder):
    assert main(["convert", *arguments.split()]) == 2
    assert words in capsys.readouterr().err
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"card.txt": CARD, "spec.yaml": SPEC}


@pytest.mark.parametrize("target", ["pyhf", "hs3"])
def test_sweeps_and_blind_channels_are_refused(target, capsys, folder):
    swept = SPEC.replace("3 * mu**2", "size * mu") + "sweep: {size: [1, 2]}\n"
    for text, words in ((swept, "one model for each point"), (SPEC.replace("data: 7", "blind: true"), "is blind")):
        (folder / "spec.yaml").write_text(text)
        assert main(["convert", "spec.yaml", "--to", target]) == 2
        assert words in capsys.readouterr().err
