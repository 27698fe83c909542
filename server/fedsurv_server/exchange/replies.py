"""Checks a site's reply against what it was asked."""

import hashlib
from collections.abc import Sequence

from google.protobuf.message import DecodeError

from fedsurv_common.errors import FedsurvError
from fedsurv_common.questions import kind_of
from fedsurv_common.refusals import EXPLANATIONS, Refused
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_common.wire.codec import PROTOCOL

_ENVELOPE_BYTES = 1_000_000


def sum_bytes(question: pb.Question, universe_size: int) -> int:
    """The size of a cohort's part of the sum, with its closing zero. 0 if the answer is no sum."""
    length = kind_of(question).sum_length(question, universe_size)
    return 8 * (length + 1) if length else 0


def size_limit(asked: Sequence[pb.Question], universe_size: int) -> int:
    """The most bytes that an honest reply to these questions can have."""
    sizes = (kind_of(question).most_message_bytes + sum_bytes(question, universe_size) for question in asked)
    return _ENVELOPE_BYTES + sum(sizes)


def read_reply(
    site: str, request: bytes, message: bytes, asked: Sequence[pb.Question], universe_size: int
) -> Sequence[pb.Answer]:
    """`asked` repeats a question for each of the site's cohorts that it names."""
    try:
        reply = pb.Reply.FromString(message)
    except DecodeError as error:
        raise _malformed(site, "cannot be read") from error
    if reply.protocol and reply.protocol != PROTOCOL:
        older = f"at {site}" if reply.protocol < PROTOCOL else "on the coordinator"
        raise FedsurvError(
            f"{site} speaks protocol {reply.protocol}, and the coordinator {PROTOCOL}. "
            f"Upgrade fedsurv {older}."
        )
    if reply.request != hashlib.sha256(request).digest():
        raise _malformed(site, "answers another request")
    if reply.refusal:
        raise Refused(
            reply.refusal, f"{site} refused: {EXPLANATIONS.get(reply.refusal, 'for an unknown reason.')}"
        )
    if len(reply.answers) != len(asked):
        raise _malformed(site, "has the wrong number of answers")
    if not all(
        _fits(answer, question, universe_size) for answer, question in zip(reply.answers, asked, strict=True)
    ):
        raise _malformed(site, "has an answer of the wrong kind or shape")
    return reply.answers


def _fits(answer: pb.Answer, question: pb.Question, universe_size: int) -> bool:
    if size := sum_bytes(question, universe_size):
        return len(answer.sum) == size
    return kind_of(question).message_fits(question, answer)


def _malformed(site: str, fault: str) -> FedsurvError:
    return FedsurvError(
        f"The reply of {site} {fault}, and was refused. Have the site run `fedsurv site doctor`. "
        "Then the same command resumes the study."
    )
