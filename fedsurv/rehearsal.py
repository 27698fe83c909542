"""A whole federation on this machine: a coordinator and one process per site, with TLS and node keys."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from fedsurv.inputs import Frames, write_frames
from fedsurv_client.folder import SiteFolder, SiteSettings
from fedsurv_client.privacy.policy import DEFAULT_POLICY_TEXT, Policy
from fedsurv_common.errors import FedsurvError
from fedsurv_common.identity import SiteKeys, derive_key
from fedsurv_server.federation.coordinator_folder import CoordinatorFolder

Responder = Callable[[SiteFolder], Callable[[bytes], bytes]]

_ONE_BLAS_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


@dataclass(frozen=True)
class Rehearsal:
    federation: Path
    sites: Sequence[SiteFolder]


@contextmanager
def rehearsal(
    cohorts: Mapping[str, Path | Frames],
    *,
    seed: int,
    policy: Path | None,
    responder: Responder | None = None,
) -> Iterator[Rehearsal]:
    """Start one site for each cohort. Their secrets derive from `seed`, so a rehearsal repeats.

    The processes and their folders are gone afterwards, however this process ends. To exercise the
    network alone, `responder` names a module-level function that stands in for each site's gatekeeper.
    """
    if os.name != "posix":
        raise FedsurvError("A rehearsal needs Linux or macOS. On Windows, run it under WSL.")
    if policy is not None:
        Policy.load(policy)
    policy_text = DEFAULT_POLICY_TEXT if policy is None else policy.read_text(encoding="utf-8-sig")
    with (
        _unwinding_on(signal.SIGTERM, signal.SIGHUP),
        tempfile.TemporaryDirectory(prefix="fedsurv-rehearsal-") as name,
        _host(Path(name), responder) as host,
    ):
        enrolled = enrol(Path(name), host.address, cohorts, seed, policy_text)
        host.start()
        yield enrolled


def enrol(
    root: Path, address: str, cohorts: Mapping[str, Path | Frames], seed: int, policy: str
) -> Rehearsal:
    """Make the coordinator's and the sites' folders under `root`, and admit the sites."""
    coordinator = CoordinatorFolder.create(root / "coordinator", "rehearsal", address)
    sites = []
    for number, (name, source) in enumerate(cohorts.items()):
        path = source if isinstance(source, Path) else write_frames(source, root / f"cohort-{number}")
        settings = SiteSettings.parse({"name": name, "cohorts": {name: path.resolve()}}, source=str(path))
        keys = SiteKeys(derive_key(json.dumps([seed, name]).encode(), b"rehearsal"))
        sites.append(
            SiteFolder.create(root / f"site-{number}", settings, coordinator.invitation, keys, policy)
        )
    coordinator.admit(*(site.application for site in sites))
    return Rehearsal(coordinator.path, sites)


@contextmanager
def _unwinding_on(*endings: signal.Signals) -> Iterator[None]:
    """Left alone, these signals end Python before it has removed a temporary file or half a result."""
    may_handle_signals = threading.current_thread() is threading.main_thread()
    unclaimed = [each for each in endings if may_handle_signals and signal.getsignal(each) is signal.SIG_DFL]
    for ending in unclaimed:
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for ending in unclaimed:
            signal.signal(ending, signal.SIG_DFL)


@dataclass(frozen=True)
class _Host:
    process: subprocess.Popen[bytes]
    address: str

    def start(self) -> None:
        assert self.process.stdin is not None and self.process.stdout is not None
        with suppress(BrokenPipeError):
            self.process.stdin.write(b"\n")
        if not self.process.stdout.readline():
            raise FedsurvError("The rehearsal's processes did not start. Their error is printed above.")


@contextmanager
def _host(root: Path, responder: Responder | None) -> Iterator[_Host]:
    """The process that forks all the others. It ends them as soon as its standard input closes."""
    with socket.create_server(("127.0.0.1", 0)) as port:
        stand_in = [] if responder is None else [f"{responder.__module__}:{responder.__name__}"]
        address = f"127.0.0.1:{port.getsockname()[1]}"
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "fedsurv.rehearsal_host", root, str(port.fileno()), *stand_in],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=[port.fileno()],
            env=os.environ
            | _ONE_BLAS_THREAD
            | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            start_new_session=True,  # Ctrl-C reaches the study alone, which then ends the rest in order.
        )
    with process:
        try:
            yield _Host(process, address)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            assert process.stdout is not None
            process.stdout.read()  # They all hold this pipe, so it ends when the last has gone.
