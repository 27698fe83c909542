"""A clinical column without any value, or any gap, that only a few patients share.

Suppressing a small cell of a table is not enough, as the totals give it back. So the patients in small
cells are moved to another cell, and every table and model is then made from the same changed column.
"""

import numpy as np
import pandas as pd

from fedsurv_client.compute.clinical.safeguards import Column
from fedsurv_common.arrays import Floats, Integers
from fedsurv_common.risk.coding import label
from fedsurv_common.statistics.leverage import leverages

_MOST_NUMBERS_AS_LEVELS = 6  # Such as stages 0 to 4.
_MOST_LEVELS = 20
_LONGEST_LEVEL = 80  # Longer text is a note, and no category.
_ORDINARY_LEVERAGE = 3  # Times the mean leverage: the usual mark of an outlier in regression.
_HIGHEST_LEVERAGE = 0.9


def without_rare_values(values: "pd.Series", smallest_count: int) -> Column:
    # Each patient's place among the distinct values, or -1 for a gap.
    places, distinct = pd.factorize(values, sort=True)
    is_gap = places < 0
    if np.sum(~is_gap) < smallest_count:
        return Column(numbers=None, levels=None, missing=len(values))
    missing = int(is_gap.sum()) if is_gap.sum() >= smallest_count else 0
    is_number = pd.api.types.is_numeric_dtype(values)
    if is_number and len(distinct) > _MOST_NUMBERS_AS_LEVELS:
        return Column(values if missing else values.fillna(values.mean()), levels=None, missing=missing)

    labels = [label(value) for value in distinct.tolist()]
    places[:] = _in_one_spelling(places, labels)
    counts = np.bincount(places[~is_gap], minlength=len(labels))
    common = [each for each in np.argsort(-counts, kind="stable") if counts[each] >= smallest_count]
    common = [each for each in common if len(labels[each]) <= _LONGEST_LEVEL][:_MOST_LEVELS]
    rare = ~np.isin(places, common) & (~is_gap | (not missing))
    if not common:
        return Column(numbers=None, levels=None, missing=missing, other=int(rare.sum()))

    # Both arrays end with what stands for a gap.
    numbers = np.append(distinct.to_numpy(dtype=float), np.nan) if is_number else None
    texts = np.array([*labels, None], dtype=object)
    places[rare] = common[0] if numbers is None else _nearest(numbers, places[rare], common)
    other = int(rare.sum()) if rare.sum() >= smallest_count else 0
    levels = pd.Series(texts[np.where(rare & bool(other), -1, places)], values.index, dtype="str")
    return Column(
        None if numbers is None else pd.Series(numbers[places], values.index), levels, missing, other
    )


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
        leverage = leverages(varying[rows])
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


def in_blocks(numbers: Floats, smallest_count: int) -> Floats:
    """Each number as the mean of a block of neighbours that has at least `smallest_count` patients.

    No condition can then split a block, so the subgroups of any two conditions, in whichever studies, differ
    by whole blocks. A value that enough patients share is mostly a block of its own, and stays as it is.
    """
    values, places, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    blocks = np.zeros(len(values), dtype=int)
    block = filled = 0
    for place, (count, remaining) in enumerate(zip(counts, np.cumsum(counts[::-1])[::-1], strict=True)):
        if filled >= smallest_count and remaining >= smallest_count:
            block += 1
            filled = 0
        blocks[place] = block
        filled += count
    means = np.bincount(blocks, values * counts) / np.bincount(blocks, counts)
    is_alone = np.bincount(blocks)[blocks] == 1
    return np.asarray(np.where(is_alone, values, means[blocks])[places])


def _in_one_spelling(places: Integers, labels: list[str]) -> Integers:
    """Values that differ only in letter case take their most common spelling."""
    counts = np.bincount(places[places >= 0], minlength=len(labels))
    spellings = {labels[place].casefold(): place for place in np.argsort(counts, kind="stable")}
    return np.asarray(np.array([*(spellings[each.casefold()] for each in labels), -1])[places])


def _nearest(numbers: Floats, places: Integers, common: list[int]) -> Integers:
    """For each of these places among the `numbers`, the nearest common one. A gap takes the first."""
    distances = np.nan_to_num(np.abs(numbers[places, None] - numbers[common]))
    return np.asarray(np.array(common)[distances.argmin(axis=1)])
