"""The standard normal distribution without SciPy, whose import would add a fifth to the time of `score`."""

from collections.abc import Callable
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from fedsurv_common.arrays import Floats
from fedsurv_common.statistics.ranks import doubled_ranks

_NORMAL = NormalDist()


def normal_quantiles(probabilities: Floats) -> Floats:
    """Φ⁻¹ of a vector whose values lie strictly between 0 and 1. NaN stays."""
    return _of_each(_NORMAL.inv_cdf, probabilities)


def normal_probabilities(quantiles: Floats) -> Floats:
    """Φ of a vector. NaN stays."""
    return _of_each(_NORMAL.cdf, quantiles)


def normal_ranks(values: Floats) -> Floats:
    """For samples × genes: Φ⁻¹((rank − ½) / n), among the n genes that the sample has. A gap stays NaN.

    Ties share their average rank.
    """
    gaps = np.isnan(values)
    counts = values.shape[1] - gaps.sum(axis=1)
    doubled = doubled_ranks(values).T
    result = np.empty(values.shape)
    for count in set(counts.tolist()):
        samples = counts == count
        result[samples] = _by_doubled_rank(count).take(doubled[samples], mode="clip")
    result[gaps] = np.nan
    return result


@lru_cache(maxsize=256)
def _by_doubled_rank(count: int) -> Floats:
    doubled = np.arange(2, 2 * count + 1)
    return np.concatenate([[np.nan, np.nan], normal_quantiles((doubled - 1) / (2 * count))])


def _of_each(function: Callable[[float], float], values: Floats) -> Floats:
    """The values come from ranks, so that few are distinct."""
    distinct, places = np.unique(values, return_inverse=True)
    return np.array([function(value) for value in distinct.tolist()], dtype=float)[places]
