import random
import threading
from unittest import mock

import pytest

from fedsurv_common.errors import FedsurvError
from fedsurv_server.federation import connect
from fedsurv_server.federation import switchboard_pb2 as pb
from fedsurv_server.federation.link import live_status
from fedsurv_server.federation.switchboard_client import SwitchboardClient
from tests.federation.lab import eventually


@pytest.mark.parametrize("size", [0, 1, 70_000, 9_000_000])
def test_each_site_gets_its_own_request(live, size):
    north, south = (random.Random(seed).randbytes(size) for seed in (1, 2))
    with connect(live.folder.path, patience=60) as link:
        replies = link.exchange({"north": north, "south": south}, size + 6)
        assert link.coordinator == "Lab"
        assert {"north", "south"} <= {card.name for card in link.sites}
    assert replies == {"north": b"north:" + north, "south": b"south:" + south}


def test_two_studies_at_once_do_not_mix(live, background):
    def study(name):
        with connect(live.folder.path, patience=60) as link:
            for number in range(20):
                request = b"%s %d" % (name, number)
                replies = link.exchange({"north": request, "south": request}, 100)
                assert replies == {"north": b"north:" + request, "south": b"south:" + request}

    for running in [background(study, b"first"), background(study, b"second")]:
        running.result()


@pytest.mark.parametrize("size", [95, 2_000_000])
def test_an_oversized_reply_names_its_site_and_spoils_no_later_round(live, size):
    with connect(live.folder.path, patience=60) as link:
        with pytest.raises(FedsurvError, match="site south sent more than the 100 bytes"):
            link.exchange({"north": b"sleep 0.3", "south": bytes(size)}, 100)
        assert link.exchange({"north": b"a", "south": b"b"}, 100) == {
            "north": b"north:a",
            "south": b"south:b",
        }


def test_a_sites_exception_stays_at_the_site(live):
    with connect(live.folder.path, patience=60) as link:
        with pytest.raises(FedsurvError, match="site north failed") as failure:
            link.exchange({"north": b"raise"}, 100)
        assert link.exchange({"north": b"on"}, 100) == {"north": b"north:on"}
    assert "confidential" in live.log("north")
    assert "confidential" not in str(failure.value) + live.log("serve")


def test_removing_a_site_stops_a_study_that_needs_it(live, background):
    live.new_site("leaving")
    with connect(live.folder.path, patience=60) as link:
        waiting = background(link.exchange, {"leaving": b""}, 100)
        eventually(lambda: ["leaving"] in [study.awaited for study in live_status(live.folder).studies])
        live.folder.remove("leaving")
        with pytest.raises(FedsurvError, match="leaving is no longer admitted"):
            waiting.result()


def test_status_shows_sites_and_progress(live):
    def status():
        return live.run("coordinator", "status", "--dir", live.folder.path)

    live.new_site("asleep")
    with connect(live.folder.path, patience=60) as link:
        link.report("waiting for approval from [b]\x1b[2J")
        link.exchange({"north": b""}, 100)
        assert "running waiting for approval from [b]\\x1b[2J" in " ".join(status().split())
    eventually(lambda: live_status(live.folder).sites["north"] == "connected")
    afterwards = status()
    assert "finished waiting for approval" in " ".join(afterwards.split())
    states = [line.split()[:2] for line in afterwards.splitlines()]
    assert ["north", "connected"] in states and ["asleep", "away"] in states


def test_a_study_that_is_interrupted_as_a_call_begins_still_ends(live):
    client = SwitchboardClient(live.folder)
    # gRPC has then made the call, but not yet the thread that would see it end.
    interruption = mock.patch("grpc._channel._run_channel_spin_thread", side_effect=KeyboardInterrupt)
    with interruption, pytest.raises(KeyboardInterrupt), client.exchange(pb.Round()):
        pass
    ending = threading.Thread(target=client.close, daemon=True)
    ending.start()
    ending.join(10)
    assert not ending.is_alive()


def test_a_study_needs_sites_and_a_running_coordinator(lab):
    with pytest.raises(FedsurvError, match="not a coordinator's folder"), connect(lab.root):
        pass
    with pytest.raises(FedsurvError, match="no sites yet"), connect(lab.folder.path):
        pass
    lab.new_site("north")
    with pytest.raises(FedsurvError, match="not running"), connect(lab.folder.path, patience=0.1):
        pass


def test_a_folder_is_served_only_once(live):
    assert "already running" in live.run("coordinator", "serve", "--dir", live.folder.path, status=2)
    assert live_status(live.folder) is not None
