"""A column's times, from numbers or from dates, with their unit."""

import itertools
import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from fedsurv_client.data.cohort import DAYS_IN
from fedsurv_client.data.reading.cells import NotANumber, check_points, to_numbers
from fedsurv_client.data.reading.clinical import dates
from fedsurv_client.data.reading.clinical.headings import unit_named
from fedsurv_client.data.reading.clinical.outcome_records import PARAMETER_COLUMNS, Column, Records
from fedsurv_client.data.reading.cohort_toml import DateOrder
from fedsurv_client.data.reading.questions import Answer
from fedsurv_common.arrays import Floats
from fedsurv_common.errors import FedsurvError
from fedsurv_common.plan import TimeUnit

_NUMBER_AND_UNIT = re.compile(r"([-0-9.,]+) *\(?([A-Za-z]+)[.)]?")
# As Excel counts days, from 1970 to 2050; as 20150301; and as calendar years.
_DATE_RANGES = ((25_569, 55_000), (19_000_101, 21_001_231), (1950, 2050))
_LIVING = ("alive", "living", "still alive", "censored")  # In place of a time of death.
_RELATIVE_TOLERANCE = 0.03  # A month has been counted as 30 days, and as 30.44.


@dataclass(frozen=True)
class Durations:
    column: Column
    values: Floats  # One for each row, NaN for a gap.
    unit: TimeUnit | None
    start: Column | None = None  # The dates that these times count from, if the column holds dates.

    def in_unit_of(self, other: "Durations") -> Floats:
        """Unchanged if either unit is unknown."""
        if self.unit is None or other.unit is None or self.unit == other.unit:
            return self.values
        return self.values * DAYS_IN[self.unit] / DAYS_IN[other.unit]

    @property
    def rounding(self) -> float:
        known = self.values[np.isfinite(self.values)]
        return 1.0 if (known % 1 == 0).all() else 0.1


def read_durations(records: Records, column: Column) -> Durations:
    if column.subject == "death" and (
        of_living := {cell for cell in column.values if cell.casefold() in _LIVING}
    ):
        blanked = replace(column, cells=["" if cell in of_living else cell for cell in column.cells])
        return replace(read_durations(records, blanked), column=column)
    if column.measure == "date":
        start = start_column(records, column)
        started = records.lowest(_days(records, start))[records.record_of_row]
        return Durations(column, _days(records, column) - started, "days", start)
    cells, row_units = _without_units(records, column)
    values = _numbers(records, column, cells)
    units = set(itertools.compress(row_units, np.isfinite(values).tolist()))
    named = _named_unit(records, column)
    if not units - {None}:
        return Durations(column, values, named)
    if None in units and named is None and len(units) > 2:
        raise records.ask(f"the times in {column.name!r} are in several units, and some name none. Add it")
    finest = min((unit for unit in units if unit), key=DAYS_IN.__getitem__)
    if len(units - {None}) == 1 and named not in (None, finest) and None not in units:
        raise records.ask(f"column {column.name!r} is named as {named}, but its rows say {finest}. Rename it")
    days = np.array([DAYS_IN[unit or named or finest] for unit in row_units])
    return Durations(column, values * (days / DAYS_IN[finest]), finest)


def start_columns(records: Records) -> list[Column]:
    """The columns of dates that follow-up may count from."""
    if records.stated.start_date is not None:
        return [records.named(records.stated.start_date, "start_date")]
    return records.having("start", "date")


def start_column(records: Records, end: Column) -> Column:
    columns = start_columns(records)
    if columns and all(column.cells == columns[0].cells for column in columns):
        return columns[0]
    others = [
        column
        for column in records.columns.values()
        if column is not end and column.subject != "death" and dates.are_dates(column.values)
    ]
    answers = [records.answer(column, start_date=column.name) for column in columns or others]
    lack = "several columns may be" if columns else "no column is plainly"
    raise records.ask(f"column {end.name!r} holds dates, and {lack} the date that times count from", answers)


def looks_like_dates(times: Durations) -> bool:
    known = times.values[~np.isnan(times.values)]
    ranges = _DATE_RANGES if times.unit in (None, "years") and len(known) > 4 else _DATE_RANGES[:2]
    return bool(known.size) and any(first <= known.min() and known.max() <= last for first, last in ranges)


def excess(times: Floats, reference: Durations, others: Floats, other: Durations) -> Floats:
    """By how much `others` exceed `times`, in the unit of `times`: 0 within rounding, and NaN at gaps.

    `reference` and `other` give the two units. One that is unknown is taken to be whichever makes most of the
    times equal.
    """
    ours, theirs = ([DAYS_IN[each.unit]] if each.unit else DAYS_IN.values() for each in (reference, other))
    scales = sorted({their / our for our in ours for their in theirs}, key=lambda scale: abs(np.log(scale)))
    scale = max(scales, key=lambda scale: np.count_nonzero(abs(others * scale - times) < 0.05 * times))
    difference = others * scale - times
    tolerance = max(reference.rounding, other.rounding * scale) + _RELATIVE_TOLERANCE * abs(times)
    return np.where(abs(difference) <= tolerance, 0.0, difference)


def _without_units(records: Records, column: Column) -> tuple[list[str], list[TimeUnit | None]]:
    """The cells, and each row's own unit: from a cell such as "71 months", or from a column of units."""
    matches = {cell: match for cell in column.values if (match := _NUMBER_AND_UNIT.fullmatch(cell))}
    units = {cell: unit for cell, match in matches.items() if (unit := unit_named(match[2]))}
    if units:
        numbers = [matches[cell][1] if cell in units else cell for cell in column.cells]
        return numbers, [units.get(cell) for cell in column.cells]
    beside = records.having(column.subject or "", "unit")
    if not beside and column.heading.unit is None:
        beside = records.having("", "unit")
    for other in beside:
        named = {cell: unit_named(cell) for cell in other.values}
        if all(named.values()):
            return column.cells, [named.get(cell) for cell in other.cells]
    return column.cells, [None] * len(column.cells)


def _named_unit(records: Records, column: Column) -> TimeUnit | None:
    """From the heading, else from the file's notes on the column, else from the name of its endpoint."""
    if column.heading.unit:
        return column.heading.unit
    texts = [*re.findall("days|weeks|months|years", column.name.casefold()), *records.notes_on(column)]
    texts += [
        text for text in records.notes_on(None) if re.search(r"(times?|survival|up)\b.* in \w+", text, re.I)
    ]
    if records.parameter is not None:
        labels = (other for other in records.columns.values() if other.name.casefold() in PARAMETER_COLUMNS)
        texts += [label for other in labels for label in other.values]
    words = re.findall(r"(?<![0-9] )(?<![0-9]-)\b(?:days|weeks|months|years)\b", " ".join(texts).casefold())
    units = {unit_named(word) for word in words} | {unit_named(text) for text in texts}
    units.discard(None)
    return units.pop() if len(units) == 1 else None


def _numbers(records: Records, column: Column, cells: list[str]) -> Floats:
    decimal = records.description.decimal
    try:
        times = to_numbers(pa.array(cells, pa.string()), decimal, delimiter=records.table.delimiter)
        if np.isinf(times).any():
            position = int(np.isinf(times).argmax())
            raise NotANumber(position, cells[position], "is not a time. Correct it, or empty the cell")
    except NotANumber as error:
        raise _fault(records, column, error.position, str(error)) from None
    if decimal is None:
        check_points(cells, f"{records.table.source}, column {column.name!r}")
    return times


def _days(records: Records, column: Column) -> Floats:
    order = records.description.date_order or _date_order(records)
    days: dict[str, int] = {}
    for cell in column.values:
        if dates.PLACEHOLDER.fullmatch(cell):
            continue
        try:
            day = dates.day_number(cell, order)
        except dates.AmbiguousOrder:
            answers = [
                Answer("03/04/2020 is the 3rd of April", {"date_order": "day-first"}),
                Answer("03/04/2020 is the 4th of March", {"date_order": "month-first"}),
            ]
            problem = (
                f"the dates, such as {cell!r} in {column.name!r}, do not show one order of day and month"
            )
            raise records.ask(problem, answers) from None
        if day is None:
            reason = f"{cell[:60]!r} is not a whole date. Write it as 2020-04-03, or empty the cell"
            raise _fault(records, column, column.cells.index(cell), reason)
        days[cell] = day
    return np.array([days.get(cell, np.nan) for cell in column.cells])


def _date_order(records: Records) -> DateOrder | None:
    """One table has one order, so any of its dates may show it. So may a heading such as "(dd/mm/yyyy)"."""
    columns = [column for column in records.columns.values() if dates.are_dates(column.values)]
    names = " ".join(column.name.casefold() for column in columns)
    hints = []  # Such a heading counts as one date that can be read only in its order.
    if re.search(r"dd\W?mm\W?yy", names):
        hints.append("13/01/2000")
    if re.search(r"mm\W?dd\W?yy", names):
        hints.append("01/13/2000")
    return dates.find_order([*hints, *(cell for column in columns for cell in column.values)])


def _fault(records: Records, column: Column, row: int, reason: str) -> FedsurvError:
    identifier = records.identifiers[records.record_of_row[row]]
    return FedsurvError(f"{records.table.source}, column {column.name!r}, at {identifier!r}: {reason}.")
