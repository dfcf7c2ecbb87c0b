"""The two files that docs/extending.md shows are all that a new kind of inference takes."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema_rs
import pytest

ROOT = Path(__file__).parents[2]
# A count n gives the rate n ± √n.
SPEC = """
likespec: 1
poi: rate
parameters: {rate: 90}
channels:
  events: {kind: counting, data: 100, signal: {decays: {yield: rate}}}
inferences:
  sharpness: {kind: precision, sigmas: 1 + 1}
"""


@pytest.fixture
def python(tmp_path):
    """Runs Python beside the spec, with a copy of the package to which the two files were added."""
    package = tmp_path / "installed" / "likespec"
    shutil.copytree(ROOT / "engine" / "likespec", package)
    shutil.copytree(ROOT / "schemas", package / "schemas")
    section = (ROOT / "docs" / "extending.md").read_text(encoding="utf-8").partition("## An inference")[2]
    for language, path in (("python", "inference/kinds/precision.py"), ("json", "schemas/inferences/precision.json")):
        (package / path).write_text(re.search(rf"```{language}\n(.*?)```", section, re.S)[1], encoding="utf-8")
    (tmp_path / "spec.yaml").write_text(SPEC)
    environment = os.environ | {"PYTHONPATH": str(package.parent), "PYTHONUTF8": "1"}

    def run(*arguments, status=0):
        command = [sys.executable, *arguments]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, encoding="utf-8")
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    return run


def test_it_gives_text_and_json_that_follows_the_schema(python, tmp_path):
    assert "relative error  0.2" in python("-m", "likespec", "run", "spec.yaml", "--json", "results.json")
    document = json.loads((tmp_path / "results.json").read_text(encoding="utf-8"))
    assert document["results"]["sharpness"]["relative_error"] == pytest.approx(2 / 10, rel=1e-3)
    jsonschema_rs.validate(json.loads(python("-m", "likespec", "schema", "results")), document)


def test_it_is_a_method(python):
    printed = python("-c", "import likespec; print(likespec.load('spec.yaml').precision().relative_error)")
    assert float(printed) == pytest.approx(1 / 10, rel=1e-3)


def test_a_lock_guards_it_to_one_percent(python, tmp_path):
    python("-m", "likespec", "lock", "spec.yaml")
    path = tmp_path / "spec.yaml.lock"
    lock = json.loads(path.read_text(encoding="utf-8"))
    for locked, status, words in ((0.2015, 0, "agrees with"), (0.2025, 1, "relative_error was 0.2025")):
        lock["results"]["sharpness"]["relative_error"] = locked
        path.write_text(json.dumps(lock))
        assert words in python("-m", "likespec", "run", "spec.yaml", "--locked", status=status)
