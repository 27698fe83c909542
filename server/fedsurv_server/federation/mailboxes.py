"""The requests that wait for each admitted site. All of this runs on one event loop."""

import asyncio
import logging
import math
import time
from contextlib import suppress
from dataclasses import dataclass

from fedsurv_common.enrolment import Application
from fedsurv_common.errors import FedsurvError
from fedsurv_common.flower import HEARTBEAT_SECONDS, Activity
from fedsurv_common.identity import fingerprint
from fedsurv_server.federation.contacts import Contact, Contacts
from fedsurv_server.federation.coordinator_folder import ROSTER, CoordinatorFolder

log = logging.getLogger(__name__)

_TRUSTED_DELIVERIES = 3
"""A site that keeps taking one request without answering it is not working: it is failing."""
_REFUSAL_LOG_SECONDS = 600
_MOST_REFUSALS_LOGGED = 50
"""Each refusal is logged once in that time, and this many at most, so that strangers fill no disk."""


@dataclass(eq=False)
class PendingRequest:
    """One request for one site. It is handed out again and again until `reply` is settled."""

    request: bytes
    reply_limit: int
    reply: asyncio.Future[bytes]
    deliveries: int = 0


class Mailbox:
    """A site works on one request at a time. When it asks for another, it has answered or lost the last."""

    def __init__(self, application: Application, contact: Contact) -> None:
        self.application = application
        self.contact = contact
        self.activity: Activity = "computing"
        self._pending: list[PendingRequest] = []
        self._taken: PendingRequest | None = None
        self._posted = asyncio.Event()
        self._listeners = 0
        self._busy_until = -math.inf

    @property
    def name(self) -> str:
        return self.application.card.name

    @property
    def in_hand(self) -> PendingRequest | None:
        """The open request that the site took last: the only one that it may answer."""
        return None if self._taken is None or self._taken.reply.done() else self._taken

    @property
    def is_empty(self) -> bool:
        return self._next() is None

    @property
    def is_working(self) -> bool:
        failing = self.in_hand is not None and self.in_hand.deliveries > _TRUSTED_DELIVERIES
        return time.monotonic() < self._busy_until and not failing

    @property
    def state(self) -> str:
        if self._listeners:
            return "connected"
        return "working" if self.is_working else "away"

    def post(self, request: bytes, reply_limit: int) -> asyncio.Future[bytes]:
        """Queue a request, and return the future of its reply. Cancelling that withdraws the request."""
        pending = PendingRequest(request, reply_limit, asyncio.get_running_loop().create_future())
        pending.reply.add_done_callback(lambda _: self._forget(pending))
        self._pending.append(pending)
        self._posted.set()
        return pending.reply

    async def wait(self, seconds: float) -> None:
        """Return as soon as there is a request to take, or after `seconds`."""
        self._busy_until = -math.inf
        self._listeners += 1
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    while self.is_empty:
                        self._posted.clear()
                        await self._posted.wait()
        finally:
            self._listeners -= 1

    def take(self) -> PendingRequest | None:
        """Hand out the oldest request that has no reply. It stays queued, in case the site loses it."""
        self._taken = self._next()
        if self._taken is not None:
            self._taken.deliveries += 1
            self.note_work("computing")
        return self._taken

    def note_work(self, activity: Activity | None = None) -> None:
        self._busy_until = time.monotonic() + 1.5 * HEARTBEAT_SECONDS
        self.activity = activity or self.activity

    def answer(self, pending: PendingRequest, reply: bytes, bookmark: str) -> None:
        self.contact.bookmark = bookmark or self.contact.bookmark
        if len(reply) > pending.reply_limit:
            self.refuse_oversized(pending)
        elif not pending.reply.done():
            pending.reply.set_result(reply)

    def refuse_oversized(self, pending: PendingRequest) -> None:
        self.fail(pending, f"sent more than the {pending.reply_limit:,} bytes that a reply can have")

    def fail(self, pending: PendingRequest, what_it_did: str) -> None:
        advice = (
            "Ask its staff to look at the site's log and version; then the same command resumes the study."
        )
        _abort(pending, FedsurvError(f"The site {self.name} {what_it_did}. {advice}"))

    def close(self) -> None:
        for pending in self._pending:
            _abort(pending, _removed(self.name))

    def _next(self) -> PendingRequest | None:
        return next((pending for pending in self._pending if not pending.reply.done()), None)

    def _forget(self, pending: PendingRequest) -> None:
        self._pending.remove(pending)
        if self._taken is pending:
            self._taken = None


def _abort(pending: PendingRequest, error: FedsurvError) -> None:
    if not pending.reply.done():
        log.warning("%s", error)
        pending.reply.set_exception(error)


def _removed(name: str) -> FedsurvError:
    return FedsurvError(
        f"The site {name} is no longer admitted, and a study needs every site that it began with. "
        "Admit it again, or start a new study."
    )


class Mailboxes:
    """One mailbox for each site on the roster, which `admit` and `remove` may change at any time."""

    def __init__(self, folder: CoordinatorFolder) -> None:
        self.refused_calls = 0
        self._folder = folder
        self._contacts = Contacts(folder)
        self._roster_stamp: tuple[int, int] | None = None
        self._by_key: dict[str, Mailbox] = {}
        self._logged_refusals: set[tuple[str, str]] = set()
        self._logging_since = time.monotonic()

    def all(self) -> list[Mailbox]:
        self._follow_roster()
        return list(self._by_key.values())

    def with_key(self, node_key: str) -> Mailbox | None:
        self._follow_roster()
        return self._by_key.get(node_key)

    def named(self, name: str) -> Mailbox:
        for mailbox in self.all():
            if mailbox.name == name:
                return mailbox
        raise _removed(name)

    def note_signed(self, mailbox: Mailbox, version: str) -> None:
        mailbox.contact.version = version
        if not mailbox.contact.signs:
            mailbox.contact.signs = True
            self.save_contacts()

    def note_refusal(self, node_key: str, origin: str, reason: str) -> None:
        self.refused_calls += 1
        if time.monotonic() - self._logging_since > _REFUSAL_LOG_SECONDS:
            self._logged_refusals.clear()
            self._logging_since = time.monotonic()
        site = self._contacts.former_name(node_key)
        owner = f"the key of {site}" if site else f"the key {fingerprint(node_key.encode())}"
        # Strangers' keys cannot crowd out those of known sites, which are few.
        has_room = bool(site) or len(self._logged_refusals) < _MOST_REFUSALS_LOGGED
        if has_room and (owner, reason) not in self._logged_refusals:
            self._logged_refusals.add((owner, reason))
            details = {"event": "key_refused", "site": site}
            log.warning("Refused a call from %s with %s: %s.", origin, owner, reason, extra=details)

    def save_contacts(self) -> None:
        with suppress(OSError):  # The next attempt is seconds away, and `status` tells of a full disk.
            self._contacts.save()

    def _follow_roster(self) -> None:
        """Read the roster again if its file has changed, and open or close mailboxes to match."""
        file = (self._folder.path / ROSTER).stat()
        stamp = file.st_ino, file.st_mtime_ns
        if stamp == self._roster_stamp:
            return
        sites = self._folder.sites()
        former = self._by_key
        self._by_key = {}
        self._roster_stamp = stamp
        for site in sites:
            mailbox = former.pop(site.node_key, None) or Mailbox(site, self._contacts.of(site.node_key))
            mailbox.application = site
            mailbox.contact.name = site.card.name
            self._by_key[site.node_key] = mailbox
        for mailbox in former.values():
            mailbox.close()
