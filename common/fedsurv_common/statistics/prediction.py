"""How well risks of the event by a horizon match what happened in one cohort.

An event at the horizon counts. A patient who died of another cause did not have the event. Censored
patients are made up for by inverse Kaplan-Meier weights, as in R's riskRegression, so someone must be
followed beyond the horizon. Influences take those weights as known, which errs towards wide intervals.
"""

import numpy as np

from fedsurv_common.arrays import Flags, Floats, Integers
from fedsurv_common.parallel import kernel
from fedsurv_common.statistics.kaplan_meier import still_observed
from fedsurv_common.statistics.subdistribution import Fates, Influenced


class _AalenJohansen:
    """The estimate at each distinct time. With no competing death, it is one minus Kaplan-Meier.

    With `members`, groups × patients, each array has a row for each group.
    """

    def __init__(self, fates: Fates, members: Flags | None = None) -> None:
        self.times, self.moment = np.unique(fates.time, return_inverse=True)
        groups = np.ones((1, len(fates)), dtype=bool) if members is None else members
        curves = np.zeros((5, len(groups), len(self.times)))
        _fill_curves(self.moment, fates.event, fates.event | fates.competing, groups, curves)
        own = curves[:, 0] if members is None else curves
        self.at_risk, self.event_hazard, self.any_hazard, self.free_before, self.incidence = own


@kernel
def _fill_curves(moment: Integers, event: Flags, ended: Flags, groups: Flags, curves: Floats) -> None:
    for group in range(len(groups)):
        at_risk = curves[0, group]
        event_hazard = curves[1, group]
        any_hazard = curves[2, group]
        # First the three hold how many patients leave at each time, in any way and in these two.
        remaining = 0.0
        for patient in range(len(moment)):
            if groups[group, patient]:
                remaining += 1
                at_risk[moment[patient]] += 1
                event_hazard[moment[patient]] += event[patient]
                any_hazard[moment[patient]] += ended[patient]
        free = 1.0
        incidence = 0.0
        for time in range(len(at_risk)):
            leaving = at_risk[time]
            at_risk[time] = max(remaining, 1.0)
            event_hazard[time] /= at_risk[time]
            any_hazard[time] /= at_risk[time]
            incidence += free * event_hazard[time]
            curves[3, group, time] = free
            curves[4, group, time] = incidence
            free *= 1 - any_hazard[time]
            remaining -= leaving


def cumulative_incidence(fates: Fates, at: Floats) -> Floats:
    """Aalen and Johansen's chance of the event up to and including each time in `at`."""
    curve = _AalenJohansen(fates)
    return np.append(0.0, curve.incidence)[np.searchsorted(curve.times, at, side="right")]


def observed_risk(fates: Fates, horizon: float) -> Influenced:
    """The cumulative incidence at the horizon."""
    fates = fates.up_to(horizon)
    curve = _AalenJohansen(fates)
    risk = curve.incidence[-1]
    # An event adds to the incidence at once, and an end of either kind takes from all that comes later.
    added = curve.free_before / curve.at_risk
    taken = (risk - curve.incidence) / np.maximum(curve.at_risk * (1 - curve.any_hazard), 1)
    expected = np.cumsum(added * curve.event_hazard - taken * curve.any_hazard)
    own = curve.moment
    influence = fates.event * added[own] - (fates.event | fates.competing) * taken[own] - expected[own]
    return Influenced(float(risk), influence)


def brier_gain(risks: Floats, fates: Fates, horizon: float) -> Influenced:
    """The Brier score of giving everyone the observed risk F, which is F(1 − F), minus that of `risks`."""
    cases, weights = _cases_and_weights(fates, horizon)
    observed = np.mean(weights * cases)
    gains = weights * ((cases - observed) ** 2 - (cases - risks) ** 2)
    return Influenced(float(gains.mean()), (gains - gains.mean()) / len(gains))


def time_dependent_auc(scores: Floats, fates: Fates, horizon: float) -> Influenced:
    """The chance that a patient with the event by the horizon scores above one without. Ties count half."""
    cases, weights = _cases_and_weights(fates, horizon)
    case_shares = weights * cases / np.sum(weights * cases)
    control_shares = weights * ~cases / np.sum(weights * ~cases)
    place = np.unique(scores, return_inverse=True)[1]

    def share_below(shares: Floats) -> Floats:
        at_each_score = np.bincount(place, shares)
        return np.asarray((np.cumsum(at_each_score) - at_each_score / 2)[place])

    controls_below = share_below(control_shares)
    cases_above = 1 - share_below(case_shares)
    auc = float(case_shares @ controls_below)
    return Influenced(auc, case_shares * (controls_below - auc) + control_shares * (cases_above - auc))


def net_benefit(share_treated: Floats | float, their_risk: Floats | float, threshold: Floats) -> Floats:
    """Vickers and Elkin's: true positives per patient, less false ones weighted by the threshold's odds."""
    return np.asarray(share_treated * (their_risk - (1 - their_risk) * threshold / (1 - threshold)))


def decision_curve(risks: Floats, fates: Fates, horizon: float, thresholds: Floats) -> Floats:
    """At each threshold, the net benefit of treating the patients whose risk is at least that."""
    treated = risks >= thresholds[:, None]
    their_risks = _AalenJohansen(fates.up_to(horizon), treated).incidence[:, -1]
    return net_benefit(treated.mean(axis=1), their_risks, thresholds)


def _cases_and_weights(fates: Fates, horizon: float) -> tuple[Flags, Floats]:
    """Who had the event by the horizon, and a weight that is zero for those censored by then."""
    ended = fates.event | fates.competing
    within = fates.time <= horizon
    observed_at_horizon = still_observed(fates.time, ended, np.array([horizon]))[0]
    weights = np.where(within, ended / fates.observed_until_own_time, 1 / observed_at_horizon)
    return fates.event & within, weights
