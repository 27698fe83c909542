from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

# The slowest files run first and the quickest last, so that no worker is left alone with a long one.
SLOW = ("tests/federation/", "tests/test_examples.py", "tests/privacy/test_lifetime.py")
QUICK = ("tests/reading/", "tests/statistics/", "tests/test_dependencies.py", "tests/test_docs.py")


def pytest_configure(config):
    config.option.loadscopereorder = False  # xdist would otherwise run the files with the fewest tests last.


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: (not item.nodeid.startswith(SLOW), item.nodeid.startswith(QUICK)))


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the public cohorts and reference values are not in ../shared")
    return folder
