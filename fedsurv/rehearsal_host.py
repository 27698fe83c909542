"""The parent of a rehearsal's processes: it loads the libraries once, and forks the coordinator and sites.

Arguments: the rehearsal's folder, the descriptor of its listening socket, and optionally a responder.
"""

import gc
import logging
import multiprocessing
import os
import pkgutil
import shutil
import signal
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import NoReturn

from fedsurv_client.folder import SiteFolder
from fedsurv_client.node.dialling import run_node
from fedsurv_common.errors import FedsurvError
from fedsurv_common.parallel import CORES, share_cores
from fedsurv_server.federation.coordinator_folder import HALTED, CoordinatorFolder
from fedsurv_server.federation.service import serve

Respond = Callable[[bytes], bytes]

_FORK = multiprocessing.get_context("fork")
# Hundreds of sites that computed at once would leave the coordinator no time to take their calls.
# Some of those at work wait for the disk, so there are more of them than cores.
_SITES_AT_WORK = 2 * CORES


class _Host:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._children: list[BaseProcess] = []
        self._turn = _FORK.Semaphore(_SITES_AT_WORK)

    def run(self, port: socket.socket, responder: str | None) -> None:
        if not os.read(sys.stdin.fileno(), 1):
            return
        folder = CoordinatorFolder.open(self._root / "coordinator")
        with port:
            self._fork("The rehearsal's coordinator", lambda: self._coordinate(folder, port))
        make = _gatekeepers() if responder is None else pkgutil.resolve_name(responder)
        gc.freeze()  # Or each child's collector would touch, and so copy, all that was loaded.
        paths = sorted(self._root.glob("site-*"))
        share_cores(len(paths))
        for path in paths:
            site = SiteFolder.open(path)
            self._fork(f"The site {site.name}", partial(self._take_part, site, make))
        ended = wait([sys.stdin.fileno(), *(child.sentinel for child in self._children)])
        for child in self._children:
            if child.sentinel in ended:
                child.join()
                self.halt(f"{child.name} stopped unexpectedly, {_how(child.exitcode or 0)}")

    def halt(self, reason: str) -> None:
        """Tell the study why it cannot go on. The first reason is the cause, and stays."""
        with suppress(OSError), (self._root / "coordinator" / HALTED).open("x", encoding="utf-8") as file:
            file.write(reason)

    def end_children(self) -> None:
        for child in self._children:
            child.kill()
        for child in self._children:
            child.join()

    def _fork(self, name: str, work: Callable[[], object]) -> None:
        def follow_parent() -> NoReturn:
            parent = multiprocessing.parent_process()
            assert parent is not None
            parent.join()
            self.halt("The rehearsal's processes were killed.")
            os._exit(1)

        def child() -> None:
            threading.Thread(target=follow_parent, daemon=True).start()
            try:
                work()
            except (FedsurvError, OSError) as error:
                self.halt(f"{name} stopped: {error}")

        self._children.append(_FORK.Process(target=child, name=name))
        self._children[-1].start()

    def _coordinate(self, folder: CoordinatorFolder, port: socket.socket) -> None:
        with folder.claim():
            print(flush=True)  # The study may connect from now on.
            serve(folder, port)

    def _take_part(self, site: SiteFolder, make: Callable[[SiteFolder], Respond]) -> None:
        respond = make(site)

        def respond_or_stop(request: bytes) -> bytes:
            try:
                with self._turn:
                    return respond(request)
            except OSError as error:  # A real site would wait for its staff. This one has none.
                self.halt(f"The site {site.name} stopped: {error}")
                sys.exit(1)

        run_node(site, respond_or_stop)


def _gatekeepers() -> Callable[[SiteFolder], Respond]:
    """Load once what each site would otherwise load, or compile, for itself."""
    from fedsurv_client.privacy.gatekeeper import Gatekeeper
    from fedsurv_client.warm_up import warm_up

    warm_up()
    return lambda site: Gatekeeper(site).respond


def _how(status: int) -> str:
    if status == -signal.SIGKILL:
        return "killed from outside or for lack of memory."
    return f"with exit status {status}."


def main(root: str, port: str, responder: str | None = None) -> None:
    logging.basicConfig(level=logging.ERROR, format="%(processName)s: %(message)s")
    host = _Host(Path(root))
    try:
        host.run(socket.socket(fileno=int(port)), responder)
    except Exception as error:
        logging.exception("The rehearsal failed.")
        host.halt(f"The rehearsal could not start its sites: {error}")
    host.end_children()
    os.close(sys.stdout.fileno())
    sys.stdin.buffer.read()  # The study may still need the folder, to learn why.
    shutil.rmtree(root, ignore_errors=True)
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
