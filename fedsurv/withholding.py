"""Which samples get no score, and why. Each sample is judged alone."""

import numpy as np
from numpy.typing import NDArray

from fedsurv_client.data.cohort import Expression
from fedsurv_common.arrays import Flags, Floats
from fedsurv_common.likeness import Likeness
from fedsurv_common.parallel import in_blocks
from fedsurv_common.signature import Signature

GAPS = "too many gaps"
FAILED = "constant or failed assay"
REVERSED = "reversed scale"
SHUFFLED = "genes out of order"
UNLIKE = "unlike the reference"
ADVICE = {
    GAPS: "Measure them again.",
    FAILED: "Nearly all their genes have one value. Measure them again.",
    REVERSED: "Their genes lie in the opposite of the usual order. State --scale ct for Ct values alone, and "
    "check the sign of log-ratios.",
    SHUFFLED: "Genes that are usually high are not so in them. Check that each value is on its gene's row.",
    UNLIKE: "Check their tissue, their quality, their genes' labels, and that they were measured as the "
    "reference was.",
}

_MOST_TIED = 0.8
_BLOCK_VALUES = 500_000


def reasons_to_withhold(
    matrix: Expression, has_gaps: Flags, signature: Signature, likeness: Likeness | None
) -> NDArray[np.object_]:
    """For each sample the most specific reason that applies, or an empty string."""
    reasons = np.full(len(matrix.samples), "", dtype=object)
    weights = dict(zip(signature.genes, signature.weights, strict=True))
    is_lenient = likeness is not None and likeness.knows_shuffled

    def judge(samples: slice) -> None:
        values = matrix.values[samples]
        own_reasons = reasons[samples]
        if likeness is not None:
            is_reversed, is_unlike = likeness.judge(matrix.genes, values)
            own_reasons[is_unlike] = UNLIKE
            own_reasons[is_reversed] = REVERSED
        if signature.landmarks is not None:
            is_reversed, is_shuffled = signature.landmarks.judge(
                matrix.genes, values, weights, is_lenient=is_lenient
            )
            own_reasons[is_shuffled] = SHUFFLED
            own_reasons[is_reversed] = REVERSED
        own_reasons[_is_flat(values)] = FAILED

    in_blocks(judge, len(reasons), _BLOCK_VALUES // len(matrix.genes))
    reasons[has_gaps] = GAPS
    return reasons


def _is_flat(values: Floats) -> Flags:
    """A value that most genes share is the median."""
    measured = (~np.isnan(values)).sum(axis=1)
    medians = np.take_along_axis(np.sort(values, axis=1), measured[:, None] // 2, axis=1)
    return np.asarray((values == medians).sum(axis=1) > _MOST_TIED * measured)
