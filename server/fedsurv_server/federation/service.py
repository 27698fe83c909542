"""`fedsurv coordinator serve`: the gateway on its TLS port, and the switchboard for studies."""

import asyncio
import ctypes
import gc
import logging
import platform
import socket

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from fedsurv_common.addresses import is_loopback, split_address
from fedsurv_common.errors import FedsurvError
from fedsurv_server.federation import certificates
from fedsurv_server.federation.connections import Connections, Recognise
from fedsurv_server.federation.coordinator_folder import CERTIFICATE, CoordinatorFolder
from fedsurv_server.federation.housekeeping import KEEP_DAYS
from fedsurv_server.federation.mailboxes import Mailboxes
from fedsurv_server.federation.switchboard import Switchboard

log = logging.getLogger(__name__)

_UPKEEP_SECONDS = 2.0
_IDLE_SECONDS = 3600
"""Counted from when an answer is handed to the network, so it must allow for a slow download."""

# Options of mallopt, from glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_M_ARENA_MAX = -8


def open_port(folder: CoordinatorFolder, listen: str | None = None) -> socket.socket:
    """Listen on `listen`, or else wherever the invitation's address can lead."""
    try:
        host, port = split_address(listen or folder.invitation.address)
    except ValueError as error:
        raise FedsurvError(f"--listen {error}.") from error
    everywhere = listen is None and not is_loopback(host)
    dual_stack = everywhere and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if dual_stack or ":" in host else socket.AF_INET
    try:
        address = "" if everywhere else host, port
        return socket.create_server(address, family=family, dualstack_ipv6=dual_stack)
    except OSError as error:
        raise FedsurvError(
            f"Cannot listen on port {port}: {error.strerror}. Stop whatever uses it, or choose another "
            "with --listen and forward the invitation's port to it. Ports below 1024 need privileges."
        ) from error


def serve(folder: CoordinatorFolder, port: socket.socket, keep_days: float = KEEP_DAYS) -> None:
    """Run until interrupted. The caller holds the folder's claim."""
    # Flower takes a second to import. The port is open already, so sites queue meanwhile.
    from fedsurv_server.federation.gateway import RECOGNISE, Gateway
    from fedsurv_server.federation.superlink import SuperLink

    _reuse_memory()
    mailboxes = Mailboxes(folder)
    switchboard = Switchboard(folder, mailboxes, keep_days)
    gateway = Gateway(mailboxes, SuperLink(), folder.signing_key())
    bundle = folder.path / CERTIFICATE
    config = uvicorn.Config(
        gateway,
        interface="asgi3",
        http=H11Protocol,  # It bounds the size of a call's headers.
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        access_log=False,
        log_config=None,
        log_level=logging.CRITICAL,
        timeout_keep_alive=_IDLE_SECONDS,
        timeout_graceful_shutdown=0,
    )
    server = uvicorn.Server(config)
    tls = certificates.server_context(bundle)

    def make_protocol(recognise: Recognise) -> H11Protocol:
        return H11Protocol(config, server.server_state, {RECOGNISE: recognise})

    connections = Connections(tls, make_protocol)

    async def keep_up() -> None:
        loaded = None
        while True:
            try:
                gateway.tidy()
                if (current := bundle.read_bytes()) != loaded:  # After `coordinator renew`.
                    tls.load_cert_chain(bundle)
                    loaded = current
            except (FedsurvError, OSError) as error:
                log.error("%s", error)
            await asyncio.sleep(_UPKEEP_SECONDS)

    async def run() -> None:
        async with switchboard.serving(), asyncio.TaskGroup() as tasks:
            chores = [tasks.create_task(keep_up()), tasks.create_task(connections.accept(port))]
            log.info("%s is serving at %s.", folder.invitation.coordinator, folder.invitation.address)
            await server.serve(sockets=[])
            for chore in chores:
                chore.cancel()

    with asyncio.Runner(loop_factory=config.get_loop_factory()) as runner:
        runner.run(run())


def _reuse_memory() -> None:
    """glibc maps fresh pages for each copy of a large payload, which doubles the cost of carrying it."""
    gc.freeze()
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**28)
        libc.mallopt(_M_MMAP_THRESHOLD, 2**25)
        libc.mallopt(_M_ARENA_MAX, 1)
