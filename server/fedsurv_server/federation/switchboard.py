"""Takes the requests of running studies on a Unix socket, and returns each reply to its own study."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import datetime
from functools import partial

from filelock import FileLock, Timeout

from fedsurv_common.errors import FedsurvError
from fedsurv_common.sockets import unix_address
from fedsurv_server.federation.folder import SOCKET, CoordinatorFolder
from fedsurv_server.federation.frames import Note, frame, receive_frame
from fedsurv_server.federation.mailboxes import Mailbox, Mailboxes

_PULSE_SECONDS = 0.5
_ENDED_STUDIES_SHOWN = 5


@contextmanager
def study_socket(folder: CoordinatorFolder) -> Iterator[socket.socket]:
    """Listen in the coordinator's folder, which only its owner can enter."""
    path = folder.path / SOCKET
    try:
        claim = FileLock(folder.path / "serve.lock").acquire(timeout=1)
    except Timeout as error:
        raise FedsurvError(f"The coordinator in {folder.path} is already running.") from error
    # The address must last as long as the socket: from Python 3.13 on, asyncio looks it up again.
    with claim, unix_address(path) as address, socket.socket(socket.AF_UNIX) as listener:
        path.unlink(missing_ok=True)
        listener.bind(address)
        path.chmod(0o600)
        listener.listen()
        yield listener


class _Study:
    def __init__(self, writer: asyncio.StreamWriter) -> None:
        self.started = datetime.now().astimezone()
        self.progress = ""
        self.awaited: dict[Mailbox, asyncio.Future[bytes]] = {}
        self._writer = writer

    def ask(self, mailbox: Mailbox, request: bytes, limit: int) -> None:
        self.awaited[mailbox] = mailbox.post(request, limit)
        self.awaited[mailbox].add_done_callback(partial(self._pass_on, mailbox))

    def send(self, note: Note, payload: bytes = b"") -> None:
        if not self._writer.is_closing():
            for part in frame(note, payload):
                self._writer.write(part)

    def end(self) -> None:
        for outcome in self.awaited.values():
            outcome.cancel()
        self._writer.close()

    def describe(self, running: bool) -> Note:
        return {
            "started": f"{self.started:%Y-%m-%d %H:%M:%S}",
            "running": running,
            "progress": self.progress,
            "awaited": sorted(mailbox.name for mailbox in self.awaited),
        }

    def _pass_on(self, mailbox: Mailbox, outcome: asyncio.Future[bytes]) -> None:
        del self.awaited[mailbox]
        if outcome.cancelled():
            return
        if error := outcome.exception():
            self.send({"kind": "fault", "reason": str(error)})
        else:
            self.send({"kind": "reply", "site": mailbox.name}, outcome.result())


class Switchboard:
    def __init__(self, mailboxes: Mailboxes) -> None:
        self._mailboxes = mailboxes
        self._running: list[_Study] = []
        self._ended: list[_Study] = []

    @asynccontextmanager
    async def serving(self, listener: socket.socket) -> AsyncIterator[None]:
        server = await asyncio.start_unix_server(self._attend, sock=listener, limit=2**22)
        pulse = asyncio.create_task(self._pulse())
        try:
            yield
        finally:
            pulse.cancel()
            server.close()
            for study in self._running:
                study.end()

    async def _attend(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        study = _Study(writer)
        try:
            with suppress(asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
                while True:
                    self._act(study, *await receive_frame(reader))
        finally:
            study.end()
            if study in self._running:
                self._running.remove(study)
                self._ended = [*self._ended, study][-_ENDED_STUDIES_SHOWN:]

    def _act(self, study: _Study, note: Note, payload: bytes) -> None:
        if note["kind"] == "status":
            study.send(self._status())
        elif note["kind"] == "report":
            study.progress = note["progress"]
            if study not in self._running:
                self._running.append(study)
        else:
            try:
                for site in note["sites"]:
                    study.ask(self._mailboxes.named(site), payload, note["limit"])
            except FedsurvError as error:
                study.send({"kind": "fault", "reason": str(error)})

    def _status(self) -> Note:
        return {
            "kind": "status",
            "sites": {
                box.name: {"state": box.state, "version": box.version} for box in self._mailboxes.all()
            },
            "studies": [study.describe(study in self._running) for study in self._ended + self._running],
        }

    async def _pulse(self) -> None:
        while True:
            await asyncio.sleep(_PULSE_SECONDS)
            for study in self._running:
                if study.awaited:
                    try:
                        working = [mailbox.name for mailbox in self._mailboxes.all() if mailbox.is_working]
                        study.send({"kind": "pulse", "working": working})
                    except (FedsurvError, OSError) as error:  # The roster cannot be read.
                        study.send({"kind": "fault", "reason": str(error)})
