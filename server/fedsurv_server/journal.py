"""A study's checkpoint: the answers of each round so far.

A study is deterministic, and so are the sites. The same command therefore asks the same questions again,
finds their answers here, and goes on where it stopped.
"""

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


class Journal:
    def __init__(self, folder: Path) -> None:
        self._folder, self._header = folder, folder / "run.json"
        header = json.loads(self._header.read_bytes()) if self._header.exists() else {}
        if header.get("format", _FORMAT) != _FORMAT:
            raise FedsurvError(f"{folder} comes from a newer fedsurv. Upgrade this one.")
        self.run: str = header.get("run") or secrets.token_hex(16)

    def recall(self, questions: bytes) -> bytes | None:
        path = self._folder / questions.hex()
        return path.read_bytes() if path.exists() else None

    def record(self, questions: bytes, answers: bytes) -> None:
        """`questions` is a digest. The answers are confidential to the consortium."""
        if not self._header.exists():
            self._folder.mkdir(mode=0o700, exist_ok=True)
            write_atomically(self._header, json.dumps({"format": _FORMAT, "run": self.run}))
        write_atomically(self._folder / questions.hex(), answers, private=True)

    def discard(self) -> None:
        if self._folder.exists():
            for record in set(self._folder.iterdir()) - {self._header}:
                record.unlink()
            shutil.rmtree(self._folder)


@contextmanager
def open_journal(federation: Path, name: str) -> Iterator[Journal]:
    """Kept if the study is interrupted, and discarded once it has finished."""
    studies = federation / "studies"
    studies.mkdir(exist_ok=True)
    try:
        lock = FileLock(studies / f"{name}.lock").acquire(blocking=False)
    except Timeout as error:
        raise FedsurvError("The same study is running already, with the same output. Wait for it.") from error
    with lock:
        journal = Journal(studies / name)
        yield journal
        journal.discard()
