"""How well scores order patients: Harrell's c-index with its uncertainty, and Uno's.

Scores are rows × patients, and a higher score means a higher risk. Two patients of one stratum are comparable
if one had the event before the other's time, or at the time of the other's censoring (but see
`Outcomes.censored_ties`). Two events at one time are not. A pair with tied scores counts as half right.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from fedsurv_common.arrays import Floats
from fedsurv_common.statistics.concordance import against_later, dense_ranks, in_order, patient_counts
from fedsurv_common.statistics.estimate import Estimate
from fedsurv_common.statistics.kaplan_meier import still_observed_before
from fedsurv_common.statistics.outcomes import Outcomes


@dataclass(frozen=True)
class Discrimination:
    c_index: Floats  # One for each row of scores.
    influence: Floats  # Rows × patients: the derivative of the c-index by each patient's weight.

    @property
    def standard_errors(self) -> Floats:
        return jackknife_error(self.influence)


def harrell_c(scores: Floats, outcomes: Outcomes) -> Discrimination:
    """For each row, the share of comparable pairs in which the patient who failed first scores higher.

    0.5 is chance. The value and its standard error are those of `concordance(reverse = TRUE)` in R's
    survival. Both are NaN if no pair is comparable.
    """
    if not outcomes.pairs:
        return Discrimination(np.full(len(scores), np.nan), np.full(scores.shape, np.nan))
    counts = patient_counts(dense_ranks(scores), outcomes)
    c_index = counts.c_index
    surplus = counts.concordant - counts.discordant - np.outer(2 * c_index - 1, counts.comparable)
    return Discrimination(c_index, surplus / (2 * outcomes.pairs))


def jackknife_error(influence: Floats) -> Floats:
    """The infinitesimal jackknife's standard error, √Σ influence² over the last axis, the patients.

    For the difference between two c-indices on the same patients, pass the difference of their influences.
    """
    return np.asarray(np.linalg.norm(influence, axis=-1))


def uno_c(scores: Floats, outcomes: Outcomes, horizon: float) -> Floats:
    """For each row, Uno's c-index over the events up to and including the horizon.

    A pair whose first event is at t has the weight 1 / G(t−)², where G(t−) is the stratum's Kaplan-Meier
    chance of no censoring before t, so that censoring does not sway the result. This is
    `concordance(timewt = "n/G2", ymax = horizon, reverse = TRUE)` in R's survival. It is NaN if no such pair
    is comparable, or if nobody is followed up to the horizon.
    """
    if not horizon <= outcomes.time.max():
        return np.full(len(scores), np.nan)
    ranks = dense_ranks(scores)
    net = np.zeros(len(scores))
    pairs = 0.0
    for stratum in outcomes.risk_orders:
        time = outcomes.time[stratum.patients]
        event = outcomes.event[stratum.patients]
        event_times = time[stratum.events]
        weights = (event_times <= horizon) / still_observed_before(time, event, event_times) ** 2
        lower, higher = against_later(in_order(ranks, stratum), stratum)
        net += (lower - higher) @ weights
        pairs += float(stratum.later @ weights)
    return 0.5 + net / (2 * pairs) if pairs else np.full(len(scores), np.nan)


def on_logit_scale(c_index: Estimate) -> Estimate:
    """Where a c-index is nearer to normal, and an interval cannot leave 0 to 1. Undefined at those ends."""
    if not 0 < c_index.value < 1:
        return Estimate()
    slope = 1 / (c_index.value * (1 - c_index.value))
    return Estimate(float(logit(c_index.value)), slope * c_index.standard_error, c_index.degrees_of_freedom)


def c_index_interval(c_index: Estimate) -> tuple[float, float]:
    """The 95% interval, made on the logit scale with the standard error divided by c (1 − c)."""
    low, high = expit(on_logit_scale(c_index).interval)
    return float(low), float(high)
