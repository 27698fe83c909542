from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.federation.lab import Lab


@pytest.fixture
def lab(tmp_path):
    """A coordinator's folder, with nothing running yet."""
    with closing(Lab(tmp_path, forks=True)) as lab:
        yield lab


@pytest.fixture(scope="session")
def live(tmp_path_factory):
    """A running coordinator with the sites north and south. Tests may add sites, but kill nothing."""
    # Longer than a Unix socket's name may be.
    with closing(Lab(tmp_path_factory.mktemp("a-long-folder-name-" * 6), forks=True)) as lab:
        lab.start_coordinator()
        for name in ("north", "south"):
            lab.new_site(name)
            lab.start_site(name)
        lab.wait_until_serving()
        yield lab


@pytest.fixture
def background():
    with ThreadPoolExecutor() as pool:
        yield pool.submit
