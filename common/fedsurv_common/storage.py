"""Writes files so that a crash or a full disk leaves the old contents or the new, never a part."""

import os
import secrets
from pathlib import Path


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
    finally:
        draft.unlink(missing_ok=True)
