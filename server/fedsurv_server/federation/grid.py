"""Carries studies over a consortium's own Flower, from inside a ServerApp, by Flower's public Grid.

It takes the place of `fedsurv coordinator serve`, so a study cannot tell the two routes apart.
"""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from flwr.app import ConfigRecord, Message, RecordDict
from flwr.serverapp import Grid

from fedsurv_common.fleet import FIELD, RECORD
from fedsurv_server.federation.folder import CoordinatorFolder
from fedsurv_server.federation.mailboxes import Mailbox, Mailboxes
from fedsurv_server.federation.replies import payload_of, settle
from fedsurv_server.federation.switchboard import Switchboard, study_socket

log = logging.getLogger(__name__)

Result = TypeVar("Result")

SITE_FAILED = "fedsurv site failed"
"""The reason with which the ClientApp reports a failure that sending again will not mend."""

_POLL_SECONDS = 0.3
_RETRY_SECONDS = 3.0
_MESSAGE_SECONDS = 3600.0
"""A SuperNode that restarts forgets the message that it held. After this time it is sent again."""


def serve_over_grid(grid: Grid, federation: Path) -> None:
    """Run until the Flower run is stopped."""
    folder = CoordinatorFolder.open(federation)
    mailboxes = Mailboxes(folder)

    async def run() -> None:
        with study_socket(folder) as studies:
            async with Switchboard(mailboxes).serving(studies):
                await _Relay(grid, mailboxes).run()

    asyncio.run(run())


class _Relay:
    def __init__(self, grid: Grid, mailboxes: Mailboxes) -> None:
        self._grid = grid
        self._mailboxes = mailboxes
        # Not the loop's own threads: its end would wait for calls that retry a lost SuperLink for ever.
        self._threads = ThreadPoolExecutor()

    async def run(self) -> None:
        attended: dict[int, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as tasks:
            while True:
                online = set(await self._call(self._grid.get_node_ids))
                for node in online - attended.keys():
                    attended[node] = tasks.create_task(self._attend(node))
                for node in attended.keys() - online:
                    attended.pop(node).cancel()
                await asyncio.sleep(_RETRY_SECONDS)

    async def _call(self, method: Callable[..., Result], *arguments: object) -> Result:
        return await asyncio.wrap_future(self._threads.submit(method, *arguments))

    async def _attend(self, node: int) -> None:
        """Learn which site stands behind a node, and carry its requests for as long as it answers."""
        while True:
            reply = await self._ask(node, "identify", b"")
            key = None if reply is None or reply.has_error() else payload_of(reply)
            if key is not None:
                await self._carry(node, key.decode("latin-1"))
            log.warning("No admitted site answers behind node %d. Is `fedsurv site serve` running?", node)
            await asyncio.sleep(3 * _RETRY_SECONDS)

    async def _carry(self, node: int, key: str) -> None:
        while mailbox := self._mailboxes.with_key(key):
            await mailbox.wait(_RETRY_SECONDS)
            if errand := mailbox.take():
                reply = await self._ask(node, "respond", errand.request, mailbox)
                if reply is None or (reply.has_error() and reply.error.reason != SITE_FAILED):
                    return
                settle(mailbox, errand, reply)

    async def _ask(
        self, node: int, action: str, request: bytes, mailbox: Mailbox | None = None
    ) -> Message | None:
        content = RecordDict({RECORD: ConfigRecord({FIELD: request})})
        message = Message(content, node, f"query.{action}", ttl=_MESSAGE_SECONDS)
        sent = [each for each in await self._call(self._grid.push_messages, [message]) if each]
        while sent:
            await asyncio.sleep(_POLL_SECONDS)
            for reply in await self._call(self._grid.pull_messages, sent):
                return reply
            if mailbox is not None:
                mailbox.note_work()
        return None
