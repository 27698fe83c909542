"""The site's audit log: one JSON line for each event, each holding the hash of the line before."""

import hashlib
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO

from filelock import FileLock

from fedsurv_common.errors import FedsurvError
from fedsurv_common.storage import write_atomically

LOG = "audit.jsonl"
HEAD = "audit.head"
RECOVERY_ADVICE = "The site sends nothing until `fedsurv site recover` has put that on record."

_FORMAT = 1
_PIECE_BYTES = 2**18

Entry = dict[str, Any]


class BrokenRecords(FedsurvError, OSError):
    """The site's records cannot be trusted. Like a full disk, this lets nothing leave."""

    def __init__(self, finding: str) -> None:
        super().__init__(f"{finding} {RECOVERY_ADVICE}")
        self.finding = finding


@dataclass(frozen=True)
class Position:
    """One line of the log: its number, its hash, and the bytes at which it starts and ends."""

    number: int = 0
    hash: str = "0" * 64
    start: int = 0
    end: int = 0

    def after(self, line: bytes) -> "Position":
        return Position(self.number + 1, _hash(line), self.end, self.end + len(line))


class AuditLog:
    """audit.head records how far the log reached, so that a log cut short is noticed too."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / LOG
        self.lock = FileLock(folder / "audit.lock")
        self._head = folder / HEAD

    def append(self, event: str, **details: object) -> None:
        """On disk when it returns. Raises OSError otherwise, and then nothing may be sent."""
        with self.lock, self.path.open("a+b") as log:
            if not log.tell() and not self._head.exists():
                self._write_head(Position())
            last = self._catch_up(log)
            time = datetime.now(UTC).isoformat(timespec="milliseconds")
            entry = {"format": _FORMAT, "number": last.number + 1, "time": time, "event": event}
            line = json.dumps(entry | details | {"previous": last.hash}).encode() + b"\n"
            log.write(line)
            log.flush()
            os.fsync(log.fileno())
            self._write_head(last.after(line))

    def verified(self) -> Iterator[tuple[Entry, str]]:
        """Each entry with its hash. Raises BrokenRecords at the first sign of a change."""
        return ((entry, position.hash) for entry, position in self.entries_after(Position()))

    def entries_after(self, position: Position) -> Iterator[tuple[Entry, Position]]:
        """As `verified`, for a reader that has come as far as `position` already."""
        head = self._read_head()
        for line in self._whole_lines(position.end):
            entry = _parse(line)
            previous = position.hash
            position = position.after(line)
            if entry.get("previous") != previous or entry.get("number") != position.number:
                raise BrokenRecords(f"{self.path} was changed: the chain breaks at line {position.number}.")
            if position.number == head.number and position.hash != head.hash:
                raise BrokenRecords(
                    f"{self.path} was changed: line {position.number} is not the one written."
                )
            yield entry, position
        if position.number < head.number:
            raise BrokenRecords(
                f"{self.path} was cut short: it has {position.number} of {head.number} lines."
            )

    def salvage(self) -> Iterator[Entry]:
        """Each line that can still be read, whether or not the chain holds."""
        return filter(None, map(_parse, self._whole_lines(0)))

    def holds(self, position: Position) -> bool:
        return _hash(next(self._whole_lines(position.start), b"")) == position.hash

    def pieces(self, start: int, end: int) -> Iterator[bytes]:
        """The bytes between these two places, as far as the log has them."""
        if self.path.exists():
            with self.path.open("rb") as log:
                log.seek(start)
                while piece := log.read(min(end - log.tell(), _PIECE_BYTES)):
                    yield piece

    def _whole_lines(self, start: int) -> Iterator[bytes]:
        if self.path.exists():
            with self.path.open("rb") as log:
                log.seek(start)
                yield from (line for line in log if line.endswith(b"\n"))

    def _catch_up(self, log: BinaryIO) -> Position:
        """After a crash or a full disk, the log may hold a line beyond its head, or part of one."""
        position = self._read_head()
        if log.seek(0, os.SEEK_END) < position.end:
            raise BrokenRecords(f"{self.path} was cut short.")
        log.seek(position.end)
        for line in log.readlines():
            if line.endswith(b"\n"):
                position = position.after(line)
            else:
                log.truncate(position.end)  # No reply followed it.
        return position

    def _read_head(self) -> Position:
        """It is written before the first line, and never made anew: that would hide a cut."""
        has_begun = self.path.exists() and self.path.stat().st_size > 0
        if not self._head.exists() and not has_begun:
            return Position()
        head = _parse(self._head.read_bytes()) if self._head.exists() else {}
        if isinstance(head.get("format"), int) and head["format"] > _FORMAT:
            raise OSError(f"{self._head} comes from a newer fedsurv. Upgrade this one.")
        if [type(head.get(key)) for key in ("format", "number", "hash", "size")] != [int, int, str, int]:
            raise BrokenRecords(f"{self._head} is missing or damaged, so the log's end cannot be verified.")
        return Position(head["number"], head["hash"], end=head["size"])

    def _write_head(self, last: Position) -> None:
        head = {"format": _FORMAT, "number": last.number, "hash": last.hash, "size": last.end}
        write_atomically(self._head, json.dumps(head))


def _hash(line: bytes) -> str:
    return hashlib.sha256(line).hexdigest()


def _parse(line: bytes) -> Entry:
    try:
        entry = json.loads(line)
    except ValueError:
        return {}
    return entry if isinstance(entry, dict) else {}
