"""Finds the samples that are one patient's, and picks her primary tumour among them."""

import re
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from fedsurv_client.data.reading.cells import examples, is_missing, squashed
from fedsurv_client.data.reading.clinical.clinical_table import ClinicalTable
from fedsurv_client.data.reading.clinical.headings import parse_heading
from fedsurv_client.data.reading.clinical.joining import BARCODE, PATIENT_COLUMN, patient_of
from fedsurv_client.data.reading.clinical.tissues import Tissue
from fedsurv_client.data.reading.cohort_toml import Description
from fedsurv_client.data.reading.profiles import Profiles
from fedsurv_client.data.reading.questions import Answer, Question
from fedsurv_common.errors import FedsurvError

OutcomesByName = dict[str, tuple[float, float]]  # Each sample's time and status, by its name.

_FEWEST_PAIRS = 12
_MOST_GROUPS = 3
_BEYOND_CHANCE = 1e-5
# What follows a patient's name in a sample's: "-T", "_rep2", or the N of "12N".
_SAMPLE_SUFFIX = re.compile(r"(?<=.)[-_. ][A-Za-z0-9]{1,10}$|(?<=[0-9])[A-Za-z]{1,3}[0-9]?$")


class Sample(NamedTuple):
    name: str
    position: int
    rows: list[int]
    identifier: str  # As the clinical table spells it.
    tissue: Tissue


def group_by_patient(
    samples: list[Sample],
    owners: list[str],
    outcomes: OutcomesByName,
    table: ClinicalTable,
    joined: str | None,
) -> list[list[Sample]]:
    """`owners` has each row's patient. `joined` is the column of samples, if none names the patients."""
    by_patient = defaultdict(list)
    for sample in samples:
        by_patient[owners[sample.rows[0]]].append(sample)
    if joined is None or len(by_patient) < len(samples):
        return list(by_patient.values())
    groups = _grouped_by_name(samples, outcomes)
    _check_paired_outcomes(groups, outcomes, table, joined)
    _check_recurring_outcomes([group[0] for group in groups], outcomes, table, joined)
    return groups


def find_patient_column(table: ClinicalTable, joined: str, stated: str | None) -> str | None:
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


def owners_of_rows(table: ClinicalTable, joined: str, patient_column: str | None) -> list[str]:
    """Each row's patient."""
    identifiers = table.cells[joined].tolist()
    patients = table.cells[patient_column or joined].tolist()
    return [
        patient_of(identifier) or (identifier if is_missing(patient) else f"patient {patient}")
        for identifier, patient in zip(identifiers, patients, strict=True)
    ]


def _grouped_by_name(samples: list[Sample], outcomes: OutcomesByName) -> list[list[Sample]]:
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


def _check_paired_outcomes(
    groups: list[list[Sample]], outcomes: OutcomesByName, table: ClinicalTable, joined: str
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


def _check_recurring_outcomes(
    samples: list[Sample], outcomes: OutcomesByName, table: ClinicalTable, joined: str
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
        if not 1 < len(values) <= _MOST_GROUPS:
            continue
        for value in values:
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


def _likeliest_primaries(group: list[Sample]) -> list[Sample]:
    """Those of a patient's samples that have the best claim to be her primary tumour."""
    best = min(sample.tissue for sample in group)
    return [sample for sample in group if sample.tissue is best]


def has_typed_barcode(sample: Sample) -> bool:
    barcode = BARCODE.match(sample.name)
    return bool(barcode and barcode[2])


def check_groups(
    groups: list[list[Sample]],
    outcomes: OutcomesByName,
    table: ClinicalTable,
    description: Description,
) -> None:
    """Asks where nothing says which of a patient's samples is her primary tumour, or whether she died."""
    undecided = []
    for group in groups:
        candidates = _likeliest_primaries(group)
        if len(candidates) == 1 or all(map(has_typed_barcode, candidates)):
            continue
        if (
            candidates[0].tissue is not Tissue.PRIMARY
            or len({outcomes[sample.name][1] for sample in candidates}) > 1
        ):
            undecided.append(candidates)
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
    undecided: list[list[Sample]], table: ClinicalTable, description: Description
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


def best_sample(group: list[Sample], profiles: Profiles) -> Sample:
    candidates = _likeliest_primaries(group) if len(group) > 1 else group
    if len(candidates) == 1:
        return candidates[0]
    if all(map(has_typed_barcode, candidates)):
        # A barcode gives the type and then the vial, of which A is the frozen one.
        return min(candidates, key=lambda sample: re.sub("[._]", "-", sample.name.upper()))

    def detail(sample: Sample) -> tuple[int, float]:
        values = profiles.values[sample.position]
        measured = values[np.isfinite(values)]
        return len(np.unique(measured)), float(measured.sum())

    return max(candidates, key=detail)  # They are pieces of one primary tumour.
