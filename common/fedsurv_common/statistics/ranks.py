"""Percentile ranks within each patient. NumPy alone, so that `score` starts without a compiler."""

import numpy as np

from fedsurv_common.arrays import Flags, Floats, Integers
from fedsurv_common.parallel import in_blocks

_BLOCK_VALUES = 250_000


def doubled_ranks(
    values: Floats, columns: Integers | None = None, reference: Flags | None = None
) -> Integers:
    """Twice each gene's rank within its patient: patients × genes in, genes × patients out.

    Ties get their average rank, which doubling makes a whole number, so that a large cohort fits
    in 16 bits a value. `columns` picks the genes to rank. If `reference` marks some of those, the
    others are placed among them and shift no rank. Divide by twice the number of reference genes
    for percentiles. NaN sorts last, and leaves the other ranks as they would be without it.
    """
    patients = len(values)
    genes = values.shape[1] if columns is None else len(columns)
    ranks = np.empty((genes, patients), dtype=np.uint16 if 2 * genes + 1 < 2**16 else np.uint32)
    marked = None if reference is None or reference.all() else reference

    def rank(part: slice) -> None:
        block = values[part] if columns is None else values[part][:, columns]
        ranks[:, part] = _rank_rows(np.ascontiguousarray(block), marked, ranks.dtype).T

    in_blocks(rank, patients, max(_BLOCK_VALUES // max(genes, 1), 16))
    return ranks


def _rank_rows(block: Floats, reference: Flags | None, dtype: np.dtype[np.integer]) -> Integers:
    rows, genes = block.shape
    order = np.argsort(block, axis=1)
    counted = None if reference is None else reference[order].cumsum(axis=1, dtype=dtype)
    order += np.arange(rows)[:, None] * genes
    ordered = block.take(order)
    # How many reference genes lie at or before each place, and before it.
    through = (
        np.broadcast_to(np.arange(1, genes + 1, dtype=dtype), block.shape) if counted is None else counted
    )
    before = np.zeros(block.shape, dtype=dtype)
    before[:, 1:] = through[:, :-1]
    doubled = (before + through + 1).ravel()

    tied = np.zeros(block.size + 1, dtype=bool)  # Whether each place ties with the one before it.
    np.equal(ordered[:, 1:], ordered[:, :-1], out=tied[:-1].reshape(block.shape)[:, 1:])
    first, last = np.flatnonzero(tied[1:] != tied[:-1]).reshape(-1, 2).T
    shared = before.take(first) + (doubled[last] - before.take(last))
    doubled[tied[1:] | tied[:-1]] = np.repeat(shared, last - first + 1)

    ranks = np.empty(block.size, dtype=dtype)
    ranks[order.ravel()] = doubled
    return ranks.reshape(block.shape)
