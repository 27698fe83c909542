"""Takes the requests of running studies, over gRPC on a Unix socket, and returns each reply to its study."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import grpc

from fedsurv_common.errors import FedsurvError
from fedsurv_common.sockets import unix_address
from fedsurv_server.federation import switchboard_pb2 as pb
from fedsurv_server.federation.coordinator_folder import SOCKET, CoordinatorFolder
from fedsurv_server.federation.history import StudyHistory
from fedsurv_server.federation.housekeeping import KEEP_DAYS, remove_old_studies
from fedsurv_server.federation.mailboxes import Mailbox, Mailboxes
from fedsurv_server.federation.outbox import Outbox

log = logging.getLogger(__name__)

SERVICE = "fedsurv.switchboard.Switchboard"

_PULSE_SECONDS = 0.5
_UPKEEP_SECONDS = 2.0
_HOUSEKEEPING_SECONDS = 3600.0
_OPTIONS = [("grpc.max_receive_message_length", -1), ("grpc.http2.max_ping_strikes", 0)]


class Switchboard:
    """The gRPC service through which studies reach the mailboxes. switchboard.proto describes its calls."""

    def __init__(self, folder: CoordinatorFolder, mailboxes: Mailboxes, keep_days: float = KEEP_DAYS) -> None:
        self._folder = folder
        self._mailboxes = mailboxes
        self._keep_days = keep_days
        self._outbox = Outbox(folder.path, mailboxes)
        self._history = StudyHistory(folder)
        self._open_rounds: dict[str, dict[asyncio.Future[bytes], Mailbox]] = {}

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        """Listen in the coordinator's folder, which only its owner can enter. The caller holds its claim."""
        path = self._folder.path / SOCKET
        server = grpc.aio.server(handlers=[self._handlers()], options=_OPTIONS)
        with unix_address(path) as address:
            try:
                server.add_insecure_port(f"unix:{address}")
            except RuntimeError as error:
                raise FedsurvError(f"Cannot make the socket {path}. Make its folder writable.") from error
            path.chmod(0o600)
            await server.start()
            upkeep = asyncio.create_task(self._keep_up())
            try:
                yield
            finally:
                upkeep.cancel()
                self._mailboxes.save_contacts()
                await server.stop(grace=None)

    def _handlers(self) -> grpc.GenericRpcHandler:
        unary = grpc.unary_unary_rpc_method_handler
        streaming = grpc.unary_stream_rpc_method_handler
        handlers: dict[str, grpc.RpcMethodHandler[Any, Any]] = {
            "Attend": streaming(self._attend, pb.StudyReport.FromString, pb.Nothing.SerializeToString),
            "Report": unary(self._report, pb.StudyReport.FromString, pb.Nothing.SerializeToString),
            "Exchange": streaming(self._exchange, pb.Round.FromString, pb.RoundEvent.SerializeToString),
            "GetStatus": unary(self._status, pb.Nothing.FromString, pb.Status.SerializeToString),
        }
        return grpc.method_handlers_generic_handler(SERVICE, handlers)

    async def _attend(self, report: pb.StudyReport, _: object) -> AsyncIterator[pb.Nothing]:
        self._history.note(report)
        try:
            yield pb.Nothing()
            await asyncio.Event().wait()
        finally:
            self._history.note_absence(report.id)

    async def _report(self, report: pb.StudyReport, _: object) -> pb.Nothing:
        self._history.note(report)
        return pb.Nothing()

    async def _exchange(self, round_: pb.Round, _: object) -> AsyncIterator[pb.RoundEvent]:
        awaited: dict[asyncio.Future[bytes], Mailbox] = {}
        self._open_rounds[round_.study] = awaited
        try:
            for each in round_.requests:
                request = each.request  # Each reading of the field would copy it.
                for mailbox in map(self._mailboxes.named, each.sites):
                    awaited[mailbox.post(request, round_.reply_limit)] = mailbox
            while awaited:
                yield await self._next_event(awaited)
        except (FedsurvError, OSError) as error:
            yield pb.RoundEvent(fault=str(error))
        finally:
            for reply in awaited:
                reply.cancel()
            if self._open_rounds.get(round_.study) is awaited:
                del self._open_rounds[round_.study]

    async def _next_event(self, awaited: dict[asyncio.Future[bytes], Mailbox]) -> pb.RoundEvent:
        """The next reply, which is then no longer awaited, or after a short wait the sites at work."""
        done, _ = await asyncio.wait(awaited, timeout=_PULSE_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        event = pb.RoundEvent()
        if done:
            reply = done.pop()
            mailbox = awaited.pop(reply)
            event.reply.site = mailbox.name
            event.reply.version = mailbox.contact.version
            event.reply.reply = reply.result()
        else:
            event.pulse.SetInParent()
            for mailbox in self._mailboxes.all():
                if mailbox.is_working:
                    event.pulse.activities[mailbox.name] = mailbox.activity
        return event

    async def _status(self, *_: object) -> pb.Status:
        self._mailboxes.save_contacts()  # The caller reads the sites' versions from there.
        status = pb.Status(
            sites={mailbox.name: mailbox.state for mailbox in self._mailboxes.all()},
            studies=self._history.reports(),
            refused_calls=self._mailboxes.refused_calls,
        )
        for study in status.studies:
            study.awaited.extend(sorted(each.name for each in self._open_rounds.get(study.id, {}).values()))
        return status

    async def _keep_up(self) -> None:
        last_housekeeping = -math.inf
        while True:
            self._mailboxes.save_contacts()
            try:
                self._outbox.dispatch()
                if time.monotonic() - last_housekeeping > _HOUSEKEEPING_SECONDS:
                    last_housekeeping = time.monotonic()
                    remove_old_studies(self._folder, self._keep_days)
            except (FedsurvError, OSError) as error:
                log.error("%s", error)
            await asyncio.sleep(_UPKEEP_SECONDS)
