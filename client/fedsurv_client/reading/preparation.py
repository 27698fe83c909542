"""Brings a matrix to one column for each gene, in place, so that a large one is never held twice."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from fedsurv_client.cohort import Expression
from fedsurv_common.arrays import Floats, Integers
from fedsurv_common.errors import FedsurvError
from fedsurv_common.parallel import in_blocks

MAX_MISSING = 0.2
_BLOCK_VALUES = 2_000_000
_COPY_BELOW = 50_000_000


def select(values: Floats, rows: Sequence[int], columns: Sequence[int]) -> Floats:
    """values[rows][:, columns], for distinct positions. It may overwrite `values`, and be a view of it."""
    if values.strides[0] < values.strides[1]:
        return select(values.T, columns, rows).T
    rows_at, columns_at = np.array(rows, dtype=np.intp), np.array(columns, dtype=np.intp)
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
    if values.strides[0] < values.strides[1]:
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
    """Of a gene's rows keep the one with the largest mean, drop genes with many gaps, and fill the rest."""
    _, gaps = count_gaps(values)

    def mean(column: int) -> float:
        present = len(values) - int(gaps[column])
        return float(np.nansum(values[:, column], dtype=np.float64)) / present if present else -np.inf

    groups = _by_gene(genes)
    best = [group[0] if len(group) == 1 else max(group, key=mean) for group in groups.values()]
    kept = [column for column in best if gaps[column] <= MAX_MISSING * len(values)]
    if not kept:
        raise FedsurvError(
            f"{source} has no named gene with values in {1 - MAX_MISSING:.0%} of the patients."
        )
    values, gaps = select(values, range(len(values)), kept), gaps[kept]
    sample_gaps, _ = count_gaps(values)
    _fill_with_medians(values, gaps)

    warnings = _repeats(genes, "the row with the largest mean was kept")
    if dropped := len(best) - len(kept):
        warnings.append(
            f"Genes missing in over {MAX_MISSING:.0%} of the patients were left out ({dropped:,})."
        )
    if gaps.any():
        extent = f"{gaps.sum():,}, in {np.count_nonzero(gaps):,} genes"
        warnings.append(f"Missing values were filled with their gene's median ({extent}).")
    if sparse := np.count_nonzero(2 * sample_gaps > len(kept)):
        warnings.append(f"Some patients lack most of their values ({sparse:,}). Consider removing them.")
    return Expression(tuple(samples), tuple(genes[column] for column in kept), values, tuple(warnings))


def for_scoring(samples: Sequence[str], genes: Sequence[str], values: Floats) -> Expression:
    """Of a gene's rows each patient keeps their largest value, which no other patient or scale changes."""
    groups = _by_gene(genes)
    for group in groups.values():
        if len(group) > 1:
            values[:, group[0]] = np.fmax.reduce(values[:, group], axis=1)
    values = select(values, range(len(values)), [group[0] for group in groups.values()])
    return Expression(
        tuple(samples), tuple(groups), values, tuple(_repeats(genes, "each sample's largest value was kept"))
    )


def _fill_with_medians(values: Floats, gaps: Integers) -> None:
    holed = np.flatnonzero(gaps)

    def fill(part: slice) -> None:
        block, present = values[:, holed[part]], len(values) - gaps[holed[part]]
        middle = np.take_along_axis(
            np.sort(block, axis=0), np.stack([(present - 1) // 2, present // 2]), axis=0
        )
        values[:, holed[part]] = np.where(np.isnan(block), middle.mean(axis=0), block)

    in_blocks(fill, len(holed), _BLOCK_VALUES // len(values))


def _by_gene(genes: Sequence[str]) -> dict[str, list[int]]:
    groups = defaultdict(list)
    for column, gene in enumerate(genes):
        if gene:
            groups[gene].append(column)
    return groups


def _repeats(genes: Sequence[str], rule: str) -> list[str]:
    count = sum(count > 1 for gene, count in Counter(genes).items() if gene)
    return [f"Some genes have several rows ({count:,}): {rule}."] if count else []
