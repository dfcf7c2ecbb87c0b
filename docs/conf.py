"""Sphinx builds the manual from the root of the repository, since its pages link to the README and the examples."""

import posixpath
import re
from typing import Any

project = html_title = "likespec"
extensions = ["myst_parser"]
root_doc = "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "docs", "docs/**", "benchmarks", "benchmarks/**"]
html_theme = "furo"
myst_heading_anchors = 4
suppress_warnings = ["misc.highlighting_failure"]  # fragments of specs have ... in them


def _add_contents(_: Any, name: str, source: list[str]) -> None:
    """The links of the index become the site's navigation, so that the page stays plain Markdown for git hosts."""
    if name != root_doc:
        return
    opening, *sections = source[0].split("\n## ")
    for caption, text in [("Start", opening), *(section.split("\n", 1) for section in sections)]:
        pages = (posixpath.normpath(f"/docs/{page}") for page in re.findall(r"\]\(([^)#]+)\.md\)", text))
        source[0] += "\n".join(["\n```{toctree}", ":hidden:", f":caption: {caption}", "", *pages, "```\n"])


def setup(app: Any) -> None:
    app.connect("source-read", _add_contents)
