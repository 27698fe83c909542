"""Every release of a private study, and its share of the study's ρ. It follows from the study alone.

A site answers each step once, and nothing else. So the sum of a cohort's steps is all that it can lose.
"""

import hashlib
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import lru_cache, reduce

from fedsurv_common.comparators import CLINICAL, COMBINED, OURS
from fedsurv_common.differential.accounting import Loss, deviation_of, rho_of
from fedsurv_common.study import Study, study_from_text

GRADIENT_STEPS = 8
SMOOTHING_STEPS = 4
NEWTON_STEPS = 3
_FIRST_GRADIENT_SHARE = 0.25  # The first gradient also decides which genes the others dwell on.
_MOST_FOLDS = 3  # Each further model would take its share from the others.
# A cohort is charged a little more than its steps cost. That covers the rounding of floats, and that a sum
# of discrete Gaussians is not quite one.
_SURCHARGE = 1.00001
_USED = 0.9999  # Of the plan's ρ, so that the surcharge fits in.

Group = tuple[str, ...]


class Statistic(StrEnum):
    COUNTS = "counts"
    LIFE_TABLE = "life_table"
    RESIDUAL = "residual"
    CENTRE = "centre"
    OFFSET = "offset"
    SPREAD = "spread"
    GRADIENT = "gradient"
    COVARIANCE = "covariance"
    SCORE_PRODUCTS = "score_products"
    CONCORDANCE = "concordance"
    RISK_GROUPS = "risk_groups"
    SCORES = "scores"
    MOMENTS = "moments"
    LIKELIHOOD = "likelihood"


@dataclass(frozen=True)
class Step:
    statistic: Statistic
    label: str  # Tells apart the steps with one statistic and one group.
    group: Group  # The cohorts whose sum is released.
    rho: float
    sharers: int = 1  # Each cohort adds this fraction of the noise's variance.

    @property
    def own_rho(self) -> float:
        """What the step costs against someone who knows the other cohorts' noise."""
        return self.rho * self.sharers

    @property
    def deviation(self) -> float:
        """Of the noise on each number of the sum."""
        return deviation_of(self.own_rho) * math.sqrt(len(self.group))


@dataclass(frozen=True)
class Schedule:
    steps: Mapping[tuple[str, str, Group], Step]  # By statistic, label and group.

    def loss(self, cohort: str) -> Loss:
        own = [step for step in self.steps.values() if cohort in step.group]
        return Loss(
            trusting=_SURCHARGE * sum(step.rho for step in own),
            alone=_SURCHARGE * sum(step.own_rho for step in own),
        )

    @property
    def digest(self) -> bytes:
        """A later release may give a study other steps. A study that has begun must not get them too."""
        described = sorted((key, f"{step.rho:.6g}") for key, step in self.steps.items())
        return hashlib.sha256(repr(described).encode()).digest()

    @property
    def largest_loss(self) -> Loss:
        cohorts = {cohort for step in self.steps.values() for cohort in step.group}
        return reduce(Loss.at_least, map(self.loss, cohorts))


def folds_of(study: Study) -> dict[str, Group]:
    """For each cohort that a validation holds out in turn, those that train the model it is tested on."""
    training = study.training
    if study.task != "validate" or len(training) < 2:
        return {}
    return {
        cohort: tuple(
            other for other in training if other not in training[place % _MOST_FOLDS :: _MOST_FOLDS]
        )
        for place, cohort in enumerate(training)
    }


def models_of(study: Study) -> tuple[Group, ...]:
    """The groups that each train a model. The mean of the folds' models is a signature at no further cost.

    Panels of different genes have no mean, so there all cohorts train one more.
    """
    folds = tuple(dict.fromkeys(folds_of(study).values()))
    needs_own_model = study.training and (study.plan.panel or not folds)
    return (*folds, study.training) if needs_own_model else folds


def fits_covariates(study: Study) -> bool:
    return bool(study.plan.covariates and study.tested)


def gradient_share(number: int) -> float:
    """Of the ρ of all gradients of one fit, the share of this one. The first has the number 0."""
    return (1 - _FIRST_GRADIENT_SHARE) / (GRADIENT_STEPS - 1) if number else _FIRST_GRADIENT_SHARE


def members_of(study: Study) -> Group:
    """The cohorts that train or are tested."""
    return tuple(sorted({*study.training, *study.tested}))


def schedule_of(study: Study) -> Schedule:
    return _schedule(study.text)


@lru_cache(maxsize=16)
def _schedule(text: str) -> Schedule:
    study = study_from_text(text)
    assert study.plan.epsilon is not None
    budget = _USED * rho_of(study.plan.epsilon)
    drafts = [*_description(study), *_training(study), *_testing(study)]
    totals = {cohort: sum(step.rho for step in drafts if cohort in step.group) for cohort in study.cohorts}
    heaviest = max(totals.values())
    steps = {}
    for step in drafts:
        weight = step.rho
        if (step.statistic, step.label) == (Statistic.CONCORDANCE, OURS):
            weight += heaviest - totals[step.group[0]]  # A cohort that trains nothing has this to spare.
        sharers = len(step.group) if study.plan.shared_noise else 1
        steps[step.statistic.value, step.label, step.group] = replace(
            step, rho=budget * weight / heaviest, sharers=sharers
        )
    return Schedule(steps)


# In these three, `rho` is still a weight. Those of a training add up to 1.
def _description(study: Study) -> Iterator[Step]:
    for cohort in study.cohorts:
        yield Step(Statistic.COUNTS, "", (cohort,), 0.03)
    if study.training or fits_covariates(study):
        yield Step(Statistic.LIFE_TABLE, "", members_of(study), 0.015)
        for cohort in members_of(study):
            yield Step(Statistic.RESIDUAL, "", (cohort,), 0.03)


def _training(study: Study) -> Iterator[Step]:
    if not study.training:
        return
    yield Step(Statistic.CENTRE, "", study.training, 0.08)
    for cohort in study.training:
        yield Step(Statistic.OFFSET, "", (cohort,), 0.03)
    yield Step(Statistic.SPREAD, "", study.training, 0.015)
    models = models_of(study)
    weight = 0.8 / max(sum(cohort in group for group in models) for cohort in study.training)
    for group in models:
        if study.plan.panel:
            yield from _gradients("", group, 0.72 * weight)
            yield Step(Statistic.CENTRE, "panel", group, 0.04 * weight)
            yield from _gradients("panel ", group, 0.24 * weight)
        else:
            yield from _gradients("", group, 0.85 * weight)
            for number in range(SMOOTHING_STEPS):
                yield Step(Statistic.COVARIANCE, f"{number}", group, 0.125 * weight / SMOOTHING_STEPS)
            yield Step(Statistic.SCORE_PRODUCTS, "", group, 0.025 * weight)


def _gradients(prefix: str, group: Group, weight: float) -> Iterator[Step]:
    for number in range(GRADIENT_STEPS):
        yield Step(Statistic.GRADIENT, f"{prefix}{number}", group, weight * gradient_share(number))


def _testing(study: Study) -> Iterator[Step]:
    if not study.tested:
        return
    yield Step(Statistic.RISK_GROUPS, "", study.tested, 0.12)
    for cohort in study.tested:
        yield Step(Statistic.CONCORDANCE, OURS, (cohort,), 0.25)
    if not fits_covariates(study):
        return
    yield Step(Statistic.MOMENTS, "", study.tested, 0.04)
    for number in range(NEWTON_STEPS):
        yield Step(Statistic.LIKELIHOOD, f"{number}", study.tested, 0.36 / NEWTON_STEPS)
    for cohort in study.tested:
        yield Step(Statistic.SCORES, "", (cohort,), 0.08)
        yield Step(Statistic.CONCORDANCE, CLINICAL, (cohort,), 0.12)
        yield Step(Statistic.CONCORDANCE, COMBINED, (cohort,), 0.12)
