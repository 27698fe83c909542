"""Reads a cohort: joins its matrix to its clinical table, and prepares both for a study."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fedsurv_client.data.cohort import Cohort
from fedsurv_client.data.reading.cells import examples, squashed
from fedsurv_client.data.reading.clinical.clinical_table import ClinicalTable, with_rows_of_notes
from fedsurv_client.data.reading.clinical.covariate_codings import read_covariates_of
from fedsurv_client.data.reading.clinical.joining import Join, join
from fedsurv_client.data.reading.clinical.loading import stated_table, with_clinical_table
from fedsurv_client.data.reading.clinical.sample_choice import Patients, choose_patients
from fedsurv_client.data.reading.cohort_toml import Description
from fedsurv_client.data.reading.column_roles import text_warnings
from fedsurv_client.data.reading.folders import cohort_name, describe, files_of
from fedsurv_client.data.reading.formats.dataframes import from_frame
from fedsurv_client.data.reading.matrix import Matrix, clinical_labels, is_clinical
from fedsurv_client.data.reading.naming import name_genes
from fedsurv_client.data.reading.preparation import for_training, select
from fedsurv_client.data.reading.profiles import (
    check_direction,
    failed_assays,
    judge_values,
    load_matrix,
    named_columns,
    oriented,
    to_expression_scale,
    with_sample_names,
)
from fedsurv_client.data.reading.tables.string_tables import table_from_frame
from fedsurv_common.arrays import Flags
from fedsurv_common.plan import GeneIds


@dataclass(frozen=True)
class _Request:
    name: str
    folder: Path  # Where the description's files are.
    description: Description
    endpoint: str
    gene_ids: GeneIds


def read_cohort(
    path: Path,
    *,
    endpoint: str = "OS",
    gene_ids: GeneIds = "symbols",
    stated: Mapping[str, Any] | None = None,
) -> Cohort:
    """The cohort in this folder, or that this cohort.toml describes. `stated` stands in for that file."""
    folder, description = describe(path, stated=stated)
    # The small file comes first, so that its faults show before a long wait.
    table = stated_table(folder, description)
    matrix = load_matrix(folder, description)
    request = _Request(cohort_name(path), folder, description, endpoint, gene_ids)
    cohort = _assemble(request, matrix, table)
    return replace(cohort, files=files_of(path, description))


def cohort_from_frames(
    name: str,
    expression: pd.DataFrame,
    clinical: pd.DataFrame | None,
    /,
    *,
    endpoint: str = "OS",
    gene_ids: GeneIds = "symbols",
    **stated: Any,
) -> Cohort:
    """The same from DataFrames, which stay unchanged. Further keywords are the keys of cohort.toml.

    `clinical` is None if `expression` holds the outcomes too. Files that keys name are in the current folder.
    """
    description = Description.parse(stated, source=f"The options of {name}")
    matrix = from_frame(f"The expression table of {name}", expression, description)
    if clinical is None or clinical is expression:
        table = stated_table(Path(), description)
    else:
        source = f"The clinical table of {name}"
        table = ClinicalTable.of(table_from_frame(source, clinical), source)
    return _assemble(_Request(name, Path(), description, endpoint, gene_ids), matrix, table)


def _assemble(request: _Request, matrix: Matrix, table: ClinicalTable | None) -> Cohort:
    description = request.description
    matrix = with_sample_names(matrix, request.folder, description)
    matrix, table, own_labels = with_clinical_table(matrix, table, request.folder, description)
    joined = join(matrix, table, description)
    table = with_rows_of_notes(table, {row for rows in joined.rows for row in rows})
    profiles = oriented(matrix, joined.genes_in)
    naming = description.model_copy(update={"probe_map": None}) if matrix.is_mapped else description
    genes = name_genes(profiles.labels, request.folder, naming, request.gene_ids)
    genes.leave_out(own_labels, profiles.labels)
    named = named_columns(profiles, genes.names)
    to_expression_scale(profiles, named, description)
    failed = failed_assays(profiles, named)
    patients = choose_patients(profiles, failed, joined, table, request.endpoint, description)
    survival = patients.survival
    covariates = read_covariates_of(
        table,
        patients.rows,
        description,
        identifiers=(joined.column, patients.patient_column),
        outcomes=survival.endpoint.columns,
        time=survival.time,
        event=survival.event,
    )

    misplaced = own_labels or _clinical_among_genes(profiles.labels, table, survival.endpoint.columns)
    genes.leave_out(misplaced, profiles.labels)
    named = named_columns(profiles, genes.names)
    kind, value_warnings = judge_values(profiles, named, description)
    check_direction(profiles, named, description)
    samples = [profiles.samples[position] for position in patients.samples]
    values = select(profiles.values, patients.samples, range(len(genes.names)))
    expression = for_training(samples, genes.names, values, matrix.source)

    warnings = (
        *survival.warnings,
        *_outcome_warnings(survival.event == 1),
        *patients.warnings,
        *([] if own_labels else _warnings_of_columns(matrix, misplaced)),
        *value_warnings,
        *genes.warnings,
        *expression.warnings,
    )
    zeros = np.count_nonzero(survival.time == 0)
    notes = (
        *([f"Patients with a time of 0 were kept ({zeros:,})."] if zeros else []),
        *genes.notes,
        *expression.notes,
    )
    return Cohort(
        name=request.name,
        expression=replace(expression, warnings=warnings, notes=notes),
        time=survival.time,
        event=survival.event == 1,
        covariates=covariates.table.set_axis(samples),
        time_unit=survival.endpoint.time_unit,
        value_kind=kind,
        left_out=patients.left_out,
        how_read={**_how_joined(matrix, table, joined), **survival.how_read, "genes": "; ".join(genes.how)},
        description=_inferred(request, joined, patients),
        outcome_columns=covariates.outcome_columns,
        competing=patients.competing,
        covariate_warnings=covariates.warnings,
    )


def _clinical_among_genes(labels: list[str], table: ClinicalTable, outcomes: tuple[str, ...]) -> set[str]:
    """An outcome left in the matrix would be the best gene of all. Real symbols are in capitals."""
    shared = set(table.cells.columns).intersection(labels)
    used = set(map(squashed, outcomes))
    return {
        *(label for label in shared if not label.isupper() or "_" in label or squashed(label) in used),
        *clinical_labels(labels),
    }


def _warnings_of_columns(matrix: Matrix, misplaced: set[str]) -> list[str]:
    names = sorted({*misplaced, *filter(is_clinical, matrix.other_columns)})
    warnings = [f"Clinical columns among the genes were left out: {examples(names)}."] if names else []
    return warnings + text_warnings(matrix)


def _outcome_warnings(event: Flags) -> list[str]:
    if event.any() and not event.all():
        return []
    return [f"{'Every' if event.any() else 'No'} patient has the event. Check the status column."]


def _how_joined(matrix: Matrix, table: ClinicalTable, joined: Join) -> dict[str, str]:
    shape = f"{len(matrix.rows):,} × {len(matrix.columns):,}"
    respelled = f", {joined.inexact:,} of them by barcode or another spelling" if joined.inexact else ""
    return {
        "expression": f"{matrix.source} ({matrix.format}, {shape}, genes in {joined.genes_in})",
        "clinical": table.source,
        "joined": f"{sum(map(bool, joined.rows)):,} samples on {joined.column!r}{respelled}",
    }


def _inferred(request: _Request, joined: Join, patients: Patients) -> dict[str, Any]:
    """The cohort.toml that states all that was inferred."""
    description = request.description
    used = patients.survival.endpoint
    found: dict[str, Any] = {
        "genes_in": joined.genes_in,
        "sample_column": joined.column,
        "patient_column": patients.patient_column,
    }
    table = description.endpoint_table(request.endpoint)
    found |= dict(used) if table is None else {"endpoints": description.endpoints | {table: used}}
    return {
        "format": 1,
        **description.model_copy(update=found).model_dump(mode="json", exclude_defaults=True),
    }
