"""Checks, from a call's headers alone, that an admitted site made it just now, and only once."""

import secrets
import time
from base64 import b64decode
from collections import OrderedDict
from collections.abc import Mapping
from datetime import datetime

from fedsurv_common import flower
from fedsurv_common.signing import NotAuthentic, Statement, verify
from fedsurv_server.federation.mailboxes import Mailbox


class OutOfDate(Exception):
    """The site has yet to learn this coordinator's epoch and time, which the refusal tells it."""


def claimed_key(headers: Mapping[str, str]) -> str:
    """The public key that the caller says it has. Nothing has verified that yet."""
    try:
        return b64decode(headers.get(flower.KEY_HEADER, "")).decode("latin-1").strip()
    except ValueError:
        return ""


class Authenticator:
    """Refuses replays. A call must bear this process's random `epoch`, a recent time and an unused nonce."""

    def __init__(self) -> None:
        self.epoch = secrets.token_hex(16)
        self._used_nonces: OrderedDict[str, float] = OrderedDict()

    def check(self, mailbox: Mailbox, path: str, headers: Mapping[str, str]) -> Statement | None:
        """The site's statement, or None for a site of release 0.1.0. The caller must check the body."""
        if flower.STATEMENT_HEADER not in headers:
            _check_timestamp(mailbox, headers)
            return None
        statement = Statement.read(headers[flower.STATEMENT_HEADER])
        if statement.key != mailbox.application.node_key:
            raise NotAuthentic("another key signed it")
        signed_path, _, epoch = statement.purpose.partition(" ")
        if signed_path != path:
            raise NotAuthentic("it was signed for another call")
        if epoch != self.epoch or abs(time.time() - statement.time) > flower.CLOCK_TOLERANCE:
            raise OutOfDate
        self._use_once(statement.nonce)
        return statement

    def _use_once(self, nonce: str) -> None:
        """A nonce is remembered for as long as the time on its call could pass."""
        now = time.time()
        while self._used_nonces and next(iter(self._used_nonces.values())) < now:
            self._used_nonces.popitem(last=False)
        if nonce in self._used_nonces:
            raise NotAuthentic("it repeats an earlier call")
        self._used_nonces[nonce] = now + 2 * flower.CLOCK_TOLERANCE


def _check_timestamp(mailbox: Mailbox, headers: Mapping[str, str]) -> None:
    """Flower's authentication. Its own code allows a clock only 5 s ahead, and waits for the body first."""
    timestamp = headers.get(flower.TIMESTAMP_HEADER, "")
    if mailbox.contact.signs or timestamp.endswith(flower.SIGNS_CALLS):
        raise NotAuthentic("the call is unsigned, though this site signs its calls")
    try:
        signature = b64decode(headers.get(flower.TIMESTAMP_SIGNATURE_HEADER, ""))
        verify(mailbox.application.node_key, signature, timestamp.encode())
        ahead = datetime.fromisoformat(timestamp).timestamp() - time.time()
    except ValueError as error:
        raise NotAuthentic("it bears no signature that can be read") from error
    if abs(ahead) > flower.CLOCK_TOLERANCE:
        raise NotAuthentic(f"its clock is more than {flower.CLOCK_TOLERANCE:g} s off")
