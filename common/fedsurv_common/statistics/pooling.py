"""Meta-analysis: one estimate from several cohorts' estimates and standard errors.

`in_turn` marks cohorts that were held out in turn, each tested on a model that the others trained. Their
errors are not independent: if two cohorts happen to share a pattern, each flatters the other's model. With
no true signal, that doubles the variance of their mean, and with signal it adds less. So it is doubled.
"""

from dataclasses import dataclass
from math import nan, sqrt

import numpy as np

from fedsurv_common.arrays import Flags, Floats
from fedsurv_common.statistics.estimate import Estimate

_GRID_POINTS = 64
_REFINEMENTS = 6


@dataclass(frozen=True)
class RandomEffects:
    mean: Estimate  # With the Knapp-Hartung standard error, on k − 1 degrees of freedom.
    tau_squared: float  # The variance of the cohorts' true values.
    i_squared: float  # The percentage of the estimates' spread that is not chance.

    @property
    def prediction_interval(self) -> tuple[float, float]:
        """Where the true value of a new cohort lies, with 95% probability."""
        spread = sqrt(self.tau_squared + self.mean.standard_error**2)
        return Estimate(self.mean.value, spread, self.mean.degrees_of_freedom).interval


def fixed_effect(weighted_values: Floats, precisions: Floats) -> tuple[Floats, Floats]:
    """Inverse-variance means and their standard errors, from Σ value / variance and Σ 1 / variance."""
    precisions = np.where(precisions > 0, precisions, nan)
    return weighted_values / precisions, precisions**-0.5


def weighted_mean(
    values: Floats, standard_errors: Floats, weights: Floats, in_turn: Flags | None = None
) -> Estimate:
    """The mean of these very cohorts, whether or not their true values differ."""
    parts = standard_errors * weights / weights.sum()
    return Estimate(
        float(np.average(values, weights=weights)), sqrt(parts @ parts + _covariance(parts, in_turn))
    )


def random_effects(values: Floats, standard_errors: Floats, in_turn: Flags | None = None) -> RandomEffects:
    """REML with the Knapp-Hartung adjustment, as R's metafor has it. Undefined for under two cohorts."""
    freedom = len(values) - 1
    if freedom < 1:
        return RandomEffects(Estimate(), nan, nan)
    variances = standard_errors**2
    tau_squared = _restricted_maximum_likelihood(values, variances)
    weights = 1 / (variances + tau_squared)
    mean = float(np.average(values, weights=weights))
    variance = np.average((values - mean) ** 2, weights=weights) / freedom
    standard_error = sqrt(variance + _covariance(standard_errors * weights / weights.sum(), in_turn))
    precisions = 1 / variances
    typical_variance = float(freedom * precisions.sum() / (precisions.sum() ** 2 - precisions @ precisions))
    i_squared = 100 * tau_squared / (tau_squared + typical_variance)
    return RandomEffects(Estimate(mean, standard_error, freedom), tau_squared, i_squared)


def _covariance(weighted_errors: Floats, in_turn: Flags | None) -> float:
    return 0.0 if in_turn is None or in_turn.sum() < 2 else float(np.sum(weighted_errors[in_turn] ** 2))


def _restricted_maximum_likelihood(values: Floats, variances: Floats) -> float:
    """Ever finer grids over τ: unlike Fisher scoring, they cannot cycle, and they see every peak."""
    low, high = 0.0, 2 * float(np.ptp(values))
    for _ in range(_REFINEMENTS):
        taus = np.linspace(low, high, _GRID_POINTS)
        weights = 1 / (variances + taus[:, None] ** 2)
        total = weights.sum(axis=1)
        residuals = values - (weights @ values / total)[:, None]
        best = int(np.argmin(np.log(total) + (weights * residuals**2 - np.log(weights)).sum(axis=1)))
        low, high = taus[max(best - 1, 0)], taus[min(best + 1, _GRID_POINTS - 1)]
    return float(taus[best] ** 2)
