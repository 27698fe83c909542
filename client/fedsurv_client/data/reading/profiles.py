"""The steps that training and scoring share: load a matrix, turn it, and judge its values."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fedsurv_client.data.checks.values import excerpt, flat_profiles, value_kind, value_warnings
from fedsurv_client.data.cohort import ValueKind
from fedsurv_client.data.reading.cells import examples
from fedsurv_client.data.reading.cohort_toml import Axis, Description
from fedsurv_client.data.reading.formats import read_matrix, sample_files
from fedsurv_client.data.reading.matrix import UNDETECTED_CYCLE, Matrix, check_unique
from fedsurv_client.data.reading.preparation import bound_infinities
from fedsurv_client.data.reading.string_tables import read_table
from fedsurv_common.arrays import Floats
from fedsurv_common.errors import FedsurvError


@dataclass(frozen=True)
class Profiles:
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
        found = Profiles(matrix.columns, matrix.rows, matrix.values.T)
    else:
        found = Profiles(matrix.rows, matrix.columns, matrix.values)
    if not found.values.size:
        raise FedsurvError(f"{matrix.source} holds no values. Export it again.")
    check_unique(matrix.source, found.samples)
    return found


def to_expression_scale(profiles: Profiles, description: Description) -> None:
    """More RNA takes fewer qPCR cycles, so a Ct becomes 40 − Ct, in place."""
    if description.scale == "ct":
        np.subtract(40, np.minimum(profiles.values, UNDETECTED_CYCLE), out=profiles.values)


def judge_values(
    source: str, profiles: Profiles, genes: list[str], description: Description
) -> tuple[ValueKind, list[str]]:
    """Refuses a standardised matrix unless the site means it, and returns the kind and warnings."""
    named = [column for column, name in enumerate(genes) if name]
    if not named:
        raise FedsurvError(f"{source} names no gene. Put the genes' names in its first column or its header.")
    warnings = bound_infinities(profiles.values, source)
    if flat := [profiles.samples[row] for row in flat_profiles(profiles.values, named)]:
        warnings.append(
            f"Some samples have one value for all genes, as a failed assay has ({len(flat):,}): "
            f"{examples(flat)}. Their ranks and scores mean nothing: remove them."
        )
    part = excerpt(profiles.values, named)
    # Scores against a reference group need not have mean 0, but cBioPortal names their files.
    is_named_so = re.fullmatch(r"data_.*z_?scores?.*", Path(source).name, re.IGNORECASE)
    kind = "standardised" if is_named_so or description.standardised else value_kind(part)
    if kind == "standardised" and not description.standardised:
        raise FedsurvError(
            f"{source} is standardised per gene (z-scores or the like), which destroys the order of "
            "the genes within a patient. Use the values from before that step. If you do mean it, state "
            "standardised = true in cohort.toml, or pass standardised=True in Python."
        )
    return kind, warnings + value_warnings(part, kind)
