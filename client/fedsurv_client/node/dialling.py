"""`fedsurv site run`: dial the coordinator, answer its requests one at a time, and never give up."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from http import HTTPStatus
from typing import NoReturn

import httpx

from fedsurv_client.folder import SiteFolder
from fedsurv_client.node import presence
from fedsurv_client.node.failures import explain
from fedsurv_client.node.fleet import CALL_FAILURES, Delivery, Fleet
from fedsurv_common.flower import HEARTBEAT_SECONDS

log = logging.getLogger(__name__)

_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 5.0


def run_node(folder: SiteFolder, respond: Callable[[bytes], bytes]) -> NoReturn:
    """The node keeps nothing between requests: whatever it loses, the coordinator sends again."""
    with presence.claim(folder.path), closing(Fleet(folder)) as fleet:
        try:
            _Node(folder, fleet, respond).run()
        finally:
            presence.forget(folder.path, "last-contact")
            presence.forget(folder.path, "last-alive")


class _Node:
    def __init__(self, folder: SiteFolder, fleet: Fleet, respond: Callable[[bytes], bytes]) -> None:
        self._folder = folder
        self._fleet = fleet
        self._respond = respond
        self._said = ""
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
            self._back_off()

    def _stay_connected(self) -> None:
        self._fleet.activate()
        self._say_all_is_well()
        while True:
            presence.note(self._folder.path, "last-alive")
            presence.note(self._folder.path, "last-contact")
            delivery = self._fleet.pull()
            if delivery is None or self._answer(delivery):
                self._pause = _FIRST_PAUSE
            else:
                self._back_off()

    def _back_off(self) -> None:
        self._fleet.activity = None
        time.sleep(self._pause)
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)

    def _answer(self, delivery: Delivery) -> bool:
        """False if the site cannot keep its records. The coordinator then hands out the request again."""
        try:
            reply: bytes | None = self._respond(delivery.request)
        except OSError as error:
            self._say(logging.ERROR, "stopped", f"Nothing is sent until this is mended: {error}")
            return False
        except Exception:
            # The text of an exception may quote data, so it stays in this site's log.
            log.exception("A request failed. The coordinator learns only that.")
            reply = None
        self._say_all_is_well()
        try:
            self._fleet.push(delivery, reply)
        except httpx.HTTPStatusError as error:
            if error.response.status_code != HTTPStatus.CONFLICT:
                raise
            log.info("The coordinator no longer needed a reply.")
        return True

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
        line = f"Connected to {self._folder.coordinator} at {self._fleet.route.address}."
        self._say(logging.INFO, "connected", line)

    def _say(self, level: int, event: str, line: str) -> None:
        if line != self._said:
            self._said = line
            log.log(level, "%s", line, extra={"event": event})
