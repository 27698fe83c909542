"""What single cells mean: names, numbers and the many ways to write that a value is missing."""

import itertools
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fedsurv_common.arrays import Floats
from fedsurv_common.errors import FedsurvError

Decimal = Literal[".", ","]

_MISSING_WORDS = (
    r"|na|n/a|n\.a\.?|nan|null|<na>|#n/a|#nv|'?-{1,3}|\.|\?|unknown|missing"
    r"|#(null|value|num|ref|wert|div/0)!|n/d|n\.d\.|k\.a\."
    r"|not (reported|available|applicable|known|evaluated|recorded)"
    r"|\[(not [a-z]+|unknown|discrepancy|pending|completed)\]"
)
_MISSING = re.compile(_MISSING_WORDS, re.IGNORECASE)
UNDETECTED = r'"? ?(undetermined|undet\.?|undetected|not detected|no ?c[tq]) ?"?'
_UNDETECTED = re.compile(UNDETECTED, re.IGNORECASE)
_NUMBER = r"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?|[iI]nf(inity)?)"
_NUMERAL = re.compile(_NUMBER.replace(r"\.", "[.,]"))
_FLOATS = (float, np.floating)
_PUNCTUATION = re.compile(r"[\W_]+")
_POINTED = re.compile(r"[1-9][0-9]{0,2}\.[0-9]{3}")
_THOUSANDS = r"^-?[1-9][0-9]{0,2},[0-9]{3}$"


class NotANumber(ValueError):
    """The cell at `position` cannot be read. Callers add where it stands."""

    def __init__(self, position: int, cell: str, reason: str) -> None:
        if is_undetected(cell):
            reason = 'is not a number. If these are qPCR cycles, state scale = "ct" in cohort.toml'
        super().__init__(f"{cell[:60]!r} {reason}")
        self.position = position


def is_missing(cell: str) -> bool:
    return not cell[:1].isdigit() and _MISSING.fullmatch(cell) is not None  # Most cells are numbers.


def is_number(cell: str) -> bool:
    return _NUMERAL.fullmatch(cell) is not None


def without_numbers(cells: Iterable[str]) -> list[str]:
    return list(itertools.filterfalse(_NUMERAL.fullmatch, cells))


def is_undetected(cell: str) -> bool:
    """Whether the cell is a qPCR machine's word for no signal."""
    return _UNDETECTED.fullmatch(cell) is not None


def is_text(cells: Iterable[str]) -> bool:
    """Whether most cells are words. One stray word must not hide a column of numbers."""
    known = {cell: count for cell, count in Counter(cells).items() if not is_missing(cell)}
    numbers = sum(count for cell, count in known.items() if is_number(cell) or is_undetected(cell))
    return 2 * numbers < sum(known.values())


def folded(text: str) -> str:
    """Without letter case, and with each accent in one character with its letter, which macOS parts."""
    return unicodedata.normalize("NFC", text).casefold()


def squashed(name: str) -> str:
    """A column's name without case or punctuation, so that "OS.time" meets "os_time"."""
    return _PUNCTUATION.sub("", folded(name))


def as_text(cell: object) -> str:
    """A typed cell as it would be written. Spreadsheets hold the identifier 12 as 12.0."""
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, _FLOATS):
        if cell.is_integer():
            return str(int(cell))
        return "" if math.isnan(cell) else str(cell)
    if isinstance(cell, bytes):
        return cell.decode().strip()
    return "" if cell is None or cell is pd.NA or cell is pd.NaT else str(cell)


def examples(names: Iterable[str], count: int = 3) -> str:
    """A few names for a message, quoted so that control characters show as escapes."""
    distinct = list(dict.fromkeys(names))
    return ", ".join(repr(name[:60]) for name in distinct[:count]) + (" and more" if distinct[count:] else "")


def to_numbers(cells: pa.Array, decimal: Decimal | None = None, *, delimiter: str = "") -> Floats:
    """Strings as float64, with NaN for gaps. Raises NotANumber at a cell that is not plainly a number."""
    if decimal != ",":
        gaps = pc.or_(pc.equal(cells, ""), pc.equal(cells, "NA"))
        with suppress(pa.ArrowInvalid):
            _cast(cells[:100], gaps[:100])  # A cast goes on past its faults, each at twenty times the cost.
            return _cast(cells, gaps)
    cells = pc.replace_substring(pc.utf8_trim(cells, ' \t"\xa0'), "−", "-")
    gaps = pc.match_substring_regex(cells, f"^({_MISSING_WORDS})$", ignore_case=True)
    pointed = _with_decimal_points(pc.if_else(gaps, "", cells), decimal, delimiter)
    try:
        return _cast(pointed, gaps)
    except pa.ArrowInvalid:
        good = pc.or_(gaps, pc.match_substring_regex(pointed, f"^{_NUMBER}$"))
        raise _fault(cells, pc.invert(good), "is not a number. Correct it, or empty the cell") from None


def check_points(cells: Iterable[str], source: str) -> None:
    """Refuses numbers such as 850 and 1.200 side by side, whose point may part the thousands."""
    cells = list(cells)
    pointed = [cell for cell in cells if cell[-4:-3] == "." and _POINTED.fullmatch(cell)]
    whole = [cell for cell in cells if cell.isdigit() and cell != "0"]
    if not pointed or not whole:
        return
    numbers = [cell for cell in cells if is_number(cell) and cell != "0"]
    is_all = len(whole) + len(pointed) == len(numbers)
    if is_all and 4 * len(whole) > len(pointed) and max(map(len, whole)) == 3:
        raise FedsurvError(
            f"{source}: {pointed[0]!r} may hold a decimal point or a thousands separator. Save the numbers "
            'without separators, or state decimal = "." in cohort.toml.'
        )


def _cast(cells: pa.Array, gaps: pa.Array) -> Floats:
    if gaps.true_count:
        cells = pc.if_else(gaps, None, cells)
    numbers: Floats = cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return numbers


def _with_decimal_points(cells: pa.Array, decimal: Decimal | None, delimiter: str) -> pa.Array:
    commas = pc.match_substring(cells, ",")
    if decimal == "." or (decimal is None and not commas.true_count):
        return cells
    points = pc.match_substring(cells, ".")
    if points.true_count:
        reason = (
            "mixes commas and points with the other numbers. Use one decimal mark, and none for thousands"
        )
        raise _fault(cells, commas if decimal is None else points, reason)
    # Semicolons part the cells only where the comma is the decimal mark.
    unsettled = decimal is None and delimiter != ";"
    if unsettled and pc.match_substring_regex(cells, _THOUSANDS).true_count == commas.true_count:
        reason = (
            "may hold a decimal comma or a thousands separator. Save the numbers without separators, or "
            'state decimal = "," in cohort.toml'
        )
        raise _fault(cells, commas, reason)
    return pc.replace_substring(cells, ",", ".")


def _fault(cells: pa.Array, faulty: pa.Array, reason: str) -> NotANumber:
    position = pc.index(faulty, True).as_py()
    return NotANumber(position, cells[position].as_py(), reason)
