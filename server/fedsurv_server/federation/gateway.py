"""All that sites can reach: four calls of Flower's Fleet API, for admitted keys, with bounded bodies.

It also holds a site's pull open until there is a request for it, so that nobody polls.
"""

import asyncio
import logging
from dataclasses import dataclass
from http import HTTPStatus

from starlette.datastructures import Headers
from starlette.types import Receive, Scope, Send

from fedsurv_common.fleet import APPLICATION_HEADER, HOLD_SECONDS, VERSION_HEADER
from fedsurv_common.version import VERSION
from fedsurv_server.federation.mailboxes import Mailbox, Mailboxes
from fedsurv_server.federation.replies import MALFORMED, settle
from fedsurv_server.federation.superlink import Answer, SuperLink, claimed_key

log = logging.getLogger(__name__)

RECOGNISE = "recognise"
"""Where a call's state holds the function that tells whose connection it came on."""

_ENVELOPE_BYTES = 4096
"""Room for Flower's own fields in a call."""
_STALL_SECONDS = 120.0


class _TooLarge(Exception):
    pass


@dataclass(frozen=True)
class _Call:
    scope: Scope
    receive: Receive
    key: bytes
    mailbox: Mailbox

    async def body(self, payload_limit: int = 0) -> bytes:
        parts = []
        room = payload_limit + _ENVELOPE_BYTES
        while True:
            async with asyncio.timeout(_STALL_SECONDS):
                event = await self.receive()
            if event["type"] == "http.disconnect":
                raise ConnectionResetError
            parts.append(event["body"])
            if (room := room - len(event["body"])) < 0:
                raise _TooLarge
            if not event["more_body"]:
                return b"".join(parts)


class Gateway:
    def __init__(self, mailboxes: Mailboxes, superlink: SuperLink) -> None:
        self._mailboxes = mailboxes
        self._superlink = superlink
        # Matched byte for byte against the path as it was sent, so no other spelling gets through.
        self._routes = {
            b"/v1/fleet/activate-node": self._activate,
            b"/v1/fleet/send-node-heartbeat": self._heartbeat,
            b"/v1/fleet/pull-messages": self._pull,
            b"/v1/fleet/push-messages": self._push,
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            answer = await self._answer(scope, receive)
        except _TooLarge:
            answer = Answer(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        except (TimeoutError, ConnectionResetError):
            answer = Answer(HTTPStatus.REQUEST_TIMEOUT)
        except Exception:
            log.exception("A call failed.")
            answer = Answer(HTTPStatus.INTERNAL_SERVER_ERROR)
        headers = [*answer.headers, (b"content-length", b"%d" % len(answer.body))]
        await send({"type": "http.response.start", "status": answer.status, "headers": headers})
        await send({"type": "http.response.body", "body": answer.body})

    def tidy(self) -> None:
        """Call this at least twice a minute."""
        self._superlink.keep_alive()
        if all(mailbox.in_hand is None for mailbox in self._mailboxes.all()):
            self._superlink.clear()

    async def _answer(self, scope: Scope, receive: Receive) -> Answer:
        route = self._routes.get(scope["raw_path"])
        if route is None or scope["method"] != "POST":
            return Answer(HTTPStatus.NOT_FOUND)
        key = claimed_key(scope)
        if (mailbox := self._mailboxes.with_key(key.decode("latin-1").strip())) is None:
            return Answer(HTTPStatus.FORBIDDEN)
        if not self._superlink.is_signed(scope, key):
            return Answer(HTTPStatus.UNAUTHORIZED)
        scope["state"][RECOGNISE](mailbox.name)
        return await route(_Call(scope, receive, key, mailbox))

    async def _activate(self, call: _Call) -> Answer:
        body = await call.body()
        self._superlink.expect(call.key)
        answer = await self._superlink.call(call.scope, body)
        call.mailbox.version = Headers(scope=call.scope).get(VERSION_HEADER, "")[:40]
        log.info("%s made contact.", call.mailbox.name)
        ours = {VERSION_HEADER: VERSION, APPLICATION_HEADER: call.mailbox.application.fingerprint}
        return Answer(answer.status, answer.body, [*answer.headers, *Headers(ours).raw])

    async def _heartbeat(self, call: _Call) -> Answer:
        call.mailbox.note_work()
        return await self._superlink.call(call.scope, await call.body())

    async def _pull(self, call: _Call) -> Answer:
        body = await call.body()
        hang_up = asyncio.ensure_future(call.receive())
        arrival = asyncio.ensure_future(call.mailbox.wait(HOLD_SECONDS))
        try:
            done, _ = await asyncio.wait([hang_up, arrival], return_when=asyncio.FIRST_COMPLETED)
        finally:
            hang_up.cancel()
            arrival.cancel()
        if hang_up in done or call.mailbox.is_empty or (errand := call.mailbox.take()) is None:
            return Answer(HTTPStatus.OK)  # In protobuf, no bytes are a response without messages.
        self._superlink.post(call.mailbox.name, call.key, errand.request)
        return await self._superlink.call(call.scope, body)

    async def _push(self, call: _Call) -> Answer:
        mailbox = call.mailbox
        if (errand := mailbox.in_hand) is None:
            log.info("Refused a late or repeated reply from %s.", mailbox.name)
            return Answer(HTTPStatus.CONFLICT)
        try:
            answer = await self._superlink.call(call.scope, await call.body(errand.reply_limit))
        except _TooLarge:
            mailbox.refuse_oversized(errand)
            raise
        # While the body arrived, the site may have given up on this call and taken another request.
        if mailbox.in_hand is errand:
            if reply := self._superlink.collect(mailbox.name, call.key):
                settle(mailbox, errand, reply)
                self.tidy()
                return answer
            if answer.status in (HTTPStatus.BAD_REQUEST, HTTPStatus.INTERNAL_SERVER_ERROR):
                mailbox.fail(errand, MALFORMED)
                return answer
        log.info("Refused a late or repeated reply from %s.", mailbox.name)
        return Answer(HTTPStatus.CONFLICT)
