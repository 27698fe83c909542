"""`fedsurv site status`: whether a study could run here, and which ones await approval."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from datetime import date, timedelta
from typing import Any

from fedsurv_client.folder import POLICY, SiteFolder
from fedsurv_client.node import presence
from fedsurv_client.privacy import rules
from fedsurv_client.privacy.allowance import allowances
from fedsurv_client.privacy.continuity import Continuity
from fedsurv_client.privacy.ledger import Ledger
from fedsurv_client.privacy.policy import Policy
from fedsurv_common.differential.accounting import epsilon_of
from fedsurv_common.errors import FedsurvError
from fedsurv_common.monitoring import Gauge
from fedsurv_common.plan import Plan
from fedsurv_common.storage import storage_trouble
from fedsurv_common.study import StudyDraft
from fedsurv_common.version import VERSION

_POLICY_NOTICE = timedelta(days=30)
_LOW_SHARE = 0.1
_STANDINGS = ("pending", "approved", "expired", "revoked")


@dataclass(frozen=True)
class CohortStanding:
    name: str
    vectors_left: int
    allowance_left: float  # The share of a lifetime's, for its most exposed patient.
    can_train: bool
    epsilon_spent: float  # The most that a patient has lost in private studies, as the policy counts it.


@dataclass(frozen=True)
class StudyStanding:
    hash: str
    standing: str
    last_day: date | None


@dataclass
class SiteStatus:
    name: str
    coordinator: str
    seconds_since_contact: float | None
    policy_expires: date | None = None
    cohorts: list[CohortStanding] = field(default_factory=list)
    studies: list[StudyStanding] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # Each of these keeps studies from running.
    warnings: list[str] = field(default_factory=list)

    @property
    def is_connected(self) -> bool:
        return presence.is_recent(self.seconds_since_contact)

    def to_json(self) -> dict[str, Any]:
        verdict = {"healthy": not self.problems, "connected": self.is_connected}
        return {"format": 1, "version": VERSION} | verdict | asdict(self)

    def gauges(self) -> Iterator[Gauge]:
        site = {"site": self.name}
        yield Gauge("fedsurv_site_healthy", "1 if a study could run.", [(site, not self.problems)])
        yield Gauge("fedsurv_site_connected", "1 if the site is in contact.", [(site, self.is_connected)])
        yield Gauge("fedsurv_site_info", "The site's release.", [(site | {"version": VERSION}, 1)])
        standings = [study.standing for study in self.studies]
        yield Gauge(
            "fedsurv_site_studies",
            "The studies that were proposed to the site, by their standing.",
            [(site | {"standing": each}, standings.count(each)) for each in _STANDINGS],
        )
        yield Gauge(
            "fedsurv_site_vectors_left",
            "The weight vectors left in the cohort's budget.",
            [(site | {"cohort": cohort.name}, cohort.vectors_left) for cohort in self.cohorts],
        )
        yield Gauge(
            "fedsurv_site_allowance_left_ratio",
            "The share of her lifetime allowance that the cohort's most exposed patient has left.",
            [(site | {"cohort": cohort.name}, cohort.allowance_left) for cohort in self.cohorts],
        )
        yield Gauge(
            "fedsurv_site_epsilon_spent",
            "The largest ε that a patient of the cohort has lost in private studies.",
            [(site | {"cohort": cohort.name}, cohort.epsilon_spent) for cohort in self.cohorts],
        )

    def lines(self) -> Iterator[str]:
        if self.is_connected:
            silence = self.seconds_since_contact
            yield f"{self.name} was in contact with {self.coordinator} {silence:.0f} s ago."
        yield from (f"FAILED: {problem}" for problem in self.problems)
        yield from (f"Warning: {warning}" for warning in self.warnings)
        for cohort in self.cohorts:
            yield (
                f"{cohort.name} has {cohort.vectors_left:,} weight vectors left, and its most exposed "
                f"patient {cohort.allowance_left:.0%} of her allowance."
            )
            if cohort.epsilon_spent:
                yield f"In private studies, its patients have lost at most ε = {cohort.epsilon_spent:.2f}."
        for study in self.studies:
            if study.standing == "pending":
                yield f"Study {study.hash} awaits approval. Read it with `fedsurv site review`."
            elif study.standing == "approved":
                yield f"Study {study.hash} is approved until {study.last_day}."


def site_status(site: SiteFolder) -> SiteStatus:
    status = SiteStatus(site.name, site.coordinator, presence.seconds_since(site.path, "last-contact"))
    if not (status.is_connected or presence.is_relaying(site.path)):
        status.problems.append(
            f"{site.name} is not connected. Start `fedsurv site run`, or try `fedsurv site doctor`."
        )
    status.problems += _missing_cohorts(site)
    policy = _read_policy(site, status)
    if trouble := storage_trouble(site.path):
        status.problems.append(trouble)
        return status
    try:
        Continuity(site).check()
        status.studies = [
            StudyStanding(each.hash, each.standing, each.approval.last_day if each.approval else None)
            for each in Ledger(site.path).proposals()
        ]
        if policy is not None:
            _read_accounts(site, policy, status)
    except (FedsurvError, OSError) as error:
        status.problems.append(str(error))
    return status


def _missing_cohorts(site: SiteFolder) -> Sequence[str]:
    problems = []
    for name, path in site.cohorts.items():
        try:
            if not path.is_dir():
                path.open("rb").close()
            elif not any(path.iterdir()):  # As when a volume is not mounted.
                problems.append(f"The folder of the cohort {name}, {path}, is empty.")
        except OSError as error:
            problems.append(f"The cohort {name} cannot be read at {path}: {error.strerror}.")
    return problems


def _read_policy(site: SiteFolder, status: SiteStatus) -> Policy | None:
    try:
        policy = Policy.load(site.path / POLICY)
    except FedsurvError as error:
        status.problems.append(str(error))
        return None
    status.policy_expires = policy.expires
    advice = f"Set a later `expires` in {site.path / POLICY}."
    if policy.expires is not None and date.today() > policy.expires:
        status.problems.append(f"The policy expired on {policy.expires}. {advice}")
    elif policy.expires is not None and date.today() + _POLICY_NOTICE > policy.expires:
        status.warnings.append(f"The policy ends on {policy.expires}. {advice}")
    return policy


def _read_accounts(site: SiteFolder, policy: Policy, status: SiteStatus) -> None:
    spent = Ledger(site.path).spent()
    known = allowances(site, policy)
    shortfalls = []
    for name in site.cohorts:
        vectors_left = max(policy.gradient_budget - spent.get(name, 0), 0)
        allowance_left = known[name].left
        one_training = rules.planned_vectors(StudyDraft("train", Plan()).on_cohorts([name]), name)
        found = []
        if vectors_left < one_training:
            found.append(f"The budget of {name} is spent: it has {vectors_left:,} weight vectors left.")
        if policy.gradient_noise and known[name].read_back > policy.max_read_back + 1e-6:
            found.append(f"The allowance of {name} is spent: a patient is exposed past `max_read_back`.")
        elif allowance_left < _LOW_SHARE:
            status.warnings.append(
                f"Little is left of the allowance of {name}, so its answers get more noise."
            )
        epsilon = epsilon_of(policy.counted_rho(known[name].loss))
        if epsilon and epsilon > (1 - _LOW_SHARE) * policy.lifetime_epsilon:
            status.warnings.append(f"Little or nothing is left of the lifetime ε of {name}.")
        status.cohorts.append(CohortStanding(name, vectors_left, allowance_left, not found, epsilon))
        shortfalls += found
    # A plan may choose another of the site's cohorts.
    if any(cohort.can_train for cohort in status.cohorts):
        status.warnings += shortfalls
    else:
        status.problems += shortfalls
