"""A spec under review reads only inside its repository and the folders that the command line allows."""

import shlex
import subprocess
from pathlib import Path

import pytest
import yaml

from likespec.cli.main import main

HOOKS = Path(__file__).parents[2] / ".pre-commit-hooks.yaml"
SPEC = """likespec: 1
parameters: {n: 90}
channels: {c: {kind: counting, data: 100, signal: {s: {yield: n}}}}
inferences: {best: {kind: fit}}
"""
READS_DATA = SPEC.replace("100", "{file: FILE, counts: n}")
CARD = "imax 1\nshapes * * FILE $PROCESS\nbin a\nobservation -1\nbin a a\nprocess s b\nprocess 0 1\nrate -1 -1\n"
XML = """<Combination OutputFilePrefix="x"><Input>FILE</Input>
<Measurement Name="m" Lumi="1" LumiRelErr="0.1"><POI>mu</POI></Measurement></Combination>"""
WAYS = {
    "data": READS_DATA,
    "template": SPEC.replace("counting", "binned").replace("yield: n", "template: {file: FILE, name: n}, scale: n"),
    "table": SPEC + "tables: {t: {file: FILE}}",
    "sweep": SPEC.replace("90", "$(m)") + "sweep: {m: {file: FILE}}",
    "patchset": SPEC.replace("90", "$(m)") + "sweep: {m: {patchset: FILE}}",
    "include": SPEC + "include: [FILE]",
    "shapes": "likespec: 1\ninclude: [card.txt]",
    "xml": "likespec: 1\ninclude: [top.xml]",
}


def commit():
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "--all"], ["commit", "-m", "Save"]):
        subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)


@pytest.fixture
def private(tmp_path, monkeypatch):
    """A file beside a repository, in a folder whose name begins as the repository's does."""
    for folder in ("work", "work-private"):
        (tmp_path / folder).mkdir()
    monkeypatch.chdir(tmp_path / "work")
    Path("spec.yaml").write_text(SPEC)
    commit()
    for file in (Path(".git/notes.csv"), tmp_path / "work-private/notes.csv"):
        file.write_text("n\n73519\n")
    return file


@pytest.fixture
def refuses(capsys):
    def check(*arguments):
        status, text = main(arguments), "".join(capsys.readouterr())
        return status == 2 and "under review" in text and "73519" not in text

    return check


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("route", ["absolute", "relative", "link", "git"])
def test_no_way_of_naming_a_file_leads_out(private, refuses, way, route):
    Path("link.csv").symlink_to(private)
    names = {"absolute": private, "relative": "../work-private/notes.csv", "link": "link.csv", "git": ".git/notes.csv"}
    for name, text in {"spec.yaml": WAYS[way], "card.txt": CARD, "top.xml": XML}.items():
        Path(name).write_text(text.replace("FILE", str(names[route])))
    assert refuses("diff", "HEAD:spec.yaml", "spec.yaml")
    commit()
    assert refuses("diff", "HEAD~1:spec.yaml", "HEAD:spec.yaml")


@pytest.mark.parametrize("command", ["validate", "explain", "run", "lock"])
def test_a_folder_can_be_allowed(private, refuses, command):
    Path("spec.yaml").write_text(READS_DATA.replace("FILE", str(private)))
    assert refuses(command, "spec.yaml", "--review")
    assert main([command, "spec.yaml", "--allow", str(private.parent)]) == 0
    assert main([command, "spec.yaml"]) == 0


def test_a_revision_reads_an_allowed_folder(private):
    Path("spec.yaml").write_text(READS_DATA.replace("FILE", str(private)))
    commit()
    assert main(["diff", "HEAD:spec.yaml", "spec.yaml", "--allow", str(private.parent)]) == 0


def test_the_hook_does_not_tell_which_files_exist(private, refuses):
    Path("spec.yaml").write_text(READS_DATA.replace("FILE", str(private.with_name("note.csv"))))
    assert refuses(*shlex.split(yaml.safe_load(HOOKS.read_text())[0]["entry"])[1:], "spec.yaml")


def test_the_spec_its_folder_and_its_lock_may_be_links(private, refuses):
    (private.parent / ".git").mkdir()
    Path("linked").symlink_to(private.parent)
    for name in ("other.yaml", "spec.yaml.lock"):
        Path(name).symlink_to(private)
    assert refuses("validate", "--review", "other.yaml")
    assert refuses("validate", "--review", "linked/notes.csv")
    assert refuses("run", "--review", "--locked", "spec.yaml")
