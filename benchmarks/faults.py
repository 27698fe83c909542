"""Studies that meet every kind of fault in every phase, between firewalled hosts on a slow network."""

import random
import re
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

import fedsurv
from benchmarks.namespaces import Network
from fedsurv_server.federation.link import live_status
from fedsurv_server.federation.switchboard_pb2 import Status, StudyReport
from tests.federation.lab import (
    FEDSURV,
    Lab,
    approve_training,
    audit_logs_verify,
    eventually,
    spent,
    undisturbed,
)

KINDS = ("kill a site", "kill the SuperLink", "kill the study", "partition", "packet loss")
DELAY_MILLISECONDS = 100
_PROXY_PORT = 3128
_PATIENCE = 300
_CLOCKS = (8, -600, 600)  # How many seconds each site's clock is off.


def _fedsurv_with_clock(offset: int) -> list[str]:
    """Namespaces share the machine's clock, so this shifts the one that a site reads for its calls."""
    shift = f"import time; true = time.time; time.time = lambda: true() + {offset}"
    return [sys.executable, "-c", f"{shift}; from fedsurv.cli import main; main()"]


class Consortium:
    """Three sites, each of which can reach one port of one host. For the last, that is a proxy."""

    def __init__(self, root: Path, cleanup: ExitStack) -> None:
        network = Network(cleanup)
        lab = cleanup.enter_context(closing(Lab(root, f"{network.add_host('coordinator')}:443")))
        self.network = network
        self.lab = lab
        network.delay("coordinator", DELAY_MILLISECONDS, root)
        lab.start(
            "serve",
            *network.inside("coordinator"),
            *FEDSURV,
            "coordinator",
            "serve",
            "--dir",
            lab.folder.path,
        )

        proxy = f"http://{network.add_host('proxy')}:{_PROXY_PORT}"
        (root / "proxy.conf").write_text(f"Port {_PROXY_PORT}\nConnectPort 443\nTimeout 60\n")
        lab.start("proxy", *network.inside("proxy"), "tinyproxy", "-d", "-c", root / "proxy.conf")

        cohorts = fedsurv.simulate(sites=3, patients=100, genes=300).write(root / "cohorts")
        self.sites = []
        self.peers = {}
        for cohort, clock in zip(cohorts, _CLOCKS, strict=True):
            name = cohort.name
            proxied = cohort == cohorts[-1]
            site = lab.new_site(name, cohort=cohort, proxy=proxy if proxied else None)
            self.sites.append(site)
            self.peers[name] = "proxy" if proxied else "coordinator"
            network.add_host(name)
            network.allow_only(name, self.peers[name], _PROXY_PORT if proxied else 443)
            lab.start(
                name, *network.inside(name), *_fedsurv_with_clock(clock), "site", "run", "--dir", site.path
            )
        lab.wait_until_serving()

    def start_study(self, seed: int) -> tuple[fedsurv.Signature, int]:
        """Returns the signature that it should give, and what the sites should have spent after it."""
        self.plan = fedsurv.Plan(seed=seed)
        self.out = self.lab.root / f"result-{seed}"
        expected = undisturbed(self.sites, self.plan)
        (plan_file := self.lab.root / "plan.toml").write_text(f"seed = {seed}\n")
        options = ("--federation", self.lab.folder.path, "--plan", plan_file, "--out", self.out)
        self.lab.start("study", *FEDSURV, "train", *options)
        eventually(lambda: "approval" in self.study().progress, _PATIENCE)
        return expected

    def approve(self) -> None:
        approve_training(self.sites, self.plan)

    def study(self) -> StudyReport:
        status = live_status(self.lab.folder) or Status()
        return next((study for study in status.studies if study.state == "running"), StudyReport())

    def round(self) -> int:
        """The round for which a reply is awaited just now, or else 0. Approval is asked for in round 1."""
        study = self.study()
        number = re.match(r"round (\d+)", study.progress)
        return (int(number[1]) if number else 1) if study.awaited else 0

    def reach(self, number: int) -> int:
        """The round that is awaited once this one has come, or 0 if the study has ended before."""
        study = self.lab.processes["study"]
        eventually(lambda: self.round() >= number or study.poll() is not None, _PATIENCE, pause=0.01)
        return self.round()

    def finish(self) -> fedsurv.Signature:
        assert self.lab.processes["study"].wait(_PATIENCE) == 0, self.lab.log("study")
        return fedsurv.Signature.load(self.out / "signature.json")

    def inject(self, kind: str, site: str, seconds: float) -> None:
        if kind == "partition":
            with self.network.losing((site, self.peers[site]), 100):
                time.sleep(seconds)
        elif kind == "packet loss":
            with self.network.losing((site, self.peers[site]), 30):
                start = time.monotonic()
                during = self.round()
                eventually(lambda: self.round() > during or time.monotonic() > start + seconds, pause=0.01)
        else:
            self.lab.restart({"kill the SuperLink": "serve", "kill the study": "study"}.get(kind, site))


def _phases(consortium: Consortium) -> dict[str, list[int]]:
    """The rounds of each phase of a study that meets no fault."""
    expected, _ = consortium.start_study(seed=0)
    consortium.approve()
    phases: dict[str, list[int]] = {"reading the cohorts": [1]}
    while consortium.lab.processes["study"].poll() is None:
        if match := re.match(r"round (\d+): (.*)", consortium.study().progress):
            rounds = phases.setdefault(match[2], [])
            if int(match[1]) not in rounds:
                rounds.append(int(match[1]))
        time.sleep(0.01)
    assert consortium.finish().weights == expected.weights
    return phases


def rows(root: Path, seed: int = 0) -> Iterator[list[object]]:
    chance = random.Random(seed)
    with ExitStack() as cleanup:
        consortium = Consortium(root, cleanup)
        names = list(consortium.peers)
        start = time.monotonic()
        phases = _phases(consortium)
        yield ["none", 0, "-", "-", "-", time.monotonic() - start]
        for number, kind in enumerate(KINDS, start=1):
            start = time.monotonic()
            expected, budget = consortium.start_study(number)
            consortium.inject(kind, chance.choice(names), 3)
            landed = 1
            consortium.approve()
            # Once, for longer than a site waits for an answer, so that it must dial again.
            longest = chance.choice(list(phases))
            for phase, rounds in phases.items():
                # The last round is left out, as a study that is killed after it has nothing to resume.
                landed += consortium.reach(chance.choice(rounds[:-1] or rounds)) in rounds
                time.sleep(chance.uniform(0, 0.1))
                consortium.inject(kind, chance.choice(names), 40 if phase == longest else 3)
            same = consortium.finish().weights == expected.weights
            once = spent(consortium.sites) == budget
            intact = audit_logs_verify(consortium.sites)
            yield [kind, f"{landed} of {len(phases) + 1}", same, once, intact, time.monotonic() - start]
            assert same and once and intact
