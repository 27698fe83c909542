"""The clinical rows of the samples at hand, and every column among them that bears on an outcome."""

import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fedsurv_client.data.reading.cells import examples, is_missing, is_number, squashed
from fedsurv_client.data.reading.clinical.clinical_table import ClinicalTable
from fedsurv_client.data.reading.clinical.dates import are_dates
from fedsurv_client.data.reading.clinical.headings import (
    ENDPOINTS,
    Heading,
    Measure,
    endpoint_name,
    names_outcome,
    parse_heading,
    words_of,
)
from fedsurv_client.data.reading.clinical.legends import remarks_by_column
from fedsurv_client.data.reading.cohort_toml import Description
from fedsurv_client.data.reading.questions import Answer, Question
from fedsurv_common.arrays import Flags, Floats

PARAMETER_COLUMNS = ("paramcd", "param", "parameter", "endpoint")
# CDISC's names for the columns of a time-to-event table (ADTTE), in this reader's terms.
CDISC_HEADINGS = {"aval": "time", "avalu": "time unit", "adt": "date", "cnsr": "censored"}
_STATUS_CODE = re.compile(r"[0129]([.,]0*)?([eE]\+?0+)?|[0-2] \D.*")


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    cells: list[str]  # One for each row.
    heading: Heading
    subject: str | None  # As Heading.subject, or None if the heading is not understood.

    @functools.cached_property
    def values(self) -> list[str]:
        """Its distinct cells, without gaps."""
        return [cell for cell in dict.fromkeys(self.cells) if not is_missing(cell)]

    @functools.cached_property
    def measure(self) -> Measure | None:
        """By the values where the heading does not tell: a bare `OS` is a status here and a time there."""
        measure = self.heading.measure
        if measure in (None, "duration") and are_dates(self.values):
            return "date"
        if measure is not None:
            return measure
        numbers = [cell for cell in self.values if is_number(cell.partition(" ")[0])]
        is_coded = all(_STATUS_CODE.fullmatch(cell) for cell in numbers)
        return "status" if is_coded or 2 * len(numbers) <= len(self.values) else "duration"

    def __str__(self) -> str:
        return f"{self.name!r} holds {examples(self.values, 4) or 'nothing'}"


class Records:
    """A record is all the rows of one identifier: most tables have one, and some have one for each visit."""

    def __init__(
        self, table: ClinicalTable, rows: dict[str, list[int]], endpoint: str, description: Description
    ) -> None:
        self.table = table
        self.description = description
        self.identifiers = list(rows)
        self.endpoint = endpoint_name(endpoint)
        self.stated = description.endpoint(endpoint)
        self._endpoint_table = description.endpoint_table(endpoint)

        self.parameter, of_endpoint = self._rows_of_endpoint()
        all_rows = np.fromiter(itertools.chain.from_iterable(rows.values()), np.intp)
        is_kept = np.array(of_endpoint, dtype=bool)[all_rows]
        self.record_of_row = np.repeat(np.arange(len(rows)), list(map(len, rows.values())))[is_kept]
        cells = table.cells.take(all_rows[is_kept])
        self._is_merged = any(name.endswith("_x") for name in cells.columns)
        self.columns = {name: self._column(name, cells[name].tolist()) for name in cells.columns}

    @property
    def is_overall(self) -> bool:
        return self.endpoint == "OS"

    def having(self, subject: str, measure: Measure) -> list[Column]:
        """The columns with such a heading and any value."""
        columns = (column for column in self.columns.values() if column.subject == subject)
        return [column for column in columns if column.values and column.measure == measure]

    def named(self, name: str, key: str) -> Column:
        return self.columns[self.table.column(name, key)]

    def notes_on(self, column: Column | None) -> list[str]:
        """What the file says about a column outside its heading. For None, the remarks on no column."""
        if column is None:
            return self._remarks.get("", [])
        return [*self.table.labels.get(column.name, "").splitlines(), *self._remarks.get(column.name, [])]

    def highest(self, values: Floats) -> Floats:
        """For each record, the highest of its rows' values. NaN if it has none."""
        highest = np.full(len(self.identifiers), np.nan)
        np.fmax.at(highest, self.record_of_row, values)
        return highest

    def lowest(self, values: Floats) -> Floats:
        return -self.highest(-values)

    def has_any(self, column: Column, values: Collection[str]) -> Flags:
        """For each record, whether one of its rows has one of these values."""
        has_any: Flags = self.highest(np.array([cell in values for cell in column.cells], dtype=float)) == 1
        return has_any

    def count(self, chosen: Flags) -> str:
        """How many records are chosen, and a few of them, for a message."""
        names = [self.identifiers[record] for record in np.flatnonzero(chosen)]
        return f"{len(names):,} of {len(self.identifiers):,} patients ({examples(names)})"

    def answer(self, meaning: object, **keys: Any) -> Answer:
        """An answer in this endpoint's keys."""
        return Answer(str(meaning), keys, self._endpoint_table)

    def ignoring(self, column: Column) -> Answer:
        ignored = [*self.description.ignore_columns, column.name]
        return Answer(f"{column.name!r} is wrong, or is about something else", {"ignore_columns": ignored})

    def ask(self, problem: str, answers: Sequence[Answer] = ()) -> Question:
        return Question(f"{self.table.source}: {problem}.", answers)

    @functools.cached_property
    def _remarks(self) -> dict[str, list[str]]:
        return remarks_by_column(self.table.remarks, self.columns) if self.table.remarks else {}

    def _column(self, name: str, cells: list[str]) -> Column:
        # pandas marks the twins of a merge with _x and _y, so that this y is no year.
        spelled = name.removesuffix("_y") if self._is_merged else name
        heading = parse_heading(CDISC_HEADINGS.get(squashed(name), spelled))
        label = self.table.labels.get(name, "").partition("\n")[0]
        if not heading.is_understood and names_outcome(label):  # SPSS and SAS may call it V12, with a label.
            heading = parse_heading(label)
        subject = heading.subject if heading.is_understood else None
        if squashed(name) == "dod" and set(cells) <= {"", "0", "1"}:
            subject = "DSS"  # It means "dead of disease" here, and not "date of death".
        if subject == "" and self.parameter is not None:
            subject = self.endpoint
        if self.endpoint not in ENDPOINTS and self.endpoint:
            # An endpoint that this reader does not know stands in a heading as a known one would.
            pattern = " ?".join(map(re.escape, self.endpoint))
            words, count = re.subn(pattern, " os ", " ".join(words_of(spelled)))
            if count and parse_heading(words).is_understood:
                return Column(name, cells, parse_heading(words), self.endpoint)
        return Column(name, cells, heading, subject)

    def _rows_of_endpoint(self) -> tuple[str | None, list[bool]]:
        """A table such as CDISC's ADTTE has a row for each patient and endpoint."""
        cells = self.table.cells
        names = [name for key in PARAMETER_COLUMNS for name in cells.columns if squashed(name) == key]
        endpoints: dict[str, set[str]] = defaultdict(set)
        for name in names:
            for parameter, label in set(zip(cells[names[0]], cells[name], strict=True)):
                endpoints[parameter].add(_endpoint_of_parameter(label))
        is_long = any(known & ENDPOINTS.keys() for known in endpoints.values())
        if not names or not (is_long or self.stated.parameter or squashed(names[0]) == "paramcd"):
            return None, [True] * len(cells)

        chosen = [name for name in endpoints if _endpoint_of_parameter(name) == self.endpoint]
        chosen = chosen or [name for name, known in endpoints.items() if self.endpoint in known]
        if self.stated.parameter is not None:
            chosen = [name for name in endpoints if squashed(name) == squashed(self.stated.parameter)]
        elif len(endpoints) == 1 and not is_long and self.stated.time is not None:
            chosen = list(endpoints)
        if len(chosen) != 1:
            answers = [
                self.answer(f"The rows of {name!r}", parameter=name) for name in sorted(chosen or endpoints)
            ]
            raise self.ask(f"column {names[0]!r} does not tell which rows hold {self.endpoint}", answers)
        return chosen[0], (cells[names[0]] == chosen[0]).tolist()


def _endpoint_of_parameter(label: str) -> str:
    heading = parse_heading(label)
    names_death = heading.is_understood and heading.subject == "death" and heading.measure == "duration"
    return "OS" if names_death else endpoint_name(label)
