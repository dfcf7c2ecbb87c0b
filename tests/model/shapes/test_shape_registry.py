"""Every shape has its traits and its schema entry, and the manual's recipe for a new one works."""

import inspect
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from likespec.model.shapes.density import Density, Hs3
from likespec.model.shapes.registry import shape_kinds
from likespec.spec.shapes import schema_entries

ROOT = Path(__file__).parents[3]


def test_schema_entries_and_classes_match():
    # A product is no density of its own: its factors are.
    assert set(shape_kinds()) == set(schema_entries()) - {"product"}


@pytest.mark.parametrize("kind", list(shape_kinds()))
def test_a_shape_has_every_trait(kind):
    shape = shape_kinds()[kind]
    assert not inspect.isabstract(shape)
    assert shape.proportional_to or kind == "formula"
    assert set(shape.positive) <= set(schema_entries()[kind].get("properties", ()))
    assert shape.hs3 is None or isinstance(shape.hs3, Hs3)
    # What is inherited from another shape would describe that one.
    assert {"proportional_to", "hs3"} <= vars(shape).keys()


def test_a_name_cannot_be_taken_twice():
    shape_kinds()
    with pytest.raises(TypeError, match="two shapes are named 'normal'"):

        class Second(Density, kind="normal"):
            pass


def test_the_shape_of_the_manual_is_fitted_explained_and_exported(tmp_path):
    section = (ROOT / "docs/extending.md").read_text(encoding="utf-8").partition("## A shape")[2]
    module, entry = (re.search(rf"```{language}\n(.*?)```", section, re.S)[1] for language in ("python", "json"))
    package = shutil.copytree(ROOT / "engine/likespec", tmp_path / "likespec")
    schema_file = shutil.copytree(ROOT / "schemas", package / "schemas") / "shapes.schema.json"
    (package / "model/shapes/rayleigh.py").write_text(module, encoding="utf-8")
    schema = json.loads(schema_file.read_bytes())
    schema["$defs"]["shape"]["properties"] |= json.loads(f"{{{entry}}}")
    schema_file.write_text(json.dumps(schema))

    events = np.array([0.4, 1.1, 1.3, 2.0, 2.2, 3.5])
    peak = {"yield": "count", "shape": {"rayleigh": {"sigma": "spread"}}}
    spec = {
        "likespec": 1,
        "observables": {"r": {"range": [0, 40]}},
        "parameters": {"count": 5, "spread": 1},
        "channels": {"hits": {"kind": "unbinned", "observable": "r", "data": events.tolist(), "signal": {"s": peak}}},
    }
    (tmp_path / "spec.yaml").write_text(json.dumps(spec))

    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path), "PYTHONUTF8": "1"}
        done = subprocess.run(
            [sys.executable, *arguments], cwd=tmp_path, env=environment, capture_output=True, encoding="utf-8"
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    fit = "import likespec; p = likespec.load('spec.yaml').fit().parameters['spread']; print(p.value, p.error)"
    sigma = np.sqrt(np.mean(events**2) / 2)
    expected = [sigma, sigma / (2 * np.sqrt(len(events)))]
    assert list(map(float, python("-c", fit).split())) == pytest.approx(expected, rel=1e-3)
    assert re.search(r"rayleigh +x exp\(−x²/\(2 sigma²\)\)", python("-m", "likespec", "explain", "spec.yaml"))
    python("-m", "likespec", "convert", "spec.yaml", "--to", "hs3", "-o", "model.json")
    assert "generic_dist" in (tmp_path / "model.json").read_text(encoding="utf-8")
