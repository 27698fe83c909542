"""`fedsurv site backup` and `restore`: one ZIP file with all of a site but its cohorts."""

import json
import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from contextlib import closing
from pathlib import Path

from fedsurv_client.folder import APPLICATION, INVITATION, POLICY, SECRET, SETTINGS, SiteFolder
from fedsurv_client.node import presence
from fedsurv_client.node.trust import PINNED_KEY
from fedsurv_client.privacy.audit import HEAD, LOG, AuditLog
from fedsurv_client.privacy.continuity import HOME, Continuity
from fedsurv_client.privacy.ledger import LEDGER, Ledger
from fedsurv_client.privacy.recovery import SET_ASIDE
from fedsurv_client.received import RESULTS
from fedsurv_common.errors import FedsurvError
from fedsurv_common.storage import write_atomically

_MANIFEST = "backup.json"
_FORMAT = 1
_PATTERNS = (
    SETTINGS,
    INVITATION,
    APPLICATION,
    POLICY,
    SECRET,
    PINNED_KEY,
    f"{SET_ASIDE}*",
    f"{RESULTS}/*/*/*",
)


def back_up(site: SiteFolder, out: Path) -> None:
    """The site may be running. Raises BrokenRecords, so that a bad copy never replaces a good one."""
    Continuity(site).check()
    with tempfile.TemporaryDirectory(prefix=".backup-", dir=out.parent) as name:
        draft = Path(name)
        # While the log is locked no request can begin, so the two agree. Compressing waits until afterwards.
        with AuditLog(site.path).lock, Ledger(site.path).transaction() as ledger:
            with closing(sqlite3.connect(draft / LEDGER)) as copy:
                ledger.backup(copy)
            for file in (LOG, HEAD):
                if (site.path / file).exists():
                    shutil.copyfile(site.path / file, draft / file)
        files = {path.name: path for path in draft.iterdir()}
        for pattern in _PATTERNS:
            files |= {path.relative_to(site.path).as_posix(): path for path in site.path.glob(pattern)}
        with zipfile.ZipFile(draft / "zip", "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            archive.writestr(_MANIFEST, json.dumps({"format": _FORMAT, "site": site.name}))
            for member, path in files.items():
                archive.write(path, member)
        write_atomically(out, (draft / "zip").read_bytes(), private=True)


def restore(backup: Path, folder: Path) -> list[str]:
    """Bring back each file that the folder lacks, and name them. The site then needs a recovery.

    Records that are still there stay, as they are the newer. Only a ledger that was made afresh gives way.
    """
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with presence.claim(folder), tempfile.TemporaryDirectory(prefix=".restore-", dir=folder) as name:
        draft = Path(name)
        _unpack(backup, draft)
        if (folder / SECRET).exists() and (folder / SECRET).read_bytes() != (draft / SECRET).read_bytes():
            raise FedsurvError(f"{folder} holds another site than the backup. Name a new folder with --dir.")
        files = [path for pattern in _PATTERNS for path in draft.glob(pattern)]
        files = [path for path in files if not (folder / path.relative_to(draft)).exists()]
        if not any((folder / file).exists() for file in (LOG, HEAD)):
            files += [draft / file for file in (LOG, HEAD) if (draft / file).exists()]
        if not _has_ledger_in_use(folder):
            files.append(draft / LEDGER)
        if files:
            write_atomically(folder / HOME, "restored")  # From here on, the site counts as a copy.
        for path in files:
            target = folder / path.relative_to(draft)
            target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_atomically(target, path.read_bytes(), private=True)
        return [path.relative_to(draft).as_posix() for path in files]


def _has_ledger_in_use(folder: Path) -> bool:
    try:
        ledger = Ledger(folder)
        return bool(ledger.revision() or ledger.gap())
    except OSError:
        return False


def _unpack(backup: Path, draft: Path) -> None:
    try:
        with zipfile.ZipFile(backup) as archive:
            if json.loads(archive.read(_MANIFEST))["format"] != _FORMAT:
                raise FedsurvError(f"{backup} comes from a newer fedsurv. Upgrade this one.")
            for needed in (SECRET, SETTINGS, LEDGER):
                archive.getinfo(needed)
            archive.extractall(draft)
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
        raise FedsurvError(
            f"{backup} is damaged, or is not from `fedsurv site backup`. Try an earlier one."
        ) from error
