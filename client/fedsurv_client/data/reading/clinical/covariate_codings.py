"""The clinical columns that bear on no outcome, which may therefore serve as covariates."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fedsurv_client.data.reading.cells import (
    is_missing,
    squashed,
)
from fedsurv_client.data.reading.clinical.clinical_table import ClinicalTable
from fedsurv_client.data.reading.clinical.covariate_values import CovariateReader, Values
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
    stated = {
        name: table.column(each.column or name, f"covariates.{name}")
        for name, each in description.covariates.items()
    }
    if used := [column for column in stated.values() if column in outcomes]:
        raise FedsurvError(
            f"{table.source}: {used[0]!r} is the outcome, and cannot be a covariate. Correct cohort.toml."
        )
    replaced = {*map(squashed, stated), *map(squashed, stated.values())}
    others = [name for name in table.cells.columns if name not in identifiers and name != "column 1"]
    sources = {name: name for name in others if squashed(name) not in replaced or name in outcomes} | stated

    first_rows = np.array([own[0] for own in rows], dtype=np.intp)
    several = {patient: own for patient, own in enumerate(rows) if len(own) > 1}
    columns: dict[str, Any] = {}
    outcome_columns = []
    warnings: dict[str, list[str]] = {}
    for name, source in sources.items():
        cells = table.cells[source].array.take(first_rows).tolist()
        if several:
            _fill_from_other_rows(cells, several, table.cells[source].tolist())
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


def _fill_from_other_rows(cells: list[str], rows: dict[int, Sequence[int]], column: list[str]) -> None:
    """Of a patient's several rows, often only one visit's has her variables."""
    for patient, own in rows.items():
        cells[patient] = next((column[row] for row in own if not is_missing(column[row])), cells[patient])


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
