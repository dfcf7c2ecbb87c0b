from pathlib import Path

import pytest

from likespec.io.data.files import DataFiles
from likespec.problems import Problems
from likespec.spec.build import build_spec
from likespec.spec.source.loading import open_documents


@pytest.fixture
def build_points(tmp_path, monkeypatch):
    """Builds the Spec at each point of a sweep, in an empty folder, from YAML without its version or from a dict."""
    monkeypatch.chdir(tmp_path)
    files = DataFiles()

    def build(source, settings=None):
        if isinstance(source, str):
            Path("spec.yaml").write_text(source + "\nlikespec: 1\n", encoding="utf-8")
        problems, memo = Problems(), {}
        written = "spec.yaml" if isinstance(source, str) else {"likespec": 1, **source}
        documents = open_documents(written, files, problems)
        points = range(len(documents.points or [None]))
        return [build_spec(documents.document(i), files, problems, memo, settings) for i in points]

    yield build
    files.close()


@pytest.fixture
def build(build_points):
    return lambda source, settings=None: build_points(source, settings)[0]
