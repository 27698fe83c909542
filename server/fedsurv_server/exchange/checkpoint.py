"""A study's checkpoint: the answers of each round so far.

A study is deterministic, and so are the sites. The same command therefore asks the same questions again,
finds their answers here, and goes on where it stopped.
"""

import hashlib
import json
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from fedsurv_common.errors import FedsurvError
from fedsurv_common.storage import write_atomically

_FORMAT = 1
_CHECKSUM_BYTES = 32


class Checkpoint:
    """A folder with a file for each round. `run` is the random name by which the sites know this run."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._header = folder / "run.json"
        try:
            header = json.loads(self._header.read_bytes()) if self._header.exists() else {}
        except ValueError as error:
            raise FedsurvError(f"{self._header} is damaged. Delete {folder} to start afresh.") from error
        if header.get("format", _FORMAT) != _FORMAT:
            raise FedsurvError(f"{folder} comes from a newer fedsurv. Upgrade this one.")
        self.run: str = header.get("run") or secrets.token_hex(16)

    def recall(self, questions: bytes) -> bytes | None:
        """The answers that were stored under this digest, or None if the round is yet to be asked."""
        path = self._folder / questions.hex()
        record = path.read_bytes() if path.exists() else b""
        checksum = record[:_CHECKSUM_BYTES]
        answers = record[_CHECKSUM_BYTES:]
        # A damaged record is asked for again. The sites answer alike, and charge nothing.
        return answers if checksum == self._checksum(answers) else None

    def record(self, questions: bytes, answers: bytes) -> None:
        """Store one round's answers under the digest of its `questions`. They are confidential."""
        if not self._header.exists():
            self._folder.mkdir(mode=0o700, exist_ok=True)
            write_atomically(self._header, json.dumps({"format": _FORMAT, "run": self.run}))
        write_atomically(self._folder / questions.hex(), self._checksum(answers) + answers, private=True)

    def discard(self) -> None:
        if self._folder.exists():
            for record in set(self._folder.iterdir()) - {self._header}:
                record.unlink()
            shutil.rmtree(self._folder)

    def _checksum(self, answers: bytes) -> bytes:
        """It covers the run's name, so that the answers of two runs never mix."""
        return hashlib.sha256(self.run.encode() + answers).digest()


@contextmanager
def open_checkpoint(federation: Path, name: str) -> Iterator[Checkpoint]:
    """Lock the checkpoint of this name. It stays if the study fails, and goes once that has finished."""
    studies = federation / "studies"
    studies.mkdir(exist_ok=True)
    try:
        lock = FileLock(studies / f"{name}.lock").acquire(blocking=False)
    except Timeout as error:
        raise FedsurvError("The same study is running already, with the same output. Wait for it.") from error
    with lock:
        checkpoint = Checkpoint(studies / name)
        yield checkpoint
        checkpoint.discard()
