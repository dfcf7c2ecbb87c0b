"""No output replaces what it must not, and a bad destination is refused before the work."""

import json
from pathlib import Path

import pytest

import likespec
from likespec.cli.main import main

SPEC = """likespec: 1
parameters: {n: 90}
channels: {c: {kind: binned, data: [60, 40], signal: {s: {template: [0.5, 0.5], scale: n}}}}
inferences: {best: {kind: fit}}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("spec.yaml").write_text(SPEC)


@pytest.fixture
def refusal(monkeypatch, capsys):
    def said(command, *options):
        def state():
            return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

        for work in ("api.analysis.Analysis.run", "cli.commands.generate._data", "cli.commands.convert._converted"):
            monkeypatch.setattr(f"likespec.{work}", lambda *_: pytest.fail("the work was started"))
        before = state()
        assert main([command, "spec.yaml", *options]) == 2
        assert state() == before
        return capsys.readouterr().err

    return said


WRITERS = [
    ("out/a.json", ["run", "--json", "out/a.json"]),
    ("out/a.csv", ["run", "--csv", "out/a.csv"]),
    ("out/a.html", ["run", "--report", "out/a.html"]),
    ("out/best-channel-c.pdf", ["run", "--plots", "out"]),
    ("out/a.json", ["convert", "--to", "pyhf", "--force", "-o", "out/a.json"]),
    ("spec.yaml.lock", ["lock"]),
]


@pytest.mark.parametrize(("name", "command"), WRITERS)
def test_a_read_only_file(refusal, name, command):
    Path("out").mkdir()
    Path(name).write_text("precious")
    Path(name).chmod(0o444)
    assert "read-only" in refusal(*command)


@pytest.mark.parametrize(("name", "command"), [*WRITERS, ("out/new", ["generate", "-o", "out/new/deeper"])])
def test_a_read_only_folder(refusal, name, command):
    Path("out").mkdir()
    Path(name).parent.chmod(0o555)
    assert "read-only" in refusal(*command)
    Path(name).parent.chmod(0o755)


def test_an_output_in_the_place_of_a_figure(refusal):
    assert "named like a figure" in refusal("run", "--plots", "out", "--json", "out/best-channel-c.pdf")


@pytest.mark.parametrize("name", ["spec.yaml.lock", "other.yaml.lock", "link.json", "copy.json"])
def test_only_lock_writes_a_lock(request, name):
    assert main(["lock", "spec.yaml", "--jobs", "1"]) == 0
    Path("link.json").symlink_to("spec.yaml.lock")
    Path("copy.json").write_bytes(Path("spec.yaml.lock").read_bytes())
    with pytest.raises(likespec.InputError, match="writes a lock"):
        likespec.load("spec.yaml").run().report(name)
    assert "writes a lock" in request.getfixturevalue("refusal")("run", "--json", name)


@pytest.mark.parametrize("target", ["notes.txt", "absent.txt"])
def test_lock_follows_no_link_to_another_file(refusal, target):
    Path("notes.txt").write_text("precious")
    Path("spec.yaml.lock").symlink_to(target)
    assert "no lock" in refusal("lock")


def test_lock_follows_a_link_to_a_lock():
    assert main(["lock", "spec.yaml", "--jobs", "1"]) == 0
    Path("spec.yaml.lock").rename("kept")
    Path("spec.yaml.lock").symlink_to("kept")
    assert main(["lock", "spec.yaml", "--jobs", "1", "--set", "n=80"]) == 0
    assert json.loads(Path("kept").read_text())["set"] == {"n": 80}


def test_a_lock_that_cannot_be_written_after_all_keeps_its_results(tmp_path, monkeypatch):
    run = likespec.Analysis.run
    monkeypatch.setattr(likespec.Analysis, "run", lambda self: Path("spec.yaml.lock").mkdir() or run(self))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert main(["lock", "spec.yaml", "--jobs", "1"]) == 2
    (kept,) = tmp_path.glob("likespec-*/results.json")
    assert json.loads(kept.read_text())["status"] == "ok"
