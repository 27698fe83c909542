"""Chooses one tumour sample, with a known outcome, for each patient."""

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fedsurv_client.data.reading.cells import examples, is_missing, squashed
from fedsurv_client.data.reading.clinical.clinical_table import ClinicalTable
from fedsurv_client.data.reading.clinical.competing import competing_deaths
from fedsurv_client.data.reading.clinical.headings import parse_heading
from fedsurv_client.data.reading.clinical.joining import BARCODE, PATIENT_COLUMN, Join, patient_of
from fedsurv_client.data.reading.clinical.outcome_records import Records
from fedsurv_client.data.reading.clinical.survival import Survival, read_survival
from fedsurv_client.data.reading.clinical.tissues import Tissue, check_tissues, tissues_of
from fedsurv_client.data.reading.cohort_toml import Description
from fedsurv_client.data.reading.naming import TOTALS
from fedsurv_client.data.reading.profiles import Profiles
from fedsurv_client.data.reading.questions import Answer, Question
from fedsurv_common.arrays import Flags
from fedsurv_common.errors import FedsurvError

NO_RECORD = "no clinical record"
NO_PROFILE = "no expression profile"
NORMAL = "normal tissue"
EXCLUDED = "excluded by cohort.toml"
NO_OUTCOME = "no time or no status"
NEGATIVE_TIME = "negative time"
REPEATED = "further sample of a patient"

_FEWEST_PAIRS = 12
_MOST_GROUPS = 3
_BEYOND_CHANCE = 1e-5
# What follows a patient's name in a sample's: "-T", "_rep2", or the N of "12N".
_SAMPLE_SUFFIX = re.compile(r"(?<=.)[-_. ][A-Za-z0-9]{1,10}$|(?<=[0-9])[A-Za-z]{1,3}[0-9]?$")


@dataclass(frozen=True)
class Patients:
    samples: list[int]  # Positions in the matrix, in the order of their identifiers.
    rows: list[list[int]]  # Each one's clinical rows.
    survival: Survival
    competing: Flags | None
    patient_column: str | None
    left_out: dict[str, int]
    warnings: list[str]


class _Sample(NamedTuple):
    name: str
    position: int
    rows: list[int]
    identifier: str  # As the clinical table spells it.
    tissue: Tissue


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
    by_record = list(zip(survival.time.tolist(), survival.event.tolist(), strict=True))
    outcomes = {}
    for sample in samples:
        time, event = by_record[record_of[sample.identifier]]
        if math.isnan(time + event):
            left_out[NO_OUTCOME] += 1
        elif time < 0:
            left_out[NEGATIVE_TIME] += 1
        elif sample.position in failed:
            left_out[NO_PROFILE] += 1
        else:
            outcomes[sample.name] = (time, event)
    usable = [sample for sample in samples if sample.name in outcomes]

    patient_column = _patient_column(table, join.column, description.patient_column)
    owners = _owners(table, join.column, patient_column)
    by_patient = defaultdict(list)
    for sample in usable:
        by_patient[owners[sample.rows[0]]].append(sample)
    groups = list(by_patient.values())
    if patient_column is None and len(groups) == len(usable):
        groups = _grouped_by_name(usable, outcomes)
        _check_twins(groups, outcomes, table, join.column)
        _check_echoes([group[0] for group in groups], outcomes, table, join.column)
    several = [group for group in groups if len(group) > 1]
    _check_groups(several, outcomes, table, description)
    chosen = sorted((_best_sample(group, profiles) for group in groups), key=lambda sample: sample.name)
    left_out[REPEATED] += len(usable) - len(chosen)
    left_out[NO_PROFILE] += len(set(owners) - {owners[row] for own in join.rows for row in own} - {""})
    _require_some(chosen, left_out, table)

    kept = [record_of[sample.identifier] for sample in chosen]
    competing = None if records.is_overall else competing_deaths(records, survival, _overall(records, rows))
    how_read = dict(survival.how_read)
    if tissue_columns:
        how_read["tissue"] = f"by {examples(tissue_columns, 5)}"
    unmatched = [name for name, own in zip(profiles.samples, join.rows, strict=True) if not own]
    warnings = _warnings(left_out, unmatched, several, outcomes)
    if unusable := [sample.name for sample in samples if sample.position in failed]:
        warnings.append(
            "Samples that lack most values, or have one value for all genes, were left out as failed assays "
            f"({len(unusable):,}): {examples(unusable)}."
        )
    if tissue_columns:
        check_tissues(
            [sample.rows[0] for sample in chosen if not _has_typed_barcode(sample)], table, description
        )
    return Patients(
        [sample.position for sample in chosen],
        [sample.rows for sample in chosen],
        replace(survival, time=survival.time[kept], event=survival.event[kept], how_read=how_read),
        None if competing is None else competing[kept],
        patient_column,
        dict(+left_out),
        warnings,
    )


def _overall(records: Records, rows: dict[str, list[int]]) -> Records | None:
    try:
        return Records(records.table, rows, "OS", records.description)
    except Question:  # A table with rows for each endpoint may have none for overall survival.
        return None


def _tumour_samples(
    names: list[str], join: Join, table: ClinicalTable, description: Description, left_out: Counter[str]
) -> tuple[list[_Sample], list[str]]:
    excluded = set(description.exclude_samples)
    if unknown := excluded - set(names):
        raise FedsurvError(
            f"The matrix has no sample {examples(sorted(unknown))}. Correct exclude_samples in cohort.toml."
        )
    tissues, columns = tissues_of(names, join.rows, table, description)
    identifiers = table.cells[join.column].tolist()
    samples = []
    for position, (name, rows, tissue) in enumerate(zip(names, join.rows, tissues, strict=True)):
        if not rows and (
            not name or TOTALS.fullmatch(name)
        ):  # A spreadsheet's row of units or of sums is nobody.
            continue
        if name in excluded or tissue is Tissue.OTHER:
            left_out[EXCLUDED] += 1
        elif tissue is Tissue.NORMAL and not description.keep_normals:
            left_out[NORMAL] += 1
        elif not rows:
            left_out[NO_RECORD] += 1
        else:
            samples.append(_Sample(name, position, rows, identifiers[rows[0]], tissue))
    return samples, columns


def _require_some(samples: list[_Sample], left_out: Counter[str], table: ClinicalTable) -> None:
    if not samples:
        reasons = "; ".join(f"{reason}: {count}" for reason, count in (+left_out).items())
        raise FedsurvError(
            f"No patient of {table.source} is usable ({reasons}). Check the table and its identifiers."
        )


def _patient_column(table: ClinicalTable, joined: str, stated: str | None) -> str | None:
    if stated is not None:
        return table.column(stated, "patient_column")
    cells = table.cells
    names = sorted(name for name in cells.columns if PATIENT_COLUMN.fullmatch(squashed(name)))
    # A column such as "case" may hold yes and no. No cohort has ten samples a patient.
    names = [
        name
        for name in names
        if cells[name].nunique() > max(2, cells[joined].nunique() / 10)
        or re.search("patient|id$", squashed(name))
    ]
    return max(names, key=lambda name: cells[name].nunique(), default=None)


def _owners(table: ClinicalTable, joined: str, patient_column: str | None) -> list[str]:
    """Each row's patient."""
    identifiers = table.cells[joined].tolist()
    patients = table.cells[patient_column or joined].tolist()
    return [
        patient_of(identifier) or (identifier if is_missing(patient) else f"patient {patient}")
        for identifier, patient in zip(identifiers, patients, strict=True)
    ]


def _grouped_by_name(samples: list[_Sample], outcomes: dict[str, tuple[float, float]]) -> list[list[_Sample]]:
    """With no column of patients, C1-N and C1-T are one patient's if such pairs all share their outcomes."""
    by_stem = defaultdict(list)
    for sample in samples:
        by_stem[_SAMPLE_SUFFIX.sub("", sample.name)].append(sample)
    several = [group for group in by_stem.values() if len(group) > 1]
    alike = [group for group in several if len({outcomes[sample.name] for sample in group}) == 1]
    is_varied = len(set(outcomes.values())) > len(by_stem) / 4 > 1
    if alike and len(alike) == len(several) and is_varied:
        return list(by_stem.values())
    return [[sample] for sample in samples]


def _check_twins(
    groups: list[list[_Sample]], outcomes: dict[str, tuple[float, float]], table: ClinicalTable, joined: str
) -> None:
    """If every outcome occurs an even number of times, the samples are pairs, whatever their names."""
    counts = Counter(outcomes[group[0].name] for group in groups)
    if len(counts) < _FEWEST_PAIRS or any(count % 2 for count in counts.values()):
        return
    cells = table.cells
    others = [name for name in cells.columns if name != joined and not parse_heading(name).bears_on_outcome]
    answers = [
        Answer(f"{name!r} names the patient: it holds {examples(cells[name])}", {"patient_column": name})
        for name in others
        if (cells[name].value_counts() == 2).all()
    ]
    raise Question(
        f"{table.source}: every outcome occurs in pairs, as if each patient had two samples. Add the columns "
        "patient_id and sample_type.",
        [*answers, Answer("Each sample is another patient's", {"patient_column": joined})],
    )


def _check_echoes(
    samples: list[_Sample], outcomes: dict[str, tuple[float, float]], table: ClinicalTable, joined: str
) -> None:
    """A group whose outcomes all recur among the other samples is a second tissue of the same patients."""
    own = [outcomes[sample.name] for sample in samples]
    if len(own) - len(set(own)) < 3:
        return
    for name in table.cells.columns:
        if parse_heading(name).bears_on_outcome:
            continue
        cells = table.cells[name].array.take([sample.rows[0] for sample in samples]).tolist()
        values = sorted(set(cells))
        for value in values if 1 < len(values) <= _MOST_GROUPS else ():
            inside = {outcome for outcome, cell in zip(own, cells, strict=True) if cell == value}
            outside = Counter(outcome for outcome, cell in zip(own, cells, strict=True) if cell != value)
            # How often an outcome recurs by chance shows among the other samples.
            chance = (sum(count for count in outside.values() if count > 1) + 1) / (outside.total() + 2)
            if inside <= outside.keys() and chance < 0.5 and chance ** len(inside) < _BEYOND_CHANCE:
                answers = [
                    _only_samples_with(name, each) for each in sorted(values, key=value.__eq__) if each
                ]
                raise Question(
                    f"{table.source}: the {cells.count(value):,} samples whose {name!r} is {value!r} all "
                    "have the outcome of another sample, as if they were second samples of those patients.",
                    [*answers, Answer("Each sample is another patient's", {"patient_column": joined})],
                )


def _only_samples_with(column: str, value: str) -> Answer:
    keys = {"tissue_column": column, "primary_values": [value]}
    return Answer(f"Use only the samples whose {column!r} is {value!r}", keys)


def _rivals(group: list[_Sample]) -> list[_Sample]:
    """Those of a patient's samples that have the best claim to be her primary tumour."""
    best = min(sample.tissue for sample in group)
    return [sample for sample in group if sample.tissue is best]


def _has_typed_barcode(sample: _Sample) -> bool:
    barcode = BARCODE.match(sample.name)
    return bool(barcode and barcode[2])


def _check_groups(
    groups: list[list[_Sample]],
    outcomes: dict[str, tuple[float, float]],
    table: ClinicalTable,
    description: Description,
) -> None:
    """Asks where nothing says which of a patient's samples is her primary tumour, or whether she died."""
    undecided = []
    for group in groups:
        rivals = _rivals(group)
        if len(rivals) == 1 or all(map(_has_typed_barcode, rivals)):
            continue
        if rivals[0].tissue is not Tissue.PRIMARY or len({outcomes[sample.name][1] for sample in rivals}) > 1:
            undecided.append(rivals)
    if not undecided:
        return
    first = undecided[0]
    names = examples((sample.name for sample in first), 5)
    if first[0].tissue is Tissue.PRIMARY:
        raise FedsurvError(
            f"{table.source} gives one patient's samples {names} different statuses. Correct it."
        )
    problem = (
        f"{table.source}: {len(undecided):,} patients have several samples, such as {names}, and "
        "nothing says which is the primary tumour. A column sample_type could say Primary."
    )
    raise Question(problem, _ways_to_choose(undecided, table, description))


def _ways_to_choose(
    undecided: list[list[_Sample]], table: ClinicalTable, description: Description
) -> list[Answer]:
    """By a value, or by an ending of the name, that exactly one sample of each patient has."""

    def deciding(labels: list[list[str]]) -> list[str]:
        return [
            value
            for value in dict.fromkeys(labels[0])
            if value and all(own.count(value) == 1 for own in labels)
        ]

    answers = []
    for name in table.cells.columns:
        cells = table.cells[name].tolist()
        if len(set(cells)) <= 8:
            for value in deciding([[cells[sample.rows[0]] for sample in group] for group in undecided]):
                answers.append(_only_samples_with(name, value))
    endings = {
        sample.name: sample.name.removeprefix(_SAMPLE_SUFFIX.sub("", sample.name))
        for group in undecided
        for sample in group
    }
    for ending in deciding([[endings[sample.name] for sample in group] for group in undecided]):
        others = [*description.exclude_samples, *(name for name, own in endings.items() if own != ending)]
        answers.append(Answer(f"The primary tumours' names end in {ending!r}", {"exclude_samples": others}))
    if not answers:
        for sample in undecided[0]:
            others = [
                *description.exclude_samples,
                *(other.name for other in undecided[0] if other is not sample),
            ]
            answers.append(
                Answer(f"{sample.name!r} is this patient's primary tumour", {"exclude_samples": others})
            )
    return answers


def _best_sample(group: list[_Sample], profiles: Profiles) -> _Sample:
    rivals = _rivals(group) if len(group) > 1 else group
    if len(rivals) == 1:
        return rivals[0]
    if all(map(_has_typed_barcode, rivals)):
        # A barcode gives the type and then the vial, of which A is the frozen one.
        return min(rivals, key=lambda sample: re.sub("[._]", "-", sample.name.upper()))

    def detail(sample: _Sample) -> tuple[int, float]:
        values = profiles.values[sample.position]
        measured = values[np.isfinite(values)]
        return len(np.unique(measured)), float(measured.sum())

    return max(rivals, key=detail)  # They are pieces of one primary tumour.


def _warnings(
    left_out: Counter[str],
    unmatched: list[str],
    groups: list[list[_Sample]],
    outcomes: dict[str, tuple[float, float]],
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
    return warnings
