"""Keeps the signature and the report that the coordinator sends once a study has finished."""

import hashlib

from fedsurv_client.folder import SiteFolder
from fedsurv_client.privacy.audit import AuditLog
from fedsurv_client.privacy.ledger import Ledger
from fedsurv_common.storage import write_atomically
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_common.wire.codec import PROTOCOL

RESULTS = "results"

_INERT = (
    b'<!doctype html><meta charset="utf-8"><meta http-equiv="Content-Security-Policy" '
    b"content=\"default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:; "
    b"form-action 'none'\">\n"
)
"""A site takes no code from the coordinator. With this in front, a page runs none and loads no file."""


def keep_result(site: SiteFolder, request: pb.Request, message: bytes) -> bytes:
    """Store a study's result, and return the receipt for the coordinator. `request` is `message`, parsed."""
    reply = pb.Reply(protocol=PROTOCOL, request=hashlib.sha256(message).digest())
    # The ledger knows only runs of approved studies, whose names were checked and so are safe in a path.
    if Ledger(site.path).fact(request.run, "study") != request.study.encode():
        reply.refusal = pb.OUTSIDE_PLAN
        return reply.SerializeToString()
    folder = site.path / RESULTS / request.study / request.run[:8]
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    files = {"signature.json": request.result.signature, "report.html": _INERT + request.result.report}
    for name, contents in files.items():
        write_atomically(folder / name, contents, private=True)
    AuditLog(site.path).append(
        "result",
        study=request.study,
        run=request.run,
        folder=folder.relative_to(site.path).as_posix(),
        files={name: hashlib.sha256(contents).hexdigest() for name, contents in files.items()},
    )
    return reply.SerializeToString()
