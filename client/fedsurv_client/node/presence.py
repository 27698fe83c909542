"""Marks in a site's folder that say whether its node runs, and when it last reached the coordinator."""

import time
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from fedsurv_common.errors import FedsurvError

Mark = Literal["last-contact", "last-alive", "last-relaying"]
"""An empty file, whose time of modification is all that it says. Only `site serve` writes the last."""

_SILENCE_SECONDS = 60


def claim(folder: Path) -> AbstractContextManager[object]:
    """The lock that lets only one process run a site, or replace its key or its files."""
    try:
        return FileLock(folder / "node.lock").acquire(timeout=1)
    except Timeout as error:
        raise FedsurvError(f"The site in {folder} is already running.") from error


def note(folder: Path, mark: Mark) -> None:
    with suppress(OSError):  # A full disk is no reason to hang up.
        (folder / mark).touch()


def forget(folder: Path, mark: Mark) -> None:
    with suppress(OSError):
        (folder / mark).unlink()


def seconds_since(folder: Path, mark: Mark) -> float | None:
    try:
        return time.time() - (folder / mark).stat().st_mtime
    except FileNotFoundError:
        return None


def is_recent(seconds: float | None) -> bool:
    return seconds is not None and seconds <= _SILENCE_SECONDS


def is_relaying(folder: Path) -> bool:
    """Whether `site serve` is running. The connection to the coordinator is then a stock SuperNode's."""
    return is_recent(seconds_since(folder, "last-relaying"))
