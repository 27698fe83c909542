"""A study's Transport to the sites, by way of the running coordinator."""

import socket
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from fedsurv_common.errors import FedsurvError
from fedsurv_common.identity import SiteCard
from fedsurv_common.sockets import unix_address
from fedsurv_server.exchange.transport import Transport
from fedsurv_server.federation.folder import HALTED, SOCKET, CoordinatorFolder
from fedsurv_server.federation.frames import Note, frame, read_frame

DEFAULT_PATIENCE = 3600.0
_START_SECONDS = 10.0
"""How long `coordinator serve` may take to appear when a script starts it together with the study."""
_QUIET_SECONDS = 10.0
"""A wait shorter than this is not worth a word."""
_FROZEN_SECONDS = 60.0


@contextmanager
def connect(
    folder: Path, *, patience: float = DEFAULT_PATIENCE, notify: Callable[[str], None] = lambda line: None
) -> Iterator[Transport]:
    """Reach the sites of the federation in `folder`, for one study.

    `notify` is told whom the study is waiting for. The study stops once a site, or the coordinator's
    service, has shown no sign of work for `patience` seconds.
    """
    with closing(_Link(CoordinatorFolder.open(folder), patience, notify)) as link:
        link.open()
        yield link


def live_status(folder: CoordinatorFolder) -> Note | None:
    """What the running coordinator knows of its sites and studies, or None if it is not running."""
    try:
        with closing(_Line(folder)) as line:
            line.send({"kind": "status"})
            return line.receive()[0]
    except (ConnectionError, FileNotFoundError, TimeoutError):
        return None


class _Line:
    """One connection to the switchboard, which cancels its open requests when it ends."""

    def __init__(self, folder: CoordinatorFolder) -> None:
        with socket.socket(socket.AF_UNIX) as opened, unix_address(folder.path / SOCKET) as address:
            opened.connect(address)
            self._socket = opened.dup()
        self._socket.settimeout(_FROZEN_SECONDS)
        self._incoming = self._socket.makefile("rb")

    def send(self, note: Note, payload: bytes = b"") -> None:
        for part in frame(note, payload):
            self._socket.sendall(part)

    def receive(self) -> tuple[Note, bytes]:
        return read_frame(self._incoming)

    def close(self) -> None:
        self._incoming.close()
        self._socket.close()


class _Wait:
    """One round's clock: tells whom it waits for, and ends it when a site is silent for too long."""

    def __init__(self, sites: Collection[str], patience: float, notify: Callable[[str], None]) -> None:
        self._start = time.monotonic()
        self._last_sign = dict.fromkeys(sites, self._start)
        self._patience = patience
        self._notify = notify
        self._told = ""

    def for_sites(self, awaited: Collection[str], working: Collection[str]) -> None:
        self._last_sign.update(dict.fromkeys(working, time.monotonic()))
        if gone := self._overdue(awaited):
            raise self._give_up(
                f"No answer from {_listed(gone)}",
                "Ask the staff there to check that `fedsurv site run` is running, and to try "
                "`fedsurv site doctor`.",
            )
        if away := [site for site in awaited if site not in working]:
            self._tell(f"Waiting up to {self._patience:g} s for {_listed(away)} to answer.")
        else:
            self._tell(f"Waiting for {_listed(awaited)} to finish computing.")

    def for_service(self, awaited: Collection[str]) -> None:
        if self._overdue(awaited):
            raise self._give_up(
                f"No way to reach {_listed(awaited)}", "Start `fedsurv coordinator serve` again."
            )
        self._tell(f"Waiting up to {self._patience:g} s for `fedsurv coordinator serve` to run again.")

    def _overdue(self, awaited: Collection[str]) -> list[str]:
        return [site for site in awaited if time.monotonic() - self._last_sign[site] > self._patience]

    def _give_up(self, cause: str, remedy: str) -> FedsurvError:
        return FedsurvError(
            f"{cause} for {self._patience:g} s. {remedy} Then the same command resumes the study."
        )

    def _tell(self, line: str) -> None:
        if line != self._told and time.monotonic() - self._start > min(_QUIET_SECONDS, self._patience / 2):
            self._told = line
            self._notify(line)


def _listed(sites: Collection[str]) -> str:
    return ", ".join(sorted(sites))


class _Link:
    def __init__(self, folder: CoordinatorFolder, patience: float, notify: Callable[[str], None]) -> None:
        self._folder = folder
        self._patience = patience
        self._notify = notify
        self._line: _Line | None = None
        self._progress = "starting"
        self.coordinator = folder.invitation.coordinator
        self.sites: Sequence[SiteCard] = tuple(site.card for site in folder.sites())
        if not self.sites:
            raise FedsurvError(f"{folder.path} has no sites yet. Add them with `fedsurv coordinator admit`.")

    def open(self) -> None:
        deadline = time.monotonic() + min(_START_SECONDS, self._patience)
        while True:
            try:
                self._connected()
                return
            except OSError as error:
                self._hang_up()
                if time.monotonic() > deadline:
                    raise FedsurvError(
                        f"The coordinator in {self._folder.path} is not running. "
                        "Start `fedsurv coordinator serve`, and leave it running during the study."
                    ) from error

    def exchange(self, requests: Mapping[str, bytes], reply_limit: int) -> dict[str, bytes]:
        replies: dict[str, bytes] = {}
        wait = _Wait(requests, self._patience, self._notify)
        try:
            while awaited := {site: request for site, request in requests.items() if site not in replies}:
                try:
                    replies.update(self._ask(awaited, reply_limit, wait))
                except OSError:
                    self._hang_up()
                    wait.for_service(requests.keys() - replies.keys())
        except BaseException:
            self.close()  # Or the replies still under way would be taken for the next round's.
            raise
        return {site: replies[site] for site in requests}

    def report(self, progress: str) -> None:
        self._progress = progress
        if self._line is not None:
            try:
                self._line.send({"kind": "report", "progress": progress})
            except OSError:
                self.close()

    def close(self) -> None:
        if self._line is not None:
            self._line.close()
            self._line = None

    def _ask(self, requests: Mapping[str, bytes], limit: int, wait: _Wait) -> Iterator[tuple[str, bytes]]:
        line = self._connected()
        recipients = defaultdict(list)
        for site, request in requests.items():
            recipients[request].append(site)
        for request, sites in recipients.items():
            line.send({"kind": "ask", "sites": sites, "limit": limit}, request)
        awaited = set(requests)
        while awaited:
            note, payload = line.receive()
            if note["kind"] == "reply":
                awaited.remove(note["site"])
                yield note["site"], payload
            elif note["kind"] == "fault":
                raise FedsurvError(note["reason"])
            else:
                wait.for_sites(awaited, note["working"])

    def _connected(self) -> _Line:
        if self._line is None:
            self._line = _Line(self._folder)
            self._line.send({"kind": "report", "progress": self._progress})
        return self._line

    def _hang_up(self) -> None:
        """End a broken connection, and pause before the next."""
        self.close()
        time.sleep(0.1)
        with suppress(FileNotFoundError):
            raise FedsurvError((self._folder.path / HALTED).read_text(encoding="utf-8"))
