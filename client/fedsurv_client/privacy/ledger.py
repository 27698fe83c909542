"""What a site remembers across restarts: approvals, runs and each cohort's budget."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fedsurv_client.privacy.proposal import Proposal, Standing
from fedsurv_common.errors import FedsurvError
from fedsurv_common.refusals import Refused
from fedsurv_common.wire import fedsurv_pb2 as pb

_FORMAT = 1
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS studies (hash TEXT PRIMARY KEY, study TEXT NOT NULL, standing TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS facts (run TEXT, name TEXT, value BLOB NOT NULL, PRIMARY KEY (run, name));
CREATE TABLE IF NOT EXISTS spending (
    cohort TEXT, question BLOB, vectors INTEGER, PRIMARY KEY (cohort, question)
);
PRAGMA user_version = {_FORMAT};
COMMIT;
"""


@dataclass(frozen=True)
class Charge:
    cohort: str
    question: bytes  # A digest. A question that is asked again is charged once.
    vectors: int


def approval_of(study_hash: str) -> str:
    """Stands in for a run, for facts that hold in all runs of a study until the site decides on it anew."""
    return f"approval of {study_hash}"


class Ledger:
    def __init__(self, folder: Path) -> None:
        self._path = folder / "ledger.sqlite"
        with self._transaction() as database:
            version = database.execute("PRAGMA user_version").fetchone()[0]
            if version > _FORMAT:
                raise FedsurvError(f"{self._path} comes from a newer fedsurv. Upgrade this one.")
            if not version:
                database.executescript(_SCHEMA)

    def proposals(self) -> list[Proposal]:
        return self._select_proposals("ORDER BY rowid")

    def proposal(self, study_hash: str) -> Proposal | None:
        return next(iter(self._select_proposals("WHERE hash = ?", study_hash)), None)

    def receive(self, proposal: Proposal) -> None:
        with self._transaction() as database:
            row = proposal.hash, proposal.text
            database.execute("INSERT OR IGNORE INTO studies VALUES (?, ?, 'pending')", row)

    def decide(self, study_hash: str, standing: Standing) -> None:
        with self._transaction() as database:
            database.execute("UPDATE studies SET standing = ? WHERE hash = ?", (standing, study_hash))
            database.execute("DELETE FROM facts WHERE run = ?", (approval_of(study_hash),))

    def fact(self, run: str, name: str) -> bytes | None:
        rows = self._select("SELECT value FROM facts WHERE run = ? AND name = ?", run, name)
        return bytes(rows[0][0]) if rows else None

    def settle(self, run: str, name: str, value: bytes) -> bool:
        """Fix something about a run for good. False if it was fixed otherwise before."""
        with self._transaction() as database:
            database.execute("INSERT OR IGNORE INTO facts VALUES (?, ?, ?)", (run, name, value))
        return self.fact(run, name) == value

    def spent(self) -> dict[str, int]:
        return dict(self._select("SELECT cohort, SUM(vectors) FROM spending GROUP BY cohort"))

    def spend(self, charges: Sequence[Charge], budget: int) -> None:
        """All of the charges, or none."""
        with self._transaction() as database:
            rows = [(charge.cohort, charge.question, charge.vectors) for charge in charges if charge.vectors]
            database.executemany("INSERT OR IGNORE INTO spending VALUES (?, ?, ?)", rows)
            for cohort in {cohort for cohort, _, _ in rows}:
                total = database.execute("SELECT SUM(vectors) FROM spending WHERE cohort = ?", (cohort,))
                if (needed := total.fetchone()[0]) > budget:
                    raise Refused(
                        pb.BUDGET_EXHAUSTED, f"{cohort} would reach {needed:,} of {budget:,} vectors"
                    )

    def _select_proposals(self, clause: str, *values: str) -> list[Proposal]:
        rows = self._select(f"SELECT hash, study, standing FROM studies {clause}", *values)
        return [Proposal(*row) for row in rows]

    def _select(self, query: str, *values: str) -> list[Any]:
        with self._transaction() as database:
            return database.execute(query, values).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._path, timeout=30)) as database, database:
                # Unlike FULL, this syncs the folder too once the journal is gone, which is the commit.
                database.execute("PRAGMA synchronous = EXTRA")
                yield database
        except sqlite3.DatabaseError as error:
            raise OSError(f"cannot use {self._path}: {error}") from error
