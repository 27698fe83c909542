"""Shrinks the part of a noisy signature that lies in directions in which few patients vary together.

Those directions hold little of the signal and most of the noise. They also hold what each patient adds of her
own, from which someone who has her profile would read her outcome. No outcome is used here.
"""

import numpy as np

from fedsurv_common.arrays import Floats
from fedsurv_common.differential.scales import pair_factors
from fedsurv_common.differential.schedule import SMOOTHING_STEPS, Statistic, gradient_share
from fedsurv_server.exchange.rounds import Step
from fedsurv_server.study.private.centring import CentredGroup

_LEAST_KEPT = 0.25
_MOST_KEPT = 0.9  # Where more would be kept, smoothing is not worth its rounds.
# The noise on the mean of all gradients at which half of the rest is kept. 1,000 patients have it at ε = 4.
_HALVING_NOISE = 0.0015
_SIGNATURE_GAIN = 2.0  # It gives the signature's products, which matter most, more of the bound.
_CLEAR_OF_NOISE = 3.0  # No variance is taken to be less than this many times its noise.


def smooth(cohorts: CentredGroup, weights: Floats) -> Step[Floats]:
    """`weights` have a length of 1. What a few common directions explain of their score is kept whole."""
    kept = _share_kept(cohorts)
    if kept > _MOST_KEPT or len(weights) <= SMOOTHING_STEPS:
        return weights
    directions = yield from _common_directions(cohorts, weights)
    explained = yield from _regress(cohorts, weights, directions)
    return explained + kept * (weights - explained)


def _share_kept(cohorts: CentredGroup) -> float:
    """Of all that lies outside the common directions. Like a Wiener filter, it falls as the noise grows."""
    first_deviation = cohorts.asker.deviation(Statistic.GRADIENT, cohorts.group, "0")
    noise = first_deviation * np.sqrt(gradient_share(0)) / cohorts.patients
    return float(_LEAST_KEPT + (1 - _LEAST_KEPT) / (1 + (noise / _HALVING_NOISE) ** 2))


def _common_directions(cohorts: CentredGroup, weights: Floats) -> Step[Floats]:
    """Orthonormal rows: the genes' covariances with the score, and then with what is left of it each time."""
    covariances = []
    directions = np.empty((0, len(weights)))
    for number in range(SMOOTHING_STEPS):
        rest = weights - (directions @ weights) @ directions
        covariance = yield from cohorts.mean(Statistic.COVARIANCE, f"{number}", weights=rest)
        covariances.append(covariance.values)
        directions = np.linalg.qr(np.transpose(covariances)).Q.T
    return directions


def _regress(cohorts: CentredGroup, weights: Floats, directions: Floats) -> Step[Floats]:
    """The mixture of the directions whose score is nearest to the signature's, by least squares."""
    vectors = np.vstack([directions, _SIGNATURE_GAIN * weights])
    mean = yield from cohorts.mean(Statistic.SCORE_PRODUCTS, weights=vectors.ravel())
    products = np.zeros((len(vectors), len(vectors)))
    products[np.triu_indices(len(vectors))] = mean.values / pair_factors(len(vectors))
    variances, axes = np.linalg.eigh(products[:-1, :-1], UPLO="U")
    variances = np.maximum(variances, _CLEAR_OF_NOISE * mean.deviation)
    mixture = axes @ (products[:-1, -1] @ axes / variances) / _SIGNATURE_GAIN
    return np.asarray(mixture @ directions)
