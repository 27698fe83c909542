"""Concordance of many rows of values with survival, and its z-scores.

Values are rows × patients of small non-negative whole numbers, such as ranks. A comparable pair is
concordant when the patient who failed first has the higher value; tied values are neither.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fedsurv_common.arrays import Floats, Integers
from fedsurv_common.parallel import in_blocks, kernel
from fedsurv_common.statistics.outcomes import Outcomes, RiskOrder

# Up to here, comparing all pairs 16 rows at a time beats the O(n log n) tree.
_ALL_PAIRS_LIMIT = 1500
_ROWS_PER_BLOCK = 512
_VALUES_PER_BLOCK = 2_000_000


@dataclass(frozen=True)
class PatientCounts:
    """Rows × patients: the pairs that each patient is part of, so that every pair counts twice."""

    concordant: Integers
    discordant: Integers
    comparable: Integers  # One row, as it does not depend on the values.

    @property
    def c_index(self) -> Floats:
        """Harrell's, with a tied value counted as half."""
        net = self.concordant.sum(axis=1) - self.discordant.sum(axis=1)
        return np.asarray(0.5 + net / (2 * self.comparable.sum()))


def dense_ranks(scores: Floats) -> Integers:
    """Rows of any real scores as the whole numbers that this module takes."""
    return np.array([np.unique(row, return_inverse=True)[1] for row in scores], dtype=np.uint32)


def patient_counts(values: Integers, outcomes: Outcomes) -> PatientCounts:
    """How many concordant, discordant and comparable pairs each patient is part of, in O(n log n) a row."""
    concordant, discordant = np.zeros((2, *values.shape), dtype=np.int64)
    comparable = np.zeros(len(outcomes), dtype=np.int64)
    for stratum in outcomes.risk_orders:
        ordered = in_order(values, stratum)
        lower, higher = against_later(ordered, stratum)
        failed = stratum.patients[stratum.events]
        concordant[:, failed] = lower
        discordant[:, failed] = higher
        comparable[failed] = stratum.later
        lower, higher = _count_around(ordered.take(stratum.events, axis=1), ordered, stratum.earlier)
        concordant[:, stratum.patients] += higher
        discordant[:, stratum.patients] += lower
        comparable[stratum.patients] += stratum.earlier
    return PatientCounts(concordant, discordant, comparable)


def c_index(values: Integers, outcomes: Outcomes) -> Floats:
    """Harrell's c-index of each row: (concordant + tied / 2) / comparable pairs."""
    return 0.5 + _by_rows(lambda rows: _net_concordant(rows, outcomes), values) / (2 * outcomes.pairs)


def permutation_z(values: Integers, outcomes: Outcomes) -> Floats:
    """Concordant minus discordant pairs, over its exact deviation under permutation within strata.

    One z-score for each row, positive if high values go with early events. The variance is that of
    Daniels' generalised correlation (1944), and allows for tied values, tied times and censoring. The
    z-score is NaN for a row that is constant.
    """

    def z(rows: Integers) -> Floats:
        variance = sum(_permutation_variance(rows, stratum) for stratum in outcomes.risk_orders)
        return _standardise(_net_concordant(rows, outcomes), np.asarray(variance))

    return _by_rows(z, values)


def noether_z(values: Integers, outcomes: Outcomes) -> Floats:
    """For each row, (c − 0.5) / its standard error by Noether's method, as in R's survcomp.

    Here c = concordant / (concordant + discordant) pairs, so tied values are left out. The z-score is
    positive if high values go with early events, and NaN unless the variance is positive.
    """
    n = len(outcomes)

    def z(rows: Integers) -> Floats:
        counts = patient_counts(rows, outcomes)
        c, d = counts.concordant.astype(float), counts.discordant.astype(float)
        with np.errstate(divide="ignore", invalid="ignore"):
            # In Noether's notation: the chances that one pair is concordant or discordant, and that two pairs
            # with a patient in common are both concordant, both discordant, or one of each.
            pc, pd = (each.sum(axis=1) / (n * (n - 1)) for each in (c, d))
            pcc, pdd, pcd = (
                each.sum(axis=1) / (n * (n - 1) * (n - 2)) for each in (c * (c - 1), d * (d - 1), c * d)
            )
            variance = 4 * (pd**2 * pcc - 2 * pc * pd * pcd + pc**2 * pdd) / (n * (pc + pd) ** 4)
            return _standardise(pc / (pc + pd) - 0.5, variance)

    return _by_rows(z, values)


def _by_rows(statistic: Callable[[Integers], Floats], values: Integers) -> Floats:
    block = min(_ROWS_PER_BLOCK, _VALUES_PER_BLOCK // values.shape[1])
    return np.concatenate(in_blocks(lambda rows: statistic(values[rows]), len(values), block))


def _standardise(statistic: Floats, variance: Floats) -> Floats:
    return statistic / np.sqrt(np.where(variance > 0, variance, np.nan))


def in_order(values: Integers, stratum: RiskOrder) -> Integers:
    """The columns of the stratum's patients, earliest time first."""
    return values.take(stratum.patients, axis=1).astype(np.uint32, copy=False)


def against_later(ordered: Integers, stratum: RiskOrder) -> tuple[Integers, Integers]:
    """For each event, how many who outlived it have a lower value, and how many a higher one."""
    last_first = ordered.take(stratum.events[::-1], axis=1)
    lower, higher = _count_around(ordered[:, ::-1].copy(), last_first, stratum.later[::-1].copy())
    return lower[:, ::-1], higher[:, ::-1]


def _net_concordant(values: Integers, outcomes: Outcomes) -> Floats:
    net = np.zeros(len(values))
    for stratum in outcomes.risk_orders:
        if len(stratum.patients) <= _ALL_PAIRS_LIMIT and values.dtype == np.uint16:
            # Vector instructions compare signed numbers; flipping the top bit keeps the order.
            columns = np.bitwise_xor(values.T[stratum.patients], 0x8000, order="C").view(np.int16)
            net += _net_over_all_pairs(columns, stratum.events, stratum.outlived_from)
        else:
            lower, higher = against_later(in_order(values, stratum), stratum)
            net += lower.sum(axis=1) - higher.sum(axis=1)
    return net


def _permutation_variance(values: Integers, stratum: RiskOrder) -> Floats:
    n = len(stratum.patients)
    if n < 2:
        return np.zeros(len(values))
    # The statistic is Σ aᵢⱼ bᵢⱼ / 2, where a is the sign of a pair's order in time and b that of its values.
    # Its variance needs a1 = Σᵢ (Σⱼ aᵢⱼ)² and a2 = Σ aᵢⱼ², and the same sums of b.
    a1 = np.sum(stratum.balance**2)
    a2 = 2.0 * stratum.later.sum()
    tied_pairs, tied_cubes = _tie_sums(values, stratum.patients, int(values.max()) + 1)
    b1 = (n**3 - n - tied_cubes) / 3
    b2 = n * (n - 1) - tied_pairs
    return np.asarray((a1 - a2) * (b1 - b2) / (n * (n - 1) * max(n - 2, 1)) + a2 * b2 / (2 * n * (n - 1)))


@kernel
def _tie_sums(values: Integers, patients: Integers, limit: int) -> tuple[Floats, Floats]:
    """Σ t(t − 1) and Σ (t³ − t) over each row's groups of t equal values."""
    pairs, cubes = np.empty(len(values)), np.empty(len(values))
    seen = np.zeros(limit, dtype=np.int32)
    for row in range(len(values)):
        linear = square = 0
        for patient in patients:
            value = values[row, np.uintp(patient)]
            before = np.int64(seen[value])
            linear += before  # type: ignore[assignment]
            square += before * before  # type: ignore[assignment]
            seen[value] = before + 1
        for patient in patients:
            seen[values[row, np.uintp(patient)]] = 0
        pairs[row] = 2 * linear
        cubes[row] = 3 * (square + linear)
    return pairs, cubes


@kernel
def _net_over_all_pairs(columns: Integers, events: Integers, outlived_from: Integers) -> Floats:
    patients, rows = columns.shape
    net = np.zeros(rows)
    tally = np.zeros(rows, dtype=np.int16)
    for e in range(len(events)):
        own = columns[events[e]]
        later = outlived_from[e]
        while later + 4 <= patients:  # Four at a time, since storing the tally is the bottleneck.
            a, b, c, d = columns[later], columns[later + 1], columns[later + 2], columns[later + 3]
            for row in range(rows):
                x = own[row]
                above = np.int16(x > a[row]) + (x > b[row]) + (x > c[row]) + (x > d[row])
                below = np.int16(x < a[row]) + (x < b[row]) + (x < c[row]) + (x < d[row])
                tally[row] += above - below
            later += 4
        for rest in range(later, patients):
            a = columns[rest]
            for row in range(rows):
                tally[row] += np.int16(own[row] > a[row]) - np.int16(own[row] < a[row])
        for row in range(rows):
            net[row] += tally[row]
            tally[row] = 0
    return net


@kernel
def _count_around(entries: Integers, queries: Integers, entered: Integers) -> tuple[Integers, Integers]:
    """For each query q, how many of its row's first `entered[q]` entries are lower, and how many higher."""
    lower, higher = np.empty(queries.shape, dtype=np.int32), np.empty(queries.shape, dtype=np.int32)
    one = np.uintp(1)
    for row in range(len(queries)):
        bits = np.uintp(0)
        for value in entries[row]:
            bits |= value
        for value in queries[row]:
            bits |= value
        leaves = one
        while leaves <= bits:
            leaves <<= one
        # A complete binary tree of counts. Every walk is equally long, so no branch is mispredicted.
        tree = np.zeros(leaves << one, dtype=np.int32)
        count = 0
        for q in range(queries.shape[1]):
            while count < entered[q]:
                node = leaves + np.uintp(entries[row, count])
                while node:
                    tree[node] += 1
                    node >>= one
                count += 1
            node = leaves + np.uintp(queries[row, q])
            equal = tree[node]
            below = 0
            while node > one:
                below += tree[node ^ one] * np.int32(node & one)
                node >>= one
            lower[row, q] = below
            higher[row, q] = count - below - equal
    return lower, higher
