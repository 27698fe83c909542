"""A clinical column without any value, or any gap, that only a few patients share.

Suppressing a small cell of a table is not enough, as the totals give it back. So the patients in small
cells are moved to another cell, and every table and model is then made from the same changed column.
"""

import numpy as np
import pandas as pd

from fedsurv_client.compute.clinical.safeguards import Column
from fedsurv_common.arrays import Floats, Integers
from fedsurv_common.risk.coding import label

_MOST_NUMBERS_AS_LEVELS = 6  # Such as stages 0 to 4.
_MOST_LEVELS = 20
_LONGEST_LEVEL = 80  # Longer text is a note, and no category.
_ORDINARY_LEVERAGE = 3  # Times the mean leverage: the usual mark of an outlier in regression.
_HIGHEST_LEVERAGE = 0.9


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


def without_rare_combinations(terms: Floats, smallest_count: int) -> Integers:
    """For each row of patients × terms, the row to use in its place.

    Two columns that agree in all but k patients have no rare value, and yet their difference is those
    patients alone. Their leverage is then at least 1/k. Each takes the nearest ordinary patient's row.
    """
    varying = terms[:, np.ptp(terms, axis=0) > 0]
    standardised = (varying - varying.mean(axis=0)) / varying.std(axis=0)
    rows = np.arange(len(terms))
    # Replacing some patients can leave others alone in turn.
    for _ in range(smallest_count if varying.size else 0):
        centred = standardised[rows] - standardised[rows].mean(axis=0)
        directions, spreads, _ = np.linalg.svd(centred, full_matrices=False)
        leverage = (directions[:, spreads > 1e-8] ** 2).sum(axis=1)
        limit = min(max(1 / (smallest_count - 1), _ORDINARY_LEVERAGE * leverage.mean()), _HIGHEST_LEVERAGE)
        stands_out = leverage + 1 / len(rows) >= limit - 1e-9
        ordinary = rows[~stands_out]
        if not len(ordinary):
            return np.zeros_like(rows)
        if not stands_out.any():
            break
        for patient in np.flatnonzero(stands_out):
            rows[patient] = ordinary[
                ((standardised[ordinary] - standardised[patient]) ** 2).sum(axis=1).argmin()
            ]
    return rows


def _in_one_spelling(values: "pd.Series[str]") -> "pd.Series[str]":
    """Values that differ only in letter case take their most common spelling."""
    by_frequency = values.value_counts().sort_index().sort_values(kind="stable").index
    spellings = {value.casefold(): value for value in by_frequency}
    return values.str.casefold().map(spellings)


def _nearest(numbers: "pd.Series[float]", common: list[float]) -> "pd.Series[float]":
    """A gap takes the first of `common`."""
    distances = np.abs(numbers.fillna(common[0]).to_numpy()[:, None] - np.array(common))
    return pd.Series(np.array(common)[distances.argmin(axis=1)], numbers.index)
