"""A limit on the size of files makes writes fail part-way, as a full disk does, and needs no privilege."""

import resource
from contextlib import contextmanager

import pytest
import typer

from fedsurv.cli import site as site_commands
from fedsurv_client.node.presence import note
from fedsurv_server.federation.folder import CoordinatorFolder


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


def test_a_site_that_can_answer_nothing_is_not_healthy(lab, capsys):
    site = lab.new_site("north")
    note(site.path, "last-contact")
    site_commands.status(site.path)
    with pytest.raises(typer.Exit), room_for(100):
        site_commands.status(site.path)
    assert "Free some space" in capsys.readouterr().out
