"""The command line as scripts and people meet it."""

import argparse
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from likespec.cli.main import build_parser, main

pytestmark = pytest.mark.core

SPEC = """likespec: 1
title: Débit à 1σ
parameters: {rate: {value: 90, min: 0}}
define: {time: 1}
channels:
  counter: {kind: counting, data: {file: counts.csv, counts: n}, signal: {source: {yield: rate * time}}}
inferences:
  best: {kind: fit}
  range: {kind: interval, method: asymptotic}
"""
FAILING = SPEC.replace("inferences:", "inferences:\n  shape: {kind: describe}")
RUN = ["run", "spec.yaml", "--jobs", "1"]
FILES = ["counts.csv", "spec.yaml"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals, pipes and limits")
needs_full_device = pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Every test runs where the path has spaces and accents."""
    here = tmp_path / "mes données"
    here.mkdir()
    monkeypatch.chdir(here)
    monkeypatch.setenv("LIKESPEC_CACHE", str(tmp_path / "cache"))
    Path("spec.yaml").write_text(SPEC, "utf-8")
    Path("counts.csv").write_text("n\n100\n")
    return here


def files():
    return sorted(os.listdir())  # noqa: PTH208


def process(*arguments, stdout=subprocess.PIPE, env=None, **more):
    command = [sys.executable, "-m", "likespec", *arguments]
    return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, env=os.environ | (env or {}), **more)


def results_of(capsys, *arguments, status=0):
    assert main([*RUN, "--json", "-", *arguments]) == status
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize("source", ["b.txt", "swept.yaml"])
def test_validate_shows_the_notes_of_an_importer(source, capsys):
    card = "imax 1\njmax 1\nkmax 0\nbin a\nobservation 5\nbin a a\nprocess s b\nprocess 0 1\nrate 1 4\n"
    Path("a.txt").write_text(card)
    Path("b.txt").write_text(card + "z flatParam\n")
    Path("swept.yaml").write_text("likespec: 1\nsweep: {card: [a, b]}\ninclude: [$(card).txt]\n")
    assert main(["validate", source]) == 0
    assert capsys.readouterr().out.startswith(f"{source}: valid\n  note: line 10 of 'b.txt': the card has no parameter")


def test_a_good_run_prints_tables(capsys):
    assert main(RUN) == 0
    said = capsys.readouterr()
    assert said.err == ""
    assert said.out.startswith("Débit à 1σ") and "100 ± 10" in said.out


def test_a_failure_has_a_reason_and_the_others_still_run(capsys):
    Path("spec.yaml").write_text(FAILING, "utf-8")
    document = results_of(capsys, status=1)
    assert document["status"] == "failed"
    assert [result["status"] for result in document["results"].values()] == ["failed", "ok", "ok"]
    assert document["results"]["shape"].keys() == {"kind", "status", "reason", "notes"}
    assert "fewer than two" in document["results"]["shape"]["reason"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run", "spec.yml"], "did you mean 'spec.yaml'?"),
        (["run", "."], "a folder"),
        (["run", "counts.csv"], "not a model"),
        ([*RUN, "--only", "bset"], "did you mean 'best'?"),
        ([*RUN, "--set", "rat=1"], "did you mean 'rate'?"),
        ([*RUN, "--set", "rate"], "is not NAME=NUMBER"),
        ([*RUN, "--set", "rate=nan"], "--set"),
        ([*RUN, "--set", "rate=-1"], "rate"),
        ([*RUN, "--jobs", "0"], "jobs"),
        ([*RUN, "--json", "no/folder.json"], "does not exist"),
        ([*RUN, "--json", "."], "this is a folder"),
        ([*RUN, "--json", "x" * 300], "cannot be written"),
        ([*RUN, "--json", "counts.csv/out"], "cannot be written"),
        ([*RUN, "--json", "-", "--csv", "-"], "the same place"),
    ],
)
def test_invalid_input_is_status_2_and_writes_nothing(capsys, arguments, words):
    assert main(arguments) == 2
    said = capsys.readouterr()
    assert words in said.err
    assert (said.out, files()) == ("", FILES)


@pytest.mark.parametrize("arguments", [[], ["walk"], ["run"], [*RUN, "--fast"], ["new", "poisson"]])
def test_wrong_usage_is_status_2(arguments):
    with pytest.raises(SystemExit) as caught:
        main(arguments)
    assert caught.value.code == 2


def test_set_and_only(capsys):
    document = results_of(capsys, "--set", "time=4", "--only", "best")
    assert list(document["results"]) == ["best"]
    assert document["results"]["best"]["parameters"]["rate"]["value"] == pytest.approx(25, rel=1e-4)
    assert document["provenance"]["set"] == {"time": 4}


@pytest.mark.parametrize("option", ["--json", "--csv"])
@pytest.mark.parametrize("name", ["spec.yaml", "../mes données/counts.csv", "soft", "hard"])
def test_no_input_is_overwritten(capsys, option, name):
    Path("soft").symlink_to("counts.csv")
    Path("hard").hardlink_to("spec.yaml")
    assert main([*RUN, option, name]) == 2
    assert "is an input" in capsys.readouterr().err
    assert (Path("spec.yaml").read_text("utf-8"), Path("counts.csv").read_text()) == (SPEC, "n\n100\n")


@posix_only
def test_a_replaced_output_keeps_its_link_and_permissions():
    Path("out.json").touch(0o600)
    Path("link").symlink_to("out.json")
    assert main([*RUN, "--json", "link"]) == 0
    assert Path("link").is_symlink()
    assert json.loads(Path("out.json").read_text())["status"] == "ok"
    assert Path("out.json").stat().st_mode & 0o777 == 0o600


def test_paths_are_relative_to_the_spec(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    assert main(["run", "mes données/spec.yaml", "--jobs", "1", "--json", "mes données/résultat n° 1.json"]) == 0
    assert sorted(json.loads((folder / "résultat n° 1.json").read_text())["provenance"]["inputs"]) == FILES


def test_an_ascii_terminal_keeps_the_signs():
    done = process(*RUN, env={"PYTHONIOENCODING": "ascii"})
    assert (done.returncode, done.stderr) == (0, b"")
    text = done.stdout.decode("ascii")
    assert "100 +/- 10" in text and "+10.3 -9.7" in text and "?" not in text


def test_ctrl_c_while_writing_keeps_the_old_file(capsys, monkeypatch):
    Path("out.json").write_text("old")
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(signal.SIGINT))
    assert main([*RUN, "--json", "out.json"]) == 130
    assert capsys.readouterr().err == "likespec: interrupted\n"
    assert (Path("out.json").read_text(), files()) == ("old", sorted([*FILES, "out.json"]))


def test_ctrl_c_while_starting():
    script = """
import signal, sys
sys.addaudithook(lambda event, about: (event, *about[:1]) == ("import", "numpy") and signal.raise_signal(signal.SIGINT))
from likespec.cli.main import main
sys.exit(main(["run", "spec.yaml"]))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "likespec: interrupted\n")


def test_a_counting_run_imports_nothing_heavy_that_it_does_not_use():
    imported = process(*RUN, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr.decode()
    assert " numpy.linalg" in imported
    assert re.findall(r" (numpy.f2py|matplotlib|uproot|pyarrow|dask|scipy.stats|scipy.optimize)\b", imported) == []


def test_ctrl_c_while_fitting_writes_nothing(capsys, monkeypatch):
    monkeypatch.setattr("likespec.inference.kinds.interval.run", lambda *_, **__: signal.raise_signal(signal.SIGINT))
    assert main([*RUN, "--json", "out.json"]) == 130
    assert (*capsys.readouterr(), files()) == ("", "likespec: interrupted\n", FILES)


@posix_only
def test_a_disk_that_fills_keeps_the_old_file():
    import resource

    Path("out.json").write_text("old")
    done = process(*RUN, "--json", "out.json", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99)))
    preface, *results, reason = done.stderr.splitlines()
    assert (done.returncode, reason) == (2, b"out.json: cannot be written: File too large")
    assert preface == b"likespec: no file could take the results, so here they are:"
    assert json.loads(b"".join(results))["status"] == "ok"
    assert (Path("out.json").read_text(), files()) == ("old", sorted([*FILES, "out.json"]))


@needs_full_device
def test_a_full_device_loses_no_results(capsys, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert main([*RUN, "--json", "/dev/full", "--csv", "out.csv"]) == 2
    said, (kept,) = capsys.readouterr(), tmp_path.glob("likespec-*/results.json")
    rescue = "likespec: the results are kept in {}\n"
    assert said.err == rescue.format(kept) + "/dev/full: cannot be written: No space left on device\n"
    assert json.loads(kept.read_text())["results"]["best"]["parameters"]["rate"]["value"] == pytest.approx(100)
    assert ("100 ± 10" in said.out, "out.csv" in files()) == (True, True)
    with Path("/dev/full").open("wb") as full:
        done = process(*RUN, "--json", "-", stdout=full, env={"TMPDIR": str(tmp_path)})
    (second,) = set(tmp_path.glob("likespec-*/results.json")) - {kept}
    assert (done.returncode, done.stderr.decode()) == (1, rescue.format(second) + "likespec: No space left on device\n")


@posix_only
@pytest.mark.parametrize("arguments", [RUN, ["run", "--help"]])
def test_a_closed_pipe_is_silent(arguments):
    reading, writing = os.pipe()
    os.close(reading)
    done = process(*arguments, stdout=writing, env={"PYTHONUNBUFFERED": ""})
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


def test_the_manual_has_every_command_and_option_and_no_others():
    page = (Path(__file__).parents[2] / "docs/command-line.md").read_text("utf-8")
    sections = dict(re.findall(r"^## `likespec (\w+)[^\n]*\n(.*?)(?=^## |\Z)", page, re.DOTALL | re.MULTILINE))
    (commands,) = [action for action in build_parser([])._actions if isinstance(action, argparse._SubParsersAction)]
    assert sections.keys() == commands.choices.keys()
    for name, parser in commands.choices.items():
        options = {option for action in parser._actions for option in action.option_strings} - {"-h", "--help"}
        first_cells = " ".join(re.findall(r"^\| (.*?) \|", sections[name], re.MULTILINE))
        assert set(re.findall(r"`(--?[\w-]+)", first_cells)) == options, name


def test_minuit_keeps_its_complaints_out_of_the_json():
    """A peak so narrow that no event sees it makes MIGRAD complain of its starting matrix."""
    spec = (Path(__file__).parents[2] / "specs" / "resonance.yaml").read_text(encoding="utf-8")
    data = Path(__file__).parents[2] / "specs" / "data" / "diphoton.csv"
    spec = spec.replace("mean: 1.7,", "mean: 1.7e-9,").replace("data/diphoton.csv", json.dumps(str(data)))
    Path("spec.yaml").write_text(spec + "minimizer: minuit\n", encoding="utf-8")
    arguments = [*RUN, "--only", "best", "--json", "-"]
    assert json.loads(process(*arguments).stdout)["results"]["best"]["kind"] == "fit"
    unsilenced = "iminuit.Minuit.print_level = property(lambda _: 0, lambda *_: None)"
    script = f"import iminuit, likespec.cli.main as cli; {unsilenced}; cli.main()"
    assert b"not pos.def" in subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True).stdout
