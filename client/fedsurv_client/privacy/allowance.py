"""What the accounts say of a cohort, for those who approve studies and run the site. It changes nothing."""

from dataclasses import dataclass

import numpy as np

from fedsurv_client.folder import SiteFolder
from fedsurv_client.privacy.accounts import RECORD, Accounts
from fedsurv_client.privacy.exposure import EXPOSURE_AT_FIRST
from fedsurv_client.privacy.ledger import Ledger
from fedsurv_client.privacy.policy import Policy
from fedsurv_client.privacy.recognition import Members
from fedsurv_common.arrays import Floats
from fedsurv_common.differential.accounting import Loss


@dataclass(frozen=True)
class Allowance:
    """Of a cohort's most exposed patient. A lifetime's allowance is 1."""

    read_back: float  # The largest correlation at which her profile could be read back so far.
    left: float
    left_after_study: float  # At least, once one more approval is used up.
    loss: Loss  # The most that one of them has lost in private studies.
    outcome_guess: float  # The largest correlation at which clinical answers give one of their outcomes.


@dataclass(frozen=True)
class Changes:
    """How a cohort differs from the earlier one that it shares most patients with."""

    earlier_name: str
    added: int
    removed: int
    other_outcome: int


def allowances(site: SiteFolder, policy: Policy) -> dict[str, Allowance]:
    """For each cohort as it was in its last studies. No patient's file is opened."""
    ledger = Ledger(site.path)
    accounts = Accounts(ledger, site.keys.noise)
    found = {name: _of_unknown_patients(accounts, policy, ledger.gap()) for name in site.cohorts}
    for name, by_endpoint in ledger.last_cohorts().items():
        patients = np.frombuffer(b"".join(by_endpoint.values()), dtype=RECORD)["patient"]
        found[name] = _allowance(accounts, patients, policy, ledger.gap())
    return found


def outlook(
    site: SiteFolder, policy: Policy, members: Members, endpoint: str
) -> tuple[Allowance, Changes | None]:
    """For the cohort as it is now. There are no changes if it shares no patient with an earlier one."""
    ledger = Ledger(site.path)
    accounts = Accounts(ledger, site.keys.noise)  # This copy is never committed.
    roll = accounts.enrol(members, endpoint, site.cohorts)
    now = dict(accounts.records_of(members, roll.patients).tolist())

    changes = None
    closest = 0, False  # The patients in common, and then whether the name is the same.
    for name, by_endpoint in ledger.last_cohorts().items():
        stored = by_endpoint.get(endpoint) or list(by_endpoint.values())[-1]
        then = dict(np.frombuffer(stored, RECORD).tolist())
        shared = now.keys() & then.keys()
        if (closeness := (len(shared), name == members.cohort)) > closest:
            other_outcome = sum(now[patient] != then[patient] for patient in shared)
            changes = Changes(name, len(now) - len(shared), len(then) - len(shared), other_outcome)
            closest = closeness
    return _allowance(accounts, roll.patients, policy, roll.gap), changes


def _of_unknown_patients(accounts: Accounts, policy: Policy, gap: bytes) -> Allowance:
    """For a cohort that the ledger has not seen. It may have been in releases that were lost."""
    newcomer = len(accounts.exposure.of_patients)
    accounts.exposure = accounts.exposure.with_patients(newcomer + 1)
    return _allowance(accounts, np.array([newcomer]), policy, gap)


def _allowance(accounts: Accounts, patients: np.ndarray, policy: Policy, gap: bytes) -> Allowance:
    def share_left(exposures: Floats) -> float:
        left = max(policy.exposure_limit - float(exposures.max()), 0)
        return left / (policy.exposure_limit - EXPOSURE_AT_FIRST)

    exposures = accounts.exposure.of_patients[patients]
    after = exposures + accounts.allowance(patients, gap, policy.exposure_limit)[patients]
    return Allowance(
        float(np.sqrt(exposures.max())),
        share_left(exposures),
        share_left(after),
        accounts.losses.largest_among(patients),
        float(np.sqrt(accounts.outcomes.exposures(int(patients.max()) + 1)[patients].max())),
    )
