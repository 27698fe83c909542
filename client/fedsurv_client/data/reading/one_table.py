"""Parts the clinical variables from the genes, where one table holds both."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from fedsurv_client.data.checks.values import spread_out
from fedsurv_client.data.reading.cells import as_text, squashed
from fedsurv_client.data.reading.clinical.headings import names_outcome, parse_heading
from fedsurv_client.data.reading.cohort_toml import Description
from fedsurv_client.data.reading.matrix import Matrix, is_clinical
from fedsurv_client.data.reading.profiles import Profiles, oriented
from fedsurv_common.genes.mapping import map_names
from fedsurv_common.genes.table import shipped_table

_WORDS = re.compile(r"[A-Za-z][a-z]{2}|[ _]")
# Some are also aliases of genes, which a table of genes would call by their symbols.
_MEASURED_AT_THE_CLINIC = re.compile("bmi|kps|ecog|npi|psa|cea|ldh|ca125|ki67|tmb|er|pr|her2|size|nodes?")
_MOST_LEVELS = 6


def split_one_table(matrix: Matrix, description: Description) -> Matrix:
    """The matrix with its `clinical` table, if it has outcomes on either axis. They stay among its labels."""
    stated = description.clinical_columns

    def has_outcome(labels: Collection[str]) -> bool:
        return any(label in stated or (is_clinical(label) and names_outcome(label)) for label in labels)

    in_columns = has_outcome([*matrix.other_columns, *matrix.columns]) or any(
        parse_heading(name).bears_on_outcome for name in matrix.other_columns
    )
    if not in_columns and not has_outcome(matrix.rows):
        return matrix
    profiles = oriented(matrix, "columns" if in_columns else "rows")
    identifier = matrix.label_heading if in_columns and matrix.label_heading else "sample"
    columns = {identifier: profiles.samples, **(matrix.other_columns if in_columns else {})}
    for position in _clinical_positions(profiles, stated):
        columns[profiles.labels[position]] = [as_text(value) for value in profiles.values[:, position]]
    return replace(
        matrix, clinical=pd.DataFrame(columns, dtype=str), genes_in="columns" if in_columns else "rows"
    )


def _clinical_positions(profiles: Profiles, stated: set[str]) -> list[int]:
    """The numbers that are no expression: by their names, or as they take a few whole values."""
    table = shipped_table()
    renaming = map_names(profiles.labels, table)
    unknown = set(renaming.unknown)
    part = profiles.values[spread_out(len(profiles.values), 200)]
    is_whole = ((np.floor(part) == part) | np.isnan(part)).all(axis=0)
    are_counts = is_whole.mean() > 0.5

    def is_no_gene(position: int, label: str) -> bool:
        if label in stated or is_clinical(label):
            return True
        if label in table.symbols:
            return False
        if _WORDS.search(label) and parse_heading(label).bears_on_outcome:
            return True
        is_code = is_whole[position] and not are_counts and part[:, position].any()
        if not renaming.applied:  # The names tell nothing, as they are not those of human genes.
            return bool(is_code)
        if is_code and (label in unknown or len(np.unique(part[:, position])) <= _MOST_LEVELS):
            return True
        is_word = label in unknown and _WORDS.search(label.replace("orf", ""))
        return bool(is_word or _MEASURED_AT_THE_CLINIC.fullmatch(squashed(label)))

    return [position for position, label in enumerate(profiles.labels) if is_no_gene(position, label)]
