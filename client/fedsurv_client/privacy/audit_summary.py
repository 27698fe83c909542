"""What a verified audit log says, study by study, for `fedsurv site audit`."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from fedsurv_client.folder import SiteFolder
from fedsurv_client.privacy.audit import AuditLog, Entry
from fedsurv_client.privacy.continuity import Continuity
from fedsurv_client.privacy.ledger import Ledger


@dataclass
class StudyRecord:
    decisions: list[Entry] = field(default_factory=list)  # Approvals, revocations and results, in order.
    replies: int = 0
    bytes_sent: int = 0
    first_reply: str = ""
    last_reply: str = ""
    cohorts: set[str] = field(default_factory=set)
    answers: Counter[str] = field(default_factory=Counter)  # By kind of question.
    refusals: Counter[tuple[str, str]] = field(default_factory=Counter)  # By code and detail.

    def add(self, entry: Entry) -> None:
        if entry["event"] == "release":
            self.replies += 1
            self.bytes_sent += entry["size"]
            self.first_reply = self.first_reply or entry["time"]
            self.last_reply = entry["time"]
            self.cohorts.update(entry["cohorts"])
            self.answers.update(entry["answers"])
        elif entry["event"] == "refusal":
            self.refusals[entry["code"], entry["detail"]] += 1
        else:
            self.decisions.append(entry)


@dataclass
class AuditSummary:
    path: Path
    spent: dict[str, int]  # Weight vectors, by cohort.
    entries: int = 0
    last_hash: str = ""
    studies: dict[str, StudyRecord] = field(default_factory=dict)  # "none" has requests that named none.
    recoveries: list[Entry] = field(default_factory=list)


def summarise(site: SiteFolder) -> AuditSummary:
    """Raises BrokenRecords if the log was changed, or does not agree with the ledger."""
    Continuity(site).check()
    log = AuditLog(site.path)
    summary = AuditSummary(log.path, Ledger(site.path).spent())
    for entry, entry_hash in log.verified():
        summary.entries += 1
        summary.last_hash = entry_hash
        if entry["event"] == "recovery":
            summary.recoveries.append(entry)
        elif entry["event"] != "request":
            summary.studies.setdefault(entry.get("study", "none"), StudyRecord()).add(entry)
    return summary
