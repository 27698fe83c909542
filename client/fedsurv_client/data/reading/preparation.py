"""Brings a matrix to one column for each gene, in place, so that a large one is never held twice."""

from collections.abc import Sequence

import numpy as np

from fedsurv_client.data.cohort import Expression
from fedsurv_client.data.dense_ranks import MOST_GENES, to_dense_ranks
from fedsurv_client.data.reading import limits
from fedsurv_common.arrays import Floats, Integers, is_stored_by_columns
from fedsurv_common.errors import FedsurvError
from fedsurv_common.parallel import in_blocks

MAX_MISSING = 0.2
_ROUTINE_SHARE = 0.05  # Of the genes or values. More gaps than this deserve a warning.
_BLOCK_VALUES = 2_000_000
_COPY_BELOW = 50_000_000


def select(values: Floats, rows: Sequence[int], columns: Sequence[int]) -> Floats:
    """values[rows][:, columns], for distinct positions. It may overwrite `values`, and be a view of it."""
    if is_stored_by_columns(values):
        return select(values.T, columns, rows).T
    rows_at = np.array(rows, dtype=np.intp)
    columns_at = np.array(columns, dtype=np.intp)
    if not np.array_equal(rows_at, np.arange(len(rows))):

        def move_rows(part: slice) -> None:
            values[: len(rows), part] = values[rows_at, part]

        in_blocks(move_rows, values.shape[1], max(_BLOCK_VALUES // len(values), 16))
    if not np.array_equal(columns_at, np.arange(len(columns))):

        def move_columns(part: slice) -> None:
            values[part, : len(columns)] = values[part][:, columns_at]

        in_blocks(move_columns, len(rows), _BLOCK_VALUES // values.shape[1])
    kept = values[: len(rows), : len(columns)]
    return np.ascontiguousarray(kept) if kept.size < _COPY_BELOW else kept


def count_gaps(values: Floats) -> tuple[Integers, Integers]:
    """The gaps in each row, and in each column."""
    if is_stored_by_columns(values):
        return count_gaps(values.T)[::-1]

    def count(part: slice) -> tuple[Integers, Integers]:
        gaps = np.isnan(values[part])
        if not gaps.any():
            return np.zeros(len(gaps), np.int32), np.zeros(gaps.shape[1], np.int32)
        return gaps.sum(axis=1, dtype=np.int32), gaps.sum(axis=0, dtype=np.int32)

    by_row, by_column = zip(*in_blocks(count, len(values), _BLOCK_VALUES // values.shape[1]), strict=True)
    return np.concatenate(by_row), sum(by_column[1:], by_column[0])


def bound_infinities(values: Floats, source: str) -> list[str]:
    """The logarithm of 0 becomes a number below all others, which keeps its rank. Returns warnings."""
    if np.fmax.reduce(values, axis=None) == np.inf:
        raise FedsurvError(f"{source} holds infinite values, as from a division by 0. Empty those cells.")
    if np.fmin.reduce(values, axis=None) != -np.inf:
        return []
    lowest = min(row[np.isfinite(row)].min(initial=0) for row in values)
    for row in values:
        row[row == -np.inf] = 2 * lowest - 1
    return ["The matrix holds -inf, the logarithm of 0, which was read as the lowest value."]


def for_training(samples: Sequence[str], genes: Sequence[str], values: Floats, source: str) -> Expression:
    """Of a gene's rows keep the one with the largest mean, drop genes with many gaps, and fill the rest.

    It takes over the memory of `values`, which must not be used afterwards.
    """
    _, gaps = count_gaps(values)

    def mean(column: int) -> float:
        present = len(values) - int(gaps[column])
        return float(np.nansum(values[:, column], dtype=np.float64)) / present if present else -np.inf

    first, repeated = _by_gene(genes)
    best = first | {gene: max(columns, key=mean) for gene, columns in repeated.items()}
    is_full_enough = (gaps <= MAX_MISSING * len(values)).tolist()
    kept = [column for column in best.values() if is_full_enough[column]]
    if not kept:
        raise FedsurvError(
            f"{source} has no named gene with values in {1 - MAX_MISSING:.0%} of the patients."
        )
    values = select(values, range(len(values)), kept)
    gaps = gaps[kept]
    _fill_with_medians(values, gaps)

    warnings: list[str] = []
    notes = _repeats(len(repeated), "the row with the largest mean was kept")
    if dropped := len(best) - len(kept):
        remarks = warnings if dropped > _ROUTINE_SHARE * len(best) else notes
        remarks.append(
            f"Genes missing in over {MAX_MISSING:.0%} of the patients were left out ({dropped:,})."
        )
    if gaps.any():
        remarks = warnings if gaps.sum() > _ROUTINE_SHARE * values.size else notes
        extent = f"{gaps.sum():,}, in {np.count_nonzero(gaps):,} genes"
        remarks.append(f"Missing values were filled with their gene's median ({extent}).")
    names = tuple(map(genes.__getitem__, kept))
    if values.size > limits.LARGE_MATRIX and len(names) <= MOST_GENES:
        ranks, scale = to_dense_ranks(values)
        return Expression(tuple(samples), names, ranks, tuple(warnings), tuple(notes), scale)
    return Expression(tuple(samples), names, values, tuple(warnings), tuple(notes))


def for_scoring(samples: Sequence[str], genes: Sequence[str], values: Floats) -> Expression:
    """Of a gene's rows each patient keeps their largest value, which no other patient or scale changes."""
    first, repeated = _by_gene(genes)
    for columns in repeated.values():
        values[:, columns[0]] = np.fmax.reduce(values[:, columns], axis=1)
    values = select(values, range(len(values)), list(first.values()))
    notes = _repeats(len(repeated), "each sample's largest value was kept")
    return Expression(tuple(samples), tuple(first), values, notes=tuple(notes))


def _fill_with_medians(values: Floats, gaps: Integers) -> None:
    with_gaps = np.flatnonzero(gaps)

    def fill(part: slice) -> None:
        block = values[:, with_gaps[part]]
        present = len(values) - gaps[with_gaps[part]]
        middle = np.take_along_axis(
            np.sort(block, axis=0), np.stack([(present - 1) // 2, present // 2]), axis=0
        )
        values[:, with_gaps[part]] = np.where(np.isnan(block), middle.mean(axis=0), block)

    in_blocks(fill, len(with_gaps), _BLOCK_VALUES // len(values))


def _by_gene(genes: Sequence[str]) -> tuple[dict[str, int], dict[str, list[int]]]:
    """Each gene's first column, and all the columns of those that have several."""
    first = dict(zip(genes, range(len(genes)), strict=True))
    if len(first) == len(genes):
        first.pop("", None)
        return first, {}
    first = {}
    repeated: dict[str, list[int]] = {}
    for column, gene in enumerate(genes):
        if gene and first.setdefault(gene, column) != column:
            repeated.setdefault(gene, [first[gene]]).append(column)
    return first, repeated


def _repeats(count: int, rule: str) -> list[str]:
    return [f"Some genes have several rows ({count:,}): {rule}."] if count else []
