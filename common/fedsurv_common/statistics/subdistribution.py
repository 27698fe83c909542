"""One cohort's part in a shared regression for absolute risk: Cox's model, or Fine and Gray's.

Fine and Gray (JASA 1999) model the cumulative incidence of an event that a death of another kind can
forestall. A patient who died so stays in the later risk sets, weighted by her chance of still being under
observation. With no such death, every quantity here is Cox's. Tied events are handled as Efron does.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedsurv_common.arrays import Flags, Floats
from fedsurv_common.statistics.kaplan_meier import still_observed_before
from fedsurv_common.statistics.outcomes import Outcomes
from fedsurv_common.statistics.risk_sets import RiskSets

_MOST_STEPS = 30
_STEP_TOLERANCE = 1e-9
_LEAST_INFORMATION = 1e-8
_WIDEST_LOG_RISK = 200.0  # The square of a smaller risk would be too near the smallest float to divide by.


@dataclass(frozen=True)
class Fates:
    """How each patient's follow-up ended: in the event, in a competing death, or in neither."""

    time: Floats
    event: Flags
    competing: Flags

    def __len__(self) -> int:
        return len(self.time)

    def of(self, patients: Flags) -> "Fates":
        return Fates(self.time[patients], self.event[patients], self.competing[patients])

    def up_to(self, horizon: float) -> "Fates":
        """With everyone censored at the horizon."""
        within = self.time <= horizon
        return Fates(np.minimum(self.time, horizon), self.event & within, self.competing & within)

    @cached_property
    def cause_specific(self) -> "Fates":
        """With competing deaths as censorings, as Cox's model has them."""
        return Fates(self.time, self.event, np.zeros_like(self.competing)) if self.competing.any() else self

    @cached_property
    def observed_until_own_time(self) -> Floats:
        """For each patient, the Kaplan-Meier chance of no censoring before her time."""
        return still_observed_before(self.time, self.event | self.competing, self.time)

    @cached_property
    def risk_sets(self) -> "WeightedRiskSets":
        return WeightedRiskSets(self)


@dataclass(frozen=True)
class Influenced:
    """A statistic, with each patient's part in it: its derivative by her weight."""

    value: float
    influence: Floats

    @property
    def standard_error(self) -> float:
        """The infinitesimal jackknife."""
        return float(np.linalg.norm(self.influence))


@dataclass(frozen=True)
class BaselineHazard:
    """Breslow's cumulative hazard at the horizon, for a patient whose terms are all zero."""

    logarithm: float
    variance: float  # Of the logarithm, were the coefficients known.
    slope: Floats  # The logarithm's derivative by each coefficient.


class PartialLikelihood:
    def __init__(self, terms: Floats, predictor: Floats, fates: Fates) -> None:
        """`terms` is patients × terms, and `predictor` is each patient's log relative hazard."""
        self._fates = fates
        self._risk_sets = fates.risk_sets
        # By way of the first patient, so that a constant term becomes exactly zero.
        from_first = terms - terms[0]
        offsets = np.full(len(terms), 1 / len(terms)) @ from_first
        self._means = terms[0] + offsets
        self.centred = from_first - offsets
        self._largest_predictor = predictor.max()
        self._risks = np.exp(np.maximum(predictor - self._largest_predictor, -_WIDEST_LOG_RISK))[:, None]
        sums = self._risk_sets.sums(np.concatenate([self._risks, self._risks * self.centred], axis=1))
        self._totals = sums[:, :1]
        self._means_at_risk = sums[:, 1:] / self._totals
        self.expected_events = self._risks * self._risk_sets.exposures(1 / self._totals)  # Patients × 1.

    @cached_property
    def score_residuals(self) -> Floats:
        """Patients × terms: each patient's part in the gradient of the log likelihood."""
        events = self._risk_sets.events
        residuals = self._risks * self._risk_sets.exposures(self._means_at_risk / self._totals)
        residuals -= self.expected_events * self.centred
        residuals[events] += self.centred[events] - self._means_at_risk
        return np.asarray(residuals)

    @property
    def gradient(self) -> Floats:
        return np.asarray((self.centred[self._risk_sets.events] - self._means_at_risk).sum(axis=0))

    @cached_property
    def information(self) -> Floats:
        """Minus the Hessian of the log likelihood."""
        squares = (self.expected_events * self.centred).T @ self.centred
        return np.asarray(squares - self._means_at_risk.T @ self._means_at_risk)

    def baseline(self, horizon: float) -> BaselineHazard:
        """There must be an event at or before the horizon."""
        events = self._risk_sets.events
        steps = (self._fates.time[events] <= horizon)[:, None] / self._totals
        shares = steps / steps.sum()
        return BaselineHazard(
            float(np.log(steps.sum()) - self._largest_predictor),
            variance=float(np.sum(shares**2)),
            slope=-shares[:, 0] @ self._means_at_risk - self._means,
        )


@dataclass(frozen=True)
class Slope:
    coefficient: Influenced
    standard_error: float  # From the information, as R's coxph gives it.


def fit_slope(values: Floats, fates: Fates) -> Slope | None:
    """The coefficient of one term. None if the term is constant, or the likelihood has no peak."""
    if not fates.event.any() or not np.ptp(values) > 0:
        return None
    deviation = values.std()
    standardised = (values - values.mean()) / deviation
    coefficient = 0.0
    for iteration in range(_MOST_STEPS):
        likelihood = PartialLikelihood(standardised[:, None], coefficient * standardised, fates)
        information = likelihood.information[0, 0]
        if not information > _LEAST_INFORMATION:
            return None
        step = likelihood.gradient[0] / information
        if abs(step) < _STEP_TOLERANCE:
            influence = likelihood.score_residuals[:, 0] / information / deviation
            return Slope(Influenced(coefficient / deviation, influence), information**-0.5 / deviation)
        # The limit shrinks, so that steps cannot swing between two points for ever.
        limit = 0.9**iteration
        coefficient += float(np.clip(step, -limit, limit))
    return None


class WeightedRiskSets:
    """As RiskSets, with patients in the cohort's order, and competing deaths kept at risk."""

    def __init__(self, fates: Fates) -> None:
        self._plain = RiskSets.of(Outcomes(fates.time, fates.event))
        self.events = self._plain.order[self._plain.event]  # Latest first.
        competing = np.flatnonzero(fates.competing)
        self._competing = competing[np.argsort(fates.time[competing], kind="stable")]
        self._observed = (fates.observed_until_own_time if len(competing) else np.ones(len(fates)))[:, None]
        event_times = fates.time[self.events]
        competing_times = fates.time[self._competing]
        self._deaths_before = np.searchsorted(competing_times, event_times, side="left")
        self._events_after = np.searchsorted(-event_times, -competing_times, side="left")

    def sums(self, values: Floats) -> Floats:
        """For each event, the weighted sum of each column over the patients at risk."""
        followed = self._plain.sums(values.take(self._plain.order, axis=0))
        if not len(self._competing):
            return followed
        departed = _running_sums(values[self._competing] / self._observed[self._competing])
        return followed + self._observed[self.events] * departed[self._deaths_before]

    def exposures(self, values: Floats) -> Floats:
        """The transpose of `sums`."""
        exposures = np.empty((len(self._observed), values.shape[1]))
        exposures[self._plain.order] = self._plain.exposures(np.ascontiguousarray(values))
        if len(self._competing):
            later = _running_sums(values * self._observed[self.events])
            exposures[self._competing] += later[self._events_after] / self._observed[self._competing]
        return exposures


def _running_sums(rows: Floats) -> Floats:
    """Row k is the sum of the first k rows."""
    return np.vstack([np.zeros(rows.shape[1]), np.cumsum(rows, axis=0)])
