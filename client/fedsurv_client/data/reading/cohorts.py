"""Reads a cohort: joins its matrix to its clinical table, and prepares both for a study."""

import itertools
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fedsurv_client.data.cohort import Cohort
from fedsurv_client.data.reading.cells import (
    NotANumber,
    examples,
    is_missing,
    is_number,
    squashed,
    to_numbers,
)
from fedsurv_client.data.reading.clinical.headings import parse_heading
from fedsurv_client.data.reading.description import Description, Endpoint, is_overall
from fedsurv_client.data.reading.folders import cohort_name, describe, files_of
from fedsurv_client.data.reading.formats import geo, rdata
from fedsurv_client.data.reading.formats.frames import from_frame
from fedsurv_client.data.reading.joining import Join, join, with_sample_sheet
from fedsurv_client.data.reading.matrix import Matrix
from fedsurv_client.data.reading.naming import name_genes
from fedsurv_client.data.reading.patients import Patients, choose_patients
from fedsurv_client.data.reading.preparation import count_gaps, for_training, select
from fedsurv_client.data.reading.profiles import judge_values, load_matrix, oriented
from fedsurv_client.data.reading.streams import format_suffix
from fedsurv_client.data.reading.survival import names_outcome, read_survival
from fedsurv_client.data.reading.tables import read_table, table_from_frame
from fedsurv_common.arrays import Flags
from fedsurv_common.errors import FedsurvError
from fedsurv_common.plan import GeneIds, TimeUnit

_COVARIATE = re.compile("age|sex|gender|stage|grade|batch", re.IGNORECASE)
# Short capitals may be a gene's symbol, as EFS is, except these.
_FEATURE = re.compile(".*[0-9].*|(?!(OS|RFS|DFS|PFS|DSS|PFI|DFI|DMFS|AGE|SEX|TIME)$)[A-Z]{1,4}")
_CENTURY: dict[TimeUnit, int] = {"days": 36_525, "weeks": 5_218, "months": 1_200, "years": 100}


def read_cohort(
    path: Path, *, endpoint: str = "OS", gene_ids: GeneIds = "symbols", standardised: bool = False
) -> Cohort:
    """The cohort in this folder, or that this cohort.toml describes."""
    folder, description = describe(path)
    if standardised:
        description = description.model_copy(update={"standardised": True})
    # The small file first, so that a fault in it shows before a long wait.
    clinical = _read_clinical(folder / description.clinical, description) if description.clinical else None
    matrix, sheet = load_matrix(folder, description)
    clinical = matrix.clinical if clinical is None else clinical
    if clinical is None:
        raise FedsurvError(
            f"{folder} holds no clinical table. Name it clinical.tsv, or clinical.* for its format, or state "
            'clinical = "FILE" in cohort.toml.'
        )
    if sheet is not None:
        clinical = with_sample_sheet(clinical, sheet, str(folder / str(description.samples)))
    source = str(folder / description.clinical) if description.clinical else matrix.source
    cohort = _assemble(cohort_name(path), matrix, clinical, source, folder, description, endpoint, gene_ids)
    return replace(cohort, files=files_of(path, description))


def cohort_from_frames(
    name: str,
    expression: pd.DataFrame,
    clinical: pd.DataFrame,
    *,
    endpoint: str = "OS",
    gene_ids: GeneIds = "symbols",
    **stated: Any,
) -> Cohort:
    """The same from DataFrames, which stay unchanged. Further keywords are the keys of cohort.toml."""
    description = Description.parse(stated, source=f"The options of {name}")
    matrix = from_frame(f"The expression table of {name}", expression, description)
    source = f"The clinical table of {name}"
    return _assemble(
        name, matrix, table_from_frame(source, clinical), source, Path(), description, endpoint, gene_ids
    )


def _read_clinical(path: Path, description: Description) -> pd.DataFrame:
    if format_suffix(path) in rdata.SUFFIXES:
        return rdata.read_data_frame(path, description.clinical_part)
    if geo.is_series_matrix(path):
        return geo.read_characteristics(path)
    return read_table(path, description.clinical_part, usual_sheet="clinical")


def _assemble(
    name: str,
    matrix: Matrix,
    clinical: pd.DataFrame,
    source: str,
    folder: Path,
    description: Description,
    endpoint: str,
    gene_ids: GeneIds,
) -> Cohort:
    if clinical.empty:
        raise FedsurvError(f"{source} has a header but no patients. Export it again.")
    joined = join(matrix, clinical, source, description)
    profiles = oriented(matrix, joined.genes_in)
    empty = set(np.flatnonzero(count_gaps(profiles.values)[0] == len(profiles.labels)).tolist())
    patients = choose_patients(profiles.samples, empty, joined, clinical, source, endpoint, description)
    used = patients.survival.endpoint
    strays = _clinical_labels(profiles.labels, clinical, used, matrix.source)
    genes = name_genes(profiles.labels, folder, description, gene_ids)
    genes = replace(
        genes,
        names=[
            "" if label in strays else gene for label, gene in zip(profiles.labels, genes.names, strict=True)
        ],
    )
    kind, warnings = judge_values(matrix.source, profiles, genes, description)
    if strays:
        warnings.append(f"Clinical columns among the genes were left out: {examples(sorted(strays))}.")

    samples = [profiles.samples[position] for position in patients.samples]
    values = select(profiles.values, patients.samples, range(len(genes.names)))
    expression = for_training(samples, genes.names, values, matrix.source)
    warnings = [
        *matrix.warnings,
        *patients.warnings,
        *_outcome_warnings(patients),
        *genes.warnings,
        *expression.warnings,
        *warnings,
    ]
    outcomes = [
        column
        for column in clinical.columns
        if column in (used.time, used.censored_time, used.event) or parse_heading(column).bears_on_outcome
    ]
    taken = {joined.column, patients.patient_column, *outcomes}
    return Cohort(
        name,
        replace(expression, warnings=tuple(warnings)),
        patients.survival.time,
        patients.survival.event == 1,
        _covariates(patients.clinical, taken, description).set_axis(samples),
        used.time_unit,
        kind,
        patients.left_out,
        {**_how_read(matrix, source, joined, used), "genes": genes.how},
        _inferred(description, joined, patients, endpoint),
        tuple(outcomes),
        _competing(patients, source, endpoint, description),
    )


def _competing(patients: Patients, source: str, endpoint: str, description: Description) -> Flags | None:
    if is_overall(endpoint):
        return None
    try:
        overall = read_survival(patients.clinical, source, "OS", description)
    except FedsurvError:
        return None
    competing: Flags = (overall.event == 1) & (patients.survival.event == 0)
    return competing


def _clinical_labels(labels: list[str], clinical: pd.DataFrame, used: Endpoint, source: str) -> set[str]:
    """An outcome left in the matrix would be the best gene of all. Real symbols are in capitals."""
    shared = set(labels) & set(clinical.columns)
    if len(shared) > max(len(labels) / 2, 10):
        raise FedsurvError(
            f"{source} and the clinical table share most of their columns, so genes cannot be told from "
            "outcomes. Keep the genes in one table, and the clinical columns in another."
        )
    outcomes = {squashed(name) for name in (used.time, used.censored_time, used.event) if name}
    words = itertools.filterfalse(_FEATURE.fullmatch, labels)
    return {
        *(label for label in shared if not label.isupper() or "_" in label or squashed(label) in outcomes),
        *(label for label in words if _COVARIATE.fullmatch(label) or names_outcome(label)),
    }


def _outcome_warnings(patients: Patients) -> list[str]:
    time, event = patients.survival.time, patients.survival.event
    warnings = []
    if event.all() or not event.any():
        warnings.append(f"{'Every' if event.any() else 'No'} patient has the event. Check the status column.")
    if zeros := np.count_nonzero(time == 0):
        warnings.append(f"Patients with a time of 0 were kept ({zeros:,}).")
    unit, longest = patients.survival.endpoint.time_unit, time.max()
    if unit and longest > _CENTURY[unit]:
        warnings.append(f"The longest time is {longest:,.0f} {unit}, over a century. Check it, and the unit.")
    elif longest in (999, 9999, 99999) and (time[time < longest] < longest / 2).all():
        warnings.append(f"A time of {longest:.0f} was kept. If it stands for unknown, empty those cells.")
    if len(time) > 4 and len(np.unique(time)) <= 2:
        warnings.append("The times take only one or two values. Check the time column.")
    return warnings


def _covariates(clinical: pd.DataFrame, taken: set[str | None], description: Description) -> pd.DataFrame:
    """Numbers where a whole column is numbers, else text. Gaps are NaN in both."""
    columns: dict[str, Any] = {}
    for name in clinical.columns:
        if name not in taken and name != "column 1":
            cells = clinical[name].tolist()
            gaps = set(filter(is_missing, distinct := set(cells)))
            columns[name] = pd.array([None if cell in gaps else cell for cell in cells], dtype="str")
            if all(map(is_number, distinct - gaps)):
                with suppress(NotANumber):
                    delimiter = clinical.attrs.get("delimiter", "")
                    columns[name] = to_numbers(
                        pa.array(cells, pa.string()), description.decimal, delimiter=delimiter
                    )
    return pd.DataFrame(columns, index=pd.RangeIndex(len(clinical)))


def _how_read(matrix: Matrix, source: str, joined: Join, used: Endpoint) -> dict[str, str]:
    shape = f"{len(matrix.rows):,} × {len(matrix.columns):,}"
    respelled = f", {joined.inexact:,} of them by barcode or another spelling" if joined.inexact else ""
    otherwise = f", or {used.censored_time!r} if censored" if used.censored_time else ""
    meanings = {"the event": used.event_values, "censored": used.censored_values}
    coding = ", ".join(
        f"{examples(map(str, codes), 5)} is {word}" for word, codes in meanings.items() if codes
    )
    return {
        "expression": f"{matrix.source} ({matrix.format}, {shape}, genes in {joined.genes_in})",
        "clinical": source,
        "joined": f"{sum(map(bool, joined.rows)):,} samples on {joined.column!r}{respelled}",
        "time": f"{used.time!r}{otherwise}, in {used.time_unit or 'a unit that is not stated'}",
        "status": f"{used.event!r}: {coding}" if used.event else f"the event is a value in {used.time!r}",
    }


def _inferred(description: Description, joined: Join, patients: Patients, endpoint: str) -> dict[str, Any]:
    used = patients.survival.endpoint
    found: dict[str, Any] = {
        "genes_in": joined.genes_in,
        "sample_column": joined.column,
        "patient_column": patients.patient_column,
    }
    if is_overall(endpoint) and not any(map(is_overall, description.endpoints)):
        found |= dict(used)
    else:
        others = {
            key: value for key, value in description.endpoints.items() if squashed(key) != squashed(endpoint)
        }
        found |= {"endpoints": others | {endpoint: used}}
    return {
        "format": 1,
        **description.model_copy(update=found).model_dump(mode="json", exclude_defaults=True),
    }
