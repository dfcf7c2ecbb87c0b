"""The wheel holds the whole package and works away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def test_the_wheel_ships_every_file_and_runs(tmp_path):
    source, installed = tmp_path / "source", tmp_path / "installed"
    for folder in ("engine", "schemas"):
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__", "*.egg-info"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    expected = {path.relative_to(source / "engine").as_posix() for path in (source / "engine").rglob("*.*")}
    expected |= {f"likespec/{path.relative_to(source).as_posix()}" for path in (source / "schemas").rglob("*.*")}

    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, source]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert expected - set(wheel.namelist()) == set()
        wheel.extractall(installed)

    # Without the site module the editable install is not seen, so nothing can come from the checkout.
    libraries = [path for path in sys.path if "-packages" in path]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(installed), *libraries])}
    command = [
        sys.executable,
        "-S",
        "-m",
        "likespec",
        "run",
        ROOT / "specs/one_count.yaml",
        "--only",
        "best",
        "--json",
        "-",
    ]
    run = subprocess.run(command, check=True, capture_output=True, cwd=installed, env=environment)
    assert json.loads(run.stdout)["results"]["best"]["parameters"]["rate"]["value"] == pytest.approx(5, rel=1e-5)
