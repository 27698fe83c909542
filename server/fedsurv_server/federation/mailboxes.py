"""The requests that wait for each admitted site. All of this runs on one event loop."""

import asyncio
import logging
import math
import time
from contextlib import suppress
from dataclasses import dataclass

from fedsurv_common.enrolment import Application
from fedsurv_common.errors import FedsurvError
from fedsurv_common.fleet import HEARTBEAT_SECONDS
from fedsurv_server.federation.folder import ROSTER, CoordinatorFolder

log = logging.getLogger(__name__)

_TRUSTED_DELIVERIES = 3
"""A site that keeps taking one request without answering it is not working: it is failing."""


@dataclass(eq=False)
class Errand:
    """One request for one site. It is handed out again and again until `outcome` is settled."""

    request: bytes
    reply_limit: int
    outcome: asyncio.Future[bytes]
    deliveries: int = 0


class Mailbox:
    """A site works on one request at a time. When it asks for another, it has answered or lost the last."""

    def __init__(self, application: Application) -> None:
        self.application = application
        self.version = ""
        self._errands: list[Errand] = []
        self._taken: Errand | None = None
        self._posted = asyncio.Event()
        self._listeners = 0
        self._busy_until = -math.inf

    @property
    def name(self) -> str:
        return self.application.card.name

    @property
    def in_hand(self) -> Errand | None:
        """The open request that the site took last: the only one that it may answer."""
        return None if self._taken is None or self._taken.outcome.done() else self._taken

    @property
    def is_empty(self) -> bool:
        return self._next() is None

    @property
    def is_working(self) -> bool:
        failing = self.in_hand is not None and self.in_hand.deliveries > _TRUSTED_DELIVERIES
        return time.monotonic() < self._busy_until and not failing

    @property
    def state(self) -> str:
        return "connected" if self._listeners else "working" if self.is_working else "away"

    def post(self, request: bytes, reply_limit: int) -> asyncio.Future[bytes]:
        errand = Errand(request, reply_limit, asyncio.get_running_loop().create_future())
        errand.outcome.add_done_callback(lambda _: self._forget(errand))
        self._errands.append(errand)
        self._posted.set()
        return errand.outcome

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

    def take(self) -> Errand | None:
        self._taken = self._next()
        if self._taken is not None:
            self._taken.deliveries += 1
            self.note_work()
        return self._taken

    def note_work(self) -> None:
        self._busy_until = time.monotonic() + 1.5 * HEARTBEAT_SECONDS

    def answer(self, errand: Errand, reply: bytes) -> None:
        if len(reply) > errand.reply_limit:
            self.refuse_oversized(errand)
        elif not errand.outcome.done():
            errand.outcome.set_result(reply)

    def refuse_oversized(self, errand: Errand) -> None:
        self.fail(errand, f"sent more than the {errand.reply_limit:,} bytes that a reply can have")

    def fail(self, errand: Errand, deed: str) -> None:
        advice = (
            "Ask its staff to look at the site's log and version; then the same command resumes the study."
        )
        _abort(errand, FedsurvError(f"The site {self.name} {deed}. {advice}"))

    def close(self) -> None:
        for errand in self._errands:
            _abort(errand, _removed(self.name))

    def _next(self) -> Errand | None:
        return next((errand for errand in self._errands if not errand.outcome.done()), None)

    def _forget(self, errand: Errand) -> None:
        self._errands.remove(errand)
        if self._taken is errand:
            self._taken = None


def _abort(errand: Errand, error: FedsurvError) -> None:
    if not errand.outcome.done():
        log.warning("%s", error)
        errand.outcome.set_exception(error)


def _removed(name: str) -> FedsurvError:
    return FedsurvError(
        f"The site {name} is no longer admitted, and a study needs every site that it began with. "
        "Admit it again, or start a new study."
    )


class Mailboxes:
    """One mailbox for each site on the roster, which `admit` and `remove` may change at any time."""

    def __init__(self, folder: CoordinatorFolder) -> None:
        self._folder = folder
        self._edition: tuple[int, int] | None = None
        self._by_key: dict[str, Mailbox] = {}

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

    def _follow_roster(self) -> None:
        file = (self._folder.path / ROSTER).stat()
        if (edition := (file.st_ino, file.st_mtime_ns)) == self._edition:
            return
        sites = self._folder.sites()
        former, self._by_key, self._edition = self._by_key, {}, edition
        for site in sites:
            mailbox = former.pop(site.node_key) if site.node_key in former else Mailbox(site)
            mailbox.application = site
            self._by_key[site.node_key] = mailbox
        for mailbox in former.values():
            mailbox.close()
