"""How well scores order patients: Harrell's c-index with its uncertainty, and Uno's.

Scores are rows × patients. A tied pair of scores counts as half right.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from fedsurv_common.arrays import Floats
from fedsurv_common.statistics.concordance import against_later, dense_ranks, in_order, patient_counts
from fedsurv_common.statistics.estimate import Estimate
from fedsurv_common.statistics.kaplan_meier import still_observed
from fedsurv_common.statistics.outcomes import Outcomes


@dataclass(frozen=True)
class Discrimination:
    c_index: Floats
    influence: Floats  # Rows × patients: the derivative of the c-index by each patient's weight.

    @property
    def standard_errors(self) -> Floats:
        return jackknife_error(self.influence)


def harrell_c(scores: Floats, outcomes: Outcomes) -> Discrimination:
    """NaN if no pair is comparable."""
    if not outcomes.pairs:
        return Discrimination(np.full(len(scores), np.nan), np.full(scores.shape, np.nan))
    counts = patient_counts(dense_ranks(scores), outcomes)
    c_index = counts.c_index
    surplus = counts.concordant - counts.discordant - np.outer(2 * c_index - 1, counts.comparable)
    return Discrimination(c_index, surplus / (2 * outcomes.pairs))


def jackknife_error(influence: Floats) -> Floats:
    """The infinitesimal jackknife, as in R's survival. For a paired difference, subtract influences."""
    return np.asarray(np.linalg.norm(influence, axis=-1))


def uno_c(scores: Floats, outcomes: Outcomes, horizon: float) -> Floats:
    """Concordance for events before the horizon, weighted so that censoring does not sway it.

    NaN if no such pair is comparable, or if nobody is followed up to the horizon.
    """
    ranks = dense_ranks(scores)
    counted = outcomes.event & (outcomes.time < horizon) & (horizon <= outcomes.time.max())
    weights = np.zeros(len(outcomes))
    weights[counted] = still_observed(outcomes.time, outcomes.event, outcomes.time[counted]) ** -2
    net, pairs = np.zeros(len(scores)), 0.0
    for stratum in outcomes.risk_orders:
        lower, higher = against_later(in_order(ranks, stratum), stratum)
        event_weights = weights[stratum.patients[stratum.events]]
        net += (lower - higher) @ event_weights
        pairs += float(stratum.later @ event_weights)
    return 0.5 + net / (2 * pairs) if pairs else np.full(len(scores), np.nan)


def on_logit_scale(c_index: Estimate) -> Estimate:
    """Where a c-index is nearer to normal, and an interval cannot leave 0 to 1. Undefined at those ends."""
    if not 0 < c_index.value < 1:
        return Estimate()
    slope = 1 / (c_index.value * (1 - c_index.value))
    return Estimate(float(logit(c_index.value)), slope * c_index.standard_error, c_index.degrees_of_freedom)


def c_index_interval(c_index: Estimate) -> tuple[float, float]:
    low, high = expit(on_logit_scale(c_index).interval)
    return float(low), float(high)
