"""Meta-analysis: one estimate from several cohorts' estimates and standard errors.

`in_turn` marks cohorts that were held out in turn, each tested on a model that the others trained. Their
errors are not independent: if two cohorts happen to share a pattern, each flatters the other's model. With
no true signal, that doubles the variance of their mean, and with signal it adds less. So wherever two or
more are marked, the variance of a mean with weights a (Σ a = 1) gains Σ a² × standard error² over them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import nan, sqrt

import numpy as np
from scipy.special import chdtri, ndtr

from fedsurv_common.arrays import Flags, Floats
from fedsurv_common.statistics.estimate import Estimate

_GRID_POINTS = 64
_REFINEMENTS = 6
_BISECTIONS = 45
_TAU_QUANTILES = 200


@dataclass(frozen=True)
class RandomEffects:
    mean: Estimate  # On k − 1 degrees of freedom, for k cohorts.
    tau_squared: float  # The variance of the cohorts' true values.
    i_squared: float  # The percentage of the estimates' variance that is not sampling error.


def fixed_effect(weighted_values: Floats, precisions: Floats) -> tuple[Floats, Floats]:
    """Inverse-variance means and their standard errors, from Σ value / variance and Σ 1 / variance.

    Both are NaN where the summed precision is 0.
    """
    precisions = np.where(precisions > 0, precisions, nan)
    return weighted_values / precisions, precisions**-0.5


def weighted_mean(
    values: Floats, standard_errors: Floats, weights: Floats, in_turn: Flags | None = None
) -> Estimate:
    """The mean of these very cohorts, whether or not their true values differ. Arrays run over cohorts.

    With weights of 1 / standard error², this is the fixed-effect estimate.
    """
    weighted_errors = standard_errors * weights / weights.sum()
    variance = weighted_errors @ weighted_errors + _covariance(weighted_errors, in_turn)
    return Estimate(float(np.average(values, weights=weights)), sqrt(variance))


def random_effects(values: Floats, standard_errors: Floats, in_turn: Flags | None = None) -> RandomEffects:
    """The mean of all cohorts like these. Arrays run over cohorts, and under two define nothing.

    τ² is estimated by REML, and the weights are w = 1 / (standard error² + τ²). The mean's variance is
    max(q, 1) / Σ w, with Knapp and Hartung's q = Σ w (value − mean)² / (k − 1). Without that floor, cohorts
    that agree by luck would give an interval of next to no width. This is `rma(test = "adhoc")` in R's
    metafor, and I² is Higgins and Thompson's, as there.
    """
    freedom = len(values) - 1
    if freedom < 1:
        return RandomEffects(Estimate(), nan, nan)
    variances = standard_errors**2
    tau_squared = _restricted_maximum_likelihood(values, variances)
    weights = 1 / (variances + tau_squared)
    mean = float(np.average(values, weights=weights))
    knapp_hartung = max(weights @ (values - mean) ** 2 / freedom, 1)
    variance = knapp_hartung / weights.sum() + _covariance(standard_errors * weights / weights.sum(), in_turn)
    precisions = 1 / variances
    typical_variance = float(freedom * precisions.sum() / (precisions.sum() ** 2 - precisions @ precisions))
    i_squared = 100 * tau_squared / (tau_squared + typical_variance)
    return RandomEffects(Estimate(mean, sqrt(variance), freedom), tau_squared, i_squared)


def prediction_interval(
    values: Floats, standard_errors: Floats, in_turn: Flags | None = None
) -> tuple[float, float]:
    """Where the true value of a new cohort lies, with 95% probability. It needs three cohorts.

    The usual interval is mean ± t × √(τ² + the mean's variance), on k − 1 degrees of freedom. It takes τ² as
    known, and covers as little as 85% where τ² is small and often estimated as 0. So each end moves out, if
    that is further, to the quantile of a mixture over the values that τ² might have: the 200 at which
    Cochran's Q, with weights 1 / (standard error² + τ²), equals evenly spaced quantiles of χ² on k − 1
    degrees of freedom, or 0 where none does. Each gives a normal around its own weighted mean, with
    variance τ² + that mean's variance.
    """
    if len(values) < 3:
        return nan, nan
    pooled = random_effects(values, standard_errors, in_turn)
    spread = sqrt(pooled.tau_squared + pooled.mean.standard_error**2)
    usual_low, usual_high = Estimate(pooled.mean.value, spread, pooled.mean.degrees_of_freedom).interval

    taus = _plausible_taus(values, standard_errors**2)
    precisions = 1 / (standard_errors**2 + taus[:, None] ** 2)
    weights = precisions / precisions.sum(axis=1, keepdims=True)
    means = weights @ values
    deviations = np.sqrt(
        taus**2 + 1 / precisions.sum(axis=1) + _covariance(standard_errors * weights, in_turn)
    )

    def surplus_below(ends: Floats) -> Floats:
        return np.asarray(ndtr((ends[:, None] - means) / deviations).mean(axis=1) - [0.025, 0.975])

    reach = 3 * deviations.max()
    low, high = _bisect(surplus_below, np.full(2, values.min() - reach), np.full(2, values.max() + reach))
    return min(float(low), usual_low), max(float(high), usual_high)


def _covariance(weighted_errors: Floats, in_turn: Flags | None) -> Floats | float:
    if in_turn is None or in_turn.sum() < 2:
        return 0.0
    return np.asarray(np.sum(weighted_errors[..., in_turn] ** 2, axis=-1))


def _restricted_maximum_likelihood(values: Floats, variances: Floats) -> float:
    """Ever finer grids over τ: unlike Fisher scoring, they cannot cycle, and they see every peak."""
    low, high = 0.0, 2 * float(np.ptp(values))
    for _ in range(_REFINEMENTS):
        taus = np.linspace(low, high, _GRID_POINTS)
        weights = 1 / (variances + taus[:, None] ** 2)
        deviance = np.log(weights.sum(axis=1)) - np.log(weights).sum(axis=1) + _cochran_q(values, weights)
        best = int(np.argmin(deviance))
        low, high = taus[max(best - 1, 0)], taus[min(best + 1, _GRID_POINTS - 1)]
    return float(taus[best] ** 2)


def _plausible_taus(values: Floats, variances: Floats) -> Floats:
    """Evenly spaced quantiles of the confidence distribution of τ, which Cochran's Q gives."""
    targets = chdtri(len(values) - 1, (np.arange(_TAU_QUANTILES) + 0.5) / _TAU_QUANTILES)

    def shortfall(taus: Floats) -> Floats:
        return np.asarray(targets - _cochran_q(values, 1 / (variances + taus[:, None] ** 2)))

    # At this τ, Q would equal the target if there were no sampling error, and with it Q is smaller.
    largest = np.sqrt(len(values) * values.var() / targets)
    return _bisect(shortfall, np.zeros(_TAU_QUANTILES), largest)


def _cochran_q(values: Floats, weights: Floats) -> Floats:
    """The weighted sum of squares around the weighted mean, for each row of weights."""
    means = weights @ values / weights.sum(axis=1)
    return np.asarray((weights * (values - means[:, None]) ** 2).sum(axis=1))


def _bisect(rising: Callable[[Floats], Floats], low: Floats, high: Floats) -> Floats:
    """Where each element of a rising function crosses 0, or the nearer bound if it does not."""
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        is_past = rising(middle) > 0
        low, high = np.where(is_past, low, middle), np.where(is_past, middle, high)
    return (low + high) / 2
