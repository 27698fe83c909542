"""Each patient's lifetime loss in private studies, and the noisy answers that it paid for.

A request changes this in memory. `commit` stores a charge and its answers together, before any reply leaves.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, replace
from datetime import UTC, datetime

import numpy as np

from fedsurv_client.privacy.ledger import SITE, Ledger
from fedsurv_client.privacy.policy import Policy
from fedsurv_common.arrays import Floats, Integers
from fedsurv_common.differential.accounting import Loss, epsilon_of
from fedsurv_common.differential.schedule import Step
from fedsurv_common.refusals import Refused, require
from fedsurv_common.wire import fedsurv_pb2 as pb

_EVERYONE = ""  # In place of a study: the accounts were lost, and anyone may have spent this much.
_CLOSED_UNTIL = "private studies closed until"


class DiscreetRefusal(Refused):
    """It turns on who the patients are. The approval is withdrawn, and the coordinator hears only that."""

    def __init__(self, detail: str) -> None:
        super().__init__(pb.AWAITING_APPROVAL, detail)


@dataclass(frozen=True)
class LossCharge:
    """What one study costs each patient of one cohort. It is charged whole, with the first noisy answer."""

    study: str
    cohort: str
    data: bytes  # Digests of the data and of the schedule. The study stays bound to both.
    patients: Integers  # Their places in the site's accounts.
    loss: Loss
    may_be_known: bool = False  # They took the place of others, and may be the same patients measured anew.
    proposed_at: datetime | None = None  # The plan's. It is not stored.


class PrivacyLosses:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._charges = [
            LossCharge(
                study, cohort, data, np.frombuffer(patients, "<i8"), Loss(trusting, alone), bool(known)
            )
            for study, cohort, data, patients, trusting, alone, known in ledger.select(
                "SELECT * FROM private_charges ORDER BY rowid"
            )
        ]
        self._stored_charges = len(self._charges)
        self._answers: dict[tuple[str, str, str], tuple[bytes, bytes]] = {}
        self._unprotected: set[bytes] = set()

    @property
    def has_uncommitted_changes(self) -> bool:
        return bool(self._answers or self._unprotected or self._charges[self._stored_charges :])

    @property
    def largest(self) -> Loss:
        """Of any patient of the site."""
        return Loss(*_losses(self._charges, 0).max(axis=0).tolist())

    def largest_among(self, patients: Integers, planned: Sequence[LossCharge] = ()) -> Loss:
        """So far, or once the planned study has been charged too."""
        charges = [*self._charges, *(charge for charge in planned if not self.is_charged(charge))]
        losses = _losses(charges, int(patients.max(initial=0)))
        return Loss(*losses[patients].max(axis=0, initial=0).tolist())

    def is_charged(self, charge: LossCharge) -> bool:
        return self._earlier(charge) is not None

    def charged_as(self, cohort: str) -> Integers:
        """All patients who were ever charged under this cohort's name."""
        return _charged_as(cohort, self._charges)

    def check(self, charge: LossCharge, policy: Policy, planned: Sequence[LossCharge] = ()) -> None:
        """Raises Refused unless the study is paid for already, or every patient can afford it.

        `planned` holds the study's charges to all of the site's cohorts, where those are at hand.
        """
        self._check_date(charge)
        if earlier := self._earlier(charge):
            require(
                earlier.data == charge.data,
                pb.STUDY_SPENT,
                f"the study began on other data of {charge.cohort}",
            )
            return
        lifetime = epsilon_of(policy.counted_rho(self.largest_among(charge.patients, planned or [charge])))
        if lifetime > policy.lifetime_epsilon:
            raise DiscreetRefusal(
                f"a patient of {charge.cohort} would reach ε = {lifetime:.2f}, past lifetime_epsilon"
            )
        in_study = epsilon_of(policy.counted_rho(self._largest_in_study(charge, planned or [charge])))
        if in_study > policy.max_epsilon:
            raise DiscreetRefusal(
                f"a patient of {charge.cohort} would lose ε = {in_study:.2f} in her cohorts, past max_epsilon"
            )

    def once(
        self, charge: LossCharge, policy: Policy, step: Step, question: bytes, draw: Callable[[], Integers]
    ) -> Integers:
        """A step has one question and one draw of noise for ever, whatever the run or the approval."""
        self.check(charge, policy)
        if not self.is_charged(charge):
            self._charges.append(charge)
        key = charge.study, charge.cohort, repr((step.statistic.value, step.label, step.group))
        query = "SELECT question, answer FROM private_answers WHERE study = ? AND cohort = ? AND step = ?"
        known = self._answers.get(key) or next(iter(self._ledger.select(query, *key)), None)
        if known is None:
            known = self._answers[key] = question, draw().astype("<i8").tobytes()
        require(known[0] == question, pb.STUDY_SPENT, f"another question for the step {key[2]}")
        return np.frombuffer(known[1], dtype="<i8")

    def note_unprotected(self, patients: Integers) -> None:
        """These patients are in a study without `epsilon`, so no ε bounds all that is known of them."""
        self._unprotected.add(np.sort(patients).astype("<i8").tobytes())

    def count_unprotected(self, patients: Integers) -> int:
        rows = self._ledger.select("SELECT patients FROM unprotected")
        return int(np.isin(patients, np.frombuffer(b"".join(row for (row,) in rows), dtype="<i8")).sum())

    def write_off(self, loss: Loss) -> None:
        """Take every patient, known or not, to have lost at least this much."""
        if loss.trusting:
            self._charges.append(LossCharge(_EVERYONE, "", b"", np.empty(0, dtype=np.int64), loss))

    def close_earlier_studies(self) -> None:
        """The site may have answered one and forgotten it. A second draw would wear the noise down."""
        with self._ledger.transaction() as database:
            now = datetime.now(UTC).isoformat().encode()
            database.execute("REPLACE INTO facts VALUES (?, ?, ?)", (SITE, _CLOSED_UNTIL, now))

    def commit(self, database: sqlite3.Connection) -> None:
        for charge in self._charges[self._stored_charges :]:
            patients = charge.patients.astype("<i8").tobytes()
            row = (
                charge.study,
                charge.cohort,
                charge.data,
                patients,
                *astuple(charge.loss),
                charge.may_be_known,
            )
            database.execute("INSERT INTO private_charges VALUES (?, ?, ?, ?, ?, ?, ?)", row)
        # Should another process have answered the same step meanwhile, the key fails this transaction.
        answers = [(*key, *known) for key, known in self._answers.items()]
        database.executemany("INSERT INTO private_answers VALUES (?, ?, ?, ?, ?)", answers)
        database.executemany(
            "INSERT OR IGNORE INTO unprotected VALUES (?)", [(row,) for row in self._unprotected]
        )
        self._stored_charges = len(self._charges)
        self._answers = {}
        self._unprotected = set()

    def _check_date(self, charge: LossCharge) -> None:
        """No site ever answers a study before its date. So one dated after a recovery is new to the site."""
        dated = charge.proposed_at
        is_future = dated is not None and dated > datetime.now(UTC)
        require(not is_future, pb.STUDY_SPENT, "the plan's `proposed_at` lies in the future")
        remedy = "Ask for a plan whose `proposed_at` is the present time"
        is_closed = self._ledger.fact(f"study {charge.study}", "closed") is not None  # By name, as stored.
        require(not is_closed, pb.STUDY_SPENT, f"the site lost its records during the study. {remedy}")
        if stored := self._ledger.fact(SITE, _CLOSED_UNTIL):
            until = datetime.fromisoformat(stored.decode())
            require(
                dated is not None and dated > until,
                pb.STUDY_SPENT,
                f"the site was restored at {until:%Y-%m-%d %H:%M:%S} UTC, and may have answered it. {remedy}",
            )

    def _largest_in_study(self, charge: LossCharge, planned: Sequence[LossCharge]) -> Loss:
        """What its study alone costs a patient of this charge. She may be in other cohorts of it too."""
        by_cohort = {
            each.cohort: replace(each, may_be_known=False)
            for each in (*planned, *self._charges)
            if each.study == charge.study
        }
        losses = _losses(list(by_cohort.values()), 0)
        return Loss(*losses[charge.patients].max(axis=0, initial=0).tolist())

    def _earlier(self, charge: LossCharge) -> LossCharge | None:
        same = (each for each in self._charges if (each.study, each.cohort) == (charge.study, charge.cohort))
        return next(same, None)


def _losses(charges: list[LossCharge], last_place: int) -> Floats:
    """Patients × the two fields of a Loss.

    Studies add up. A patient who is in two cohorts of one study moves its sums twice as far, so within a
    study it is the square roots of ρ that add up.
    """
    places = 1 + max([last_place, *(int(charge.patients.max(initial=0)) for charge in charges)])
    losses = np.zeros((places, 2))
    was_charged = np.zeros(places, dtype=bool)
    roots: dict[str, Floats] = defaultdict(lambda: np.zeros((places, 2)))
    namesakes = _namesakes(charges)
    for charge in charges:
        cost = np.array(astuple(charge.loss))
        if charge.study == _EVERYONE:
            losses = np.maximum(losses, cost)
            continue
        if charge.may_be_known:
            losses[charge.patients[~was_charged[charge.patients]]] = losses.max(axis=0)
        was_charged[charge.patients] = True
        payers = namesakes.get(charge.cohort, charge.patients)
        before = roots[charge.study][payers]
        roots[charge.study][payers] = before + np.sqrt(cost)
        losses[payers] += cost + 2 * before * np.sqrt(cost)
    return losses


def _charged_as(cohort: str, charges: list[LossCharge]) -> Integers:
    charged = [charge.patients for charge in charges if charge.cohort == cohort]
    return np.unique(np.concatenate([np.empty(0, dtype=np.int64), *charged]))


def _namesakes(charges: list[LossCharge]) -> dict[str, Integers]:
    """For each cohort that strangers took over, all who were ever charged under its name.

    One patient may hold two of those places, as when plans name her genes in two ways. So each pays for all.
    """
    return {
        name: _charged_as(name, charges)
        for name in {charge.cohort for charge in charges if charge.may_be_known}
    }
