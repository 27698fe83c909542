"""What a site remembers across restarts: approvals, runs, budgets and its patients' accounts."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from fedsurv_client.privacy.proposal import Approval, Decision, Proposal
from fedsurv_common.errors import FedsurvError
from fedsurv_common.questions import KINDS
from fedsurv_common.refusals import require
from fedsurv_common.wire import fedsurv_pb2 as pb

LEDGER = "ledger.sqlite"
SITE = "site"  # Stands in for a run, for facts about the whole site.
NOTE_GAP = f"REPLACE INTO facts VALUES ('{SITE}', 'gap', randomblob(16))"

# Each brings a ledger from the format before it to the next. A new ledger takes them all.
_MIGRATIONS = (
    (
        "CREATE TABLE studies (hash TEXT PRIMARY KEY, study TEXT NOT NULL, standing TEXT NOT NULL)",
        "CREATE TABLE facts (run TEXT, name TEXT, value BLOB NOT NULL, PRIMARY KEY (run, name))",
        "CREATE TABLE spending (cohort TEXT, question BLOB, vectors INTEGER, PRIMARY KEY (cohort, question))",
    ),
    (
        "ALTER TABLE studies ADD COLUMN approver TEXT",
        "ALTER TABLE studies ADD COLUMN last_day TEXT",
        "UPDATE studies SET approver = 'not recorded', last_day = date('now', 'localtime', '+90 days') "
        "WHERE standing = 'approved'",
        "CREATE TABLE patients (place INTEGER PRIMARY KEY, digest BLOB, sketch BLOB, records BLOB, gap BLOB)",
        "CREATE TABLE exposure (factor BLOB)",
        "CREATE TABLE releases (digest BLOB PRIMARY KEY, variance REAL, blurred BLOB) WITHOUT ROWID",
        "CREATE TABLE cohorts (name TEXT, endpoint TEXT, records BLOB, PRIMARY KEY (name, endpoint))",
        "CREATE TABLE totals (cohort TEXT PRIMARY KEY, vectors INTEGER)",
        "CREATE TABLE private_charges (study TEXT, cohort TEXT, data BLOB, patients BLOB, trusting REAL, "
        "alone REAL, may_be_known INTEGER)",
        "CREATE TABLE private_answers (study TEXT, cohort TEXT, step TEXT, question BLOB, answer BLOB, "
        "PRIMARY KEY (study, cohort, step))",
        "CREATE TABLE unprotected (patients BLOB PRIMARY KEY)",
        "INSERT INTO totals SELECT cohort, SUM(vectors) FROM spending GROUP BY cohort",
        # Format 1 did not record whose data its runs released.
        f"INSERT INTO facts SELECT '{SITE}', 'gap', randomblob(16) FROM facts WHERE name LIKE 'data of %' "
        "LIMIT 1",
        "INSERT INTO facts SELECT 'approval of ' || hash, 'kinds', "
        """CAST('["propose", "universe", "screen", "cox_screen", "gradients", "held_out", "evaluate"]' """
        "AS BLOB) FROM studies WHERE standing = 'approved'",
    ),
)


@dataclass(frozen=True)
class Charge:
    cohort: str
    question: bytes  # A digest. A question that is asked again of the same data is charged once.
    vectors: int


def approval_of(study_hash: str) -> str:
    """Stands in for a run, for facts that hold in all runs of a study until the site decides on it anew."""
    return f"approval of {study_hash}"


class Ledger:
    """A site's SQLite database. A fact in it is a value under a name, for one run, approval or the site."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / LEDGER
        self._open: sqlite3.Connection | None = None
        if self.select("PRAGMA user_version")[0][0] != len(_MIGRATIONS):
            self._migrate()

    def proposals(self) -> list[Proposal]:
        return self._select_proposals("ORDER BY rowid")

    def proposal(self, study_hash: str) -> Proposal | None:
        return next(iter(self._select_proposals("WHERE hash = ?", study_hash)), None)

    def approved_among(self, study_hashes: Iterable[str]) -> list[str]:
        query = "SELECT hash FROM json_each(?) JOIN studies ON hash = value WHERE standing = 'approved'"
        return [hashed for (hashed,) in self.select(query, json.dumps(list(study_hashes)))]

    def receive(self, proposal: Proposal) -> None:
        with self.transaction() as database:
            statement = "INSERT OR IGNORE INTO studies (hash, study, standing) VALUES (?, ?, 'pending')"
            database.execute(statement, (proposal.hash, proposal.text))

    def approve(self, study_hash: str, approval: Approval, data: Mapping[str, bytes]) -> None:
        """`data` holds the digest of each cohort's. One that it lacks is settled by the first request."""
        with self.transaction() as database:
            self._decide(database, study_hash, "approved", approval)
            facts = {f"data of {name}": digest for name, digest in data.items()}
            facts["kinds"] = json.dumps(list(KINDS)).encode()
            for name, value in facts.items():
                database.execute("INSERT INTO facts VALUES (?, ?, ?)", (approval_of(study_hash), name, value))

    def withdraw(self, study_hash: str, decision: Decision) -> None:
        with self.transaction() as database:
            self._decide(database, study_hash, decision, None)

    def fact(self, run: str, name: str) -> bytes | None:
        rows = self.select("SELECT value FROM facts WHERE run = ? AND name = ?", run, name)
        return bytes(rows[0][0]) if rows else None

    def set_once(self, run: str, name: str, value: bytes) -> bool:
        """Store a fact unless it exists. Returns whether the stored value is this one."""
        if (earlier := self.fact(run, name)) is not None:
            return earlier == value
        with self.transaction() as database:
            database.execute("INSERT OR IGNORE INTO facts VALUES (?, ?, ?)", (run, name, value))
            settled = database.execute("SELECT value FROM facts WHERE run = ? AND name = ?", (run, name))
            return bool(settled.fetchone()[0] == value)

    def replace_facts(self, run: str, facts: Mapping[str, bytes]) -> None:
        with self.transaction() as database:
            database.executemany(
                "REPLACE INTO facts VALUES (?, ?, ?)", [(run, *each) for each in facts.items()]
            )

    def gap(self) -> bytes:
        """Not empty if the site made releases that its accounts lack. It names the last such gap."""
        return self.fact(SITE, "gap") or b""

    def revision(self) -> int:
        """How many replies have been charged. The audit log holds it too, so a ledger set back shows."""
        return int(self.fact(SITE, "revision") or 0)

    def last_cohorts(self) -> dict[str, dict[str, bytes]]:
        """By name and endpoint, the records that each cohort had in its last study."""
        cohorts: dict[str, dict[str, bytes]] = {}
        for name, endpoint, records in self.select("SELECT * FROM cohorts ORDER BY rowid"):
            cohorts.setdefault(name, {})[endpoint] = records
        return cohorts

    def spent(self) -> dict[str, int]:
        return dict(self.select("SELECT cohort, vectors FROM totals"))

    def spent_under_approval(self, study_hash: str, cohort: str) -> int:
        return int(self.fact(approval_of(study_hash), f"vectors of {cohort}") or 0)

    def spend(
        self, database: sqlite3.Connection, study_hash: str, charges: Sequence[Charge], budget: int
    ) -> int:
        """Charge the cohorts' budgets, within the caller's transaction. Returns the new revision."""
        revision = self.revision() + 1
        new: Counter[str] = Counter()
        for charge in charges:
            if not charge.vectors:
                continue
            row = charge.cohort, charge.question, charge.vectors
            inserted = database.execute("INSERT OR IGNORE INTO spending VALUES (?, ?, ?)", row)
            if inserted.rowcount:  # A question that was answered before is free.
                new[charge.cohort] += charge.vectors
        for cohort, vectors in new.items():
            total = self.spent().get(cohort, 0) + vectors
            require(
                total <= budget, pb.BUDGET_EXHAUSTED, f"{cohort} would reach {total:,} of {budget:,} vectors"
            )
            database.execute("REPLACE INTO totals VALUES (?, ?)", (cohort, total))
            approved = b"%d" % (self.spent_under_approval(study_hash, cohort) + vectors)
            database.execute(
                "REPLACE INTO facts VALUES (?, ?, ?)",
                (approval_of(study_hash), f"vectors of {cohort}", approved),
            )
        database.execute("REPLACE INTO facts VALUES (?, 'revision', ?)", (SITE, b"%d" % revision))
        return revision

    def raise_to(self, database: sqlite3.Connection, revision: int, spent: Mapping[str, int]) -> None:
        """Set the revision and the totals that a recovery found, within the caller's transaction."""
        database.executemany("REPLACE INTO totals VALUES (?, ?)", spent.items())
        database.execute("REPLACE INTO facts VALUES (?, 'revision', ?)", (SITE, b"%d" % revision))

    def select(self, query: str, *values: str | bytes) -> list[Any]:
        with self.connected() as database:
            return database.execute(query, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self.connected() as database, database:
            yield database

    @contextmanager
    def connected(self) -> Iterator[sqlite3.Connection]:
        """Calls within share one connection. It is kept no longer, so that a file that was replaced shows."""
        try:
            if self._open is not None:
                yield self._open
                return
            with closing(sqlite3.connect(self._path, timeout=30)) as self._open:
                try:
                    # Unlike FULL, this syncs the folder too once the journal is gone, which is the commit.
                    self._open.execute("PRAGMA synchronous = EXTRA")
                    yield self._open
                finally:
                    self._open = None
        except sqlite3.DatabaseError as error:
            raise OSError(f"cannot use {self._path}: {error}") from error

    def _migrate(self) -> None:
        with self.transaction() as database:
            database.execute("BEGIN IMMEDIATE")  # Another process may be doing the same.
            (stored_format,) = database.execute("PRAGMA user_version").fetchone()
            if stored_format > len(_MIGRATIONS):
                raise FedsurvError(f"{self._path} comes from a newer fedsurv. Upgrade this one.")
            for statements in _MIGRATIONS[stored_format:]:
                for statement in statements:
                    database.execute(statement)
            database.execute(f"PRAGMA user_version = {len(_MIGRATIONS)}")
        self._path.chmod(0o600)

    def _decide(
        self, database: sqlite3.Connection, study_hash: str, decision: Decision, approval: Approval | None
    ) -> None:
        terms = (approval.approver, approval.last_day.isoformat()) if approval else (None, None)
        statement = "UPDATE studies SET standing = ?, approver = ?, last_day = ? WHERE hash = ?"
        database.execute(statement, (decision, *terms, study_hash))
        database.execute("DELETE FROM facts WHERE run = ?", (approval_of(study_hash),))

    def _select_proposals(self, clause: str, *values: str) -> list[Proposal]:
        rows = self.select(f"SELECT hash, study, standing, approver, last_day FROM studies {clause}", *values)
        return [
            Proposal(hashed, text, decision, Approval(approver, date.fromisoformat(day)) if day else None)
            for hashed, text, decision, approver, day in rows
        ]
