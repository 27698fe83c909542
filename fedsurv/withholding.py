"""Which samples get no score, and why. Each sample is judged alone."""

import numpy as np
from numpy.typing import NDArray

from fedsurv_client.data.cohort import Expression
from fedsurv_common.arrays import Flags, Floats
from fedsurv_common.landmarks import Landmarks
from fedsurv_common.likeness import Likeness

GAPS = "too many gaps"
FAILED = "constant or failed assay"
REVERSED = "reversed scale"
SHUFFLED = "genes out of order"
UNLIKE = "unlike the reference"
ADVICE = {
    GAPS: "Measure them again.",
    FAILED: "Nearly all their genes have one value. Measure them again.",
    REVERSED: "Genes that are usually high are low in them. State --scale ct for Ct values alone.",
    SHUFFLED: "Genes that are usually high are not so in them. Check that each value is on its gene's row.",
    UNLIKE: "Check their tissue, their quality, and that they were measured as the reference was.",
}

_MOST_TIED = 0.8
_BLOCK_VALUES = 2_000_000
_CT_MEDIAN = (18, 40)


def reasons_to_withhold(
    matrix: Expression, has_gaps: Flags, landmarks: Landmarks | None, likeness: Likeness | None
) -> NDArray[np.object_]:
    """For each sample the most specific reason that applies, or an empty string."""
    reasons = np.full(len(matrix.samples), "", dtype=object)
    step = max(_BLOCK_VALUES // len(matrix.genes), 1)
    for start in range(0, len(reasons), step):
        values = matrix.values[start : start + step]
        own_reasons = reasons[start : start + step]
        if likeness is not None:
            own_reasons[likeness.rejects(matrix.genes, values)] = UNLIKE
        if landmarks is not None:
            is_reversed, is_shuffled = landmarks.judge(matrix.genes, values)
            own_reasons[is_shuffled] = SHUFFLED
            own_reasons[is_reversed] = REVERSED
        own_reasons[_is_flat(values)] = FAILED
    reasons[has_gaps] = GAPS
    return reasons


def looks_like_ct(matrix: Expression) -> bool:
    """So do the log intensities of mass spectrometry, which is why this is no reason to withhold."""
    first = matrix.values[0][~np.isnan(matrix.values[0])]
    return bool(first.size and _CT_MEDIAN[0] < np.median(first) < _CT_MEDIAN[1] and first.max() <= 50)


def _is_flat(values: Floats) -> Flags:
    """A value that most genes share is the median."""
    measured = (~np.isnan(values)).sum(axis=1)
    medians = np.take_along_axis(np.sort(values, axis=1), measured[:, None] // 2, axis=1)
    return np.asarray((values == medians).sum(axis=1) > _MOST_TIED * measured)
