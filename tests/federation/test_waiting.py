"""Rounds that take seconds: sites that are slow, away or killed, and Flower's own programs.

The two longest mostly sleep, so they begin with the first test and run beside the others.
"""

import stat
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from fedsurv_client.node import fleet
from fedsurv_client.node.fleet import Fleet
from fedsurv_common.errors import FedsurvError
from fedsurv_server.federation import connect
from fedsurv_server.federation.link import live_status
from tests.federation.lab import Lab, eventually
from tests.federation.stock import start_stock_flower

pytestmark = pytest.mark.usefixtures("slow_round", "stock_rounds")

LARGE = bytes(5_000_000)  # Above gRPC's default limit.


def ask(lab, site, request, patience):
    with connect(lab.folder.path, patience=patience) as link:
        return link.exchange({site: request}, len(request) + 100)[site]


@pytest.fixture(scope="module")
def slow_round(live):
    with ThreadPoolExecutor(1) as in_turn:
        in_turn.submit(ask, live, "north", b"", 60)
        # Longer than the patience and the grace after a delivery together, so it takes a heartbeat.
        yield in_turn.submit(ask, live, "north", b"sleep 10", 2)


@pytest.fixture(scope="module")
def stock_rounds(tmp_path_factory):
    """The app in deploy/flower-app, on Flower's own SuperLink, SuperNode and `flwr run`."""
    with closing(Lab(tmp_path_factory.mktemp("stock"), forks=True)) as lab, ThreadPoolExecutor(1) as in_turn:
        lab.new_site("north")
        lab.start_site("north", lab.root / "site.sock")
        started = in_turn.submit(start_stock_flower, lab, [lab.root / "site.sock"])
        yield lab, started, *(in_turn.submit(ask, lab, "north", each, 120) for each in (LARGE, b"raise"))


def test_a_site_that_stays_away_is_named_and_ends_the_wait(live):
    live.new_site("absent")
    told = []
    with connect(live.folder.path, patience=2, notify=told.append) as link:
        link.exchange({"south": b""}, 100)
        with pytest.raises(FedsurvError, match=r"No answer from absent for 2 s.*resumes"):
            link.exchange({"south": b"", "absent": b""}, 100)
    assert told[-1] == "Waiting up to 2 s for absent to answer."


def test_a_full_disk_is_waited_for(live):
    assert ask(live, "south", b"full", 60) == b"south:full"
    assert "No space left" in live.log("south")


def test_a_round_outlives_a_kill_of_the_site_and_of_the_coordinator(lab, background):
    lab.new_site("north")
    lab.start_coordinator()
    lab.start_site("north")
    lab.wait_until_serving()
    with connect(lab.folder.path, patience=60) as link:
        round_ = background(link.exchange, {"north": b"die"}, 100)
        lab.processes["north"].wait(60)
        lab.start_site("north")
        assert round_.result() == {"north": b"north:die"}

        round_ = background(link.exchange, {"north": b"sleep 0.5"}, 100)
        eventually(lambda: live_status(lab.folder).sites["north"] == "working")
        lab.kill("serve")
        lab.start_coordinator()
        assert round_.result() == {"north": b"north:sleep 0.5"}

    with connect(lab.folder.path, patience=0.5) as link:
        lab.kill("serve")
        with pytest.raises(FedsurvError, match=r"No way to reach north.*coordinator serve"):
            link.exchange({"north": b""}, 100)


def test_a_slow_body_is_waited_for_and_blamed_on_the_line(live, background, monkeypatch):
    def trickle(body):
        for start in range(0, len(body), 5000):
            time.sleep(0.2)
            yield body[start : start + 5000]

    told = []
    with (
        closing(Fleet(live.new_site("slow"))) as node,
        connect(live.folder.path, patience=2, notify=told.append) as link,
    ):
        node.activate()
        round_ = background(link.exchange, {"slow": b""}, 10**6)
        delivery = node.pull()
        monkeypatch.setattr(fleet, "_pieces", trickle)
        node.clock_ahead += 297  # The signature is older than the tolerance by the time the body ends.
        node.push(delivery, bytes(90_000))
        assert round_.result() == {"slow": bytes(90_000)}
    assert told[-1] == "Waiting for the reply of slow to arrive, over a slow connection."


def test_slow_work_is_waited_for(slow_round):
    assert slow_round.result() == b"north:sleep 10"


def test_a_study_crosses_a_stock_federation(stock_rounds):
    lab, started, large, failing = stock_rounds
    started.result()
    assert large.result() == b"north:" + LARGE
    with pytest.raises(FedsurvError, match="site north failed"):
        failing.result()
    assert stat.S_IMODE((lab.root / "site.sock").stat().st_mode) == 0o660
    assert "confidential" not in lab.log("supernode-0") + lab.log("superlink")
