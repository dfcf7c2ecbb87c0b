import subprocess

import pytest

from likespec.cli.main import main

MODEL = """likespec: 1
parameters: {n: 90}
channels: {c: {kind: binned, data: {file: ../data/counts.csv, counts: n}, signal: {s: {template: [1], scale: n}}}}
"""


def git(*arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)


def commit():
    git("add", "--all")
    git("commit", "-m", "Save")


@pytest.fixture
def top(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("fits", "data"):
        (tmp_path / folder).mkdir()
    (tmp_path / "fits/spec.yaml").write_text("likespec: 1\ninclude: [model.yaml]\n")
    (tmp_path / "fits/model.yaml").write_text(MODEL)
    (tmp_path / "data/counts.csv").write_text("n\n100\n")
    git("init")
    commit()
    return tmp_path


@pytest.fixture
def diff(capsys):
    return lambda *arguments: (main(["diff", *arguments]), "".join(capsys.readouterr()))


def test_includes_and_data_come_from_the_revision_and_nothing_is_touched(top, diff):
    assert diff("HEAD:fits/spec.yaml", "fits/spec.yaml")[0] == 0
    (top / "data/counts.csv").write_text("n\n121\n")
    (top / "fits/model.yaml").write_text(MODEL.replace("90", "80"))

    def state():
        return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in top.rglob("*") if path.is_file()}

    before = state()
    status, text = diff("HEAD:fits/spec.yaml", "fits/spec.yaml")
    assert (status, "data 100 → 121" in text, "value 90 → 80" in text) == (1, True, True)
    assert state() == before


def test_paths_start_from_the_current_folder_or_the_top(top, diff, monkeypatch):
    monkeypatch.chdir(top / "fits")
    for path in ("spec.yaml", "./spec.yaml", "fits/spec.yaml", "../fits/spec.yaml", top / "fits/spec.yaml"):
        assert diff(f"HEAD:{path}", "spec.yaml")[0] == 0
    (top / "spec.yaml").write_text("likespec: 1\n")
    commit()
    status, text = diff("HEAD:spec.yaml", "HEAD~1:spec.yaml")
    assert (status, "write ./spec.yaml or ../spec.yaml" in text) == (2, True)


def test_a_large_file_is_fetched_when_it_is_needed(top, diff):
    (top / "data/counts.csv").write_text("n\n" + " " * 100 + "7\n" + (" " * 100 + "\n") * 11000)
    commit()
    assert "data 100 → 7" in diff("HEAD~1:fits/spec.yaml", "HEAD:fits/spec.yaml")[1]


def test_a_large_spec_is_fetched_through_a_link(top, diff):
    (top / "fits/model.yaml").write_text(MODEL.replace("90", "80") + ("#" * 100 + "\n") * 11000)
    (top / "fits/link.yaml").symlink_to("model.yaml")
    commit()
    assert "value 90 → 80" in diff("HEAD~1:fits/spec.yaml", "HEAD:fits/link.yaml")[1]


def test_the_work_tree_never_stands_in_for_a_revision(top, diff):
    git("rm", "--cached", "data/counts.csv")
    git("commit", "-m", "Untrack")
    status, text = diff("HEAD:fits/spec.yaml", "fits/spec.yaml")
    assert (status, text.startswith("HEAD:fits/model.yaml:3"), "does not exist" in text) == (2, True, True)
    assert "only the files that were committed" in text
    (top / "fits/model.yaml").write_text(MODEL.replace("..", str(top)))
    commit()
    status, text = diff("HEAD:fits/spec.yaml", "fits/spec.yaml")
    assert (status, "would be read from the work tree" in text) == (2, True)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("HAED:fits/spec.yaml", "no revision 'HAED'"),
        ("HEAD:fits/spce.yaml", "did you mean 'fits/spec.yaml'"),
        ("--output=written:fits/spec.yaml", "cannot start with '-'"),
        ("absent.yaml", "does not exist"),
    ],
)
def test_bad_sources(top, diff, source, words):
    status, text = diff("--", source, "fits/spec.yaml")
    assert (status, words in text) == (2, True)
    assert not (top / "written").exists()
