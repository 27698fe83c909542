"""The studies that the coordinator has carried, and how each one ended."""

import logging
import re

from google.protobuf import json_format

from fedsurv_common.errors import FedsurvError
from fedsurv_common.storage import write_atomically
from fedsurv_server.federation.coordinator_folder import CoordinatorFolder
from fedsurv_server.federation.switchboard_pb2 import History, StudyReport

log = logging.getLogger(__name__)

STATES = ("running", "finished", "failed", "refused", "interrupted")

_FORMAT = 1
_ENDED_STUDIES_KEPT = 100


class StudyHistory:
    def __init__(self, folder: CoordinatorFolder) -> None:
        self._path = folder.path / "history.json"
        self._reports = {report.id: report for report in self._load().studies}
        for report in self._reports.values():
            if report.state == "running":  # If it still is, it will say so again.
                report.state = "interrupted"

    def reports(self) -> list[StudyReport]:
        return list(self._reports.values())

    def note(self, report: StudyReport) -> None:
        before = self._reports.get(report.id, StudyReport())
        self._reports[report.id] = report
        if (report.state, report.hash) != (before.state, before.hash):
            _log(report, f"study_{report.state}", f"{report.state}. {report.reason}".strip())
            self._save()
        elif _phase(report) != _phase(before):
            _log(report, "study_progress", report.progress)

    def note_absence(self, study_id: str) -> None:
        """The study's process has gone. Unless it said how it ended, it was killed."""
        if study_id in self._reports and self._reports[study_id].state == "running":
            report = StudyReport()
            report.CopyFrom(self._reports[study_id])
            report.state = "interrupted"
            self.note(report)

    def _load(self) -> History:
        if not self._path.exists():
            return History()
        try:
            history = json_format.Parse(self._path.read_bytes(), History(), ignore_unknown_fields=True)
        except (json_format.ParseError, ValueError) as error:
            raise FedsurvError(f"{self._path} is damaged. It only lists past studies: delete it.") from error
        if history.format > _FORMAT:
            raise FedsurvError(f"{self._path} comes from a newer fedsurv. Upgrade this one.")
        return history

    def _save(self) -> None:
        ended = [report for report in self._reports.values() if report.state != "running"]
        for report in ended[:-_ENDED_STUDIES_KEPT]:
            del self._reports[report.id]
        try:
            write_atomically(
                self._path, json_format.MessageToJson(History(format=_FORMAT, studies=self.reports()))
            )
        except OSError as error:  # The study needs no history to go on.
            log.error("%s", error)


def _phase(report: StudyReport) -> str:
    return re.sub(r"^round \d+: ", "", report.progress)


def _log(report: StudyReport, event: str, text: str) -> None:
    if report.hash:
        level = logging.WARNING if report.state in ("failed", "refused") else logging.INFO
        log.log(level, "Study %s: %s", report.hash, text, extra={"event": event, "study": report.hash})
