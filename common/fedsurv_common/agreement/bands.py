"""Judges a curve against null curves: the band, the test and the depth of agreement."""

from dataclasses import dataclass

import numpy as np

from fedsurv_common.arrays import Floats
from fedsurv_common.parallel import in_blocks

FEWEST_CURVES = 39  # With fewer, even their minimum and maximum enclose less than 95%.
_BLOCK_VALUES = 250_000


@dataclass(frozen=True)
class Band:
    """Pointwise 95% limits, by depth. A limit is infinite where null curves mostly have no item yet."""

    lower: Floats
    upper: Floats


def band(null: Floats) -> Band:
    """The pointwise band of n null curves, given as curves × depths.

    At each depth the limits are the k-th smallest and the k-th largest value, with k = ⌊(n + 1) / 40⌋. A new
    null curve therefore lies between them with a probability of at least 95%. NaN counts as the largest.
    """
    count, depths = null.shape
    if count < FEWEST_CURVES:
        raise ValueError(f"a 95% band needs at least {FEWEST_CURVES} curves, not {count}")
    outside = (count + 1) // 40

    def limits(part: slice) -> Floats:
        by_depth = null[:, part].T.astype(np.float32, order="C")
        by_depth.sort(axis=1)
        return by_depth[:, [outside - 1, -outside]].T

    lower, upper = np.concatenate(in_blocks(limits, depths, _BLOCK_VALUES // count), axis=1)
    return Band(np.where(np.isnan(lower), np.inf, lower), np.where(np.isnan(upper), np.inf, upper))


def p_value(curve: Floats, null: Floats) -> float:
    """The two-sided Monte Carlo test of `curve` against n null curves, given as curves × depths.

    A curve's statistic is its largest absolute distance from the mean curve, over the depths where it has a
    value. The p-value is (1 + the null curves whose statistic is at least as large) / (n + 1). The mean
    includes `curve`, which treats all curves alike and makes the level exact.
    """

    def distances(part: slice) -> Floats:
        values = np.concatenate([curve[None, part], null[:, part]], dtype=np.float32)
        has_value = ~np.isnan(values)
        values -= values.sum(axis=0, where=has_value) / np.maximum(has_value.sum(axis=0), 1)
        return np.fmax.reduce(np.abs(values), axis=1, initial=0.0)  # type: ignore[no-any-return]

    largest = np.max(in_blocks(distances, len(curve), max(_BLOCK_VALUES // len(null), 256)), axis=0)
    return float(np.mean(largest >= largest[0]))


def depth_under(curve: Floats, threshold: Floats | float, first: int = 1) -> int:
    """The depth up to which the curve stays under the threshold, judged from depth `first` on.

    Depths with no value are passed over. 0 if the first one judged already fails.
    """
    # In the band's precision, or rounding would decide the ties that short lists are full of.
    values = curve.astype(threshold.dtype) if isinstance(threshold, np.ndarray) else curve
    reached = np.flatnonzero((values >= threshold)[first - 1 :])
    depth = first - 1 + int(reached[0]) if len(reached) else len(curve)
    return 0 if np.isnan(curve[first - 1 : depth]).all() else depth
