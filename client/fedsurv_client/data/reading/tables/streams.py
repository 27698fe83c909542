"""Opens files, compressed or not, within the limits, and turns their faults into messages."""

import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from fedsurv_client.data.reading import limits
from fedsurv_common.errors import FedsurvError

_COMPRESSED = {".gz", ".bgz", ".bz2", ".xz", ".zst", ".zip"}
_ARROW_CODECS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\x28\xb5\x2f\xfd": "zstd"}
# Excel on Windows saves "CSV UTF-8", "Unicode Text", and any other text in the Windows code page.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252")
_BUFFER_BYTES = 1 << 18
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)


def format_suffix(path: Path) -> str:
    """The suffix before any of compression, in lower case: ".tsv" for "A.TSV.gz"."""
    return (path.with_suffix("") if path.suffix.lower() in _COMPRESSED else path).suffix.lower()


@contextmanager
def explained(path: Path, *faults: type[Exception]) -> Iterator[None]:
    """Tell the user why `path` cannot be read. `faults` adds a library's own exceptions."""
    if not path.is_file():
        raise FedsurvError(f"{path} is not a file. Check the path.")
    try:
        yield
    except UnicodeDecodeError as error:
        raise _not_text(path) from error
    except PermissionError as error:
        raise FedsurvError(f"Cannot read {path}: {error.strerror}.") from error
    except MemoryError:  # Arrow's is also an ArrowException, and would pass for damage.
        raise
    except (*_DAMAGE, *faults) as error:
        raise FedsurvError(
            f"Cannot read {path}: {error}. It may be damaged, cut short or in another format than its "
            "name says. Copy or export it again."
        ) from error


@contextmanager
def open_bytes(path: Path, buffer_size: int = _BUFFER_BYTES) -> Iterator[io.BufferedReader]:
    with explained(path), ExitStack() as stack:
        file = stack.enter_context(path.open("rb"))
        stream = stack.enter_context(_decompressed(path, file))
        yield io.BufferedReader(_Bounded(str(path), file, stream), buffer_size)


@contextmanager
def open_text(path: Path, start_bytes: int = _BUFFER_BYTES) -> Iterator[IO[str]]:
    """The first `start_bytes` show the encoding."""
    with open_bytes(path, start_bytes) as stream:
        start = stream.peek()
        is_plain = start.isascii() and b"\0" not in start
        yield io.TextIOWrapper(stream, "utf-8" if is_plain else _encoding(start, path))


def read_line(text: IO[str], path: Path) -> str:
    line = text.readline(limits.MAX_LINE_CHARACTERS)
    if len(line) == limits.MAX_LINE_CHARACTERS:
        raise FedsurvError(
            f"{path} has a line of over {limits.MAX_LINE_CHARACTERS:,} characters, which is the limit. "
            "Check that it is a table."
        )
    return line


def lines_of(text: IO[str], path: Path) -> Iterator[str]:
    source = str(path)
    count = 0
    while line := read_line(text, path):
        count += 1
        if count > limits.MAX_AXIS:
            limits.check_shape(source, count, 1)
        yield line


def _encoding(start: bytes, path: Path) -> str:
    import chardet  # It takes a tenth of a second to start, which most files need not pay.

    encoding = chardet.detect(start, max_bytes=len(start), include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise _not_text(path)
    return encoding


def _not_text(path: Path) -> FedsurvError:
    return FedsurvError(f'{path} is not UTF-8 text. Save it as UTF-8 ("CSV UTF-8" in Excel).')


def _decompressed(path: Path, file: io.BufferedReader) -> Any:
    # By content, as browsers unpack downloads and keep their names, and R's files have no such suffix.
    start = file.peek(6)
    for magic, codec in _ARROW_CODECS.items():
        if start.startswith(magic):
            return pa.CompressedInputStream(file, codec)
    if start.startswith(b"\xfd7zXZ"):
        return lzma.open(file)
    if start.startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(file)
        members = [m for m in archive.infolist() if not m.is_dir() and not m.filename.startswith("__MACOSX")]
        if len(members) != 1 or members[0].flag_bits & 1:
            raise FedsurvError(
                f"{path} is an archive of several files, or has a password. Unpack it first, or, if it is "
                "a workbook, end its name in .xlsx."
            )
        return archive.open(members[0])
    return file


class _Bounded(io.RawIOBase):
    """Stops as soon as the bytes that came out are too many for those that went in."""

    def __init__(self, name: str, file: IO[bytes], stream: Any) -> None:
        self._name = name
        self._file = file
        self._stream = stream
        self._expanded = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self._stream.readinto(buffer)
        self._expanded += count
        limits.check_expansion(self._name, self._file.tell(), self._expanded)
        return count
