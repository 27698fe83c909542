"""A whole federation on this machine: a coordinator and one process per site, with TLS and node keys."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from fedsurv_client.node.folder import SiteFolder, SiteSettings
from fedsurv_client.policy import DEFAULT_POLICY_TEXT, Policy
from fedsurv_common.errors import FedsurvError
from fedsurv_common.identity import SiteKeys, derive_key
from fedsurv_server.federation.folder import CoordinatorFolder

Responder = Callable[[SiteFolder], Callable[[bytes], bytes]]

_ONE_BLAS_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


@dataclass(frozen=True)
class Rehearsal:
    federation: Path
    sites: Sequence[SiteFolder]


@contextmanager
def rehearsal(
    cohorts: Mapping[str, Path], *, seed: int, policy: Path | None, responder: Responder | None = None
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
        tempfile.TemporaryDirectory(prefix="fedsurv-rehearsal-") as name,
        _host(Path(name), responder) as host,
    ):
        root = Path(name)
        coordinator = CoordinatorFolder.create(root / "coordinator", "rehearsal", host.address)
        sites = [
            SiteFolder.create(
                root / f"site-{number}",
                SiteSettings.parse({"name": cohort, "cohorts": {cohort: path.resolve()}}, source=str(path)),
                coordinator.invitation,
                SiteKeys(derive_key(json.dumps([seed, cohort]).encode(), b"rehearsal")),
                policy_text,
            )
            for number, (cohort, path) in enumerate(cohorts.items())
        ]
        coordinator.admit(*(site.application for site in sites))
        host.start()
        yield Rehearsal(coordinator.path, sites)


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
