"""Matches a matrix's samples to rows of the clinical table. Identifiers are text: "007" is not "7"."""

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd

from fedsurv_client.data.reading.cells import examples, folded, is_missing, is_text, squashed
from fedsurv_client.data.reading.clinical.clinical_table import ClinicalTable
from fedsurv_client.data.reading.cohort_toml import Axis, Description
from fedsurv_client.data.reading.column_roles import names_labels
from fedsurv_client.data.reading.matrix import Matrix, check_wide, no_names
from fedsurv_client.data.reading.questions import Answer, Question
from fedsurv_common.errors import FedsurvError

BARCODE = re.compile(r"(TCGA[-._]\w\w[-._]\w{4})(?:[-._]([0-9]{2})|$)", re.IGNORECASE)
SAMPLE_COLUMN = re.compile(r"(bcr)?(sample|specimen|array)s?(id|name|barcode|identifier)?|geoaccession|gsm")
PATIENT_COLUMN = re.compile(
    r"(bcr|icgc)?(patient|pat|case|subject|individual|donor|participant)(id|barcode|code|number|no|nr|identifier)?"
    r"|(cases?)?submitterid|u?subjid|mrn"
)
_OTHER_ID_COLUMN = re.compile(r"id|name|barcode|index|rownames|column1|unnamed0|recordid")
_R_PREFIX = re.compile("^x(?=[0-9._])")
_R_INVALID = re.compile(r"\W")
_POOLED = r"^([^,]+)(?:, ?\1)+$"


@dataclass(frozen=True)
class Join:
    genes_in: Axis
    column: str
    rows: list[list[int]]  # For each sample, its clinical rows.
    inexact: int  # Samples whose identifier is spelled differently there.


def join(matrix: Matrix, table: ClinicalTable, description: Description) -> Join:
    """Finds the axis that holds the samples, and the clinical column that names them."""
    check_wide(matrix)
    # For each axis that the genes may be in, the samples' names on the other.
    axes: dict[Axis, list[str]] = {"rows": matrix.columns, "columns": matrix.rows}
    if stated := description.genes_in or matrix.genes_in:
        axes = {stated: axes[stated]}
    keys = {axis: [_loose_spelling(name) for name in names] for axis, names in axes.items()}
    for columns in _candidates(table, description.sample_column):
        known = {
            column: set(map(_loose_spelling, set(table.cells[column].tolist()))) - {""} for column in columns
        }
        counts = {
            axis: {column: sum(key in known[column] for key in keys[axis]) for column in columns}
            for axis in axes
        }
        most = {axis: max(counts[axis].values(), default=0) for axis in axes}
        if not any(most.values()):
            continue
        axis = _orientation(matrix, {axis: most[axis] / len(keys[axis]) for axis in axes})
        likely = [column for column in columns if 2 * counts[axis][column] >= most[axis]]
        found = _best_join(axis, axes[axis], table.cells, likely, table.source)
        if not (description.sample_column or _is_convincing(found, table.cells[found.column])):
            continue
        heading = matrix.label_heading
        if axis == "rows" and not names_labels(heading) and _loose_spelling(heading) in known[found.column]:
            raise no_names(matrix.source, heading)  # The first column is a sample's.
        return found
    raise _nothing_joins(matrix, table, axes)


def _nothing_joins(matrix: Matrix, table: ClinicalTable, axes: dict[Axis, list[str]]) -> FedsurvError:
    rows = set(matrix.rows)
    are_rows_samples = any(2 * len(rows.intersection(cells)) > len(rows) for _, cells in table.cells.items())
    if list(axes) == ["rows"] and are_rows_samples:
        return Question(
            f"{matrix.source} is headed as if its rows were genes, but they are named like the samples of "
            f"{table.source}.",
            [Answer("Its rows are samples", {"genes_in": "columns"})],
        )
    samples = min(axes.values(), key=len)
    return FedsurvError(
        f"No sample of {matrix.source} ({examples(samples)}) is in {table.source}, whose columns start with "
        f"{examples(map(str, table.cells.iloc[0]), 4)}. Use the same identifiers in both, with the same "
        "leading zeros, in a column called sample, or add a sample sheet that links them (samples.tsv, or "
        "gdc_sample_sheet.tsv)."
    )


def with_sample_sheet(patients: pd.DataFrame, sheet: pd.DataFrame, source: str) -> pd.DataFrame:
    """One row for each sample, with its patient's columns. Patients without a sample keep their row."""
    # The GDC repeats each field for each aliquot of a pooled sample: "Primary Tumor, Primary Tumor".
    sheet = sheet.map(lambda cell: re.sub(_POOLED, r"\1", cell) if "," in cell else cell)
    links = [
        (_heading_rank(ours) == _heading_rank(theirs) == 1, count, ours, theirs)
        for ours in identifier_columns(sheet)
        for theirs in identifier_columns(patients)
        if (count := int(sheet[ours].isin(set(patients[theirs]) - {""}).sum()))
    ]
    if not links:
        raise FedsurvError(
            f"{source} names no patient of the clinical table. Give both a column patient_id, with the same "
            "identifiers, or rename the file if it is no sample sheet."
        )
    *_, ours, theirs = max(links)
    sheet = sheet.drop(columns=[name for name in sheet.columns if name in patients.columns and name != ours])
    sheet = sheet[sheet[ours] != ""].rename(columns={ours: theirs})
    return patients.merge(sheet, on=theirs, how="left").fillna("")


@functools.lru_cache(maxsize=1 << 14)  # A table of TCGA has the same barcodes in several columns.
def patient_of(identifier: str) -> str | None:
    """The patient's part of a TCGA barcode."""
    barcode = BARCODE.match(identifier)
    return barcode[1].upper().replace(".", "-").replace("_", "-") if barcode else None


def _heading_rank(column: str) -> int:
    """0 for a heading of samples, 1 of patients, 2 of any other identifier, and 3 for the rest."""
    patterns = (SAMPLE_COLUMN, PATIENT_COLUMN, _OTHER_ID_COLUMN)
    return next((rank for rank, pattern in enumerate(patterns) if pattern.fullmatch(squashed(column))), 3)


def identifier_columns(table: pd.DataFrame) -> list[str]:
    """Those that are named as identifiers: of samples, then of patients, then any other."""
    named = [
        column for column in table.columns if _heading_rank(column) < 3 and not _numbers_rows(table[column])
    ]
    return sorted(named, key=_heading_rank)


def rows_by_identifier(identifiers: list[str]) -> dict[str, list[int]]:
    rows = defaultdict(list)
    for row, identifier in enumerate(identifiers):
        if not is_missing(identifier):
            rows[identifier].append(row)
    return dict(rows)


def _candidates(table: ClinicalTable, stated: str | None) -> list[list[str]]:
    """Groups of columns to try in turn. Numbers such as ages would match numbered samples by chance."""
    if stated is not None:
        return [[table.column(stated, "sample_column")]]
    clinical = table.cells
    named = identifier_columns(clinical)
    others = [column for column in clinical.columns if _heading_rank(column) == 3]
    texts = [column for column in others if is_text(clinical[column].array[:50].tolist())]
    first = [
        column for column in (*others[:1], *clinical.columns[:1]) if not named and clinical[column].is_unique
    ]
    return [named, texts, *([column] for column in first)]


def _is_convincing(found: Join, column: "pd.Series[str]") -> bool:
    """Numbers under an unusual name must fit all samples. Row numbers, often one off, must fit all rows."""
    if _numbers_rows(column):
        return all(found.rows) and len(found.rows) == len(column)
    return all(found.rows) or (any(found.rows) and (_heading_rank(found.column) < 3 or is_text(column[:50])))


def _numbers_rows(column: "pd.Series[str]") -> bool:
    """R and pandas save their row numbers in a column without a name."""
    return squashed(str(column.name)) in ("column1", "unnamed0", "index") and bool(column.str.isdigit().all())


def _orientation(matrix: Matrix, shares: dict[Axis, float]) -> Axis:
    if len(shares) == 2 and min(shares.values()) > 0.5 * max(shares.values()):
        raise Question(
            f"Both the rows and the columns of {matrix.source} are named like the clinical table's samples.",
            [Answer(f"The genes are in its {axis}", {"genes_in": axis}) for axis in shares],
        )
    return max(shares, key=shares.__getitem__)


def _best_join(
    axis: Axis, samples: list[str], clinical: pd.DataFrame, columns: list[str], source: str
) -> Join:
    joins = [_match(axis, samples, column, clinical[column].tolist()) for column in columns]
    joins.sort(
        key=lambda found: (
            -sum(map(bool, found.rows)),
            _heading_rank(found.column),
            found.inexact,
            found.column,
        )
    )
    best = joins[0]
    for other in joins[1:]:
        pairs = zip(best.rows, other.rows, strict=True)
        differs = any(ours and theirs and not set(ours) & set(theirs) for ours, theirs in pairs)
        # A barcode finds its patient by any of their rows.
        if (
            differs
            and _heading_rank(other.column) <= _heading_rank(best.column)
            and not patient_of(samples[0])
        ):
            names = (best.column, other.column)
            raise Question(
                f"In {source}, both {names[0]!r} and {names[1]!r} hold the samples' names, in different "
                "orders.",
                [
                    Answer(f"{name!r} holds {examples(clinical[name])}", {"sample_column": name})
                    for name in names
                ],
            )
    return best


def _match(axis: Axis, samples: list[str], column: str, identifiers: list[str]) -> Join:
    """By the name as written, then as R respells it, then by TCGA's sample and patient."""
    rows = rows_by_identifier(identifiers)
    found = {sample: sample for sample in samples if sample in rows}
    exact = len(found)

    # A spelling counts only if it leaves no choice on either side.
    ours = _by_key(samples, _as_r_writes, found)
    theirs = _by_key(list(rows) if ours else [], _as_r_writes, found)
    found |= {
        names[0]: theirs[key][0] for key, names in ours.items() if len(names) == len(theirs.get(key, ())) == 1
    }
    for key_of in (_barcode_sample, patient_of):
        if not any(name not in found and key_of(name) for name in samples):
            continue
        theirs = _by_key(sorted(rows), key_of, {})
        for key, names in _by_key(samples, key_of, found).items():
            if key in theirs:
                found |= dict.fromkeys(names, theirs[key][0])
    return Join(
        axis, column, [rows[found[name]] if name in found else [] for name in samples], len(found) - exact
    )


def _by_key(
    names: Sequence[str], key_of: Callable[[str], str | None], done: dict[str, str]
) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name in names:
        if name not in done and (key := key_of(name)):
            groups[key].append(name)
    return groups


def _as_r_writes(identifier: str) -> str:
    """R's make.names puts X before a digit and dots for punctuation. Letter case is ignored too."""
    name = folded(identifier)
    name = name if name.isalnum() else _R_INVALID.sub(".", name)
    return _R_PREFIX.sub("", name) if name.startswith("x") else name


def _barcode_sample(identifier: str) -> str | None:
    barcode = BARCODE.match(identifier)
    return f"{patient_of(identifier)}-{barcode[2]}" if barcode and barcode[2] else None


def _loose_spelling(identifier: str) -> str:
    """A form that all of an identifier's spellings share."""
    return patient_of(identifier) or _as_r_writes(identifier)
