"""Chooses one tumour sample, with a known outcome, for each patient."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fedsurv_client.data.reading.cells import examples, is_missing, squashed
from fedsurv_client.data.reading.description import Description
from fedsurv_client.data.reading.joining import BARCODE, PATIENT_COLUMN, Join, patient_of
from fedsurv_client.data.reading.survival import Survival, read_survival
from fedsurv_client.data.reading.tables import find_column
from fedsurv_common.errors import FedsurvError

TISSUE_COLUMN = re.compile("(sample|tissue|specimen)(type|class)|tissue|tumou?rnormal")
_GROUP_COLUMN = re.compile("(sample)?(group|source)|type|class|condition")
_NORMAL = re.compile(
    r"(?<![a-z])(normal(?!.?(like|karyo|cytogen))|non.?tumou?r|healthy|adjacent)|^control$",
    re.IGNORECASE | re.MULTILINE,
)
_TUMOUR = re.compile("(primary )?(tumou?r|cancer)( tissue)?", re.IGNORECASE)
_LATER = re.compile("metasta|recurr|relapse|additional", re.IGNORECASE)

NO_RECORD = "no clinical record"
NO_PROFILE = "no expression profile"
NORMAL = "normal tissue"
NO_OUTCOME = "no time or no status"
NEGATIVE_TIME = "negative time"
REPEATED = "further sample of a patient"


@dataclass(frozen=True)
class Patients:
    samples: list[int]  # Positions in the matrix, in the order of their identifiers.
    survival: Survival
    clinical: pd.DataFrame
    patient_column: str | None
    left_out: dict[str, int]
    warnings: list[str]


def choose_patients(
    samples: list[str],
    empty: Collection[int],
    join: Join,
    clinical: pd.DataFrame,
    source: str,
    endpoint: str,
    description: Description,
) -> Patients:
    """`empty` holds the samples that have no values."""
    # Only joined rows are read, so that a fault in a row that no sample uses stops nothing.
    used = sorted({row for rows in join.rows for row in rows})
    place = {row: position for position, row in enumerate(used)}
    table = clinical.iloc[used].set_index(join.column, drop=False)
    survival = read_survival(table, source, endpoint, description)
    outcomes = list(zip(survival.time.tolist(), survival.event.tolist(), strict=True))
    is_known = (~np.isnan(survival.time + survival.event)).tolist()
    column = _patient_column(clinical, join.column, source, description.patient_column)
    owners = [
        patient_of(name) or (name if is_missing(owner) else f"patient {owner}")
        for name, owner in zip(
            clinical[join.column].tolist(), clinical[column or join.column].tolist(), strict=True
        )
    ]
    tissues = _tissues(clinical)

    left_out: Counter[str] = Counter()
    usable = []
    for sample, (name, rows) in enumerate(zip(samples, join.rows, strict=True)):
        known = [row for row in rows if is_known[place[row]]]
        stage = _stage(name, tissues[rows[0]] if rows else "")
        if stage is None and not description.keep_normals:
            left_out[NORMAL] += 1
        elif not known:
            left_out[NO_OUTCOME if rows else NO_RECORD] += 1
        elif len({outcomes[place[row]] for row in known}) > 1:
            raise FedsurvError(
                f"{source} gives {name!r} several rows, with different outcomes. Keep the right one."
            )
        elif outcomes[place[known[0]]][0] < 0:
            left_out[NEGATIVE_TIME] += 1
        elif sample in empty:
            left_out[NO_PROFILE] += 1
        else:
            usable.append((stage or 99, name, sample, known[0]))

    chosen: dict[str, tuple[str, int, int]] = {}
    conflicts = []
    for _, name, sample, row in sorted(usable):
        _, first, first_row = chosen.setdefault(owners[row], (name, sample, row))
        left_out[REPEATED] += first != sample
        if outcomes[place[row]] != outcomes[place[first_row]]:
            conflicts.append(name)
    left_out[NO_PROFILE] += len(set(owners) - {owners[row] for row in used} - {""})
    if not chosen:
        reasons = "; ".join(f"{reason}: {count}" for reason, count in (+left_out).items())
        raise FedsurvError(
            f"No patient of {source} is usable ({reasons}). Check the table and its identifiers."
        )

    _, positions, kept_rows = zip(*sorted(chosen.values()), strict=True)
    kept = [place[row] for row in kept_rows]
    unmatched = [name for name, rows in zip(samples, join.rows, strict=True) if not rows]
    warnings = _warnings(left_out, unmatched, conflicts)
    survival = Survival(survival.time[kept], survival.event[kept], survival.endpoint)
    return Patients(list(positions), survival, table.iloc[kept], column, dict(+left_out), warnings)


def _patient_column(clinical: pd.DataFrame, joined: str, source: str, stated: str | None) -> str | None:
    if stated is not None:
        return find_column(clinical, stated, source, "patient_column")
    names = sorted(name for name in clinical.columns if PATIENT_COLUMN.fullmatch(squashed(name)))
    # A column such as "case" may hold yes and no. No cohort has ten samples a patient.
    names = [
        name
        for name in names
        if clinical[name].nunique() > max(2, clinical[joined].nunique() / 10)
        or re.search("patient|id$", squashed(name))
    ]
    return max(names, key=lambda name: clinical[name].nunique(), default=None)


def _tissues(clinical: pd.DataFrame) -> list[str]:
    """What each row says of its tissue, with a line for each column."""
    # Under a vague name, "normal" may be a subtype, unless "tumour" stands beside it.
    names = [
        name
        for name in clinical.columns
        if TISSUE_COLUMN.fullmatch(squashed(name))
        or (_GROUP_COLUMN.fullmatch(squashed(name)) and any(map(_TUMOUR.fullmatch, clinical[name].unique())))
    ]
    initials = {name: {"N": "normal"} for name in names if {"T", "N"} <= set(clinical[name].unique())}
    return ["\n".join(cells) for cells in clinical[names].replace(initials).to_numpy()]


def _stage(sample: str, tissue: str) -> int | None:
    """Lowest for a primary tumour, and None for normal tissue. A barcode's type outranks any column."""
    barcode = BARCODE.match(sample)
    if barcode and barcode[2]:
        return None if 10 <= int(barcode[2]) < 30 else int(barcode[2])
    return None if _NORMAL.search(tissue) else 2 if _LATER.search(tissue) else 1


def _warnings(left_out: Counter[str], unmatched: list[str], conflicts: list[str]) -> list[str]:
    warnings = []
    if left_out[NO_RECORD]:
        warnings.append(
            f"Samples with no clinical record were left out ({left_out[NO_RECORD]}): {examples(unmatched)}."
        )
    if left_out[NEGATIVE_TIME]:
        warnings.append(
            f"Patients with a negative time were left out ({left_out[NEGATIVE_TIME]}). Check their dates."
        )
    if left_out[REPEATED]:
        warnings.append(
            f"Further samples of patients were left out ({left_out[REPEATED]}). Each patient counts once: "
            "by a primary tumour if one is marked, else by the first identifier."
        )
    if conflicts:
        warnings.append(
            f"These samples give another outcome than their patient's kept sample: {examples(conflicts)}."
        )
    return warnings
