"""Studies that meet every kind of fault in every phase, between firewalled hosts on a slow network."""

import json
import random
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

import fedsurv
from benchmarks.namespaces import Network
from fedsurv_client.privacy import consent
from fedsurv_client.privacy.ledger import Ledger
from fedsurv_server.federation.link import live_status
from fedsurv_server.federation.switchboard_pb2 import Status, StudyReport
from tests.federation.lab import FEDSURV, Lab, audit_logs_verify, eventually, spent

KINDS = ("kill a site", "kill the SuperLink", "kill the study", "partition", "packet loss")
DELAY_MILLISECONDS = 100
_PROXY_PORT = 3128
_PATIENCE = 300


class Consortium:
    """Three sites, each of which can reach one port of one host. For the last, that is a proxy."""

    def __init__(self, root: Path, cleanup: ExitStack) -> None:
        self.network = network = Network(cleanup)
        self.lab = lab = cleanup.enter_context(closing(Lab(root, f"{network.add_host('coordinator')}:443")))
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
        self.sites, self.peers = [], {}
        for cohort in cohorts:
            name, proxied = cohort.name, cohort == cohorts[-1]
            self.sites.append(site := lab.new_site(name, cohort=cohort, proxy=proxy if proxied else None))
            self.peers[name] = "proxy" if proxied else "coordinator"
            network.add_host(name)
            network.allow_only(name, self.peers[name], _PROXY_PORT if proxied else 443)
            lab.start(name, *network.inside(name), *FEDSURV, "site", "run", "--dir", site.path)
        lab.wait_until_serving()

    def start_study(self, out: str) -> None:
        for ledger in (Ledger(site.path) for site in self.sites):
            for proposal in ledger.proposals():
                ledger.decide(proposal.hash, "pending")
        self.lab.start(
            "study", *FEDSURV, "train", "--federation", self.lab.folder.path, "--out", self.lab.root / out
        )
        eventually(lambda: "approval" in self.study().progress, _PATIENCE)

    def approve(self) -> None:
        for site in self.sites:
            consent.approve(site, Ledger(site.path).proposals()[0])

    def study(self) -> StudyReport:
        status = live_status(self.lab.folder) or Status()
        return next((study for study in status.studies if study.state == "running"), StudyReport())

    def round(self) -> int:
        """The round for which a reply is awaited just now, or else 0. Approval is asked for in round 1."""
        study = self.study()
        number = re.match(r"round (\d+)", study.progress)
        return (int(number[1]) if number else 1) if study.awaited else 0

    def reach(self, number: int) -> int:
        return eventually(lambda: (now := self.round()) >= number and now, _PATIENCE, pause=0.01)

    def finish(self, out: str) -> dict:
        assert self.lab.processes["study"].wait(_PATIENCE) == 0, self.lab.log("study")
        signature = json.loads((self.lab.root / out / "signature.json").read_text())
        return {field: signature[field] for field in ("universe", "genes", "weights", "penalty")}

    def inject(self, kind: str, site: str, seconds: float) -> None:
        if kind == "partition":
            with self.network.losing((site, self.peers[site]), 100):
                time.sleep(seconds)
        elif kind == "packet loss":
            with self.network.losing((site, self.peers[site]), 30):
                start, during = time.monotonic(), self.round()
                eventually(lambda: self.round() > during or time.monotonic() > start + seconds, pause=0.01)
        else:
            self.lab.restart({"kill the SuperLink": "serve", "kill the study": "study"}.get(kind, site))


def _undisturbed(consortium: Consortium) -> tuple[dict, dict[str, list[int]]]:
    """The signature, and the rounds of each phase."""
    consortium.start_study("undisturbed")
    consortium.approve()
    phases: dict[str, list[int]] = {"reading the cohorts": [1]}
    while consortium.lab.processes["study"].poll() is None:
        if match := re.match(r"round (\d+): (.*)", consortium.study().progress):
            final = match[2] == "fitting" and "choosing the penalty" in phases
            rounds = phases.setdefault("fitting again" if final else match[2], [])
            if int(match[1]) not in rounds:
                rounds.append(int(match[1]))
        time.sleep(0.01)
    return consortium.finish("undisturbed"), phases


def rows(root: Path, seed: int = 0) -> Iterator[list[object]]:
    chance = random.Random(seed)
    with ExitStack() as cleanup:
        consortium, start = Consortium(root, cleanup), time.monotonic()
        expected, phases = _undisturbed(consortium)
        budget = spent(consortium.sites)
        yield ["none", 0, "-", "-", "-", time.monotonic() - start]
        for kind in KINDS:
            start, before = time.monotonic(), spent(consortium.sites)
            names = list(consortium.peers)
            consortium.start_study(kind)
            consortium.inject(kind, chance.choice(names), 3)
            landed = 1
            consortium.approve()
            # Once, for longer than a site waits for an answer, so that it must dial again.
            longest = chance.choice(list(phases))
            for phase, rounds in phases.items():
                site, pause = chance.choice(names), chance.uniform(0, 0.1)
                landed += consortium.reach(chance.choice(rounds)) in rounds
                time.sleep(pause)
                consortium.inject(kind, site, 40 if phase == longest else 3)
            same = consortium.finish(kind) == expected
            once = spent(consortium.sites) - before == budget
            intact = audit_logs_verify(consortium.sites)
            yield [kind, f"{landed} of {len(phases) + 1}", same, once, intact, time.monotonic() - start]
            assert same and once and intact
