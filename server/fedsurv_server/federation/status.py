"""`fedsurv coordinator status`: whether a study could run, who is there, and how each study stands."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Self

from fedsurv_common.identity import fingerprint
from fedsurv_common.monitoring import Gauge
from fedsurv_common.signing import public_pem
from fedsurv_common.storage import storage_trouble
from fedsurv_common.version import VERSION, release
from fedsurv_server.federation.certificates import expiry
from fedsurv_server.federation.contacts import Contacts
from fedsurv_server.federation.coordinator_folder import CERTIFICATE, CoordinatorFolder
from fedsurv_server.federation.history import STATES, StudyHistory
from fedsurv_server.federation.link import live_status

_RENEWAL_NOTICE = timedelta(days=30)
_AUTHORITY_NOTICE = timedelta(days=180)  # Every site must then apply again.
_ENDED_STUDIES_SHOWN = 10


@dataclass(frozen=True)
class SiteStanding:
    name: str
    state: str
    version: str
    signs: bool
    fingerprint: str
    cohorts: Sequence[str]


@dataclass(frozen=True)
class StudyStanding:
    hash: str
    task: str
    started: str
    state: str
    progress: str
    reason: str
    awaited: Sequence[str]


@dataclass(frozen=True)
class CoordinatorStatus:
    name: str
    address: str
    serving: bool
    key: str
    certificate_expires: datetime
    authority_expires: datetime | None
    storage_trouble: str | None
    refused_calls: int
    sites: Sequence[SiteStanding]
    studies: Sequence[StudyStanding]

    @classmethod
    def of(cls, folder: CoordinatorFolder) -> Self:
        live = live_status(folder)
        invitation = folder.invitation
        contacts = Contacts(folder)
        sites = []
        for site in folder.sites():
            name = site.card.name
            state = "away" if live is None else live.sites.get(name, "away")
            contact = contacts.of(site.node_key)
            sites.append(
                SiteStanding(name, state, contact.version, contact.signs, site.fingerprint, site.card.cohorts)
            )
        reports = StudyHistory(folder).reports() if live is None else live.studies
        return cls(
            name=invitation.coordinator,
            address=invitation.address,
            serving=live is not None,
            key=fingerprint(public_pem(folder.signing_key().public_key()).encode()),
            certificate_expires=expiry((folder.path / CERTIFICATE).read_bytes()),
            authority_expires=expiry(invitation.authority.encode()) if invitation.authority else None,
            storage_trouble=storage_trouble(folder.path),
            refused_calls=0 if live is None else live.refused_calls,
            sites=sites,
            studies=[
                StudyStanding(
                    each.hash,
                    each.task,
                    each.started,
                    each.state,
                    each.progress,
                    each.reason,
                    [*each.awaited],
                )
                for each in reports
            ],
        )

    @property
    def problems(self) -> list[str]:
        return list(self._problems())

    def _problems(self) -> Iterator[str]:
        """Each of these keeps every study from running."""
        if not self.serving:
            yield "It is not running. Start `fedsurv coordinator serve`."
        if self.certificate_expires < datetime.now(UTC):
            yield "Its certificate has expired, so no site can connect. Run `fedsurv coordinator renew`."
        if self.authority_expires and self.authority_expires < datetime.now(UTC):
            yield "Its authority has expired, so no site can connect. It needs a new folder and invitation."
        if self.storage_trouble:
            yield self.storage_trouble

    def warnings(self) -> Iterator[str]:
        now = datetime.now(UTC)
        if now < self.certificate_expires < now + _RENEWAL_NOTICE:
            yield "Its certificate ends soon. Run `fedsurv coordinator renew`."
        if self.authority_expires and now < self.authority_expires < now + _AUTHORITY_NOTICE:
            yield f"Its authority ends on {self.authority_expires:%Y-%m-%d}. Prepare a new invitation."
        if not self.sites:
            yield "No site is admitted yet."
        for site in self.sites:
            if site.version and not site.signs:
                yield f"{site.name} runs fedsurv {site.version}, which signs no replies. Have it upgrade."
            elif release(site.version) > release(VERSION):
                yield f"{site.name} runs fedsurv {site.version}. Upgrade the coordinator."

    def to_json(self) -> dict[str, Any]:
        problems = self.problems
        verdict = {"healthy": not problems, "problems": problems, "warnings": list(self.warnings())}
        facts = asdict(self)
        del facts["storage_trouble"]
        return {"format": 1, "version": VERSION} | verdict | facts

    def gauges(self) -> Iterator[Gauge]:
        def gauge(name: str, meaning: str, value: float) -> Gauge:
            return Gauge(f"fedsurv_coordinator_{name}", meaning, [({}, value)])

        yield gauge("healthy", "1 if a study could run.", not self.problems)
        yield gauge("serving", "1 if `coordinator serve` is running.", self.serving)
        yield gauge(
            "certificate_expiry_timestamp_seconds",
            "When the TLS certificate ends.",
            self.certificate_expires.timestamp(),
        )
        yield gauge(
            "refused_calls", "Calls refused for their key, since `serve` started.", self.refused_calls
        )
        yield Gauge("fedsurv_coordinator_info", "The coordinator's release.", [({"version": VERSION}, 1)])
        yield Gauge(
            "fedsurv_coordinator_site_up",
            "1 if the site is in contact.",
            [({"site": site.name, "version": site.version}, site.state != "away") for site in self.sites],
        )
        yield Gauge(
            "fedsurv_coordinator_studies",
            "The running studies and the last 100 that ended, by their state.",
            [({"state": state}, sum(study.state == state for study in self.studies)) for state in STATES],
        )

    def lines(self) -> Iterator[str]:
        state = "serving" if self.serving else "stopped"
        yield f"{self.name} at {self.address} is {state}, with fedsurv {VERSION}."
        yield f"Its certificate is valid until {self.certificate_expires:%Y-%m-%d}. Its key is {self.key}."
        yield from (f"FAILED: {problem}" for problem in self.problems)
        yield from (f"Warning: {warning}" for warning in self.warnings())
        yield from _table(
            ("Site", "State", "Version", "Fingerprint", "Cohorts"),
            [
                (site.name, site.state, site.version or "-", site.fingerprint, ", ".join(site.cohorts))
                for site in self.sites
            ],
        )
        shown = [study for study in self.studies if study.state != "running"][-_ENDED_STUDIES_SHOWN:]
        shown += [study for study in self.studies if study.state == "running"]
        yield from _table(("Study", "Since", "State", "Progress"), [_study_row(study) for study in shown])


def _study_row(study: StudyStanding) -> Sequence[str]:
    started = f"{datetime.fromisoformat(study.started):%Y-%m-%d %H:%M:%S}"
    awaited = f" (no reply yet from {', '.join(study.awaited)})" if study.awaited else ""
    return study.hash or "-", started, study.state, (study.reason or study.progress) + awaited


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    if rows:
        widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
        yield ""
        for row in (header, *rows):
            yield "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
