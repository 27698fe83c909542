"""Writes files so that a crash or a full disk leaves the old contents or the new, never a part."""

import json
import os
import secrets
import shutil
import tempfile
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from fedsurv_common.errors import FedsurvError

_LISTING = ".fedsurv-result.json"


def write_atomically(path: Path, contents: bytes | str, *, private: bool = False) -> None:
    """Replace `path`. A private file is readable by its owner only, from its first byte on."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    mode = 0o600 if private else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(contents.encode() if isinstance(contents, str) else contents)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
        sync_folder(path.parent)
    except OSError as error:
        error.filename = str(path)  # A failed write names no file, and the draft's name would only puzzle.
        raise
    finally:
        draft.unlink(missing_ok=True)


def sync_folder(folder: Path) -> None:
    """A new name outlives a power cut only once its folder is on disk. Windows cannot sync a folder."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def require_free(folder: Path, overwrite: bool) -> None:
    """Fail before the work starts if its result could not be published in `folder`."""
    if folder.exists() and not folder.is_dir():
        raise FedsurvError(f"{folder} is a file. Name a folder for the result.")
    if not overwrite and folder.exists() and any(folder.iterdir()):
        raise FedsurvError(f"{folder} is not empty. Choose another folder, or pass --overwrite.")
    nearest = next(parent for parent in (folder.absolute() / "result").parents if parent.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise FedsurvError(f"Cannot write in {nearest}. Choose another folder for the result.")


def require_free_file(path: Path, overwrite: bool) -> None:
    """As `require_free`, for a result that is a single file."""
    if path.exists() and not (overwrite and path.is_file()):
        raise FedsurvError(f"{path} exists. Choose another file, or pass --overwrite.")


def publish(
    folder: Path, files: Mapping[str, bytes | str], *, overwrite: bool, private: Container[str] = ()
) -> None:
    """Write a result. Every file is on disk in full before the first one appears under its name.

    Overwriting also removes the rest of the earlier result, so that two never mix. Other files stay.
    Those named in `private` are readable by their owner only.
    """
    require_free(folder, overwrite)
    listing = folder / _LISTING
    earlier = set(json.loads(listing.read_bytes())["files"]) if listing.exists() else set()
    files = {**files, _LISTING: json.dumps({"format": 1, "files": sorted(files)})}
    created = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=folder) as drafts:
            for number, (name, contents) in enumerate(files.items()):
                write_atomically(Path(drafts, str(number)), contents, private=name in private)
            for number, name in enumerate(files):
                (folder / name).parent.mkdir(exist_ok=True)
                Path(drafts, str(number)).replace(folder / name)
        for changed in {(folder / name).parent for name in files} | ({folder.parent} if created else set()):
            sync_folder(changed)
    except BaseException:
        if created:
            shutil.rmtree(folder)
        raise
    for name in earlier - set(files):
        if (folder / name).resolve().is_relative_to(folder.resolve()):
            (folder / name).unlink(missing_ok=True)


@contextmanager
def new_private_folder(folder: Path, files: Iterable[str]) -> Iterator[None]:
    """Make a private folder for new `files`. A failure removes them, so that `init` can be run again."""
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)
    try:
        yield
    except BaseException:
        for name in files:
            (folder / name).unlink(missing_ok=True)
        raise


def storage_trouble(folder: Path) -> str | None:
    """Why no record can be written in this folder just now, or None if one can."""
    try:
        with tempfile.TemporaryFile(dir=folder) as trial:
            trial.write(bytes(2**16))
    except OSError as error:
        return f"No records can be kept in {folder}: {error.strerror}. Free some space, or make it writable."
    return None
