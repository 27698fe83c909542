"""A very large matrix in 16 bits a value.

A study needs only the order of each patient's genes, and dense ranks keep that exactly. Other authors'
models need the values, which are interpolated between a few hundred that are kept for each patient.
"""

from dataclasses import dataclass

import numpy as np

from fedsurv_common.arrays import Flags, Floats, Integers, is_stored_by_columns
from fedsurv_common.statistics.ranks import sort_rows, transform_rows

MOST_GENES = 2**16
# Where the kept values lie among a patient's distinct ones. They crowd at the ends, where values are sparse.
_KNOTS = (1 - np.cos(np.linspace(0, np.pi, 512))) / 2
_BLOCK_VALUES = 250_000


@dataclass(frozen=True)
class ValueScale:
    """Turns each patient's dense ranks back into her values."""

    highest_ranks: Integers
    knot_values: Floats  # Patients × knots.
    totals: Floats  # The exact sum of each patient's values.

    def of(self, kept: Flags) -> "ValueScale":
        return ValueScale(self.highest_ranks[kept], self.knot_values[kept], self.totals[kept])

    def values(self, dense_ranks: Integers) -> Floats:
        """Both are patients × any of the genes."""
        values = np.empty(dense_ranks.shape)
        for patient, ranks in enumerate(dense_ranks):
            knot_ranks = _knot_ranks(self.highest_ranks[patient])
            values[patient] = np.interp(ranks, knot_ranks, self.knot_values[patient])
        return values


def to_dense_ranks(values: Floats) -> tuple[Integers, ValueScale]:
    """For patients × genes without gaps. The result takes over the memory of `values` and of its base.

    Neither may be used afterwards, nor any other view of them.
    """
    patients = len(values)
    scale = ValueScale(
        np.empty(patients, np.intp), np.empty((patients, len(_KNOTS)), values.dtype), np.empty(patients)
    )

    def rank(part: slice, rows: Floats | Integers) -> Integers:
        places, distinct = sort_rows(rows)
        lowest = places.min(axis=1, keepdims=True)
        places -= lowest
        highest = places.max(axis=1)
        scale.highest_ranks[part] = highest
        scale.knot_values[part] = distinct[lowest + _knot_ranks(highest)]
        scale.totals[part] = rows.sum(axis=1, dtype=np.float64)
        return places

    transform_rows(rank, values, out=values)
    return _narrowed(values), scale


def _knot_ranks(highest_ranks: Integers) -> Integers:
    ranks: Integers = np.rint(np.multiply.outer(highest_ranks, _KNOTS)).astype(np.intp)
    return ranks


def _narrowed(values: Floats) -> Integers:
    """As uint16. A copy would need half as much memory again, so they move to the front of their buffer."""
    if is_stored_by_columns(values):
        return _narrowed(values.T).T
    buffer = values if values.base is None else values.base
    if not isinstance(buffer, np.ndarray) or not buffer.flags.owndata:
        return values.astype(np.uint16)
    count = values.size
    shape = values.shape

    def front() -> Integers:
        return buffer.ravel(order="K").view(np.uint16)[:count].reshape(shape)

    step = max(_BLOCK_VALUES // shape[1], 1)
    for start in range(0, len(values), step):
        front()[start : start + step] = values[start : start + step].astype(np.uint16)
    buffer.resize(2 * count // buffer.itemsize + 1, refcheck=False)
    return front()
