"""Bounds the connections to the coordinator's port, in a way that lets no stranger crowd out a site.

A connection is a stranger's until it carries a call that an admitted site signed. Strangers share one
allowance, and each site has its own. Beyond an allowance, the oldest connection makes way for the new.
"""

import asyncio
import logging
import socket
import ssl
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial

log = logging.getLogger(__name__)

MOST_OF_STRANGERS = 128
MOST_OF_A_SITE = 8
"""A site needs two, and its doctor one. The rest is room for those that a bad network left half open."""

Recognise = Callable[[str], None]
"""Called with a site's name, once a connection has carried a call that this site signed."""


class Connections:
    def __init__(self, tls: ssl.SSLContext, make_protocol: Callable[[Recognise], asyncio.Protocol]) -> None:
        self._tls = tls
        self._make_protocol = make_protocol
        self._by_site: defaultdict[str | None, list[socket.socket]] = defaultdict(list)

    async def accept(self, port: socket.socket) -> None:
        """Run until cancelled. The loop's own server would hide a connection until its handshake ends."""
        port.setblocking(False)
        async with asyncio.TaskGroup() as handshakes:
            while True:
                try:
                    connection, _ = await asyncio.get_running_loop().sock_accept(port)
                except OSError as error:
                    log.error("Cannot take a connection: %s.", error.strerror)
                    await asyncio.sleep(1)
                else:
                    self._count(connection, None, MOST_OF_STRANGERS)
                    handshakes.create_task(self._shake_hands(connection))
                    await asyncio.sleep(0)  # Or a flood of callers would leave no turn for anything else.

    async def _shake_hands(self, connection: socket.socket) -> None:
        make = partial(self._make_protocol, partial(self._recognise, connection))
        with suppress(OSError):
            await asyncio.get_running_loop().connect_accepted_socket(make, connection, ssl=self._tls)

    def _recognise(self, connection: socket.socket, site: str) -> None:
        if connection in self._by_site[None]:
            self._by_site[None].remove(connection)
            self._count(connection, site, MOST_OF_A_SITE)

    def _count(self, connection: socket.socket, site: str | None, most: int) -> None:
        still_open = [each for each in self._by_site[site] if each.fileno() >= 0]
        if len(still_open) >= most:
            with suppress(OSError):
                still_open.pop(0).shutdown(socket.SHUT_RDWR)  # The loop sees its end, and closes it.
        self._by_site[site] = [*still_open, connection]
