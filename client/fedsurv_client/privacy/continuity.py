"""Notices when a site's records are no longer the whole of its past: lost, cut, set back or copied.

The audit log vouches for the ledger, the ledger for the log, and the coordinator for both, by a bookmark.
"""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from fedsurv_client.folder import SiteFolder
from fedsurv_client.privacy.audit import AuditLog, BrokenRecords, Entry, Position
from fedsurv_client.privacy.bookmark import Bookmark, Spending
from fedsurv_client.privacy.ledger import LEDGER, Ledger
from fedsurv_common.storage import write_atomically

HOME = "home.json"
"""This file names its own inode, which a copy does not keep."""
FOREIGN_BOOKMARK = "foreign-bookmark"
"""This file keeps a bookmark that the records do not hold, so that a restart does not forget it."""


@dataclass
class LogSummary:
    """What the entries so far say that the ledger must hold."""

    spending: Spending = field(default_factory=Spending)
    unanswered: int = 0  # Requests since the last release. A crash may have charged each without a reply.
    has_first_release_replies: bool = False  # Those of release 0.1.0 name no revision.
    revoked: set[str] = field(default_factory=set)
    accepted: set[str] = field(default_factory=set)  # The lines of the bookmarks that a recovery took over.

    def add(self, entry: Entry) -> None:
        if "revision" in entry:
            told = Spending(
                revision=entry["revision"],
                vectors=entry["spent"],
                exposure=entry["exposure"],
                outcome_exposure=entry.get("outcome_exposure", 0.0),
                rho=entry["rho"],
            )
            self.spending = self.spending.at_least(told)
            self.unanswered = 0
        match entry["event"]:
            case "request":
                self.unanswered += 1
            case "release" if "revision" not in entry:
                self.has_first_release_replies = True
                self.unanswered = 0
            case "revocation":
                self.revoked.add(entry["study"])
            case "approval":
                self.revoked.discard(entry["study"])
            case "recovery":
                self.accepted.update(entry["accepted"])

    def holds(self, bookmark: Bookmark, log: AuditLog) -> bool:
        return bookmark.position.hash in self.accepted or log.holds(bookmark.position)

    def is_ahead_of(self, ledger: Ledger) -> bool:
        # Opening a ledger of release 0.1.0 notes a gap in it, so one without a gap was made afresh.
        return ledger.revision() < self.spending.revision or (
            self.has_first_release_replies and not ledger.gap()
        )

    def is_behind(self, ledger: Ledger) -> bool:
        return ledger.revision() > self.spending.revision + self.unanswered


class Continuity:
    """Reads the whole log once, and after that only what was added."""

    def __init__(self, site: SiteFolder) -> None:
        self.summary = LogSummary()
        self._site = site
        self._log = AuditLog(site.path)
        self._position = Position()
        self._file_as_read: tuple[int, ...] = ()
        self._bytes_as_read = hashlib.sha256()
        self._unreported: list[Entry] | None = None

    @property
    def entries(self) -> int:
        return self._position.number

    def check(self, sealed_bookmark: str = "") -> None:
        """Raises BrokenRecords, unless all is well. The bookmark is the one that the coordinator holds."""
        try:
            self._check_own_files()
        finally:  # A recovery needs the bookmark most when the files are at fault too.
            has_foreign_bookmark = self._keep_if_foreign(sealed_bookmark)
        if has_foreign_bookmark:
            raise BrokenRecords(
                "The coordinator has a reply from this site that these records lack. Either the folder was "
                "set back, or a copy of it has been running. Stop any copy for good."
            )

    def read_on(self) -> None:
        """Verify and take in the entries that were added to the log since the last reading."""
        self._read(reported=0)

    def bookmark(self) -> str:
        return Bookmark(position=self._position, spending=self.summary.spending).seal(self._site.keys)

    def take_news(self) -> list[Entry]:
        """The entries that were read since the last call. The first call has none."""
        news = self._unreported or []
        self._unreported = []
        return news

    def _check_own_files(self) -> None:
        if is_copy(self._site.path):
            raise BrokenRecords(f"{self._site.path} is a copy, or was restored. Stop the original for good.")
        if self._was_rewritten():
            earlier = self._position
            self._position = Position()
            self._bytes_as_read = hashlib.sha256()
            self.summary = LogSummary()
            self._read(reported=earlier.number if self._log.holds(earlier) else 0)
        with self._log.lock:  # So that a running site cannot move on between the two.
            self.read_on()
            self._check_ledger()

    def _was_rewritten(self) -> bool:
        """Each approval touches the log. Hashing what was read is much faster than verifying it anew."""
        if self._file_state() == self._file_as_read:
            return False
        bytes_now = hashlib.sha256()
        for piece in self._log.pieces(0, self._position.end):
            bytes_now.update(piece)
        return bytes_now.digest() != self._bytes_as_read.digest()

    def _read(self, reported: int) -> None:
        self._file_as_read = ()
        file_state = self._file_state()
        start = self._position.end
        for entry, position in self._log.entries_after(self._position):
            self.summary.add(entry)
            self._position = position
            if self._unreported is not None and position.number > reported:
                self._unreported.append(entry)
        for piece in self._log.pieces(start, self._position.end):
            self._bytes_as_read.update(piece)
        self._file_as_read = file_state

    def _file_state(self) -> tuple[int, ...]:
        if not self._log.path.exists():
            return (0,)
        file = self._log.path.stat()
        return file.st_ino, file.st_size, file.st_ctime_ns

    def _check_ledger(self) -> None:
        path = self._site.path / LEDGER
        summary = self.summary
        try:
            ledger = Ledger(self._site.path)
            with ledger.connected():
                is_ledger_behind = summary.is_ahead_of(ledger) or ledger.approved_among(summary.revoked)
                is_log_behind = summary.is_behind(ledger) or (
                    not self._position.number
                    and any(each.decision != "pending" for each in ledger.proposals())
                )
        except OSError as error:
            if is_damaged_database(error):
                raise BrokenRecords(f"{path} is damaged.") from error
            raise
        if is_ledger_behind:
            raise BrokenRecords(f"{path} was deleted or set back: the audit log holds what it lacks.")
        if is_log_behind:
            raise BrokenRecords(f"{self._log.path} was deleted or set back: the ledger holds what it lacks.")

    def _keep_if_foreign(self, sealed: str) -> bool:
        """Whether this bookmark, or one that was kept before, names a line that the log lacks."""
        kept = self._site.path / FOREIGN_BOOKMARK
        earlier = kept_bookmark(self._site.path)
        for candidate in (sealed, earlier):
            bookmark = Bookmark.unseal(candidate, self._site.keys)
            if bookmark is not None and not self.summary.holds(bookmark, self._log):
                if candidate != earlier:
                    write_atomically(kept, candidate)
                return True
        return False


def kept_bookmark(folder: Path) -> str:
    kept = folder / FOREIGN_BOOKMARK
    return kept.read_text(encoding="latin-1") if kept.exists() else ""


def is_damaged_database(error: OSError) -> bool:
    """Whether the ledger failed because it is damaged, and not because it is locked or the disk is full."""
    return getattr(error.__cause__, "sqlite_errorname", "") in (
        "SQLITE_CORRUPT",
        "SQLITE_NOTADB",
        "SQLITE_ERROR",
    )


def is_copy(folder: Path) -> bool:
    """False too for a folder of release 0.1.0 that has yet to run under this one."""
    home = folder / HOME
    return home.exists() and home.read_bytes() != _home_text(home.stat().st_ino)


def mark_as_original(folder: Path) -> None:
    draft = folder / f".{HOME}.new"
    with draft.open("wb") as file:
        file.write(_home_text(os.fstat(file.fileno()).st_ino))
        file.flush()
        os.fsync(file.fileno())
    draft.replace(folder / HOME)


def mark_as_original_if_new(folder: Path) -> None:
    with suppress(OSError):  # On a full disk, a later start does it.
        if not (folder / HOME).exists():
            mark_as_original(folder)


def _home_text(inode: int) -> bytes:
    return json.dumps({"format": 1, "inode": inode}).encode()
