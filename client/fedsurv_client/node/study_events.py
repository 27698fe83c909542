"""Tells the site's log what its studies do. The details of a refusal may name samples, and stay out of it."""

import logging
from collections.abc import Iterable

from fedsurv_client.folder import SiteFolder
from fedsurv_client.privacy.audit import Entry

log = logging.getLogger(__name__)


class StudyEvents:
    """Follows the audit log, and says each thing once, however often the coordinator asks again."""

    def __init__(self, site: SiteFolder) -> None:
        self._site = site
        self._last_said: dict[str, str] = {}  # By study.

    def tell(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            study = entry.get("study", "")
            match entry["event"]:
                case "refusal" if entry["code"] == "AWAITING_APPROVAL":
                    self._say(
                        study,
                        "study_pending",
                        f"awaits approval. Read it with `fedsurv site review {study}`.",
                    )
                case "refusal":
                    advice = f"was refused with {entry['code']}. `fedsurv site audit` has the details."
                    self._say(study, "study_refused", advice, entry["code"])
                case "approval":
                    self._say(study, "study_approved", f"was approved, until {entry.get('last_day')}.")
                case "revocation":
                    self._say(study, "study_revoked", "was revoked.")
                case "release":
                    self._say(study, "study_running", "is running.")
                case "result":
                    text = (
                        f"has finished. Its signature and report are in {self._site.path / entry['folder']}."
                    )
                    self._say(study, "study_finished", text)
                case "recovery":
                    log.warning("The site's records were recovered.", extra={"event": "recovered"})

    def _say(self, study: str, event: str, text: str, code: str = "") -> None:
        if self._last_said.get(study) != text:
            self._last_said[study] = text
            subject = f"Study {study}" if study else "A request"
            level = logging.WARNING if code else logging.INFO
            log.log(level, "%s %s", subject, text, extra={"event": event, "study": study, "code": code})
