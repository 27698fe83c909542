"""Reads a site's reply out of a Flower message."""

from flwr.app import Message

from fedsurv_common.fleet import FIELD, RECORD
from fedsurv_server.federation.mailboxes import Errand, Mailbox

MALFORMED = "sent a reply that is not fedsurv's"


def payload_of(message: Message) -> bytes | None:
    record = message.content.config_records.get(RECORD)
    payload = None if record is None else record.get(FIELD)
    return payload if isinstance(payload, bytes) else None


def settle(mailbox: Mailbox, errand: Errand, reply: Message) -> None:
    if reply.has_error():
        mailbox.fail(errand, "failed while it worked on a request")
    elif (payload := payload_of(reply)) is None:
        mailbox.fail(errand, MALFORMED)
    else:
        mailbox.answer(errand, payload)
