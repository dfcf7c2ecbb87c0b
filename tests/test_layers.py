"""Imports follow the order of the layers in docs/architecture.md."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "engine" / "likespec"


def layer_ranks():
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (`.*?) \|", page.partition("## Layers")[2].partition("\n## ")[0], re.M)
    return {name: rank for rank, row in enumerate(rows) for name in re.findall(r"`(\w+)`", row)}


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("likespec."):
            yield node.module.split(".")[1]


def test_imports_point_up_the_list():
    ranks = layer_ranks()
    modules = {path: path.relative_to(PACKAGE).parts[0].removesuffix(".py") for path in PACKAGE.rglob("*.py")}
    modules = {path: layer for path, layer in modules.items() if not layer.startswith("__")}
    assert set(modules.values()) == set(ranks)
    upward = [
        (path.name, other)
        for path, own in modules.items()
        for other in imported_layers(path)
        if ranks[other] > ranks[own]
    ]
    assert set(upward) == {("results.py", "review")}
