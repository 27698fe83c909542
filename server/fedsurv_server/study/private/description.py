"""The cohorts' sizes and baseline hazards, from noisy sums."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from fedsurv_common.arrays import Floats
from fedsurv_common.differential.scales import PERIODS, YEARS
from fedsurv_common.differential.schedule import Group, Statistic, fits_covariates, members_of
from fedsurv_server.exchange.rounds import Step, together
from fedsurv_server.study.private.asking import Asker

_FEWEST_AT_RISK = 10
_MEAN_RESIDUAL_VARIANCE = 0.04  # Between cohorts. A small cohort's noisy mean is shrunk by it.
_LOG_HAZARD_PER_RESIDUAL = 1.5


@dataclass(frozen=True)
class Description:
    patients: Mapping[str, int]
    events: Mapping[str, int]
    count_deviation: float  # Of the noise on a number of events. That on patients is √2 times as large.
    baseline: Floats = field(default_factory=lambda: np.empty(0))  # The cumulative hazard at `YEARS`.
    hazard_scales: Mapping[str, float] = field(default_factory=dict)  # Each cohort's multiple of it.
    median_event_years: float = 0.0

    def size(self, group: Group) -> int:
        return sum(self.patients[cohort] for cohort in group)


def describe(asker: Asker) -> Step[Description]:
    study = asker.study
    members = members_of(study)
    steps = [asker.ask(Statistic.COUNTS, (cohort,)) for cohort in study.cohorts]
    needs_baseline = study.training or fits_covariates(study)
    answers = yield from together(
        [*steps, asker.ask(Statistic.LIFE_TABLE, members)] if needs_baseline else steps
    )
    counts = dict(zip(study.cohorts, answers, strict=False))
    patients = {cohort: max(round(each.values.sum()), 1) for cohort, each in counts.items()}
    events = {cohort: min(max(round(each.values[1]), 1), patients[cohort]) for cohort, each in counts.items()}
    if not needs_baseline:
        return Description(patients, events, answers[0].deviation)

    table = answers[-1].values.reshape(PERIODS, 2)
    ended = np.maximum(table[:, 1], 0.5)
    leaving = np.maximum(table.sum(axis=1), 0)
    at_risk = leaving[::-1].cumsum()[::-1] - leaving / 2
    baseline = np.append(0, np.cumsum(ended / np.maximum(at_risk, np.maximum(ended / 2, _FEWEST_AT_RISK))))
    median = float(np.interp(ended.sum() / 2, np.append(0, ended.cumsum()), YEARS))

    residuals = yield from together(
        asker.ask(Statistic.RESIDUAL, (cohort,), baseline=baseline) for cohort in members
    )
    scales = {}
    for cohort, residual in zip(members, residuals, strict=True):
        noise_variance = (residual.deviation / patients[cohort]) ** 2
        shrinkage = _MEAN_RESIDUAL_VARIANCE / (_MEAN_RESIDUAL_VARIANCE + noise_variance)
        mean = np.clip(shrinkage * residual.values[0] / patients[cohort], -1, 1)
        scales[cohort] = float(np.exp(_LOG_HAZARD_PER_RESIDUAL * mean))
    return Description(patients, events, answers[0].deviation, baseline, scales, median)
