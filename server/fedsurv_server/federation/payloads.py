"""Puts a request into a Flower message, and reads a site's reply out of one."""

from flwr.app import ConfigRecord, Message, RecordDict

from fedsurv_common.flower import FIELD, RECORD

MALFORMED = "sent a reply that is not fedsurv's"
FAILED = "failed while it worked on a request"


def content_of(request: bytes) -> RecordDict:
    return RecordDict({RECORD: ConfigRecord({FIELD: request})})


def payload_of(message: Message) -> bytes | None:
    record = None if message.has_error() else message.content.config_records.get(RECORD)
    payload = None if record is None else record.get(FIELD)
    return payload if isinstance(payload, bytes) else None


def fault_of(message: Message) -> str:
    """What a site did, if its message has no payload."""
    return FAILED if message.has_error() else MALFORMED
