"""The pairwise hinge loss: Σ max(0, 1 − (s_i − s_j)) over pairs in which i failed before j."""

import numpy as np

from fedsurv_common.arrays import Floats, Integers
from fedsurv_common.parallel import in_blocks, kernel
from fedsurv_common.statistics.outcomes import Outcomes, RiskOrder

ROUNDING = 0.05  # The rounded hinge is quadratic for margins this close to 1.

# Up to here, vector instructions over all pairs beat the O(n log n) sweep.
_ALL_PAIRS_LIMIT = 3000
_PAIRS_PER_BLOCK = 4_000_000


def hinge_loss(scores: Floats, outcomes: Outcomes, rounding: float) -> tuple[Floats, Floats]:
    """For scores of models × patients: each model's summed loss, and its derivative by each score.

    A higher score means a higher risk, and the pairs are those that `outcomes` makes comparable. With
    u = 1 − (s_i − s_j) and h = `rounding`, a pair costs 0 for u ≤ −h, (u + h)² / 4h up to u = h, and u from
    there on. A `rounding` of 0 gives the exact hinge, whose derivative is 0 at the corner.
    """
    losses = np.zeros(len(scores))
    slopes = np.zeros(scores.shape)

    def add(models: slice) -> None:
        for stratum in outcomes.risk_orders:
            ordered = scores[models].take(stratum.patients, axis=1)
            if len(stratum.patients) <= _ALL_PAIRS_LIMIT:
                loss, slope = _over_all_pairs(ordered, stratum.events, stratum.outlived_from, rounding)
            else:
                by_model = [_by_sweeps(row, stratum, rounding) for row in ordered]
                loss = np.array([total for total, _ in by_model])
                slope = np.array([derivatives for _, derivatives in by_model])
            losses[models] += loss
            slopes[models, stratum.patients] = slope

    in_blocks(add, len(scores), _PAIRS_PER_BLOCK // max(outcomes.pairs, 1))
    return losses, slopes


@kernel
def _over_all_pairs(
    scores: Floats, events: Integers, outlived_from: Integers, h: float
) -> tuple[Floats, Floats]:
    losses = np.zeros(len(scores))
    slopes = np.zeros(scores.shape)
    steepness = 0.5 / h if h > 0 else 1e200
    for model in range(len(scores)):
        for e in range(len(events)):
            others = scores[model, outlived_from[e] :]
            their_slopes = slopes[model, outlived_from[e] :]
            offset = 1 + h - scores[model, events[e]]
            loss = pull = 0.0
            for j in range(len(others)):
                excess = others[j] + offset
                slope = excess * steepness
                slope = slope if slope > 0.0 else 0.0
                slope = slope if slope < 1.0 else 1.0
                loss += slope * (excess - slope * h)
                pull += slope
                their_slopes[j] += slope
            losses[model] += loss
            slopes[model, events[e]] -= pull
    return losses, slopes


def _by_sweeps(scores: Floats, stratum: RiskOrder, h: float) -> tuple[float, Floats]:
    """Each event against those who outlived it; then, signs turned, everyone against earlier events."""
    scores = scores - scores.mean()
    failed = scores[stratum.events]
    loss, pulls = _sweep(scores[::-1], failed[::-1] - 1, stratum.later[::-1], h)
    _, slopes = _sweep(-failed, -scores - 1, stratum.earlier, h)
    slopes[stratum.events] -= pulls[::-1]
    return loss, slopes


def _sweep(entries: Floats, corners: Floats, entered: Integers, h: float) -> tuple[float, Floats]:
    """The hinge of (entry − corner) over each corner's first `entered` entries: its total and slopes."""
    descending = np.argsort(-entries)
    slots = np.empty_like(descending)
    slots[descending] = np.arange(1, len(entries) + 1)
    keys = -entries[descending]
    by_corner = np.argsort(-corners)
    reach = np.empty((2, len(corners)), dtype=np.int64)
    for side, edge in enumerate((h, -h)):
        reach[side, by_corner] = np.searchsorted(keys, -(corners[by_corner] + edge))
    moments = _leading_moments(entries.copy(), slots, reach, entered.copy())
    linear_count, linear_total, _ = moments[0].T
    loss = linear_total - linear_count * corners
    slope = linear_count.copy()
    if h > 0:
        count, total, squares = (moments[1] - moments[0]).T  # Of the entries in the rounded part.
        start = corners - h
        loss += (squares - 2 * start * total + count * start**2) / (4 * h)
        slope += (total - count * start) / (2 * h)
    return float(loss.sum()), slope


@kernel
def _leading_moments(entries: Floats, slots: Integers, reach: Integers, entered: Integers) -> Floats:
    """Count, sum and sum of squares of the entries made so far in slots up to each reach (a Fenwick tree)."""
    tree = np.zeros((len(entries) + 1, 3))
    moments = np.zeros((2, len(entered), 3))
    count = 0
    for q in range(len(entered)):
        while count < entered[q]:
            value = entries[count]
            node = slots[count]
            while node < len(tree):
                tree[node, 0] += 1.0
                tree[node, 1] += value
                tree[node, 2] += value * value
                node += node & -node
            count += 1
        for side in range(2):
            node = reach[side, q]
            while node > 0:
                for power in range(3):
                    moments[side, q, power] += tree[node, power]
                node -= node & -node
    return moments
