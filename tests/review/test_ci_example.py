"""The script that the manual offers for CI, in a repository of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from likespec.cli.main import main
from likespec.review.starter import starter

SCRIPT = Path(__file__).parents[2] / "docs/examples/check-specs.sh"


@pytest.mark.skipif(not (shutil.which("git") and shutil.which("bash")), reason="needs git and bash")
def test_a_change_passes_only_with_its_lock(tmp_path, monkeypatch):
    def git(*arguments):
        subprocess.run(["git", "-c", "user.name=Test", "-c", "user.email=test@example.org", *arguments], check=True)

    def check():
        return subprocess.run(["bash", SCRIPT, "origin/main", spec], capture_output=True, text=True)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    spec = Path("specs/line.yaml")
    spec.parent.mkdir()
    spec.write_text(starter("gaussian"))
    assert main(["lock", str(spec), "--jobs", "1"]) == 0
    git("init", "--quiet")
    git("add", "specs")
    git("commit", "--quiet", "--message", "Add a spec")
    git("update-ref", "refs/remotes/origin/main", "HEAD")

    spec.write_text(starter("gaussian").replace("sigma: dy", "sigma: 2 * dy"))
    stale = check()
    assert stale.returncode == 1
    assert "sigma" in stale.stdout
    assert "parameters.slope.error was" in stale.stderr
    assert main(["lock", str(spec), "--jobs", "1"]) == 0
    assert check().returncode == 0

    spec.write_text("likespec: 1\ninclude: [../.git/config]\n")
    prying = check()
    assert (prying.returncode, "under review" in prying.stderr) == (2, True)
