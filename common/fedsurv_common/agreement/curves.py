"""The curve of sequential rank agreement, in time linear in lists × items.

An item's disagreement does not depend on the depth. So each item is added once, at the depth where
it enters, and running sums give the whole curve.
"""

import numpy as np

from fedsurv_common.agreement.lists import Measure, RankedLists, invert
from fedsurv_common.arrays import Floats, Integers
from fedsurv_common.parallel import in_blocks, kernel

_BATCH_RANKS = 250_000
_BLOCK_RANKS = 400_000


def curve(lists: RankedLists, measure: Measure, fills: int = 1000, seed: int = 0) -> Floats:
    """The value at each depth from 1 to the number of items; NaN where no item has entered.

    Partial lists are completed at random `fills` times, and averaged before the square root.
    """
    if not lists.is_partial:
        return curves(lists.ranks[None], measure)[0]  # type: ignore[no-any-return]
    orders = invert(lists.ranks)

    def total(part: slice) -> Floats:
        rng = np.random.default_rng([seed, 0, part.start])
        return _total_over_fills(orders.copy(), lists.lengths, measure, part.stop - part.start, rng)

    block = max(_BLOCK_RANKS // orders.size, fills // 16)
    return _average(np.sum(in_blocks(total, fills, block), axis=0), measure)


def curves(ranks: Integers, measure: Measure) -> Floats:
    """Sets × depths, for several sets of full lists (sets × lists × items)."""
    return _in_ranks(_mean_disagreement(np.ascontiguousarray(ranks, dtype=np.int32), measure), measure)


def random_curves(lists: RankedLists, measure: Measure, count: int, fills: int = 1, seed: int = 0) -> Floats:
    """Curves × depths in single precision, for unrelated lists of the same lengths."""
    null = np.empty((count, lists.items), dtype=np.float32)
    nothing_known = np.zeros_like(lists.lengths)
    is_partial = lists.is_partial

    def draw(part: slice) -> None:
        rng = np.random.default_rng([seed, 1, part.start])
        orders = np.tile(np.arange(lists.items, dtype=np.int32), (len(lists.ranks), 1))
        if not is_partial:
            null[part] = curves(_complete(orders, nothing_known, part.stop - part.start, rng), measure)
            return
        for row in null[part]:
            _complete(orders, nothing_known, 1, rng)
            row[:] = _average(_total_over_fills(orders, lists.lengths, measure, fills, rng), measure)

    in_blocks(draw, count, _BLOCK_RANKS // (lists.ranks.size * (fills if is_partial else 1)))
    return null


def _total_over_fills(
    orders: Integers, lengths: Integers, measure: Measure, fills: int, rng: np.random.Generator
) -> Floats:
    """Two rows: at each depth the sum over the fills that have a value, and their number."""
    total = np.zeros((2, orders.shape[1]))
    batch = max(_BATCH_RANKS // orders.size, 1)
    for done in range(0, fills, batch):
        means = _mean_disagreement(_complete(orders, lengths, min(batch, fills - done), rng), measure)
        has_value = ~np.isnan(means)
        total[0] += means.sum(axis=0, where=has_value)
        total[1] += has_value.sum(axis=0)
    return total


def _average(total: Floats, measure: Measure) -> Floats:
    with np.errstate(invalid="ignore"):
        return _in_ranks(total[0] / total[1], measure)


def _in_ranks(means: Floats, measure: Measure) -> Floats:
    return np.sqrt(means) if measure.form == "sd" else means


def _complete(orders: Integers, lengths: Integers, count: int, rng: np.random.Generator) -> Integers:
    """`count` sets of ranks, each from shuffling `orders`, in place, past their `lengths`."""
    ranks = np.empty((count, *orders.shape), dtype=np.int32)
    _shuffle_tails(orders, lengths, rng.integers(2**64, dtype=np.uint64), ranks)
    return ranks


def _mean_disagreement(ranks: Integers, measure: Measure) -> Floats:
    sets, lists, items = ranks.shape
    disagreement = np.zeros((sets, items))
    entries = ranks[:, 0].copy()
    quorum = measure.quorum(lists)
    if measure.form == "sd":
        _variance_and_best_rank(ranks, np.empty(items), disagreement, entries)
    if measure.form == "mad" or quorum > 1:
        by_item = ranks.transpose(0, 2, 1).copy()
        by_item.sort(axis=2)
        entries[:] = by_item[:, :, quorum - 1]
        if measure.form == "mad":
            medians = _doubled_median(by_item)[:, :, None]
            deviations = np.multiply(by_item, 2, out=by_item)  # In place: fresh memory costs more than sums.
            deviations -= medians
            np.abs(deviations, out=deviations)
            deviations.sort(axis=2)
            disagreement[:] = _doubled_median(deviations) / 4
    means = np.zeros((sets, items))
    _running_means(disagreement, entries, np.zeros(items), means)
    return means


def _doubled_median(ordered: Integers) -> Integers:
    size = ordered.shape[-1]
    return ordered[..., (size - 1) // 2] + ordered[..., size // 2]


@kernel
def _shuffle_tails(orders: Integers, lengths: Integers, state: np.uint64, ranks: Integers) -> None:
    """Fisher-Yates shuffles driven by SplitMix64, which costs a fraction of a call to NumPy's generator."""
    items = np.uint64(orders.shape[1])
    for draw in range(len(ranks)):
        for row in range(len(orders)):
            order = orders[row]
            rank = ranks[draw, row]
            length = np.uint64(lengths[row])
            for place in range(length):
                rank[np.uint32(order[place])] = place
            for place in range(length, items):
                state += np.uint64(0x9E3779B97F4A7C15)
                bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
                bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
                other = place + (((bits >> np.uint64(32)) * (items - place)) >> np.uint64(32))
                item = order[other]
                order[other] = order[place]
                order[place] = item
                rank[np.uint32(item)] = place


@kernel
def _variance_and_best_rank(ranks: Integers, sums: Floats, variances: Floats, best: Integers) -> None:
    sets, lists, items = ranks.shape
    for index in range(sets):
        squares = variances[index]
        lowest = best[index]
        for item in range(items):
            sums[item] = 0.0
        for row in range(lists):
            rank = ranks[index, row]
            for item in range(items):
                value = np.float64(rank[item])
                sums[item] += value
                squares[item] += value * value
                lowest[item] = min(lowest[item], rank[item])
        for item in range(items):  # Whole numbers until the division, so nothing cancels.
            squares[item] = (lists * squares[item] - sums[item] * sums[item]) / (lists * (lists - 1))


@kernel
def _running_means(disagreement: Floats, entries: Integers, counts: Floats, means: Floats) -> None:
    sets, items = entries.shape
    for index in range(sets):
        sums = means[index]
        for item in range(items):
            entry = np.uint32(entries[index, item])
            sums[entry] += disagreement[index, item]
            counts[entry] += 1.0
        total = count = 0.0
        for depth in range(items):
            total += sums[depth]
            count += counts[depth]
            sums[depth] = total / count
            counts[depth] = 0.0
