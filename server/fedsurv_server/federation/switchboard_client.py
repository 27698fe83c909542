"""The client's side of switchboard.proto."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import grpc

from fedsurv_common.sockets import unix_address
from fedsurv_server.federation import switchboard_pb2 as pb
from fedsurv_server.federation.coordinator_folder import SOCKET, CoordinatorFolder
from fedsurv_server.federation.switchboard import SERVICE

_TIMEOUT_SECONDS = 30
"""A switchboard that takes longer to answer counts as hung."""
_CLOSING_SECONDS = 1
_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    # A new channel must dial at once, and not share an earlier one's pause after a failure.
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.keepalive_time_ms", 1000 * _TIMEOUT_SECONDS),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.enable_retries", 0),
]


class SwitchboardClient:
    """One connection to the switchboard. Each call raises grpc.RpcError if that is not running."""

    def __init__(self, folder: CoordinatorFolder) -> None:
        self._cleanup = ExitStack()
        address = self._cleanup.enter_context(unix_address(folder.path / SOCKET))
        self._channel = self._cleanup.enter_context(grpc.insecure_channel(f"unix:{address}", _OPTIONS))
        self._attend = self._channel.unary_stream(
            f"/{SERVICE}/Attend", pb.StudyReport.SerializeToString, pb.Nothing.FromString
        )
        self._report = self._channel.unary_unary(
            f"/{SERVICE}/Report", pb.StudyReport.SerializeToString, pb.Nothing.FromString
        )
        self._exchange = self._channel.unary_stream(
            f"/{SERVICE}/Exchange", pb.Round.SerializeToString, pb.RoundEvent.FromString
        )
        self._get_status = self._channel.unary_unary(
            f"/{SERVICE}/GetStatus", pb.Nothing.SerializeToString, pb.Status.FromString
        )

    def attend(self, report: pb.StudyReport) -> None:
        """Open a call that lasts as long as this connection, so that the switchboard notices its end."""
        attendance = self._attend(report)
        self._cleanup.callback(attendance.cancel)
        next(attendance)

    def report(self, report: pb.StudyReport) -> None:
        self._report(report, timeout=_TIMEOUT_SECONDS)

    def status(self) -> pb.Status:
        return self._get_status(pb.Nothing(), timeout=_TIMEOUT_SECONDS)

    @contextmanager
    def exchange(self, round_: pb.Round) -> Iterator[Iterator[pb.RoundEvent]]:
        events = self._exchange(round_)
        try:
            yield events
        finally:
            events.cancel()

    def close(self) -> None:
        # gRPC waits for ever for a call that Ctrl-C or SIGTERM interrupted just as it began.
        closing = threading.Thread(target=self._cleanup.close, daemon=True)
        closing.start()
        closing.join(_CLOSING_SECONDS)
