"""A federation of real processes on loopback, each of which a test can kill and start again."""

import io
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import replace
from pathlib import Path
from unittest import mock

import fedsurv
from benchmarks.sites import Sites
from fedsurv.cli import main
from fedsurv_client.folder import SiteFolder, SiteSettings
from fedsurv_client.privacy import consent
from fedsurv_client.privacy.audit import AuditLog
from fedsurv_client.privacy.ledger import Ledger
from fedsurv_client.privacy.policy import DEFAULT_POLICY_TEXT
from fedsurv_common.identity import SiteKeys
from fedsurv_common.study import StudyDraft
from fedsurv_server.federation.coordinator_folder import CoordinatorFolder
from fedsurv_server.federation.link import live_status
from fedsurv_server.study.run import run_study
from tests.federation.forking import Forked

FEDSURV = (sys.executable, "-m", "fedsurv")
RESPONDERS = Path(__file__).with_name("responders.py")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(condition, seconds=60, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)
    return result


def run_command(*words, status=0):
    """Run the command line in this process, check its exit status, and return all that it printed."""
    printed = io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["fedsurv", *map(str, words)]),
        mock.patch.object(sys, "excepthook"),  # Typer replaces it.
        redirect_stdout(printed),
        redirect_stderr(printed),
    ):
        try:
            main()
        except SystemExit as stop:
            assert stop.code == status, printed.getvalue()
    return printed.getvalue()


def approve_training(sites, plan):
    cards = [site.card for site in sites]
    for site in sites:
        consent.approve(site, StudyDraft.of("train", plan, None).on_sites(site.coordinator, cards))


class Twins(Sites):
    """Copies of sites as they are now, in this process. They show what an undisturbed study would give."""

    def __init__(self, sites, root):
        self.root = root
        self.coordinator = sites[0].coordinator
        self.folders = {
            site.name: replace(site, path=shutil.copytree(site.path, root / site.name)) for site in sites
        }
        self.sites = [site.card for site in sites]
        self.restart()


def undisturbed(sites, plan):
    """The signature that a training would give now, and what the sites would have spent after it."""
    with tempfile.TemporaryDirectory() as root:
        twins = Twins(sites, Path(root))
        consortium = twins.consortium(StudyDraft.of("train", plan, None))
        signature, _ = run_study(consortium, "federation", fedsurv.Progress())
        return signature, spent(twins.folders.values())


def spent(sites):
    return sum(sum(Ledger(site.path).spent().values()) for site in sites)


def audit_logs_verify(sites):
    return all(list(AuditLog(site.path).verified()) for site in sites)


def descendants(ancestors):
    listing = subprocess.run(["ps", "-A", "-o", "pid=,ppid="], capture_output=True, text=True, check=True)
    parents = dict(map(int, line.split()) for line in listing.stdout.splitlines())
    found = set()
    while ancestors := {pid for pid, parent in parents.items() if parent in ancestors}:
        found |= ancestors
    return found


class Lab:
    def __init__(self, root, address=None, *, forks=False):
        """With `forks`, Python's processes start at once. Benchmarks measure whole processes, without it."""
        self.root = root
        self.forks = forks
        self.port = free_port()
        self.folder = CoordinatorFolder.create(
            root / "coordinator", "Lab", address or f"127.0.0.1:{self.port}"
        )
        self.processes = {}

    def new_site(self, name, *, admit=True, invitation=None, cohort=Path("absent"), folder=None, **settings):
        site = SiteFolder.create(
            self.root / (folder or name),
            SiteSettings(name=name, **{"cohorts": {name: cohort}} | settings),
            invitation or self.folder.invitation,
            SiteKeys(),
            DEFAULT_POLICY_TEXT,
        )
        if admit:
            self.folder.admit(site.application)
        return site

    def start(self, name, *command, **options):
        if self.forks and command[0] == sys.executable:
            (log := self.root / f"{name}.log").touch()
            self.processes[name] = Forked(command, log, **options)
        else:
            self.start_afresh(name, *command, **options)

    def start_afresh(self, name, *command, **options):
        with (self.root / f"{name}.log").open("ab") as log:
            self.processes[name] = subprocess.Popen(command, stdout=log, stderr=log, **options)

    def run(self, *words, status=0, **options):
        """Run fedsurv in a process of its own, check its exit status, and return what it printed."""
        name = f"command-{len(list(self.root.glob('command-*.log')))}"
        self.start(name, *FEDSURV, *words, **options)
        assert self.processes[name].wait(120) == status, self.log(name)
        return self.log(name)

    def start_coordinator(self):
        self.start("serve", *FEDSURV, "coordinator", "serve", "--dir", self.folder.path)

    def start_site(self, name, *socket):
        self.start(name, sys.executable, RESPONDERS, self.root / name, *socket)

    def simulated_sites(self, patients, genes, sites=3):
        cohorts = fedsurv.simulate(sites=sites, patients=patients, genes=genes).write(self.root / "cohorts")
        return [self.new_site(cohort.name, cohort=cohort) for cohort in cohorts]

    def run_for_real(self, sites):
        """With their gatekeepers, and not the stand-in."""
        self.start_coordinator()
        for site in sites:
            self.start(site.name, *FEDSURV, "site", "run", "--dir", site.path)
        self.wait_until_serving()

    def wait_until_serving(self):
        eventually(lambda: live_status(self.folder))

    def log(self, name):
        return (self.root / f"{name}.log").read_text()

    def kill(self, name):
        process = self.processes.pop(name)
        process.kill()
        process.wait()

    def restart(self, name):
        command = self.processes[name].args
        self.kill(name)
        self.start(name, *command)

    def close(self):
        # Flower's own programs detach their children, which would linger for a while.
        for pid in descendants(
            {process.pid for process in self.processes.values() if process.poll() is None}
        ):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        for name in list(self.processes):
            self.kill(name)
