"""`fedsurv site run`: dial the coordinator, answer its requests one at a time, and never give up."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from http import HTTPStatus
from typing import NoReturn

import httpx

from fedsurv_client.folder import SiteFolder
from fedsurv_client.node import presence
from fedsurv_client.node.failures import explain
from fedsurv_client.node.fleet import Delivery, Fleet
from fedsurv_client.node.route import Route
from fedsurv_common.fleet import HEARTBEAT_SECONDS

log = logging.getLogger(__name__)

_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 5.0


def run_node(folder: SiteFolder, respond: Callable[[bytes], bytes]) -> NoReturn:
    """The node keeps nothing between requests: whatever it loses, the coordinator sends again."""
    route = Route.load(folder.path)
    with presence.claim(folder.path), closing(Fleet(route, folder.keys)) as fleet:
        try:
            _Node(folder, route, fleet, respond).run()
        finally:
            presence.forget_contact(folder.path)


class _Node:
    def __init__(self, folder: SiteFolder, route: Route, fleet: Fleet, respond: Callable[[bytes], bytes]):
        self._folder = folder
        self._route = route
        self._fleet = fleet
        self._respond = respond
        self._said = ""
        self._pause = _FIRST_PAUSE

    def run(self) -> NoReturn:
        while True:
            try:
                self._fleet.activate()
                self._say_all_is_well()
                while True:
                    presence.note_contact(self._folder.path)
                    if (delivery := self._fleet.pull()) is None or self._answer(delivery):
                        self._pause = _FIRST_PAUSE
                    else:
                        self._back_off()
            except (httpx.HTTPError, ValueError) as error:
                presence.forget_contact(self._folder.path)
                self._say(logging.WARNING, f"{explain(error, self._route).advice} The site keeps trying.")
                self._back_off()

    def _back_off(self) -> None:
        time.sleep(self._pause)
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)

    def _answer(self, delivery: Delivery) -> bool:
        """False if the site cannot keep its records. The coordinator then hands out the request again."""
        with self._heartbeats():
            try:
                reply: bytes | None = self._respond(delivery.request)
            except OSError as error:
                self._say(logging.ERROR, f"Nothing is sent until this is mended: {error}")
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

    @contextmanager
    def _heartbeats(self) -> Iterator[None]:
        """Let the coordinator tell a long computation from a site that has gone."""
        done = threading.Event()

        def beat() -> None:
            while not done.wait(HEARTBEAT_SECONDS):
                with suppress(httpx.HTTPError, ValueError):
                    self._fleet.heartbeat()
                    presence.note_contact(self._folder.path)

        threading.Thread(target=beat, daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def _say_all_is_well(self) -> None:
        self._say(logging.INFO, f"Connected to {self._folder.coordinator} at {self._route.address}.")

    def _say(self, level: int, line: str) -> None:
        if line != self._said:
            self._said = line
            log.log(level, "%s", line)
