"""Checks a site's reply against what it was asked."""

import hashlib
from collections.abc import Sequence
from typing import get_args

from google.protobuf.message import DecodeError

from fedsurv_common.errors import FedsurvError
from fedsurv_common.plan import TimeUnit
from fedsurv_common.refusals import EXPLANATIONS, Refused
from fedsurv_common.study import MOST_PATIENT_FOLDS
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_common.wire.codec import GRADIENT_EXTRAS, PROTOCOL

_SUMMARY_BYTES = 16_000_000
_MESSAGE_BYTES = 1_000_000
_TIME_UNITS = ("", *get_args(TimeUnit))


def sum_bytes(question: pb.Question, universe_size: int) -> int:
    """0 for a question that is not answered by a sum."""
    match question.WhichOneof("kind"):
        case "screen" | "cox_screen":
            values = 2 * universe_size
        case "gradients":
            values = len(question.gradients.models.folds) * (
                len(question.gradients.models.genes) + GRADIENT_EXTRAS
            )
        case "held_out":
            values = 3 * len(question.held_out.models.folds) // max(question.held_out.models.folds)
        case _:
            return 0
    return 8 * (values + 1)


def size_limit(asked: Sequence[pb.Question], universe_size: int) -> int:
    messages = sum(
        _SUMMARY_BYTES if q.HasField("propose") else _MESSAGE_BYTES * q.HasField("evaluate") for q in asked
    )
    return _MESSAGE_BYTES + messages + sum(sum_bytes(question, universe_size) for question in asked)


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
    if question.HasField("propose"):
        summary = answer.summary
        return (
            bool(summary.genes)
            and 0 < summary.events <= summary.patients
            and summary.folds <= MOST_PATIENT_FOLDS
            and summary.time_unit in _TIME_UNITS
        )
    if question.HasField("evaluate"):
        evaluation = answer.evaluation
        curves = answer.stability, answer.score_agreement
        return (
            [each.method for each in evaluation.performances]
            == [each.method for each in question.evaluate.scorers]
            and 0 < evaluation.events <= evaluation.patients
            and evaluation.time_unit in _TIME_UNITS
            and len(evaluation.random.quantiles) == 5 * question.evaluate.random_signatures
            and all(len(curve.depths) == len(curve.values) for curve in curves)
            and all(len(group.times) == len(group.survival) for group in evaluation.risk_groups)
        )
    return len(answer.sum) == sum_bytes(question, universe_size)


def _malformed(site: str, fault: str) -> FedsurvError:
    return FedsurvError(
        f"The reply of {site} {fault}, and was refused. Have the site run `fedsurv site doctor`. "
        "Then the same command resumes the study."
    )
