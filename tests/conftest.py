import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

PUBLIC_DATA = Path(os.environ.get("LIKESPEC_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """No test reads or writes the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LIKESPEC_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("LIKESPEC_CACHE_MIB", raising=False)
        yield


@pytest.fixture(scope="session")
def shared_data():
    """Public data that the project does not ship. Tests that need it skip without it, except in CI."""
    if not PUBLIC_DATA.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no public data in {PUBLIC_DATA}")
    return PUBLIC_DATA
