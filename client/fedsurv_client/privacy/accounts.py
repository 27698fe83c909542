"""A site's account of every patient who was ever in a study, kept in its ledger.

A request changes the account in memory. `commit` then stores all of it or none, before the reply is sent.
"""

import hashlib
import sqlite3
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from fedsurv_client.privacy.exposure import Cover, Exposure
from fedsurv_client.privacy.ledger import NOTE_GAP, SITE, Ledger, approval_of
from fedsurv_client.privacy.outcome_account import OutcomeAccount
from fedsurv_client.privacy.privacy_loss import LossCharge, PrivacyLosses
from fedsurv_client.privacy.proposal import Proposal
from fedsurv_client.privacy.recognition import SKETCH_LENGTH, Marks, Members, patients_secret, recognise
from fedsurv_common.arrays import Floats, Integers
from fedsurv_common.differential.schedule import schedule_of
from fedsurv_common.identity import derive_key

# The share of what is left of a patient's allowance that one approval may use.
FIRST_SHARE = 0.6
LATER_SHARE = 0.1

# One patient's place in the account, and a keyed digest of her time and status.
RECORD = np.dtype([("patient", "<i8"), ("outcome", "<u8")])
_BLURRED = np.dtype([("patient", "<i8"), ("part", "<f8")])


@dataclass(frozen=True)
class Roll:
    """A cohort's patients, as the account knows them."""

    patients: Integers  # Each one's place in the account.
    records: bytes  # A digest of who is in the cohort with which outcome.
    has_changed: bool  # Some were in an earlier study with other patients, or with other outcomes.
    gap: bytes  # Not empty if they may have been in releases that the account lacks. It names that gap.
    origin: bytes  # The records with which the earliest of them came. It outlasts updates and new names.


class Accounts:
    """Who was ever in a study here, and how far the releases so far expose each of them."""

    def __init__(self, ledger: Ledger, secret: bytes) -> None:
        self._ledger = ledger
        self._secret = patients_secret(secret)
        self._uncommitted: list[tuple[str, tuple[object, ...]]] = []
        self.losses = PrivacyLosses(ledger)
        self._covers: dict[bytes, Cover] = {}
        self._ceilings: dict[tuple[str, str], Floats] = {}
        with ledger.transaction() as database:
            patients = database.execute("SELECT digest, sketch, records, gap FROM patients ORDER BY place")
            digests, sketches, first_records, gaps = list(zip(*patients, strict=True)) or [()] * 4
            rows = [np.frombuffer(row) for (row,) in database.execute("SELECT factor FROM exposure")]
        self._known = Marks(digests, np.frombuffer(b"".join(sketches), "<f4").reshape(-1, SKETCH_LENGTH))
        self._first_records = list(first_records)
        self._gaps = list(gaps)
        self.outcomes = OutcomeAccount(ledger, derive_key(secret, b"outcomes"), self.key_of, self._gaps)
        factor = np.zeros((len(rows), len(digests)))
        for padded, row in zip(factor, rows, strict=True):
            padded[: len(row)] = row
        written_off = ledger.fact(SITE, "written off")
        self.exposure = Exposure(factor, None if written_off is None else np.frombuffer(written_off))
        self._stored_rows = len(rows)

    @property
    def has_uncommitted_changes(self) -> bool:
        return bool(self._uncommitted) or any(
            each.has_uncommitted_changes for each in (self.losses, self.outcomes)
        )

    def enrol(self, members: Members, endpoint: str, site_cohorts: Collection[str]) -> Roll:
        """Finds the cohort's patients in the account, and adds those who are new."""
        if not len(members.time):  # A private study takes even an empty cohort.
            return Roll(np.empty(0, dtype=np.int64), b"", False, b"", b"")
        marks = members.marks
        patients = recognise(marks, self._known)
        new = np.flatnonzero(patients < 0)
        patients[new] = len(self._known.digests) + np.arange(len(new))
        records = self.records_of(members, patients)
        digest = hashlib.sha256(records.tobytes()).digest()

        # Strangers under a name that was in use, or in place of one, may be old patients measured anew.
        earlier_names = set(self._ledger.last_cohorts())
        replaces_another = members.cohort in earlier_names or not earlier_names <= set(site_cohorts)
        gap = digest if replaces_another and 2 * len(new) > len(patients) else b""
        for row in new:
            values = int(patients[row]), marks.digests[row], marks.sketches[row].tobytes(), digest, gap
            self._uncommitted.append(("INSERT INTO patients VALUES (?, ?, ?, ?, ?)", values))
        if len(new):
            digests = self._known.digests + tuple(marks.digests[row] for row in new)
            self._known = Marks(digests, np.vstack([self._known.sketches, marks.sketches[new]]))
            self._first_records += [digest] * len(new)
            self._gaps += [gap] * len(new)
            self.exposure = self.exposure.with_patients(len(digests))
        last_seen = members.cohort, endpoint, records.tobytes()
        self._uncommitted.append(("INSERT OR REPLACE INTO cohorts VALUES (?, ?, ?)", last_seen))

        has_changed = any(self._first_records[patient] != digest for patient in patients)
        gaps = self._ledger.gap() + max(self._gaps[patient] for patient in patients)
        return Roll(patients, digest, has_changed, gaps, self._first_records[patients.min()])

    def records_of(self, members: Members, patients: Integers) -> np.ndarray:
        """Sorted by patient, so that the order of the cohort's rows does not matter."""
        outcomes = np.column_stack([patients, members.time, members.event])
        digests = (
            hashlib.blake2b(row.tobytes(), key=self._secret, digest_size=8).digest() for row in outcomes
        )
        records = np.empty(len(patients), dtype=RECORD)
        records["patient"] = patients
        records["outcome"] = np.frombuffer(b"".join(digests), dtype="<u8")
        return np.sort(records)

    def key_of(self, patient: int) -> bytes:
        """What her lasting noise, and her place in the order of holding back, are drawn from."""
        return self._known.digests[patient]

    def is_first(self, roll: Roll, family: str, occasion: bytes) -> bool:
        """Whether this is the first occasion on which such statistics of these records are asked for."""
        return self._ledger.set_once(f"records {roll.records.hex()}", family, occasion)

    def note_gap(self) -> None:
        self._uncommitted.append((NOTE_GAP, ()))

    def write_off(self, exposure: float) -> None:
        """Some releases are lost. They left no patient more exposed than this, so each now counts as that."""
        self.note_gap()
        self.exposure = self.exposure.raised_to(exposure)
        statement = "REPLACE INTO facts VALUES (?, 'written off', ?)"
        self._uncommitted.append((statement, (SITE, self.exposure.written_off.tobytes())))

    def loss_charge(self, proposal: Proposal, name: str, digest: bytes, roll: Roll) -> LossCharge:
        """What a private study would cost this cohort. It is not charged yet."""
        schedule = schedule_of(proposal.study)
        binding = digest + schedule.digest
        may_be_known = any(self._gaps[patient] for patient in roll.patients)
        dated = proposal.study.plan.proposed_at
        return LossCharge(
            proposal.hash, name, binding, roll.patients, schedule.loss(name), may_be_known, dated
        )

    def is_untouched(self, patients: Integers) -> bool:
        """Whether nothing was ever released of these patients' profiles."""
        return not self.exposure.factor[:, patients].any()

    def allowance(self, patients: Integers, gap: bytes, limit: float) -> Floats:
        """By how much a new approval for this cohort may raise each exposure, under a lifetime's `limit`.

        A newcomer to a cohort gets the later share too, since she stands out from its earlier releases.
        """
        shares = np.full(len(self.exposure.of_patients), LATER_SHARE)
        if self.is_untouched(patients) and not gap:
            shares[patients] = FIRST_SHARE
        return np.asarray(shares * np.maximum(limit - self.exposure.of_patients, 0))

    def room(self, study: str, cohort: str, roll: Roll, limit: float) -> Floats:
        """What is left of that allowance, for the releases of this cohort under this study's approval."""
        fact = approval_of(study), f"ceilings of {cohort}"
        ceilings = self.exposure.of_patients + self.allowance(roll.patients, roll.gap, limit)
        if fact not in self._ceilings and (stored := self._ledger.fact(*fact)) is not None:
            self._ceilings[fact] = np.frombuffer(stored)
        if fact not in self._ceilings:
            self._ceilings[fact] = ceilings
            self._uncommitted.append(("INSERT INTO facts VALUES (?, ?, ?)", (*fact, ceilings.tobytes())))
        ceilings[: len(self._ceilings[fact])] = self._ceilings[fact]
        return np.maximum(np.minimum(ceilings, limit) - self.exposure.of_patients, 0)

    def cover_of(self, release: bytes) -> Cover | None:
        """The noise that this release had, if it was made before."""
        if release in self._covers:
            return self._covers[release]
        rows = self._ledger.select("SELECT variance, blurred FROM releases WHERE digest = ?", release)
        if not rows:
            return None
        sparse = np.frombuffer(rows[0][1], dtype=_BLURRED)
        blurred = np.zeros(len(self._known.digests))
        blurred[sparse["patient"]] = sparse["part"]
        return Cover(rows[0][0], blurred)

    def charge(self, release: bytes, parts: Floats, cover: Cover) -> None:
        self.exposure.record(parts, cover)
        self._covers[release] = cover
        sparse = np.empty(np.count_nonzero(cover.blurred), dtype=_BLURRED)
        sparse["patient"] = np.flatnonzero(cover.blurred)
        sparse["part"] = cover.blurred[sparse["patient"]]
        self._uncommitted.append(
            ("INSERT INTO releases VALUES (?, ?, ?)", (release, cover.variance, sparse.tobytes()))
        )

    def commit(self, database: sqlite3.Connection) -> None:
        """If the transaction fails, this object is ahead of the ledger, and must be thrown away."""
        for statement, values in self._uncommitted:
            database.execute(statement, values)
        self.losses.commit(database)
        self.outcomes.commit(database)
        rows, patients = self.exposure.factor.shape
        if rows > 2 * patients:  # So that neither the file nor the work grows with the number of studies.
            self.exposure = self.exposure.compressed()
            database.execute("DELETE FROM exposure")
            self._stored_rows = 0
        new_rows = [(row.tobytes(),) for row in self.exposure.factor[self._stored_rows :]]
        database.executemany("INSERT INTO exposure VALUES (?)", new_rows)
        self._stored_rows += len(new_rows)
        self._uncommitted.clear()
        self._covers.clear()
        self._ceilings.clear()
