"""Marks in a site's folder that say whether its node runs, and when it last reached the coordinator."""

import time
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from fedsurv_common.errors import FedsurvError

_CONTACT = "last-contact"


def claim(folder: Path) -> AbstractContextManager[object]:
    try:
        return FileLock(folder / "node.lock").acquire(timeout=1)
    except Timeout as error:
        raise FedsurvError(f"The site in {folder} is already running.") from error


def note_contact(folder: Path) -> None:
    with suppress(OSError):  # A full disk is no reason to hang up.
        (folder / _CONTACT).touch()


def forget_contact(folder: Path) -> None:
    with suppress(OSError):
        (folder / _CONTACT).unlink()


def seconds_since_contact(folder: Path) -> float | None:
    try:
        return time.time() - (folder / _CONTACT).stat().st_mtime
    except FileNotFoundError:
        return None
