import pytest

from benchmarks.private_accuracy import seeded_noise
from tests.privacy.conftest import command, sites  # noqa: F401


@pytest.fixture
def seeded():
    with seeded_noise(0):
        yield
