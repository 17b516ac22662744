import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real speech: `emodb`, `ravdess` and `fsdd`."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("PROTOVOX_TEST_DATA", default)).resolve()
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"No real speech in {folder}; set PROTOVOX_TEST_DATA.")
    return folder


@pytest.fixture(scope="session", autouse=True)
def vector_cache(tmp_path_factory):
    """One cache for the whole run, so that each clip is encoded once and the user's cache is left alone."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PROTOVOX_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
