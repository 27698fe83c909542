"""Which samples get no score, and why. Each sample is judged alone."""

import numpy as np
from numpy.typing import NDArray

from fedsurv_client.data.cohort import Expression
from fedsurv_client.data.reading.sample_faults import CODED, INFINITE
from fedsurv_common.arrays import Flags, Floats
from fedsurv_common.landmarks import may_be_ratios
from fedsurv_common.likeness import Likeness
from fedsurv_common.parallel import in_blocks
from fedsurv_common.signature import Signature

GAPS = "too many gaps"
FAILED = "constant or failed assay"
REVERSED = "reversed scale"
SHUFFLED = "genes out of order"
SHUFFLED_OR_RATIOS = "unlogged ratios, or genes out of order"
UNLIKE = "unlike the reference"
ADVICE = {
    CODED: "Empty those cells if they are gaps. Or state gap_values in cohort.toml: [-999] if that marks a "
    "gap, and [] if it is the lowest value, as for a gene that was not detected.",
    INFINITE: "They come from a division by 0 or the like. Empty those cells.",
    GAPS: "Measure them again.",
    FAILED: "Nearly all their genes have one value. Measure them again.",
    REVERSED: "Their genes lie in the opposite of the usual order. State --scale ct for Ct values alone, and "
    "check the sign of log-ratios.",
    SHUFFLED: "Genes that are usually high are not so in them. Check that each value is on its gene's row.",
    SHUFFLED_OR_RATIOS: "If they are two-colour ratios, score their logarithms to base 2. If not, check that "
    "each value is on its gene's row.",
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
            own_reasons[is_shuffled] = np.where(
                may_be_ratios(values[is_shuffled]), SHUFFLED_OR_RATIOS, SHUFFLED
            )
            own_reasons[is_reversed] = REVERSED
        own_reasons[_is_flat(values)] = FAILED

    in_blocks(judge, len(reasons), _BLOCK_VALUES // len(matrix.genes))
    reasons[has_gaps] = GAPS
    if faults := dict(matrix.faults):
        for row, sample in enumerate(matrix.samples):
            reasons[row] = faults.get(sample, reasons[row])
    return reasons


def _is_flat(values: Floats) -> Flags:
    """A value that most genes share is the median."""
    measured = (~np.isnan(values)).sum(axis=1)
    medians = np.take_along_axis(np.sort(values, axis=1), measured[:, None] // 2, axis=1)
    return np.asarray((values == medians).sum(axis=1) > _MOST_TIED * measured)
