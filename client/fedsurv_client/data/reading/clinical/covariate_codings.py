"""The clinical columns that bear on no outcome, which may therefore serve as covariates."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from fedsurv_client.data.reading.cells import (
    as_text,
    is_missing,
    squashed,
)
from fedsurv_client.data.reading.clinical.clinical_table import ClinicalTable
from fedsurv_client.data.reading.clinical.covariate_values import CellReader, CovariateReader, Values
from fedsurv_client.data.reading.clinical.headings import names_outcome, parse_heading
from fedsurv_client.data.reading.clinical.outcome_records import CDISC_HEADINGS
from fedsurv_client.data.reading.clinical.statuses import vital_meaning
from fedsurv_client.data.reading.cohort_toml import Covariate, Description
from fedsurv_common.arrays import Floats
from fedsurv_common.errors import FedsurvError

_CDISC_OUTCOMES = {*CDISC_HEADINGS, "paramcd", "param", "paramn", "evntdesc", "cnsdtdsc", "ady"}
_FEWEST_TO_COMPARE = 20


@dataclass(frozen=True)
class Covariates:
    table: pd.DataFrame  # Numbers or text, with NaN for a gap in either.
    outcome_columns: tuple[str, ...]
    warnings: dict[str, list[str]]  # By column, for those that have any.
    doubts: dict[str, list[str]] = field(
        default_factory=dict
    )  # By column and patient, if each is read alone.


def read_covariates_of(
    table: ClinicalTable,
    rows: Sequence[Sequence[int]],
    description: Description,
    *,
    identifiers: Collection[str | None] = (),
    outcomes: Collection[str | None] = (),
    time: Floats | None = None,
    event: Floats | None = None,
) -> Covariates:
    """For patients with these clinical rows. `outcomes` are the columns that `time` and `event` came from."""
    stated = _stated_columns(table, description)
    if used := [column for column in stated.values() if column in outcomes]:
        raise FedsurvError(
            f"{table.source}: {used[0]!r} is the outcome, and cannot be a covariate. Correct cohort.toml."
        )
    replaced = {*map(squashed, stated), *map(squashed, stated.values())}
    others = [name for name in table.cells.columns if name not in identifiers and name != "column 1"]
    sources = {name: name for name in others if squashed(name) not in replaced or name in outcomes} | stated

    cells_of = _PatientCells(table, rows)
    columns: dict[str, Any] = {}
    outcome_columns = []
    warnings: dict[str, list[str]] = {}
    for name, source in sources.items():
        cells = cells_of.column(source)
        if name not in stated and (
            name in outcomes or _bears_on_outcome(name, table.labels.get(name, ""), cells)
        ):
            outcome_columns.append(name)
            continue
        column = CovariateReader(
            name, cells, description.covariates.get(name, Covariate()), table, description
        )
        values = column.read()
        if name not in stated and _copies_outcome(cells, values, time, event):
            outcome_columns.append(name)
        else:
            is_text = any(isinstance(value, str) for value in values.values())
            read = [values[cell] for cell in cells]
            columns[name] = pd.array(read, dtype="str") if is_text else np.array(read, dtype=float)
            if column.warnings:
                warnings[name] = column.warnings
    return Covariates(pd.DataFrame(columns, index=pd.RangeIndex(len(rows))), tuple(outcome_columns), warnings)


def read_each_alone(
    table: ClinicalTable,
    rows: Sequence[Sequence[int]],
    description: Description,
    levels: Mapping[str, Collection[str]],
) -> Covariates:
    """The variables in `levels`, where a number has none. No patient's value depends on another's."""
    sources = {name: name for name in table.cells.columns} | _stated_columns(table, description)
    cells_of = _PatientCells(table, rows)
    columns: dict[str, Any] = {}
    warnings = {}
    doubts = {}
    for name, known_levels in levels.items():
        spellings = [each for each in (*description.covariates, name, *sources) if each in sources]
        heading = next((each for each in spellings if each.casefold() == name.casefold()), None)
        if heading is None:
            continue
        stated = description.covariates.get(heading, Covariate())
        is_signed = "negative" in map(str.casefold, known_levels)
        cells = cells_of.column(sources[heading])
        readings = {}
        notes = []
        for cell, count in Counter(cells).items():
            reader = CellReader(heading, [cell] * count, stated, table, description)
            readings[cell] = reader.read_as(number=not known_levels, signed=is_signed)
            notes += reader.warnings
        values = pd.Series([readings[cell][0] for cell in cells], dtype=object)
        if known_levels:
            columns[name] = values.map(as_text, na_action="ignore").astype("str")
        else:
            columns[name] = pd.to_numeric(values, errors="coerce").astype(float)
        warnings[name] = list(dict.fromkeys(notes))
        doubts[name] = [readings[cell][1] for cell in cells]
    return Covariates(pd.DataFrame(columns, index=pd.RangeIndex(len(rows))), (), warnings, doubts)


def _stated_columns(table: ClinicalTable, description: Description) -> dict[str, str]:
    return {
        name: table.column(each.column or name, f"covariates.{name}")
        for name, each in description.covariates.items()
    }


class _PatientCells:
    """One cell for each patient. Of her several rows, often only one visit's has her variables."""

    def __init__(self, table: ClinicalTable, rows: Sequence[Sequence[int]]) -> None:
        self._table = table
        self._first_rows = np.array([own[0] for own in rows], dtype=np.intp)
        self._several = {patient: own for patient, own in enumerate(rows) if len(own) > 1}

    def column(self, heading: str) -> list[str]:
        cells: list[str] = self._table.cells[heading].array.take(self._first_rows).tolist()
        whole = self._table.cells[heading].tolist() if self._several else []
        for patient, own in self._several.items():
            cells[patient] = next((whole[row] for row in own if not is_missing(whole[row])), cells[patient])
        return cells


def _bears_on_outcome(name: str, label: str, cells: list[str]) -> bool:
    values = [cell for cell in dict.fromkeys(cells) if not is_missing(cell)]
    heading = parse_heading(name)
    if heading.subject == "relapse" and any(value.casefold() == "primary" for value in values):
        return False  # It says which tumour was sampled.
    if (
        heading.bears_on_outcome
        or names_outcome(label.partition("\n")[0])
        or squashed(name) in _CDISC_OUTCOMES
    ):
        return True
    return len(values) <= 12 and 2 * sum(vital_meaning(value) is not None for value in values) > len(values)


def _copies_outcome(cells: list[str], values: Values, time: Floats | None, event: Floats | None) -> bool:
    """Whether a column is the time or the status again, under a name that does not say so."""
    levels = set(values.values()) - {None}
    if time is None or event is None or len(cells) < _FEWEST_TO_COMPARE or len(levels) < 2:
        return False
    if len(levels) == 2:
        pairs = Counter(zip(map(values.get, cells), event.tolist(), strict=True))
        counts = [count for (value, _), count in pairs.items() if value is not None]
        statuses = {status for value, status in pairs if value is not None}
        return len(counts) == len(statuses) == 2 and min(counts) >= 5 and sum(counts) >= _FEWEST_TO_COMPARE
    if isinstance(next(iter(levels)), str) or len(levels) < _FEWEST_TO_COMPARE / 2:
        return False
    numbers = np.array([values[cell] for cell in cells], dtype=float)
    known = np.isfinite(numbers)
    return bool(np.ptp(time[known]) > 0 and np.corrcoef(numbers[known], time[known])[0, 1] > 0.999)
