import pytest


@pytest.fixture(autouse=True)
def chunks(tmp_path, monkeypatch):
    """The folder in which this test's finished chunks are kept."""
    monkeypatch.setenv("LIKESPEC_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "chunks"
