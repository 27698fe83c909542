import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from fedsurv.rehearsal import rehearsal
from fedsurv_common.errors import FedsurvError
from fedsurv_server.federation import connect
from tests.federation.lab import eventually
from tests.federation.responders import obedient

COHORTS = {"north": Path("north"), "south": Path("south")}

# No guard for __main__, as in a user's script.
SCRIPT = """
from pathlib import Path
from fedsurv.rehearsal import rehearsal
from fedsurv_server.federation import connect
from tests.federation.responders import obedient

with rehearsal({"north": Path()}, seed=0, policy=None, responder=obedient) as stage:
    with connect(stage.federation) as link:
        print(link.exchange({"north": b"pid"}, 100)["north"].decode(), flush=True)
        link.exchange({"north": b"sleep 600"}, 100)
"""


def group_is_gone(group):
    """True also if only zombies are left, which a container's first process may never collect."""
    listing = subprocess.run(["ps", "-A", "-o", "pgid=,stat="], capture_output=True, text=True, check=True)
    rows = (line.split() for line in listing.stdout.splitlines())
    return not any(int(pgid) == group and not state.startswith("Z") for pgid, state in rows)


def test_keys_repeat_with_the_seed_and_differ_between_sites():
    def cards(cohorts, seed):
        with rehearsal(cohorts, seed=seed, policy=None, responder=obedient) as stage:
            return {site.card.identity_key for site in stage.sites}

    first = cards(COHORTS, 1)
    assert len(first) == 2
    assert cards(dict(reversed(COHORTS.items())), 1) == first
    assert not cards(COHORTS, 2) & first


@pytest.mark.parametrize(
    ("order", "message"), [(b"die", "south stopped unexpectedly"), (b"full", "south stopped.*No space")]
)
def test_a_site_that_stops_ends_the_study_at_once(order, message):
    with (
        pytest.raises(FedsurvError, match=message),
        rehearsal(COHORTS, seed=0, policy=None, responder=obedient) as stage,
        connect(stage.federation, patience=60) as link,
    ):
        replies = link.exchange(dict.fromkeys(COHORTS, b"pid"), 100)
        (north, host), (south, _) = (map(int, reply.split()) for reply in replies.values())
        assert len({north, south, os.getpid()}) == 3
        link.exchange({"south": order}, 100)
    eventually(lambda: group_is_gone(host))
    assert not stage.federation.parent.exists()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_is_left_after_the_study_is_signalled(tmp_path, ending):
    with subprocess.Popen(
        [sys.executable, "-c", SCRIPT],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"TMPDIR": str(tmp_path)},
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as study:
        host = int(study.stdout.readline().split()[1])
        assert not group_is_gone(host) and any(tmp_path.iterdir())
        study.send_signal(ending)
    eventually(lambda: group_is_gone(host))
    assert not any(tmp_path.iterdir())
