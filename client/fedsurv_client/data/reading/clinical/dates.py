"""Dates as exports write them. The order of day and month is never guessed."""

import datetime
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from fedsurv_client.data.reading.cohort_toml import DateOrder

_CLOCK = r"(?:[T :]+[0-9]{1,2}:[0-9]{2}.*)?"
_YEAR_FIRST = re.compile(rf"([0-9]{{4}})[-/.]([0-9]{{1,2}})[-/.]([0-9]{{1,2}}){_CLOCK}")
_COMPACT = re.compile(r"((?:19|20)[0-9]{2})([01][0-9])([0-3][0-9])(?:\.0+)?")
_YEAR_LAST = re.compile(rf"([0-9]{{1,2}})[-/.] ?([0-9]{{1,2}})[-/.] ?([0-9]{{4}}|[0-9]{{2}}){_CLOCK}")
_DAY_THEN_MONTH = re.compile(rf"([0-9]{{1,2}})\W*([A-Za-z]{{3,9}})\W*([0-9]{{4}}|[0-9]{{2}}){_CLOCK}")
_MONTH_THEN_DAY = re.compile(rf"([A-Za-z]{{3,9}})\W*([0-9]{{1,2}})\W+([0-9]{{4}}){_CLOCK}")
_FORMS = (_YEAR_FIRST, _YEAR_LAST, _DAY_THEN_MONTH, _MONTH_THEN_DAY)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_EXCEL_DAY = re.compile(r"([2-5][0-9]{4})([.,][0-9]+)?")  # From 1954 to 2064.
_EXCEL_EPOCH = datetime.date(1899, 12, 30).toordinal()
# What databases put in a date field that is empty.
PLACEHOLDER = re.compile(
    r"0|(0000|1899|1900|9999)[-/.]?[0-9]{1,2}[-/.]?[0-9]{1,2}.*|.*[-/.](0000|1899|1900|9999)"
)


class AmbiguousOrder(ValueError):
    """The argument is a date that can be read either way."""


def are_dates(values: Sequence[str]) -> bool:
    """Whether most of these distinct cells are written as dates, and not as numbers."""
    first = values[:20]
    return 2 * sum(any(form.fullmatch(cell) for form in _FORMS) for cell in first) > len(first)


def find_order(cells: Iterable[str]) -> DateOrder | None:
    """What a number over 12 shows, anywhere in the table. None if no date tells, or if dates disagree."""
    matches = [match for cell in cells if (match := _YEAR_LAST.fullmatch(cell))]
    is_day_first = any(int(match[1]) > 12 for match in matches)
    is_month_first = any(int(match[2]) > 12 for match in matches)
    if is_day_first == is_month_first:
        return None
    return "day-first" if is_day_first else "month-first"


def day_number(cell: str, order: DateOrder | None) -> int | None:
    """Counted from 1 January of the year 1. None if the cell is no whole date."""
    with suppress(ValueError):
        if match := _YEAR_FIRST.fullmatch(cell) or _COMPACT.fullmatch(cell):
            return _ordinal(match[1], int(match[2]), match[3])
        if match := _DAY_THEN_MONTH.fullmatch(cell):
            return _ordinal(match[3], _month(match[2]), match[1])
        if match := _MONTH_THEN_DAY.fullmatch(cell):
            return _ordinal(match[3], _month(match[1]), match[2])
    if match := _YEAR_LAST.fullmatch(cell):
        if order is None and int(match[1]) != int(match[2]):
            raise AmbiguousOrder(cell)
        day, month = (match[1], match[2]) if order == "day-first" else (match[2], match[1])
        with suppress(ValueError):
            return _ordinal(match[3], int(month), day)
    if match := _EXCEL_DAY.fullmatch(cell):
        return _EXCEL_EPOCH + int(match[1])
    return None


def _month(name: str) -> int:
    return _MONTHS.index(name[:3].lower()) + 1


def _ordinal(year: str, month: int, day: str) -> int:
    """A year of two digits is read as POSIX reads it: 69 to 99 are in the 1900s."""
    full_year = int(year) if len(year) == 4 else datetime.datetime.strptime(year, "%y").year
    return datetime.date(full_year, month, int(day)).toordinal()
