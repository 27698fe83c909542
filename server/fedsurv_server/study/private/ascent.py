"""Fits weights by a few steps of noisy gradient ascent on a proportional-hazards likelihood.

Stopping early is the only penalty. The noise sets how far the ascent may go. Where that is further than
plain steps can reach, as in a large consortium, Nesterov's momentum makes up the rest.
"""

import numpy as np

from fedsurv_common.arrays import Floats
from fedsurv_common.differential.schedule import GRADIENT_STEPS, Statistic, gradient_share
from fedsurv_server.exchange.rounds import Step
from fedsurv_server.study.private.asking import Noisy
from fedsurv_server.study.private.centring import CentredGroup
from fedsurv_server.study.private.effect_sizes import prior_variances

# Profiles enter as directions of length 1, so these hold for any number of genes.
_FIRST_RATE = 14.0
_SMALLEST_RATE = 2.0
_LARGEST_RATE = 60.0
_LARGEST_MOMENTUM = 0.6
_AVERAGED_STEPS = 2
# Noise alone may move a patient's log hazard by this much in all, so a small study takes short steps.
_MOST_SCORE_NOISE = 0.25

_MEDIAN_SIZE_OF_Z = 0.6745
_LARGEST_PRIOR = 4.0  # Times the mean. The first gradient is too noisy to be trusted further.


def ascend(cohorts: CentredGroup) -> Step[Floats]:
    """Weights on percentile ranks. Only their ratios have a meaning."""
    gene_scales = 1 / cohorts.centring.spreads
    point = np.zeros(len(gene_scales))
    gradient = yield from _gradient(cohorts, 0, point, gene_scales)
    # The sum of all steps' rates at which the noise reaches its limit.
    reach = _MOST_SCORE_NOISE / (gradient.deviation * np.sqrt(gradient_share(0)))
    if not cohorts.centring.panel:
        emphasis = _emphasis(gradient.values)
        gene_scales = gene_scales * emphasis
        gradient = Noisy(gradient.values * emphasis, gradient.deviation)

    rate = min(_FIRST_RATE, reach * gradient_share(0))
    momentum = 0.0
    plain_point = rate * gradient.values  # Where the last step ended, before its momentum was added.
    points = [point, plain_point]
    curvature = 1 / _LARGEST_RATE
    for number in range(1, GRADIENT_STEPS):
        earlier = gradient
        gradient = yield from _gradient(cohorts, number, points[-1], gene_scales)
        seen = _curvature(points[-1] - points[-2], earlier, gradient, rate * (1 + momentum))
        curvature = min(max(curvature, seen), 1 / _SMALLEST_RATE)

        allowed = reach * gradient_share(number)
        rate = min(1 / curvature, allowed)
        momentum = min(1 - rate / allowed, number / (number + 2), _LARGEST_MOMENTUM)
        earlier_plain_point = plain_point
        plain_point = points[-1] + rate * gradient.values
        points.append(plain_point + momentum * (plain_point - earlier_plain_point))
    return np.asarray(np.mean(points[-_AVERAGED_STEPS:], axis=0) * gene_scales)


def _gradient(cohorts: CentredGroup, number: int, point: Floats, gene_scales: Floats) -> Step[Noisy]:
    label = f"panel {number}" if cohorts.centring.panel else f"{number}"
    return cohorts.mean(
        Statistic.GRADIENT, label, weights=point, gene_scales=gene_scales, baseline=cohorts.described.baseline
    )


def _emphasis(gradient: Floats) -> Floats:
    """Each gene's prior standard deviation, with a mean square of 1. It is flat unless some genes stand out.

    Scaled by it, those genes take up more of each patient's part, while the noise stays the same. Most genes'
    first gradients are chance and noise, so their median size gives the scale of a z-score.
    """
    variances = prior_variances(gradient * _MEDIAN_SIZE_OF_Z / np.median(np.abs(gradient)))
    variances = np.minimum(variances, _LARGEST_PRIOR * variances.mean())
    return np.asarray(np.sqrt(variances / variances.mean()))


def _curvature(step: Floats, before: Noisy, after: Noisy, rate: float) -> float:
    """By how much the gradient fell along the step, per unit of its length.

    The step holds `rate` times the earlier gradient's noise, which would pass for curvature and is taken out.
    """
    fall = (before.values - after.values) @ step - rate * len(step) * before.deviation**2
    return float(fall / (step @ step))
