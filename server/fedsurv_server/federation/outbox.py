"""Finished studies' results on their way to the sites. They wait on disk for a site that is away."""

import asyncio
import logging
from contextlib import suppress
from functools import partial
from pathlib import Path

from google.protobuf.message import DecodeError

from fedsurv_common.storage import write_atomically
from fedsurv_common.study import Study
from fedsurv_common.version import release
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_common.wire.codec import PROTOCOL
from fedsurv_server.federation.mailboxes import Mailbox, Mailboxes

log = logging.getLogger(__name__)

OUTBOX = "outbox"

_FIRST_THAT_KEEPS_RESULTS = release("0.2.0")
_RECEIPT_BYTES = 1000


def send_result(federation: Path, study: Study, run: str, signature: bytes, report: bytes) -> None:
    """Each file is one whole request, in a folder that is named by its site's identity."""
    result = pb.Result(signature=signature, report=report)
    request = pb.Request(protocol=PROTOCOL, study=study.hash, run=run, result=result).SerializeToString()
    for card in study.sites:
        folder = federation / OUTBOX / card.identity_key
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(folder / f"{study.hash}.{run}", request, private=True)


class Outbox:
    def __init__(self, federation: Path, mailboxes: Mailboxes) -> None:
        self._folder = federation / OUTBOX
        self._mailboxes = mailboxes
        self._under_way: set[Mailbox] = set()

    def dispatch(self) -> None:
        """Hand one result to each site that is idle. One of release 0.1.0 gets them once it has upgraded."""
        for mailbox in self._mailboxes.all():
            is_ready = mailbox.state == "connected" and mailbox not in self._under_way
            if is_ready and release(mailbox.contact.version) >= _FIRST_THAT_KEEPS_RESULTS:
                waiting = (self._folder / mailbox.application.card.identity_key).glob("[!.]*")
                if path := next(waiting, None):
                    receipt = mailbox.post(path.read_bytes(), _RECEIPT_BYTES)
                    receipt.add_done_callback(partial(self._finish, mailbox, path))
                    self._under_way.add(mailbox)

    def _finish(self, mailbox: Mailbox, path: Path, receipt: asyncio.Future[bytes]) -> None:
        self._under_way.discard(mailbox)
        if receipt.cancelled():
            return
        path.unlink(missing_ok=True)
        is_kept = False
        with suppress(DecodeError):
            is_kept = receipt.exception() is None and not pb.Reply.FromString(receipt.result()).refusal
        details = {"site": mailbox.name, "study": path.stem}
        if is_kept:
            log.info(
                "%s has the result of %s.", mailbox.name, path.stem, extra=details | {"event": "result_sent"}
            )
        else:
            text = "%s did not take the result of %s. Send it the files by another way."
            log.warning(text, mailbox.name, path.stem, extra=details | {"event": "result_refused"})
