"""Imports follow the order of the layers in docs/architecture.md, and never go in a circle."""

import ast
import graphlib
import re
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "engine" / "likespec"


def layer_ranks():
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (`.*?) \|", page.partition("## Layers")[2].partition("\n## ")[0], re.M)
    return {name: rank for rank, row in enumerate(rows) for name in re.findall(r"`(\w+)`", row)}


def imported(source, modules):
    """Wherever the import stands. A name that is computed stands for every module that it could be."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            for alias in node.names:
                yield inner if (inner := f"{node.module}.{alias.name}") in modules else node.module
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("import_module"):
            name = node.args[0]
            if isinstance(name, ast.Constant):
                yield name.value
            elif isinstance(name, ast.JoinedStr) and isinstance(start := name.values[0], ast.Constant):
                yield from (module for module in modules if module.startswith(start.value))


@cache
def import_graph():
    paths = {
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
        for path in PACKAGE.rglob("*.py")
    }
    return {name: paths.keys() & imported(path.read_bytes(), paths) for name, path in paths.items()}


def layer_of(module):
    return module.split(".")[1] if "." in module else "__init__"


def test_every_kind_of_import_is_seen():
    source = """
import a.plain
from a import inner
if TYPE_CHECKING:
    from a.typed import Name
def later(kind):
    from a.lazy import name
    import_module("a.named")
    importlib.import_module(f"a.kinds.{kind}")
"""
    found = set(imported(source, {"a", "a.inner", "a.kinds.x", "a.other"}))
    assert found == {"a.plain", "a.inner", "a.typed", "a.lazy", "a.named", "a.kinds.x"}


def test_no_import_points_to_a_later_layer():
    ranks, graph = layer_ranks(), import_graph()
    assert set(map(layer_of, graph)) == set(ranks)
    edges = ((module, other) for module, others in graph.items() for other in others)
    assert [(module, other) for module, other in edges if ranks[layer_of(other)] > ranks[layer_of(module)]] == []


def test_no_module_imports_itself_by_any_detour():
    graph = import_graph()
    order = list(graphlib.TopologicalSorter(graph).static_order())  # a CycleError names the circle
    assert sorted(order) == sorted(graph)
