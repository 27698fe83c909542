"""`fedsurv site run`: dial the coordinator, answer its requests one at a time, and never give up."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from http import HTTPStatus
from typing import NoReturn

import httpx

from fedsurv_client.node import presence
from fedsurv_client.node.failures import explain
from fedsurv_client.node.fleet import Delivery, Fleet
from fedsurv_client.node.folder import SiteFolder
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

    def run(self) -> NoReturn:
        pause = _FIRST_PAUSE
        while True:
            try:
                self._fleet.activate()
                self._say(logging.INFO, f"Connected to {self._folder.coordinator} at {self._route.address}.")
                while True:
                    presence.note_contact(self._folder.path)
                    if delivery := self._fleet.pull():
                        self._answer(delivery)
                    pause = _FIRST_PAUSE
            except (httpx.HTTPError, ValueError) as error:
                presence.forget_contact(self._folder.path)
                self._say(logging.WARNING, f"{explain(error, self._route).advice} The site keeps trying.")
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _answer(self, delivery: Delivery) -> None:
        with self._heartbeats():
            try:
                reply: bytes | None = self._respond(delivery.request)
            except OSError as error:
                self._say(logging.ERROR, f"Nothing is sent until this is mended: {error}")
                time.sleep(_LONGEST_PAUSE)
                return
            except Exception:
                # The text of an exception may quote data, so it stays in this site's log.
                log.exception("A request failed. The coordinator learns only that.")
                reply = None
            try:
                self._fleet.push(delivery, reply)
            except httpx.HTTPStatusError as error:
                if error.response.status_code != HTTPStatus.CONFLICT:
                    raise
                log.info("The coordinator no longer needed a reply.")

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

    def _say(self, level: int, line: str) -> None:
        if line != self._said:
            self._said = line
            log.log(level, "%s", line)
