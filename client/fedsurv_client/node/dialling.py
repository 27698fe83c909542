"""`fedsurv site run`: dial the coordinator, answer its requests one at a time, and never give up."""

import logging
import threading
import time
from contextlib import closing, suppress
from http import HTTPStatus
from typing import NoReturn

import httpx

from fedsurv_client.folder import SiteFolder
from fedsurv_client.node import presence
from fedsurv_client.node.failures import explain
from fedsurv_client.node.fleet import CALL_FAILURES, Delivery, Fleet
from fedsurv_client.node.responder import Respond, Responder
from fedsurv_common.flower import HEARTBEAT_SECONDS

log = logging.getLogger(__name__)

_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 5.0


def run_node(folder: SiteFolder, respond: Respond) -> NoReturn:
    """The node keeps nothing between requests: whatever it loses, the coordinator sends again."""
    with presence.claim(folder.path), closing(Fleet(folder)) as fleet:
        try:
            _Node(folder, fleet, respond).run()
        finally:
            presence.forget(folder.path, "last-contact")
            presence.forget(folder.path, "last-alive")


class _Node:
    def __init__(self, folder: SiteFolder, fleet: Fleet, respond: Respond) -> None:
        self._folder = folder
        self._fleet = fleet
        self._responder = Responder(folder, respond)
        self._said = ""
        self._is_stopped = False
        self._pause = _FIRST_PAUSE

    def run(self) -> NoReturn:
        threading.Thread(target=self._beat_while_busy, daemon=True).start()
        while True:
            presence.note(self._folder.path, "last-alive")
            try:
                self._stay_connected()
            except CALL_FAILURES as error:
                self._fleet.activity = None
                presence.forget(self._folder.path, "last-contact")
                advice = explain(error, self._fleet.route).advice
                self._say(logging.WARNING, "disconnected", f"{advice} The site keeps trying.")
            except OSError as error:  # The coordinator hands out the request again.
                self._is_stopped = True
                presence.note(self._folder.path, "last-contact")
                self._say(logging.ERROR, "stopped", f"Nothing is sent until this is mended: {error}")
            self._back_off()

    def _stay_connected(self) -> None:
        self._fleet.activate()
        self._responder.check(self._fleet.bookmark)  # A site that must not answer takes no request either.
        if not self._is_stopped:
            self._say_all_is_well()
        delivery = None
        while True:
            presence.note(self._folder.path, "last-alive")
            presence.note(self._folder.path, "last-contact")
            if delivery is None:
                delivery = self._fleet.pull()
            if delivery is not None:
                delivery = self._answer(delivery)
            else:
                self._responder.check(self._fleet.bookmark)
                self._say_all_is_well()
            self._pause = _FIRST_PAUSE

    def _back_off(self) -> None:
        self._fleet.activity = None
        time.sleep(self._pause)
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)

    def _answer(self, delivery: Delivery) -> Delivery | None:
        """Returns the next request, if it came with the receipt."""
        reply: bytes | None = None
        bookmark = ""
        try:
            reply, bookmark = self._responder.respond(delivery.request, self._fleet.bookmark)
        except OSError:
            raise
        except Exception:
            # The text of an exception may quote data, so it stays in this site's log.
            log.exception("A request failed. The coordinator learns only that.")
        self._say_all_is_well()
        try:
            return self._fleet.push(delivery, reply, bookmark, then_pull=True)
        except httpx.HTTPStatusError as error:
            if error.response.status_code != HTTPStatus.CONFLICT:
                raise
            log.info("The coordinator no longer needed a reply.")
            return None

    def _beat_while_busy(self) -> NoReturn:
        """Let the coordinator tell a long computation, or a slow line, from a site that has gone."""
        while True:
            time.sleep(HEARTBEAT_SECONDS)
            if self._fleet.activity is not None:
                presence.note(self._folder.path, "last-alive")
                with suppress(*CALL_FAILURES):
                    self._fleet.heartbeat()
                    presence.note(self._folder.path, "last-contact")

    def _say_all_is_well(self) -> None:
        self._is_stopped = False
        line = f"Connected to {self._folder.coordinator} at {self._fleet.route.address}."
        self._say(logging.INFO, "connected", line)

    def _say(self, level: int, event: str, line: str) -> None:
        if line != self._said:
            self._said = line
            log.log(level, "%s", line, extra={"event": event})
