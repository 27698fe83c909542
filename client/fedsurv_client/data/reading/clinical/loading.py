"""Loads the clinical table with the files that add to it: further visits, and the sample sheet."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from fedsurv_client.data.reading.clinical.clinical_table import ClinicalTable, tidied
from fedsurv_client.data.reading.clinical.covariate_codings import read_covariates_of, read_each_alone
from fedsurv_client.data.reading.clinical.joining import (
    identifier_columns,
    join,
    rows_by_identifier,
    with_sample_sheet,
)
from fedsurv_client.data.reading.cohort_toml import Description
from fedsurv_client.data.reading.folders import describe, is_description, other_files
from fedsurv_client.data.reading.formats import geo, rdata
from fedsurv_client.data.reading.matrix import Matrix, is_clinical
from fedsurv_client.data.reading.one_table import split_one_table
from fedsurv_client.data.reading.profiles import load_matrix, with_sample_names
from fedsurv_client.data.reading.questions import Answer, Question
from fedsurv_client.data.reading.tables import workbooks
from fedsurv_client.data.reading.tables.streams import format_suffix
from fedsurv_client.data.reading.tables.string_tables import read_table, table_from_frame
from fedsurv_common.errors import FedsurvError


def read_clinical(path: Path, part: str | None = None) -> ClinicalTable:
    if format_suffix(path) in rdata.SUFFIXES:
        table = rdata.read_data_frame(path, part)
    elif geo.is_series_matrix(path):
        table = geo.read_characteristics(path)
    else:
        table = read_table(path, part, usual_sheet="clinical")
    return ClinicalTable.of(table, str(path))


def stated_table(folder: Path, description: Description) -> ClinicalTable | None:
    """None if there is no clinical file, or if it is the matrix's own table, which is read only once."""
    if description.clinical is None:
        return None
    path = folder / description.clinical
    has_parts = format_suffix(path) in (*workbooks.SUFFIXES, *rdata.SUFFIXES)
    if path == folder / (description.expression or "") and not has_parts:
        return None
    return read_clinical(path, description.clinical_part)


def with_clinical_table(
    matrix: Matrix, table: ClinicalTable | None, folder: Path, description: Description
) -> tuple[Matrix, ClinicalTable, set[str]]:
    """The matrix and its completed table, with the clinical columns' names if they stand among its genes."""
    own_labels: set[str] = set()
    if table is None and matrix.clinical is not None:
        table = ClinicalTable.of(matrix.clinical, matrix.source)
    elif table is None or _is_same_table(matrix, table):
        matrix = split_one_table(matrix, description)
        if matrix.clinical is None:
            files = other_files(folder, description) if description.expression else []
            raise Question(
                f"{folder} holds no clinical table, and {matrix.source} has no outcome. Name the table "
                'clinical.tsv, or clinical.* for its format, or state clinical = "FILE" in cohort.toml.',
                [
                    Answer(f"It is {name!r}", {"clinical": name})
                    for name in files
                    if (folder / name).is_file()
                ],
            )
        table = ClinicalTable.of(matrix.clinical, matrix.source)
        own_labels = set(matrix.clinical.columns)
    names = () if own_labels else {*matrix.rows, *matrix.columns}
    return matrix, completed(table, folder, description, names), own_labels


def _is_same_table(matrix: Matrix, table: ClinicalTable) -> bool:
    names = table.cells.columns
    shares_most = len(names.intersection(matrix.columns)) > max(len(matrix.columns) / 2, 3)
    outcomes = set(filter(is_clinical, names))
    return shares_most and bool(outcomes) and outcomes <= {*matrix.columns, *matrix.other_columns}


def completed(
    table: ClinicalTable, folder: Path, description: Description, samples: Collection[str]
) -> ClinicalTable:
    """Tidied, and with the other files' rows and columns. `samples` holds the names on the matrix's axes."""
    table = tidied(table, samples)
    if description.follow_up is not None:
        visits = tidied(read_clinical(folder / description.follow_up))
        if not set(identifier_columns(visits.cells)) & set(table.cells.columns):
            raise FedsurvError(
                f"{visits.source} must name its patients in a column that {table.source} has too."
            )
        table = replace(table, cells=pd.concat([table.cells, visits.cells], ignore_index=True).fillna(""))
    if description.samples is not None:
        path = folder / description.samples
        table = replace(table, cells=with_sample_sheet(table.cells, read_table(path), str(path)))
    ignored = [table.column(name, "ignore_columns") for name in description.ignore_columns]
    return replace(table, cells=table.cells.drop(columns=ignored)) if ignored else table


def read_covariates(
    source: Path | pd.DataFrame, alone: Mapping[str, Collection[str]] | None = None, /, **stated: Any
) -> pd.DataFrame:
    """The covariates of a table that needs no outcome, indexed by sample.

    `source` is a clinical table, a cohort's folder or a cohort.toml. For those two the index has the names
    that the matrix gives the samples. Further keywords are the keys of cohort.toml.
    `attrs["warnings"]` tells, by column, what was mended.

    With `alone`, which has each variable's levels and none for a number, only those variables are read, and
    each patient's on their own. `attrs["doubts"]` then tells, by column and sample, what is ambiguous.
    """
    description = Description.parse(stated, source="The options")
    if isinstance(source, Path) and (source.is_dir() or is_description(source)):
        table, rows, description = _of_cohort(source, description)
    else:
        if isinstance(source, Path):
            table = read_clinical(source, description.clinical_part)
        else:
            table = ClinicalTable.of(table_from_frame("The clinical table", source), "The clinical table")
        table = completed(table, Path(), description, ())
        named = description.sample_column and table.column(description.sample_column, "sample_column")
        column = named or [*identifier_columns(table.cells), *table.cells.columns][0]
        rows = rows_by_identifier(table.cells[column].tolist())
    if alone is None:
        identifiers = identifier_columns(table.cells)
        covariates = read_covariates_of(table, list(rows.values()), description, identifiers=identifiers)
    else:
        covariates = read_each_alone(table, list(rows.values()), description, alone)
    found = covariates.table.set_axis(pd.Index(list(rows), name="sample"))
    found.attrs["warnings"] = covariates.warnings
    found.attrs["doubts"] = {
        name: {sample: doubt for sample, doubt in zip(rows, doubts, strict=True) if doubt}
        for name, doubts in covariates.doubts.items()
    }
    return found


def _of_cohort(path: Path, stated: Description) -> tuple[ClinicalTable, dict[str, list[int]], Description]:
    folder, found = describe(path)
    description = found.overridden_by(stated)
    table = stated_table(folder, description)
    matrix = with_sample_names(load_matrix(folder, description), folder, description)
    matrix, table, _ = with_clinical_table(matrix, table, folder, description)
    joined = join(matrix, table, description)
    samples = matrix.columns if joined.genes_in == "rows" else matrix.rows
    return table, {name: rows for name, rows in zip(samples, joined.rows, strict=True) if rows}, description
