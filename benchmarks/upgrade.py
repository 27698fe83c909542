"""Upgrades a running federation from the first release, one machine at a time, as docs/runbooks.md says.

Everything goes through the command line of the release that each machine has at that moment.
"""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from tests.federation.lab import FEDSURV, Lab, eventually, free_port

FIRST_RELEASE = "31b1d38"
_SITES = ("hospital-1", "hospital-2", "hospital-3")
_KNOWN_TO_BOTH = 'penalty = "search"\nmin_genes = 1000\n'


def _install_first_release(root: Path) -> tuple[str, ...]:
    """Its command. It runs on the libraries that are installed here."""
    source = root / "source"
    subprocess.run(
        ["git", "clone", "--quiet", "--no-checkout", Path(__file__).parents[1], source], check=True
    )
    subprocess.run(["git", "-C", source, "checkout", "--quiet", FIRST_RELEASE], check=True)
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", root / "installed"]
    subprocess.run([*install, source], check=True, capture_output=True)
    return ("env", f"PYTHONPATH={root / 'installed'}", sys.executable, "-P", "-m", "fedsurv")


class _Federation:
    def __init__(self, lab: Lab, old: tuple[str, ...]) -> None:
        self.lab = lab
        self.commands = dict.fromkeys(("coordinator", *_SITES), old)
        self._studies = 0
        self.run("coordinator", "simulate", "--out", "cohorts", "--sites", "3", "--genes", "300")
        self.run(
            "coordinator", "coordinator", "init", "--name", "Old", "--address", f"127.0.0.1:{free_port()}"
        )
        self.run("coordinator", "coordinator", "invite")
        for site in _SITES:
            printed = self.run(site, "site", "init", "invitation.toml", f"cohorts/{site}", "--name", site)
            fingerprint = re.search(r"Fingerprint: (\S+)", printed)[1]
            self.run(
                "coordinator",
                "coordinator",
                "admit",
                f"{site}/application.toml",
                "--fingerprint",
                fingerprint,
            )
        for machine in self.commands:
            self.start(machine)

    def attempt(self, machine: str, *words: str) -> subprocess.CompletedProcess[str]:
        command = [*self.commands[machine], *words]
        return subprocess.run(command, **self._place(machine), capture_output=True, text=True)

    def run(self, machine: str, *words: str) -> str:
        done = self.attempt(machine, *words)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def start(self, machine: str) -> None:
        words = ("coordinator", "serve") if machine == "coordinator" else ("site", "run")
        self.lab.start(machine, *self.commands[machine], *words, **self._place(machine))

    def upgrade(self, machine: str) -> None:
        self.lab.processes[machine].terminate()
        assert self.lab.processes[machine].wait(30) == 0
        self.commands[machine] = FEDSURV
        self.start(machine)
        role = "coordinator" if machine == "coordinator" else "site"
        eventually(lambda: self.attempt(machine, role, "status").returncode == 0, pause=1)
        if role == "site":
            self.run(machine, "site", "doctor")
            self.run(machine, "site", "backup", "--out", f"{machine}.zip")

    def train(self, plan: str, *, approved: bool = True) -> subprocess.CompletedProcess[str]:
        self._studies += 1
        (self.lab.root / "plan.toml").write_text(f"seed = {self._studies}\n{plan}")
        self.run("coordinator", "coordinator", "propose", "--plan", "plan.toml", "--overwrite")
        for site in _SITES if approved else ():
            self.run(site, "site", "approve", "proposal.json")
        options = ("--plan", "plan.toml", "--out", "result", "--overwrite", "--patience", "120")
        return self.attempt("coordinator", "train", "--federation", "old-coordinator", *options)

    def _place(self, machine: str) -> dict:
        folders = {"FEDSURV_SITE": machine, "FEDSURV_COORDINATOR": "old-coordinator"}
        return {"cwd": self.lab.root, "env": os.environ | folders}


def rows(root: Path) -> Iterator[list[object]]:
    """A site goes first, so that a new site meets the old coordinator, and then old sites the new one."""
    with closing(Lab(root)) as lab:
        federation = _Federation(lab, _install_first_release(root / "first-release"))
        for machine in (None, _SITES[0], "coordinator", *_SITES[1:]):
            if machine is not None:
                federation.upgrade(machine)
            done = federation.train(_KNOWN_TO_BOTH)
            assert done.returncode == 0, done.stderr
            versions = json.loads((root / "result" / "run.json").read_text()).get("site_versions", {})
            lagging = [site for site, version in versions.items() if version == "0.1.0"]
            default = "-"
            if versions:
                done = federation.train("", approved=not lagging)
                named = re.findall(r"(\S+) \(now 0\.1\.0\)", done.stderr)
                assert (named, done.returncode) == (lagging, 2 * bool(lagging)), done.stderr
                default = f"must upgrade: {', '.join(named)}" if named else "runs"
            yield [machine or "nothing", ", ".join(versions.values()) or "-", "runs", default]

        status = json.loads(federation.run("coordinator", "coordinator", "status", "--json"))
        assert not status["warnings"] and all(site["signs"] for site in status["sites"])
        for site in _SITES:
            assert "is intact" in federation.run(site, "site", "audit")
            # The results of the four studies that the new coordinator finished, also from before its upgrade.
            eventually(lambda site=site: len(list((root / site / "results").iterdir())) == 4)
