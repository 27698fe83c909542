"""The site's audit log: one JSON line for each event, each holding the hash of the line before."""

import hashlib
import json
import os
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO

from filelock import FileLock

from fedsurv_common.errors import FedsurvError
from fedsurv_common.storage import write_atomically

_FORMAT = 1
_NO_HASH = "0" * 64

Entry = dict[str, Any]


class AuditLog:
    """audit.head records how far the log reached, so that a log cut short is noticed too."""

    def __init__(self, folder: Path) -> None:
        self.path, self._head = folder / "audit.jsonl", folder / "audit.head"
        self._lock = FileLock(folder / "audit.lock")

    def append(self, event: str, **details: object) -> None:
        """On disk when it returns. Raises OSError otherwise, and then nothing may be sent."""
        with self._lock, self.path.open("a+b") as log:
            if not log.tell() and not self._head.exists():
                self._write_head(0, _NO_HASH, 0)
            number, previous = self._catch_up(log)
            time = datetime.now(UTC).isoformat(timespec="milliseconds")
            entry = {"format": _FORMAT, "number": number + 1, "time": time, "event": event}
            line = json.dumps(entry | details | {"previous": previous}).encode() + b"\n"
            log.write(line)
            log.flush()
            os.fsync(log.fileno())
            self._write_head(number + 1, _hash(line), log.tell())

    def verified(self) -> Iterator[tuple[Entry, str]]:
        """Each entry with its hash. Raises FedsurvError at the first sign of a change."""
        head, number, previous = self._read_head(), 0, _NO_HASH
        for number, line in enumerate(self._whole_lines(), start=1):
            entry = _parse(line)
            if entry.get("previous") != previous or entry.get("number") != number:
                raise FedsurvError(f"{self.path} was changed: the chain breaks at line {number}.")
            previous = _hash(line)
            if number == head["number"] and previous != head["hash"]:
                raise FedsurvError(f"{self.path} was changed: line {number} is not the one written.")
            yield entry, previous
        if number < head["number"]:
            raise FedsurvError(f"{self.path} was cut short: it has {number} of {head['number']} lines.")

    def _whole_lines(self) -> Iterator[bytes]:
        if self.path.exists():
            with self.path.open("rb") as log:
                yield from (line for line in log if line.endswith(b"\n"))

    def _catch_up(self, log: BinaryIO) -> tuple[int, str]:
        """After a crash or a full disk, the log may hold a line beyond its head, or part of one."""
        head = self._read_head()
        number, previous = head["number"], head["hash"]
        log.seek(head["size"])
        for line in log.readlines():
            if line.endswith(b"\n"):
                number, previous = number + 1, _hash(line)
            else:
                log.truncate(log.tell() - len(line))  # No reply followed it.
        return number, previous

    def _read_head(self) -> Entry:
        """It is written before the first line, and never made anew: that would hide a cut."""
        begun = self.path.exists() and self.path.stat().st_size > 0
        if not self._head.exists() and not begun:
            return {"number": 0, "hash": _NO_HASH, "size": 0}
        head = _parse(self._head.read_bytes()) if self._head.exists() else {}
        if head.get("format") != _FORMAT or not {"number", "hash", "size"} <= set(head):
            raise OSError(
                f"{self._head} is missing, damaged or from a newer fedsurv, so the log's end cannot be "
                f"verified. Restore it, or move it and {self.path.name} elsewhere to begin a new log."
            )
        return head

    def _write_head(self, number: int, last_hash: str, size: int) -> None:
        head = {"format": _FORMAT, "number": number, "hash": last_hash, "size": size}
        write_atomically(self._head, json.dumps(head))


def _hash(line: bytes) -> str:
    return hashlib.sha256(line).hexdigest()


def _parse(line: bytes) -> Entry:
    try:
        entry = json.loads(line)
    except ValueError:
        return {}
    return entry if isinstance(entry, dict) else {}
