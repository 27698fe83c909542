import os
import signal
import subprocess
import sys
from itertools import takewhile
from pathlib import Path

import pytest

import fedsurv
from fedsurv.rehearsal import enrol, rehearsal
from fedsurv_common.errors import FedsurvError
from fedsurv_server.federation import connect
from tests.federation.lab import FEDSURV, descendants, eventually
from tests.federation.responders import obedient

COHORTS = {"north": Path("north"), "south": Path("south")}

# A job in the background ignores Ctrl-C. `preexec_fn` could undo that, but is unsafe beside gRPC's threads.
WITH_CTRL_C = (
    sys.executable,
    "-c",
    "import os, signal, sys; signal.signal(signal.SIGINT, signal.SIG_DFL); "
    "os.execv(sys.argv[1], sys.argv[1:])",
)

# No guard for __main__, as in a user's script.
SCRIPT = """
import pandas as pd
from fedsurv.rehearsal import rehearsal
from fedsurv_server.federation import connect
from tests.federation.responders import obedient

frames = pd.DataFrame({"gene": [1]}), pd.DataFrame({"time": [1]})
with rehearsal({"north": frames}, seed=0, policy=None, responder=obedient) as stage:
    with connect(stage.federation) as link:
        link.exchange({"north": b""}, 100)
        print("round 2", flush=True)
        link.exchange({"north": b"sleep 600"}, 100)
"""


def group_is_gone(group):
    """True also if only zombies are left, which a container's first process may never collect."""
    listing = subprocess.run(["ps", "-A", "-o", "pgid=,stat="], capture_output=True, text=True, check=True)
    rows = (line.split() for line in listing.stdout.splitlines())
    return not any(int(pgid) == group and not state.startswith("Z") for pgid, state in rows)


def test_keys_repeat_with_the_seed_and_differ_between_sites(tmp_path_factory):
    def cards(cohorts, seed):
        stage = enrol(tmp_path_factory.mktemp("stage"), "127.0.0.1:1", cohorts, seed, "")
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
    cohorts = fedsurv.simulate(sites=2, patients=60, genes=100).write(tmp_path / "cohorts")
    (home := tmp_path / "home").mkdir()
    (plan := tmp_path / "plan.toml").write_text('penalty = "search"')  # The default could finish first.
    typed = [*FEDSURV, "train", *cohorts, "--rehearse", "--plan", plan, "--out", home / "result"]
    with subprocess.Popen(
        [*WITH_CTRL_C, *([sys.executable, "-c", SCRIPT] if ending == signal.SIGKILL else typed)],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"TMPDIR": str(home)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as study:
        before = "".join(takewhile(lambda line: not line.startswith("round 2"), study.stdout))
        assert study.poll() is None, before
        (host,) = {os.getpgid(pid) for pid in descendants({study.pid})}
        assert not group_is_gone(host) and any(home.iterdir())
        study.send_signal(ending)
        assert "Traceback" not in study.stdout.read()
    assert study.returncode != 0
    eventually(lambda: group_is_gone(host))
    assert not any(home.iterdir())


def test_ctrl_c_within_a_callback_from_c_still_ends_the_command():
    script = """
import ctypes, signal, time, fedsurv.cli

def study():
    ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.SIGINT))()
    for _ in range(100):
        time.sleep(0.05)

signal.signal(signal.SIGINT, signal.default_int_handler)
fedsurv.cli.app = study
fedsurv.cli.main()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == -signal.SIGINT
    assert "Exception ignored" not in done.stderr
