"""Carries studies over a consortium's own Flower, from inside a ServerApp, by Flower's public Grid.

It takes the place of `fedsurv coordinator serve`, so a study cannot tell the two routes apart.
"""

import asyncio
import logging
import secrets
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from flwr.app import Message
from flwr.serverapp import Grid

from fedsurv_common.signing import NotAuthentic, PrivateKey, digest, enclose, open_enclosed, sign_statement
from fedsurv_server.federation.coordinator_folder import CoordinatorFolder
from fedsurv_server.federation.mailboxes import Mailbox, Mailboxes, PendingRequest
from fedsurv_server.federation.payloads import content_of, fault_of, payload_of
from fedsurv_server.federation.switchboard import Switchboard

log = logging.getLogger(__name__)

Result = TypeVar("Result")

SITE_FAILED = "fedsurv site failed"
"""The reason with which the ClientApp reports a failure that sending again will not mend."""

_FIRST_RELEASE = "0.1.0"
_POLL_SECONDS = 0.3
_RETRY_SECONDS = 3.0
_MESSAGE_SECONDS = 3600.0
"""A SuperNode that restarts forgets the message that it held. After this time it is sent again."""


def serve_over_grid(grid: Grid, federation: Path) -> None:
    """Run until the Flower run is stopped."""
    folder = CoordinatorFolder.open(federation)

    async def run() -> None:
        mailboxes = Mailboxes(folder)
        async with Switchboard(folder, mailboxes).serving():
            await _Relay(grid, mailboxes, folder.signing_key()).run()

    with folder.claim():
        asyncio.run(run())


class _Relay:
    """Runs one task for each online node, which carries that site's requests and replies."""

    def __init__(self, grid: Grid, mailboxes: Mailboxes, key: PrivateKey) -> None:
        self._grid = grid
        self._mailboxes = mailboxes
        self._key = key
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
            key = ""
            try:
                key = await self._identify(node)
                await self._carry(node, key)
            except NotAuthentic as error:
                self._mailboxes.note_refusal(key, f"node {node}", str(error))
            log.warning("No admitted site answers behind node %d. Is `fedsurv site serve` running?", node)
            await asyncio.sleep(3 * _RETRY_SECONDS)

    async def _identify(self, node: int) -> str:
        """The site's key. A site signs the challenge, but one of release 0.1.0 only names its key."""
        challenge = secrets.token_bytes(16)
        reply = await self._ask(node, "identify", challenge)
        proof = b"" if reply is None else payload_of(reply) or b""
        if not proof or proof.startswith(b"-----BEGIN"):
            key = proof.decode("latin-1")
            if mailbox := self._mailboxes.with_key(key):
                if mailbox.contact.signs:
                    raise NotAuthentic(f"it is unsigned, though {mailbox.name} signs its replies")
                mailbox.contact.version = _FIRST_RELEASE
            return key
        statement, _ = open_enclosed(proof, f"identify {digest(challenge)}")
        if mailbox := self._mailboxes.with_key(statement.key):
            self._mailboxes.note_signed(mailbox, statement.version)
        else:
            self._mailboxes.note_refusal(statement.key, f"node {node}", "it is not admitted")
        return statement.key

    async def _carry(self, node: int, key: str) -> None:
        while mailbox := self._mailboxes.with_key(key):
            await mailbox.wait(_RETRY_SECONDS)
            pending = mailbox.take()
            if pending is not None and not await self._put(node, mailbox, pending):
                return

    async def _put(self, node: int, mailbox: Mailbox, pending: PendingRequest) -> bool:
        """Put one request to a site. False if the site is away."""
        key = mailbox.application.node_key
        signed = mailbox.contact.signs
        if signed:
            purpose = f"request {digest(key.encode())}"
            token = sign_statement(self._key, purpose, pending.request, bookmark=mailbox.contact.bookmark)
            reply = await self._ask(node, "respond_signed", enclose(token, pending.request), mailbox)
        else:
            reply = await self._ask(node, "respond", pending.request, mailbox)
        if reply is None or (reply.has_error() and reply.error.reason != SITE_FAILED):
            return False
        if (payload := payload_of(reply)) is None:
            mailbox.fail(pending, fault_of(reply))
        elif signed:
            statement, payload = open_enclosed(payload, f"reply {digest(pending.request)}")
            if statement.key != key:
                raise NotAuthentic("another key signed the reply")
            self._mailboxes.note_signed(mailbox, statement.version)
            mailbox.answer(pending, payload, statement.bookmark)
        else:
            mailbox.answer(pending, payload, "")
        return True

    async def _ask(
        self, node: int, action: str, request: bytes, mailbox: Mailbox | None = None
    ) -> Message | None:
        """Send one message and poll for its reply. None if the SuperLink would not take it."""
        message = Message(content_of(request), node, f"query.{action}", ttl=_MESSAGE_SECONDS)
        sent = [each for each in await self._call(self._grid.push_messages, [message]) if each]
        while sent:
            await asyncio.sleep(_POLL_SECONDS)
            if replies := list(await self._call(self._grid.pull_messages, sent)):
                return replies[0]
            if mailbox is not None:
                mailbox.note_work()
        return None
