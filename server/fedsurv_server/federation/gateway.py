"""All that sites can reach: four calls of Flower's Fleet API, for admitted keys, with bounded bodies.

It also holds a site's pull open until there is a request for it, so that nobody polls.
"""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any, cast, get_args

from fedsurv_common import flower
from fedsurv_common.signing import NotAuthentic, PrivateKey, Statement, sign_statement
from fedsurv_common.version import VERSION
from fedsurv_server.federation.authentication import Authenticator, OutOfDate, claimed_key
from fedsurv_server.federation.mailboxes import Mailbox, Mailboxes
from fedsurv_server.federation.payloads import MALFORMED, fault_of, payload_of
from fedsurv_server.federation.superlink import MalformedCall, SuperLink, UnknownNode

log = logging.getLogger(__name__)

# The three arguments of an ASGI application.
Scope = dict[str, Any]
Receive = Callable[[], Awaitable[dict[str, Any]]]
Send = Callable[[dict[str, Any]], Awaitable[None]]

RECOGNISE = "recognise"
"""Where a call's state holds the function that tells whose connection it came on."""

_ENVELOPE_BYTES = 4096
"""Room for Flower's own fields in a call."""
_STALL_SECONDS = 120.0
"""A body that makes no progress for this long is given up."""
_QUIET_SECONDS = 10.0
"""A site that connects again within this time is not logged again."""


class _TooLarge(Exception):
    pass


@dataclass(frozen=True)
class _Answer:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _Call:
    headers: dict[str, str]
    receive: Receive
    mailbox: Mailbox
    statement: Statement | None

    @property
    def key(self) -> str:
        return self.mailbox.application.node_key

    async def body(self, payload_limit: int = 0) -> bytes:
        """Read the whole body, however slowly it comes, and check it against the caller's signature."""
        parts = []
        room = payload_limit + _ENVELOPE_BYTES
        more = True
        while more:
            async with asyncio.timeout(_STALL_SECONDS):
                event = await self.receive()
            if event["type"] == "http.disconnect":
                raise ConnectionResetError
            parts.append(event["body"])
            room -= len(event["body"])
            if room < 0:
                raise _TooLarge
            if payload_limit:
                self.mailbox.note_work("sending")
            more = event["more_body"]
        body = b"".join(parts)
        if self.statement is not None:
            self.statement.require(self.statement.purpose, body)
        return body


class Gateway:
    """An ASGI application. It authenticates each call, and moves messages between mailboxes and Flower."""

    def __init__(self, mailboxes: Mailboxes, superlink: SuperLink, key: PrivateKey) -> None:
        self._mailboxes = mailboxes
        self._superlink = superlink
        self._key = key
        self._authenticator = Authenticator()
        self._last_activation: dict[str, float] = {}
        self._routes = {
            flower.ACTIVATE: self._activate,
            flower.HEARTBEAT: self._heartbeat,
            flower.PULL: self._pull,
            flower.PUSH: self._push,
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            answer = await self._answer(scope, receive)
        except (OutOfDate, UnknownNode):
            answer = _Answer(HTTPStatus.UNAUTHORIZED)
        except MalformedCall:
            answer = _Answer(HTTPStatus.BAD_REQUEST)
        except _TooLarge:
            answer = _Answer(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        except (TimeoutError, ConnectionResetError):
            answer = _Answer(HTTPStatus.REQUEST_TIMEOUT)
        except Exception:
            log.exception("A call failed.")
            answer = _Answer(HTTPStatus.INTERNAL_SERVER_ERROR)
        headers = answer.headers | {
            flower.EPOCH_HEADER: self._authenticator.epoch,
            "content-type": flower.MEDIA_TYPE,
            "content-length": str(len(answer.body)),
        }
        encoded = [(name.encode(), value.encode()) for name, value in headers.items()]
        await send({"type": "http.response.start", "status": answer.status, "headers": encoded})
        await send({"type": "http.response.body", "body": answer.body})

    def tidy(self) -> None:
        """Keep Flower's run alive, and drop its finished messages. Call this at least twice a minute."""
        self._superlink.keep_alive()
        if all(mailbox.in_hand is None for mailbox in self._mailboxes.all()):
            self._superlink.clear()

    async def _answer(self, scope: Scope, receive: Receive) -> _Answer:
        # The path is matched as it was sent, so no other spelling gets through.
        path = scope["raw_path"].decode("latin-1")
        if path not in self._routes or scope["method"] != "POST":
            return _Answer(HTTPStatus.NOT_FOUND)
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        key = claimed_key(headers)
        origin = scope["client"][0] if scope["client"] else "an unknown address"
        if (mailbox := self._mailboxes.with_key(key)) is None:
            self._mailboxes.note_refusal(key, origin, "it is not admitted")
            return _Answer(HTTPStatus.FORBIDDEN)
        try:
            statement = self._authenticator.check(mailbox, path, headers)
            if statement is not None:
                self._mailboxes.note_signed(mailbox, statement.version)
            scope["state"][RECOGNISE](mailbox.name)
            answer = await self._routes[path](_Call(headers, receive, mailbox, statement))
        except NotAuthentic as error:
            self._mailboxes.note_refusal(key, origin, str(error))
            return _Answer(HTTPStatus.UNAUTHORIZED)
        if statement is not None and answer.status == HTTPStatus.OK:
            answer.headers[flower.STATEMENT_HEADER] = sign_statement(
                self._key, f"answer {statement.nonce}", answer.body, bookmark=mailbox.contact.bookmark
            )
        return answer

    async def _activate(self, call: _Call) -> _Answer:
        body = self._superlink.activate(call.key, await call.body())
        name = call.mailbox.name
        contact = call.mailbox.contact
        if call.statement is None:
            contact.version = call.headers.get(flower.VERSION_HEADER, "")[:40]
        # A site that has stopped for its records calls again every few seconds.
        if time.monotonic() - self._last_activation.get(name, -math.inf) > _QUIET_SECONDS:
            details = {"event": "site_connected", "site": name}
            log.info("%s made contact, with fedsurv %s.", name, contact.version, extra=details)
        self._last_activation[name] = time.monotonic()
        headers = {
            flower.VERSION_HEADER: VERSION,
            flower.APPLICATION_HEADER: call.mailbox.application.fingerprint,
        }
        return _Answer(HTTPStatus.OK, body, headers)

    async def _heartbeat(self, call: _Call) -> _Answer:
        body = self._superlink.heartbeat(call.key, await call.body())
        told = call.statement.activity if call.statement else ""
        is_known = told in get_args(flower.Activity)
        call.mailbox.note_work(cast(flower.Activity, told) if is_known else None)
        return _Answer(HTTPStatus.OK, body)

    async def _pull(self, call: _Call) -> _Answer:
        node = self._superlink.read_pull(call.key, await call.body())
        return _Answer(HTTPStatus.OK, await self._next_request(call, node, flower.HOLD_SECONDS))

    async def _next_request(self, call: _Call, node: int, seconds: float) -> bytes:
        """The body of the answer to a pull: a request, or nothing once `seconds` have passed."""
        hang_up = asyncio.ensure_future(call.receive())
        arrival = asyncio.ensure_future(call.mailbox.wait(seconds))
        try:
            done, _ = await asyncio.wait([hang_up, arrival], return_when=asyncio.FIRST_COMPLETED)
        finally:
            hang_up.cancel()
            arrival.cancel()
        pending = None if hang_up in done or call.mailbox.is_empty else call.mailbox.take()
        if pending is None:
            return b""  # In protobuf, no bytes are a response without messages.
        return self._superlink.deliver(node, pending.request)

    async def _push(self, call: _Call) -> _Answer:
        mailbox = call.mailbox
        if (pending := mailbox.in_hand) is None:
            return _late(mailbox)
        try:
            body = await call.body(max(pending.reply_limit, 1))
        except _TooLarge:
            mailbox.refuse_oversized(pending)
            raise
        # While the body arrived, the site may have given up on this call and taken another request.
        if mailbox.in_hand is not pending:
            return _late(mailbox)
        try:
            reply, receipt = self._superlink.collect(call.key, body)
        except MalformedCall:
            mailbox.fail(pending, MALFORMED)
            raise
        if reply is None:
            return _late(mailbox)
        if (payload := payload_of(reply)) is None:
            mailbox.fail(pending, fault_of(reply))
        else:
            mailbox.answer(pending, payload, call.statement.bookmark if call.statement else "")
        self.tidy()
        if flower.THEN_PULL_HEADER not in call.headers:
            return _Answer(HTTPStatus.OK, receipt)
        body = await self._next_request(call, reply.metadata.src_node_id, flower.LINGER_SECONDS)
        return _Answer(HTTPStatus.OK, body, {flower.THEN_PULL_HEADER: "1"})


def _late(mailbox: Mailbox) -> _Answer:
    log.info("Refused a late or repeated reply from %s.", mailbox.name)
    return _Answer(HTTPStatus.CONFLICT)
