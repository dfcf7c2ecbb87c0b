"""The manual's examples run, its links lead somewhere, and it covers the schema."""

import re
from pathlib import Path

import pytest
import yaml

import likespec
from likespec.model.shapes.registry import shape_kinds
from likespec.spec.source.schema import bundled_schema

ROOT = Path(__file__).parents[1]
PAGES = {str(path.relative_to(ROOT)): path for path in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]}
SELF_CONTAINED = ("README.md", "docs/python.md", "docs/recipes.md", "docs/tutorial.md", "docs/extending.md")


def text_of(page):
    return PAGES[page].read_text(encoding="utf-8")


def blocks(language, pages):
    found = ((page, re.findall(rf"^```{language}\n(.*?)^```", text_of(page), re.M | re.S)) for page in pages)
    return [pytest.param(block, id=f"{page}:{i}") for page, own in found for i, block in enumerate(own)]


@pytest.mark.parametrize(
    "block",
    [
        b
        for b in blocks("yaml", PAGES)
        if re.match(r"likespec: 1", b.values[0]) and not re.search("file:|include:", b.values[0])
    ],
)
def test_whole_specs_run(block, tmp_path):
    (tmp_path / "spec.yaml").write_text(block, encoding="utf-8")
    results = likespec.load(tmp_path / "spec.yaml").run()
    assert results.status == "ok", str(results)


@pytest.mark.parametrize("block", blocks("yaml", PAGES))
def test_yaml_is_well_formed(block):
    assert yaml.compose(block) is not None or block.startswith("#")


@pytest.mark.parametrize("block", blocks("python", SELF_CONTAINED))
def test_python_examples_run(block, monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    shape_kinds()  # the built-in ones must be registered first
    monkeypatch.setattr("likespec.model.shapes.density.KINDS", {})  # an example's shape must not stay registered
    names = {"__name__": __name__}
    exec(block, names)
    assert capsys.readouterr().out or any(
        isinstance(value, type) and value.__module__ == __name__ for value in names.values()
    )


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```", "", text_of(page), flags=re.M | re.S)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)(?:#([^)]*))?\)", prose):
        path = PAGES[page].parent / target if target else PAGES[page]
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings], (
                anchor
            )


def keys_in(schema):
    if isinstance(schema, dict):
        yield from schema.get("properties", {})
        for key, value in schema.items():
            yield from keys_in(list(value.values()) if key == "properties" else value)
    elif isinstance(schema, list):
        for value in schema:
            yield from keys_in(value)


def test_the_reference_names_every_key_of_the_schema():
    pages = ("spec", "shapes", "least-squares", "large-analyses", "from-combine", "hypothesis-tests")
    code = re.findall(r"```.*?```|`[^`\n]+`", "".join(text_of(f"docs/{page}.md") for page in pages), re.S)
    assert set(keys_in(bundled_schema())) - set(re.findall(r"\w+", " ".join(code))) == set()
