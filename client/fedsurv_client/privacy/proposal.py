"""A study as it was proposed to this site."""

from dataclasses import dataclass
from datetime import date
from typing import Literal, Self

from pydantic import ValidationError

from fedsurv_common.identity import fingerprint
from fedsurv_common.refusals import Refused
from fedsurv_common.study import Study, study_from_text
from fedsurv_common.wire import fedsurv_pb2 as pb

Decision = Literal["pending", "approved", "revoked"]


@dataclass(frozen=True)
class Approval:
    approver: str
    last_day: date


@dataclass(frozen=True)
class Proposal:
    """A study is identified by the bytes that were proposed, whatever a later release reads into them."""

    hash: str
    text: str
    decision: Decision = "pending"
    approval: Approval | None = None

    @classmethod
    def of(cls, text: str) -> Self:
        return cls(fingerprint(text.encode()), text)

    @property
    def standing(self) -> Decision | Literal["expired"]:
        return "expired" if self.approval and date.today() > self.approval.last_day else self.decision

    @property
    def study(self) -> Study:
        """Raises Refused if this release cannot read it. It can still be listed and revoked."""
        try:
            return study_from_text(self.text)
        except ValidationError as error:
            faults = error.errors()
            place = ".".join(map(str, faults[0]["loc"]))
            if all(fault["type"] in ("extra_forbidden", "literal_error") for fault in faults):
                reason = f"its '{place}' comes from a newer fedsurv, so this site must upgrade"
                raise Refused(pb.OTHER_PROTOCOL, reason) from error
            raise Refused(pb.MALFORMED, f"it is no study: {place} {faults[0]['msg']}") from error

    @property
    def is_readable(self) -> bool:
        try:
            return bool(self.study)
        except Refused:
            return False
