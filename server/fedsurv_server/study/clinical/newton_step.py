"""One step of Newton's method, from the cohorts' gradients and informations."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fedsurv_common.arrays import Flags, Floats, Integers
from fedsurv_common.statistics.cox import independent_terms
from fedsurv_common.wire import fedsurv_pb2 as pb

_LONGEST_STEP = 0.9  # In log hazard ratio per unit of a term. A rare level's first step overshoots by far.
# Of a normal prior on each log hazard ratio per unit, where sites add noise. It matters only where the noise
# leaves a coefficient all but unknown.
PRIOR_DEVIATION = 0.5
_LEAST_WEIGHT = 0.01


@dataclass(frozen=True)
class NewtonStep:
    change: Floats
    covariance: Floats  # Of the coefficients, with what the noise adds.
    squared_length: float  # In standard errors.


def newton_step(
    expansions: Sequence[pb.Expansion], point: Floats, is_free: Flags, units: Floats
) -> NewtonStep:
    """A term that varies in no cohort stays where it is. Without noise, so does one that the earlier ones
    determine. `units` is a typical change of each term."""
    shape = (len(expansions), len(units), len(units))
    informations = np.reshape([each.information for each in expansions], shape)
    noises = np.reshape([each.information_noise for each in expansions], shape)
    errors = np.array([each.gradient_error for each in expansions])
    weights = np.ones(len(expansions))
    for cohort in np.flatnonzero(noises.any(axis=(1, 2))):
        weights[cohort] = _weight(informations[cohort], errors[cohort])
    gradient = weights @ np.array([each.gradient for each in expansions])
    information = informations.T @ weights
    noise_variances = noises.T**2 @ weights**2

    # From here on, each free term is in units that make its information about 1.
    all_scales = np.sqrt(np.maximum(np.diag(information), np.sqrt(np.diag(noise_variances))))
    free = np.flatnonzero(is_free & (all_scales > 0))
    scales = all_scales[free]
    scaling = np.outer(scales, scales)
    curvature = information[np.ix_(free, free)] / scaling
    slope = gradient[free] / scales
    if noise_variances[np.ix_(free, free)].any():
        curvature = _without_flat_directions(curvature, noise_variances[np.ix_(free, free)] / scaling**2)
        slope_errors = np.sqrt(weights**2 @ errors**2)[free] / scales
        variance = _slope_covariance(curvature, slope_errors, np.flatnonzero(free == len(units) - 1))
        # The generalised method of moments, with the prior as further equations.
        weighting = curvature @ np.linalg.inv(variance)
        precisions = (units[free] / scales / PRIOR_DEVIATION) ** 2
        slope = weighting @ slope - precisions * point[free] * scales
        curvature = weighting @ curvature + np.diag(precisions)

    kept = independent_terms(curvature)
    within = np.ix_(kept, kept)
    covariance = np.zeros(shape[1:])
    covariance[np.ix_(free[kept], free[kept])] = np.linalg.inv(curvature[within]) / scaling[within]
    change = covariance[:, free] @ (slope * scales)
    shortening = max(np.abs(change * units).max() / _LONGEST_STEP, 1)
    return NewtonStep(change / shortening, covariance, float(change[free] @ (slope * scales)))


def _weight(information: Floats, errors: Floats) -> float:
    """A cohort's information over its gradient's variance, in the mean of its terms. Noise lowers it."""
    varies = errors > 0
    if not varies.any():
        return 1.0
    shares = np.maximum(np.diag(information)[varies] / errors[varies] ** 2, _LEAST_WEIGHT)
    return float(min(np.exp(np.log(shares).mean()), 1))


def _without_flat_directions(curvature: Floats, noise_variances: Floats) -> Floats:
    """Noise can flatten the likelihood in some direction, along which the step would have no bound."""
    least = np.sqrt(noise_variances.sum(axis=1).mean())
    curvatures, directions = np.linalg.eigh(curvature)
    return np.asarray((directions * np.maximum(curvatures, least)) @ directions.T)


def _slope_covariance(curvature: Floats, errors: Floats, gene_score: Integers) -> Floats:
    """Sites tell only each term's own error. The variables' errors are correlated as the variables are, noise
    and all. The gene score, which needs little noise, shares only the outcomes' own chance with them."""
    deviations = np.sqrt(np.diag(curvature))
    inflations = np.maximum(errors / deviations, 0.1)
    shared = np.ones(len(errors))
    shared[gene_score] = np.minimum(inflations[gene_score] / np.median(inflations), 1)
    covariance = curvature * np.outer(shared * inflations, shared * inflations)
    np.fill_diagonal(covariance, (inflations * deviations) ** 2)
    return np.asarray(covariance)
