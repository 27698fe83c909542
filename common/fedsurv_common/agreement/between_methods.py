"""Agreement between ways of ranking the genes: c-index meta-z, Cox meta-z and the fitted weights."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from fedsurv_common.agreement.between_cohorts import ENDS, End
from fedsurv_common.agreement.curves import curve
from fedsurv_common.agreement.lists import Measure, RankedLists
from fedsurv_common.arrays import Floats

WEIGHTS = "fitted weights"
_FILLS = 50


@dataclass(frozen=True)
class MethodPair:
    methods: tuple[str, str]
    end: End
    sra: Floats  # From depth 1 to where either method runs out of genes of that sign.


def compare_methods(
    scores: Mapping[str, Floats], weights: Floats | None, seed: int
) -> tuple[MethodPair, ...]:
    """Each two methods, from each end. Scores and weights are signed, over the universe.

    A score ranks all genes, with NaN as 0. The weights list only the genes of that end's sign.
    """
    methods = dict(scores) if weights is None else {**scores, WEIGHTS: weights}
    if len(methods) < 2:
        return ()
    names = list(methods)
    signed = np.nan_to_num(np.array(list(methods.values())))
    pairs = []
    for end, values in zip(ENDS, (signed, -signed), strict=True):
        lists = RankedLists.from_scores(values, seed)
        depths = (values > 0).sum(axis=1)
        lengths = np.where(np.array(names) == WEIGHTS, depths, lists.lengths)
        for first, second in combinations(np.flatnonzero(depths).tolist(), 2):
            both = [first, second]
            sra = curve(RankedLists(lists.ranks[both], lengths[both]), Measure(), _FILLS, seed)
            pairs.append(MethodPair((names[first], names[second]), end, sra[: depths[both].min()]))
    return tuple(pairs)
