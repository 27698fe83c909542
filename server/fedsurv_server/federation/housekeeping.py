"""Removes what old studies left in the coordinator's folder. A checkpoint holds confidential answers."""

import logging
import shutil
import time
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from fedsurv_server.federation.coordinator_folder import CoordinatorFolder
from fedsurv_server.federation.outbox import OUTBOX

log = logging.getLogger(__name__)

KEEP_DAYS = 90
_DAY = 86400


def remove_old_studies(folder: CoordinatorFolder, keep_days: float) -> None:
    """Each study has a lock, and while it is unfinished a checkpoint with the same name."""
    studies = folder.path / "studies"
    for name in {path.name.removesuffix(".lock") for path in studies.glob("*")}:
        checkpoint = studies / name
        lock = studies / f"{name}.lock"
        days_kept = keep_days if checkpoint.exists() else 1  # A finished study leaves only its lock.
        if _days_unused(checkpoint, lock) <= days_kept:
            continue
        with suppress(Timeout), FileLock(lock).acquire(blocking=False):
            if checkpoint.exists():
                shutil.rmtree(checkpoint)
                log.info(
                    "Removed the checkpoint %s, which no study has used for %g days.",
                    name,
                    keep_days,
                    extra={"event": "checkpoint_removed"},
                )
            lock.unlink()
    for result in (folder.path / OUTBOX).glob("*/*"):  # For a site that never came back.
        if _days_unused(result) > keep_days:
            result.unlink()


def _days_unused(*paths: Path) -> float:
    last_used = max((path.stat().st_mtime for path in paths if path.exists()), default=time.time())
    return (time.time() - last_used) / _DAY
