"""Percentile ranks within each patient. NumPy alone, so that `score` starts without a compiler.

Ranking takes two steps. Sorting turns a patient's values into dense ranks, and counting turns those into
average ranks. A large cohort is stored as dense ranks, so that a study on it needs only the second step.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedsurv_common.arrays import Flags, Floats, Integers, is_stored_by_columns
from fedsurv_common.parallel import in_blocks

_CACHED_VALUES = 60_000  # The work on this many stays in a core's cache.
_FEWEST_PATIENTS = 64  # In a block, so that transposing it uses whole cache lines.
_MAGNITUDE = np.iinfo(np.int64).max  # All bits of a float but its sign.


def doubled_ranks(
    values: Floats | Integers, columns: Integers | None = None, reference: Flags | None = None
) -> Integers:
    """Twice each gene's rank within its patient: patients × genes in, genes × patients out.

    Ties get their average rank, which doubling makes a whole number, so that a large cohort fits
    in 16 bits a value. `columns` picks the genes to rank. If `reference` marks some of those, the
    others are placed among them and shift no rank. Divide by twice the number of reference genes
    for percentiles. NaN sorts last, and leaves the other ranks as they would be without it.
    """
    genes = values.shape[1] if columns is None else len(columns)
    ranks = np.empty((genes, len(values)), dtype=np.uint16 if 2 * genes + 1 < 2**16 else np.uint32)
    counted = None if reference is None or reference.all() else np.flatnonzero(reference)

    def rank(_: slice, rows: Floats | Integers) -> Integers:
        is_countable = rows.dtype.kind == "u" and rows.max() < 4 * genes  # Else sorting is quicker.
        places = _places(rows) if is_countable else sort_rows(rows)[0]
        return _doubled_by_counting(places, counted)

    transform_rows(rank, values, ranks.T, columns)
    return ranks


def transform_rows(
    transform: Callable[[slice, Floats | Integers], Integers],
    values: Floats | Integers,
    out: Floats | Integers,
    columns: Integers | None = None,
) -> None:
    """Fills `out`, which may be `values`, on all cores. Either array may be stored by rows or by columns.

    `transform` gets the positions of a few rows, and their values in `columns` as a contiguous array.
    """
    if not out.size:
        return
    step = max(_CACHED_VALUES // out.shape[1], 1)

    def fill(part: slice) -> None:
        block = _contiguous(values[part], columns)
        results = np.empty(block.shape, out.dtype)
        for start in range(0, len(block), step):
            rows = block[start : start + step]
            first = part.start + start
            results[start : start + step] = transform(slice(first, first + len(rows)), rows)
        out[part] = results

    in_blocks(fill, len(values), max(step, _FEWEST_PATIENTS))


def sort_rows(rows: Floats | Integers) -> tuple[Integers, Floats | Integers]:
    """Each value's place in a list of distinct values, and that list: the first row's in order, and so on."""
    order = _order(rows)
    ordered = rows.take(order)
    if (ordered[:, 1:] < ordered[:, :-1]).any():  # Some values differ only in the bits that `_order` drops.
        order = np.argsort(rows, axis=1) + _row_starts(rows)
        ordered = rows.take(order)
    is_new = np.ones(rows.shape, dtype=bool)
    np.not_equal(ordered[:, 1:], ordered[:, :-1], out=is_new[:, 1:])
    places = np.empty(rows.size, dtype=np.intp)
    places[order.ravel()] = np.cumsum(is_new, dtype=np.int32) - 1
    return places.reshape(rows.shape), ordered[is_new]


def _order(rows: Floats | Integers) -> Integers:
    """The flat positions that sort each row, if no two values differ only in their last bits.

    Each value's position replaces those bits, since sorting numbers is three times as fast as `argsort`.
    """
    keys = rows.astype(np.float64).view(np.int64)
    keys ^= (keys >> 63) & _MAGNITUDE  # Now the integers are in the floats' order.
    np.putmask(keys, np.isnan(rows), _MAGNITUDE)
    position_bits = (1 << rows.size.bit_length()) - 1
    keys &= ~position_bits
    keys |= np.arange(rows.size).reshape(rows.shape)
    keys.sort(axis=1)
    keys &= position_bits
    return keys


def _places(dense_ranks: Floats | Integers) -> Integers:
    """As `sort_rows` gives them, though some places may be unused."""
    width = int(dense_ranks.max()) + 1
    return np.add(dense_ranks, np.arange(len(dense_ranks))[:, None] * width, dtype=np.intp)


def _doubled_by_counting(places: Integers, counted: Integers | None) -> Integers:
    """Twice the average rank is 1, plus the counted values below it, plus those at or below it."""
    reference = places if counted is None else places.take(counted, axis=1)
    ties = np.bincount(reference.ravel(), minlength=places[-1].max() + 1)
    doubled = np.cumsum(ties)
    doubled *= 2
    doubled -= ties
    ranks: Integers = doubled.take(places)
    ranks -= 2 * _row_starts(reference) - 1  # The running count includes all earlier rows.
    return ranks


def _row_starts(rows: Floats | Integers) -> Integers:
    starts: Integers = np.arange(len(rows)) * rows.shape[1]
    return starts[:, None]


def _contiguous(block: NDArray[Any], columns: Integers | None) -> NDArray[Any]:
    if not is_stored_by_columns(block):
        return np.ascontiguousarray(block) if columns is None else block.take(columns, axis=1)
    # A block that is stored by columns is gathered first, so that its transposition stays in the cache.
    gathered = np.ascontiguousarray(block.T) if columns is None else block.T[columns]
    return np.ascontiguousarray(gathered.T)
