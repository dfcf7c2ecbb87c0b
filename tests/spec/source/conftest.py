from pathlib import Path
from textwrap import dedent

import pytest

from likespec.io.data.files import DataFiles
from likespec.problems import Problems
from likespec.spec.source.loading import open_documents


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a file in an empty working folder."""
    monkeypatch.chdir(tmp_path)

    def write_file(name, text):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(dedent(text), encoding="utf-8")

    return write_file


@pytest.fixture
def load(write):
    """Opens a spec that has no mistakes, given as a mapping, a Path, or YAML without its first line."""

    def load_spec(source):
        if isinstance(source, str):
            write("spec.yaml", "likespec: 1\n" + dedent(source))
            source = "spec.yaml"
        problems = Problems()
        documents = open_documents(source, DataFiles(), problems)
        problems.raise_any()
        return documents

    return load_spec
