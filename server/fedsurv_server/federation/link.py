"""A study's Transport to the sites, by way of the running coordinator."""

import secrets
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path

import grpc

from fedsurv_common.errors import FedsurvError
from fedsurv_common.identity import SiteCard
from fedsurv_common.refusals import Refused
from fedsurv_common.study import Study
from fedsurv_server.federation import switchboard_pb2 as pb
from fedsurv_server.federation.coordinator_folder import HALTED, CoordinatorFolder
from fedsurv_server.federation.switchboard_client import SwitchboardClient
from fedsurv_server.federation.waiting import RoundTimer

DEFAULT_PATIENCE = 3600.0
_START_SECONDS = 10.0
"""How long `coordinator serve` may take to appear when a script starts it together with the study."""


@contextmanager
def connect(
    folder: Path, *, patience: float = DEFAULT_PATIENCE, notify: Callable[[str], None] = lambda line: None
) -> Iterator["Link"]:
    """Reach the sites of the federation in `folder`, for one study.

    `notify` is told whom the study is waiting for. The study stops once a site, or the coordinator's
    service, has shown no sign of work for `patience` seconds.
    """
    with closing(Link(CoordinatorFolder.open(folder), patience, notify)) as link:
        link.open()
        try:
            yield link
        except Refused as refusal:
            link.end("refused", str(refusal))
            raise
        except Exception as error:
            link.end("failed", str(error) or type(error).__name__)
            raise
        link.end("finished")


def live_status(folder: CoordinatorFolder) -> pb.Status | None:
    """What the running coordinator knows of its sites and studies, or None if it is not running."""
    with closing(SwitchboardClient(folder)) as client:
        try:
            return client.status()
        except grpc.RpcError:
            return None


class Link:
    """Implements `Transport`. If the coordinator's service restarts, it connects anew and sends again."""

    def __init__(self, folder: CoordinatorFolder, patience: float, notify: Callable[[str], None]) -> None:
        self.folder = folder
        self.coordinator = folder.invitation.coordinator
        self.sites: Sequence[SiteCard] = tuple(site.card for site in folder.sites())
        if not self.sites:
            raise FedsurvError(f"{folder.path} has no sites yet. Add them with `fedsurv coordinator admit`.")
        self.versions: dict[str, str] = {}
        """The release of each site that has replied."""
        self._patience = patience
        self._notify = notify
        self._client: SwitchboardClient | None = None
        started = datetime.now().astimezone().isoformat(timespec="seconds")
        self._report = pb.StudyReport(
            id=secrets.token_hex(8), started=started, state="running", progress="starting"
        )

    def open(self) -> None:
        deadline = time.monotonic() + min(_START_SECONDS, self._patience)
        while True:
            try:
                self._connected()
                return
            except (grpc.RpcError, OSError) as error:
                self._hang_up()
                if time.monotonic() > deadline:
                    raise FedsurvError(
                        f"The coordinator in {self.folder.path} is not running. "
                        "Start `fedsurv coordinator serve`, and leave it running during the study."
                    ) from error

    def exchange(self, requests: Mapping[str, bytes], reply_limit: int) -> dict[str, bytes]:
        replies: dict[str, bytes] = {}
        timer = RoundTimer(requests, self._patience, self._notify)
        while awaited := {site: request for site, request in requests.items() if site not in replies}:
            try:
                replies.update(self._ask(awaited, reply_limit, timer))
            except (grpc.RpcError, OSError):
                self._hang_up()
                timer.check_service(requests.keys() - replies.keys())
        return {site: replies[site] for site in requests}

    def introduce(self, study: Study) -> None:
        """Tell the coordinator which study this is, for its log and its status."""
        self._report.hash = study.hash
        self._report.task = study.task
        self._send_report()

    def report(self, progress: str) -> None:
        self._report.progress = progress
        self._send_report()

    def end(self, state: str, reason: str = "") -> None:
        self._report.state = state
        self._report.reason = reason
        self._send_report()

    def close(self) -> None:
        if self._client is not None:
            self._client.close()
            self._client = None

    def _send_report(self) -> None:
        try:
            self._connected().report(self._report)
        except (grpc.RpcError, OSError):
            self.close()

    def _ask(
        self, requests: Mapping[str, bytes], limit: int, timer: RoundTimer
    ) -> Iterator[tuple[str, bytes]]:
        recipients = defaultdict(list)
        for site, request in requests.items():
            recipients[request].append(site)
        round_ = pb.Round(study=self._report.id, reply_limit=limit)
        for request, sites in recipients.items():
            round_.requests.add(sites=sites, request=request)
        awaited = set(requests)
        with self._connected().exchange(round_) as events:
            for event in events:
                if event.HasField("fault"):
                    raise FedsurvError(event.fault)
                if event.HasField("pulse"):
                    timer.check_sites(awaited, event.pulse.activities)
                else:
                    awaited.remove(event.reply.site)
                    self.versions[event.reply.site] = event.reply.version
                    yield event.reply.site, event.reply.reply

    def _connected(self) -> SwitchboardClient:
        if self._client is None:
            self._client = SwitchboardClient(self.folder)
            self._client.attend(self._report)
        return self._client

    def _hang_up(self) -> None:
        """End a broken connection, and pause before the next. Raises if a rehearsal has broken down."""
        self.close()
        time.sleep(0.1)
        with suppress(FileNotFoundError):
            reason = (self.folder.path / HALTED).read_text(encoding="utf-8")
            raise FedsurvError(reason)
