"""The rows of a cohort's clinical files, as text under their headings."""

from collections import Counter, defaultdict
from pathlib import Path

from fedsurv_client.data.reading.cells import examples, is_missing
from fedsurv_client.data.reading.clinical.joining import PATIENT_COLUMN
from fedsurv_client.data.reading.cohort_toml import Description
from fedsurv_client.data.reading.declared.grids import Grid, read_grid
from fedsurv_client.data.reading.declared.patient_rows import Row
from fedsurv_client.data.reading.declared.roles import Headings
from fedsurv_client.data.reading.matrix import clinical_labels
from fedsurv_common.errors import FedsurvError


def clinical_rows(
    folder: Path, description: Description, matrix: Grid, clinical: Grid | None, wanted: set[str]
) -> tuple[Headings, list[Row]]:
    """Those of the clinical table and of further visits, each joined to its patient's samples in a sheet."""
    ignored = set(description.ignore_columns)
    if clinical is None:
        identifiers = (description.sample_column, description.patient_column, description.tissue_column)
        named = {
            matrix.header[0],
            *identifiers,
            *description.clinical_columns,
            *clinical_labels(matrix.header),
        }
        ignored |= {name for name in matrix.header if name not in named and name.casefold() not in wanted}
    table = clinical or matrix
    names, rows = _rows_of(table, ignored)
    if description.follow_up is not None:
        later_names, visits = _rows_of(read_grid(folder / description.follow_up, None, "clinical"), ignored)
        names += later_names
        rows += visits
    if description.samples is not None:
        sheet = read_grid(folder / description.samples, None, "samples")
        sheet_names, sheet_rows = _rows_of(sheet, ignored)
        ours = _patient_column(Headings(table.source, names), description)
        theirs = _patient_column(Headings(sheet.source, sheet_names), description)
        of_patient = defaultdict(list)
        for row in sheet_rows:
            if not is_missing(row[theirs]):
                of_patient[row[theirs]].append(row)
        names += sheet_names
        rows = [{**sample, **row} for row in rows for sample in of_patient.get(row.get(ours, ""), [{}])]
    return Headings(table.source, list(dict.fromkeys(names))), rows


def _rows_of(grid: Grid, ignored: set[str]) -> tuple[list[str], list[Row]]:
    """A column without a heading is called by its position, as in the usual reader."""
    named = [name or f"column {column + 1}" for column, name in enumerate(grid.header)]
    columns = [column for column, name in enumerate(named) if name not in ignored]
    names = [named[column] for column in columns]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise FedsurvError(
            f"{grid.source} has several columns named {examples(repeated)}. Give each its own name."
        )
    cells = zip(*map(grid.texts, columns), strict=True)
    return names, [dict(zip(names, row, strict=True)) for row in cells]


def _patient_column(headings: Headings, description: Description) -> str:
    stated = description.patient_column
    column = stated if stated in headings.names else headings.matching(PATIENT_COLUMN)
    if column is None:
        raise headings.undeclared("which column names the patient, as `patient_column` would")
    return column
