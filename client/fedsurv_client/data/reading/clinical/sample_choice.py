"""Chooses one tumour sample, with a known outcome, for each patient."""

import math
from collections import Counter
from dataclasses import dataclass, replace

from fedsurv_client.data.reading.cells import examples
from fedsurv_client.data.reading.clinical.clinical_table import ClinicalTable
from fedsurv_client.data.reading.clinical.competing import competing_deaths
from fedsurv_client.data.reading.clinical.joining import Join
from fedsurv_client.data.reading.clinical.outcome_records import Records
from fedsurv_client.data.reading.clinical.repeated_patients import (
    OutcomesByName,
    Sample,
    best_sample,
    check_groups,
    find_patient_column,
    group_by_patient,
    has_typed_barcode,
    owners_of_rows,
)
from fedsurv_client.data.reading.clinical.survival import Survival, read_survival
from fedsurv_client.data.reading.clinical.tissues import Tissue, check_tissues, tissues_of
from fedsurv_client.data.reading.cohort_toml import Description
from fedsurv_client.data.reading.naming import TOTALS
from fedsurv_client.data.reading.profiles import Profiles
from fedsurv_client.data.reading.questions import Question
from fedsurv_common.arrays import Flags
from fedsurv_common.errors import FedsurvError

NO_RECORD = "no clinical record"
NO_PROFILE = "no expression profile"
NORMAL = "normal tissue"
EXCLUDED = "excluded by cohort.toml"
NO_OUTCOME = "no time or no status"
NEGATIVE_TIME = "negative time"
REPEATED = "further sample of a patient"


@dataclass(frozen=True)
class Patients:
    samples: list[int]  # Positions in the matrix, in the order of their identifiers.
    rows: list[list[int]]  # Each one's clinical rows.
    survival: Survival
    competing: Flags | None
    patient_column: str | None
    left_out: dict[str, int]
    warnings: list[str]


def choose_patients(
    profiles: Profiles,
    failed: set[int],
    join: Join,
    table: ClinicalTable,
    endpoint: str,
    description: Description,
) -> Patients:
    """`failed` holds the positions of the samples that have no usable profile."""
    left_out: Counter[str] = Counter()
    samples, tissue_columns = _tumour_samples(profiles.samples, join, table, description, left_out)
    _require_some(samples, left_out, table)

    # Only these samples' rows are read, so that a fault in a row that none of them uses stops nothing.
    rows = {sample.identifier: sample.rows for sample in samples}
    records = Records(table, rows, endpoint, description)
    survival = read_survival(records)
    record_of = {identifier: record for record, identifier in enumerate(rows)}
    outcomes = _usable_outcomes(samples, failed, survival, record_of, left_out)
    usable = [sample for sample in samples if sample.name in outcomes]

    patient_column = find_patient_column(table, join.column, description.patient_column)
    owners = owners_of_rows(table, join.column, patient_column)
    groups = group_by_patient(usable, owners, outcomes, table, None if patient_column else join.column)
    several = [group for group in groups if len(group) > 1]
    check_groups(several, outcomes, table, description)
    chosen = sorted((best_sample(group, profiles) for group in groups), key=lambda sample: sample.name)
    with_samples = {owners[row] for own in join.rows for row in own}
    left_out[REPEATED] += len(usable) - len(chosen)
    left_out[NO_PROFILE] += len(set(owners) - with_samples - {""})
    _require_some(chosen, left_out, table)

    kept = [record_of[sample.identifier] for sample in chosen]
    competing = None if records.is_overall else competing_deaths(records, survival, _overall(records, rows))
    how_read = dict(survival.how_read)
    if tissue_columns:
        how_read["tissue"] = f"by {examples(tissue_columns, 5)}"
        untyped = [sample.rows[0] for sample in chosen if not has_typed_barcode(sample)]
        check_tissues(untyped, table, description)
    unmatched = [name for name, own in zip(profiles.samples, join.rows, strict=True) if not own]
    failed_names = [sample.name for sample in samples if sample.position in failed]
    return Patients(
        [sample.position for sample in chosen],
        [sample.rows for sample in chosen],
        replace(survival, time=survival.time[kept], event=survival.event[kept], how_read=how_read),
        None if competing is None else competing[kept],
        patient_column,
        {reason: count for reason, count in left_out.items() if count},
        _warnings(left_out, unmatched, failed_names, several, outcomes),
    )


def _usable_outcomes(
    samples: list[Sample],
    failed: set[int],
    survival: Survival,
    record_of: dict[str, int],
    left_out: Counter[str],
) -> OutcomesByName:
    """Counts the other samples in `left_out`."""
    by_record = list(zip(survival.time.tolist(), survival.event.tolist(), strict=True))
    outcomes = {}
    for sample in samples:
        time, event = by_record[record_of[sample.identifier]]
        if math.isnan(time) or math.isnan(event):
            left_out[NO_OUTCOME] += 1
        elif time < 0:
            left_out[NEGATIVE_TIME] += 1
        elif sample.position in failed:
            left_out[NO_PROFILE] += 1
        else:
            outcomes[sample.name] = (time, event)
    return outcomes


def _overall(records: Records, rows: dict[str, list[int]]) -> Records | None:
    try:
        return Records(records.table, rows, "OS", records.description)
    except Question:  # A table with rows for each endpoint may have none for overall survival.
        return None


def _tumour_samples(
    names: list[str], join: Join, table: ClinicalTable, description: Description, left_out: Counter[str]
) -> tuple[list[Sample], list[str]]:
    excluded = set(description.exclude_samples)
    if unknown := excluded - set(names):
        raise FedsurvError(
            f"The matrix has no sample {examples(sorted(unknown))}. Correct exclude_samples in cohort.toml."
        )
    tissues, columns = tissues_of(names, join.rows, table, description)
    identifiers = table.cells[join.column].tolist()
    samples = []
    for position, (name, rows, tissue) in enumerate(zip(names, join.rows, tissues, strict=True)):
        if not rows and (not name or TOTALS.fullmatch(name)):
            continue  # A spreadsheet's row of units or of sums is nobody.
        if name in excluded or tissue is Tissue.OTHER:
            left_out[EXCLUDED] += 1
        elif tissue is Tissue.NORMAL and not description.keep_normals:
            left_out[NORMAL] += 1
        elif not rows:
            left_out[NO_RECORD] += 1
        else:
            samples.append(Sample(name, position, rows, identifiers[rows[0]], tissue))
    return samples, columns


def _require_some(samples: list[Sample], left_out: Counter[str], table: ClinicalTable) -> None:
    if not samples:
        reasons = "; ".join(f"{reason}: {count}" for reason, count in left_out.items() if count)
        raise FedsurvError(
            f"No patient of {table.source} is usable ({reasons}). Check the table and its identifiers."
        )


def _warnings(
    left_out: Counter[str],
    unmatched: list[str],
    failed: list[str],
    groups: list[list[Sample]],
    outcomes: OutcomesByName,
) -> list[str]:
    warnings = []
    if left_out[NO_RECORD]:
        warnings.append(
            f"Samples with no clinical record were left out ({left_out[NO_RECORD]}): {examples(unmatched)}."
        )
    if left_out[NEGATIVE_TIME]:
        warnings.append(
            f"Patients with a negative time were left out ({left_out[NEGATIVE_TIME]}). Check their dates."
        )
    differing = [group for group in groups if len({outcomes[sample.name] for sample in group}) > 1]
    if differing:
        names = examples((sample.name for sample in differing[0]), 5)
        warnings.append(
            f"Some patients' samples have different outcomes ({len(differing):,}), such as {names}. The "
            "primary tumour's was used."
        )
    if failed:
        warnings.append(
            "Samples that lack most values, or have one value for all genes, were left out as failed assays "
            f"({len(failed):,}): {examples(failed)}."
        )
    return warnings
