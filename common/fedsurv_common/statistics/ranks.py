"""Percentile ranks within each patient. NumPy alone, so that `score` starts without a compiler."""

import numpy as np

from fedsurv_common.arrays import Floats, Integers
from fedsurv_common.parallel import in_blocks

_BLOCK_VALUES = 250_000


def doubled_ranks(values: Floats, columns: Integers | None = None) -> Integers:
    """Twice each gene's rank within its patient: patients × genes in, genes × patients out.

    Ties get their average rank, which doubling makes a whole number, so that a large cohort fits
    in 16 bits a value. `columns` picks the genes to rank. Divide by twice their number for
    percentiles. NaN sorts last, and leaves the other ranks as they would be without it.
    """
    patients, genes = len(values), values.shape[1] if columns is None else len(columns)
    ranks = np.empty((genes, patients), dtype=np.uint16 if 2 * genes < 2**16 else np.uint32)

    def rank(part: slice) -> None:
        block = values[part] if columns is None else values[part][:, columns]
        ranks[:, part] = _rank_rows(np.ascontiguousarray(block), ranks.dtype).T

    in_blocks(rank, patients, max(_BLOCK_VALUES // max(genes, 1), 16))
    return ranks


def _rank_rows(block: Floats, dtype: np.dtype[np.integer]) -> Integers:
    rows, genes = block.shape
    order = np.argsort(block, axis=1)
    order += np.arange(rows)[:, None] * genes
    order = order.ravel()
    ordered = block.ravel()[order]
    opens_run = np.ones(len(ordered), dtype=bool)
    np.not_equal(ordered[1:], ordered[:-1], out=opens_run[1:])
    opens_run[::genes] = True
    starts = np.flatnonzero(opens_run)
    lengths = np.diff(starts, append=len(ordered))
    ranks = np.empty(len(ordered), dtype=dtype)
    ranks[order] = np.repeat((2 * (starts.astype(np.uint32) % genes) + lengths + 1).astype(dtype), lengths)
    return ranks.reshape(rows, genes)
