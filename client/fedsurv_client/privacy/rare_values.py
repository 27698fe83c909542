"""A clinical column without any value, or any gap, that only a few patients share.

Suppressing a small cell of a table is not enough, as the totals give it back. So the patients in small
cells are moved to another cell, and every table and model is then made from the same changed column.
"""

import numpy as np
import pandas as pd

from fedsurv_client.compute.clinical.safeguards import Column
from fedsurv_common.risk.coding import label

_MOST_NUMBERS_AS_LEVELS = 6  # Such as stages 0 to 4.
_MOST_LEVELS = 20
_LONGEST_LEVEL = 80  # Longer text is a note, and no category.


def without_rare_values(values: "pd.Series", smallest_count: int) -> Column:
    if values.count() < smallest_count:
        return Column(numbers=None, levels=None, missing=len(values))
    gaps = int(values.isna().sum())
    missing = gaps if gaps >= smallest_count else 0
    is_number = pd.api.types.is_numeric_dtype(values)
    if is_number and values.nunique() > _MOST_NUMBERS_AS_LEVELS:
        return Column(values if missing else values.fillna(values.mean()), levels=None, missing=missing)

    if not is_number:
        values = _in_one_spelling(values)
    counts = values.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    common = counts.index[counts >= smallest_count].tolist()
    common = [value for value in common if len(label(value)) <= _LONGEST_LEVEL][:_MOST_LEVELS]
    rare = ~values.isin(common) & (values.notna() | (not missing))
    if not common:
        return Column(numbers=None, levels=None, missing=missing, other=int(rare.sum()))

    other = int(rare.sum()) if rare.sum() >= smallest_count else 0
    moved = values.mask(rare, _nearest(values, common) if is_number else common[0])
    levels = moved.map(label, na_action="ignore").astype("str").mask(rare & bool(other))
    return Column(moved if is_number else None, levels, missing, other)


def _in_one_spelling(values: "pd.Series[str]") -> "pd.Series[str]":
    """Values that differ only in letter case take their most common spelling."""
    by_frequency = values.value_counts().sort_index().sort_values(kind="stable").index
    spellings = {value.casefold(): value for value in by_frequency}
    return values.str.casefold().map(spellings)


def _nearest(numbers: "pd.Series[float]", common: list[float]) -> "pd.Series[float]":
    """A gap takes the first of `common`."""
    distances = np.abs(numbers.fillna(common[0]).to_numpy()[:, None] - np.array(common))
    return pd.Series(np.array(common)[distances.argmin(axis=1)], numbers.index)
