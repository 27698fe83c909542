"""Bounded scores of the patients' outcomes, and what a model of proportional hazards expects of them."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from fedsurv_common.arrays import Floats
from fedsurv_common.risk.baseline import absolute_risk
from fedsurv_common.statistics.prediction import cumulative_incidence, observed_risk
from fedsurv_common.statistics.subdistribution import Fates, PartialLikelihood

# Follow-up ends once a patient has been expected to have so many events. A longer one would give the few
# who outlive all others a score far from everyone's, and add few events.
_MOST_EXPECTED_EVENTS = 1.2
_INTERVALS = 12
_TYPICAL_PATIENTS = 200
_MOST_STEPS = 50
_SMALL_SHIFT = 1e-4


class OutcomeScores(Protocol):
    @property
    def values(self) -> Floats:
        """For each patient. Their mean is zero, and a higher one is a worse outcome."""

    def expected(self, log_hazards: Floats) -> tuple[Floats, Floats]:
        """Each patient's mean score under these log relative hazards, and its derivative by her own."""


@dataclass(frozen=True)
class LogRankScores:
    """Each patient's events, less those expected of an average patient who is followed as long."""

    values: Floats
    events: Floats  # In each interval of time.
    incidence: Floats  # At each interval's end.

    @classmethod
    def of(cls, fates: Fates) -> Self:
        expected_events = _expected_events(fates)
        is_early = fates.event & (expected_events <= _MOST_EXPECTED_EVENTS)
        early = fates.up_to(fates.time[is_early].max(initial=fates.time[fates.event].min()))
        times = np.sort(early.time[early.event])
        ends = np.unique(np.quantile(times, np.arange(1, _INTERVALS + 1) / _INTERVALS, method="inverted_cdf"))
        events = np.diff(np.searchsorted(times, ends, side="right"), prepend=0)
        return cls(
            early.event - _expected_events(early), events.astype(float), cumulative_incidence(fates, ends)
        )

    def expected(self, log_hazards: Floats) -> tuple[Floats, Floats]:
        """In each interval, a patient expects her share of its events, less her share of those at risk.

        That takes censoring to be the same for all patients of a cohort.
        """
        baselines = log_baselines(log_hazards, self.incidence)

        def events_and_presence(shift: float) -> tuple[Floats, Floats]:
            risks = absolute_risk(log_hazards[:, None] + shift + baselines)
            rises = np.diff(risks, axis=1, prepend=0)
            return rises, 1 - risks + rises / 2

        rises, presence = events_and_presence(0)
        per_rise = self.events / np.maximum(rises.sum(axis=0), 1e-12)
        per_presence = self.events / presence.sum(axis=0)
        means = rises @ per_rise - presence @ per_presence
        rises, presence = events_and_presence(_SMALL_SHIFT)
        return means, (rises @ per_rise - presence @ per_presence - means) / _SMALL_SHIFT


@dataclass(frozen=True)
class PseudoValues:
    """Whether each patient had the event by the horizon, less the cohort's risk, with censoring made up for.

    They are the infinitesimal jackknife's version of those of Andersen, Klein and Rosthøj (Biometrika 2003).
    """

    values: Floats
    risk: float

    @classmethod
    def of(cls, fates: Fates, horizon: float) -> Self:
        observed = observed_risk(fates, horizon)
        return cls(len(fates) * observed.influence, observed.value)

    def expected(self, log_hazards: Floats) -> tuple[Floats, Floats]:
        log_cumulative = log_hazards + log_baselines(log_hazards, np.array([self.risk]))
        risks = absolute_risk(log_cumulative)
        return risks - self.risk, (1 - risks) * np.exp(log_cumulative)


def log_baselines(log_hazards: Floats, mean_risks: Floats) -> Floats:
    """The log cumulative hazards at which these patients have each of these mean risks."""
    step = max(len(log_hazards) // _TYPICAL_PATIENTS, 1)
    centre = log_hazards.mean()
    hazards = np.exp(np.sort(log_hazards)[step // 2 :: step] - centre)[:, None]
    wanted = -np.log1p(-np.clip(mean_risks, 1e-6, 1 - 1e-6))
    # The cohort's cumulative hazard is concave in the baseline, so Newton's steps from below never overshoot.
    baselines = wanted / hazards.mean()
    for _ in range(_MOST_STEPS):
        surviving = np.exp(-hazards * baselines)
        total = surviving.sum(axis=0)
        shortfall = wanted + np.log(total / len(hazards))
        baselines = baselines + shortfall * total / (hazards * surviving).sum(axis=0)
        if np.abs(shortfall).max() < 1e-7:
            break
    return np.asarray(np.log(baselines) - centre)


def _expected_events(fates: Fates) -> Floats:
    nothing = np.zeros(len(fates))
    return np.asarray(PartialLikelihood(nothing[:, None], nothing, fates).expected_events[:, 0])
