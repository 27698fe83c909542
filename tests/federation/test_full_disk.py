"""A limit on the size of files makes writes fail part-way, as a full disk does, and needs no privilege."""

import resource
from contextlib import contextmanager

import pytest

from fedsurv_client.node.presence import note
from fedsurv_server.federation.coordinator_folder import CoordinatorFolder
from tests.federation.lab import run_command


@contextmanager
def room_for(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_sites_init_can_be_repeated(lab):
    with pytest.raises(OSError, match="too large"), room_for(100):  # For the secret alone.
        lab.new_site("north")
    assert lab.new_site("north").name == "north"


def test_a_coordinators_init_can_be_repeated(tmp_path):
    address = f"{'long.' * 30}example.org:443"
    with pytest.raises(OSError, match="too large"), room_for(950):  # For the authority alone.
        CoordinatorFolder.create(tmp_path, "Lab", address)
    assert CoordinatorFolder.create(tmp_path, "Lab", address).sites() == ()


def test_the_roster_survives(lab):
    lab.new_site("north")
    south = lab.new_site("south", admit=False)
    with pytest.raises(OSError, match="too large"), room_for(100):
        lab.folder.admit(south.application)
    assert [site.card.name for site in lab.folder.sites()] == ["north"]


def test_a_site_that_can_answer_nothing_is_not_healthy(lab):
    (cohort := lab.root / "cohort.toml").touch()
    site = lab.new_site("north", cohort=cohort)
    note(site.path, "last-contact")
    run_command("site", "status", "--dir", site.path)
    with room_for(100):
        assert "Free some space" in run_command("site", "status", "--dir", site.path, status=1)
