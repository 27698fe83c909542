"""The steps that training and scoring share: load a matrix, turn it, and judge its values."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fedsurv_client.data.checks.values import (
    code_for_gaps,
    excerpt,
    flat_profiles,
    looks_like_cycles,
    spread_out,
    value_kind,
    value_warnings,
)
from fedsurv_client.data.cohort import ValueKind
from fedsurv_client.data.reading.cohort_toml import Axis, Description
from fedsurv_client.data.reading.formats import read_matrix, sample_files
from fedsurv_client.data.reading.matrix import UNDETECTED_CYCLE, Matrix, check_unique
from fedsurv_client.data.reading.preparation import MAX_MISSING, bound_infinities, count_gaps
from fedsurv_client.data.reading.questions import Answer, Question
from fedsurv_client.data.reading.tables.string_tables import read_table
from fedsurv_common.arrays import Floats
from fedsurv_common.errors import FedsurvError


@dataclass(frozen=True)
class Profiles:
    source: str
    samples: list[str]
    labels: list[str]
    values: Floats  # Samples × labels.


def load_matrix(folder: Path, description: Description) -> Matrix:
    probe_map = None if description.probe_map is None else folder / description.probe_map
    return read_matrix(folder / (description.expression or ""), description, probe_map)


def with_sample_names(matrix: Matrix, folder: Path, description: Description) -> Matrix:
    """A sample sheet may say whose each file is."""
    if description.samples is None:
        return matrix
    return sample_files.named_by_sheet(matrix, read_table(folder / description.samples))


def oriented(matrix: Matrix, genes_in: Axis) -> Profiles:
    if genes_in == "rows":
        found = Profiles(matrix.source, matrix.columns, matrix.rows, matrix.values.T)
    else:
        found = Profiles(matrix.source, matrix.rows, matrix.columns, matrix.values)
    if not found.values.size:
        raise FedsurvError(f"{matrix.source} holds no values. Export it again.")
    check_unique(matrix.source, found.samples)
    return found


def to_expression_scale(profiles: Profiles, genes: list[int], description: Description) -> None:
    """In place. A code for gaps becomes NaN, and a Ct becomes 40 − Ct, as more RNA takes fewer cycles."""
    values = profiles.values
    if description.gap_values:
        for row in values:
            row[np.isin(row, description.gap_values)] = np.nan
    elif description.gap_values is None and (code := code_for_gaps(values, genes)) is not None:
        raise Question(
            f"{profiles.source} holds {code:.0f}, far below all its other values.",
            [
                Answer("It marks a gap", {"gap_values": [code]}),
                Answer("It is the lowest value, as for a gene that was not detected", {"gap_values": []}),
            ],
        )
    if description.scale == "ct":
        np.subtract(40, np.minimum(values, UNDETECTED_CYCLE), out=values)


def check_direction(profiles: Profiles, genes: list[int], description: Description) -> None:
    """A cohort of Ct values that is read as expression would reverse every gene's effect."""
    some_genes = genes[spread_out(len(genes), 200)]
    if description.scale is None and looks_like_cycles(excerpt(profiles.values, some_genes)):
        raise Question(
            f"The values of {profiles.source} lie where qPCR's Ct values do, which fall as expression rises.",
            [
                Answer("They are Ct values", {"scale": "ct"}),
                Answer("They rise with expression, as log intensities do", {"scale": "expression"}),
            ],
        )


def failed_assays(profiles: Profiles, genes: list[int]) -> set[int]:
    """The samples whose ranks would mean nothing.

    They have one value for all `genes`, or lack most of the genes that the other samples have.
    """
    values = profiles.values
    gaps_of_samples, gaps_of_genes = count_gaps(values)
    is_empty = gaps_of_samples >= len(profiles.labels)
    columns = np.array(genes)
    usual = columns[gaps_of_genes[columns] - is_empty.sum() <= MAX_MISSING * (~is_empty).sum()]
    suspects = np.flatnonzero(2 * gaps_of_samples > len(usual)).tolist()
    sparse = [row for row in suspects if is_empty[row] or 2 * np.isnan(values[row, usual]).sum() > len(usual)]
    return {*sparse, *flat_profiles(values, genes)}


def named_columns(profiles: Profiles, genes: list[str]) -> list[int]:
    """`genes` has a name for each label, or "" for one that is left out."""
    named = [column for column, name in enumerate(genes) if name]
    if not named:
        raise FedsurvError(
            f"{profiles.source} names no gene. Put the genes' names in its first column or its header."
        )
    return named


def judge_values(
    profiles: Profiles, named: list[int], description: Description
) -> tuple[ValueKind, list[str]]:
    """Refuses a standardised matrix unless the site means it, and returns the kind and warnings."""
    source = profiles.source
    warnings = bound_infinities(profiles.values, source)
    part = excerpt(profiles.values, named)
    # Scores against a reference group need not have mean 0, but cBioPortal names their files.
    is_named_so = re.fullmatch(r"data_.*z_?scores?.*", Path(source).name, re.IGNORECASE)
    kind = "standardised" if is_named_so or description.standardised else value_kind(part)
    if kind == "standardised" and not description.standardised:
        raise FedsurvError(
            f"{source} is standardised per gene (z-scores or the like), which destroys the order of "
            "the genes within a patient. Use the values from before that step. If you do mean it, state "
            "standardised = true in cohort.toml, or among the keys that go with a cohort of DataFrames."
        )
    return kind, warnings + value_warnings(part, kind)
