"""The merged Cox comparator, which needs every cohort's rows in one place and so is local only."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedsurv_client.compute.learner import Learner
from fedsurv_client.data.cohort import DAYS_IN
from fedsurv_common.arrays import Floats
from fedsurv_common.statistics.cox import cox_loss
from fedsurv_common.statistics.outcomes import Outcomes
from fedsurv_common.study import Folds
from fedsurv_common.wire.codec import GRADIENT_EXTRAS, Models


@dataclass(frozen=True)
class Merged:
    learners: Sequence[Learner]

    def gradients(self, folds: Folds, models: Models) -> Floats:
        """The sum of gradients, with all patients as one cohort with one baseline hazard."""
        scores = np.hstack([learner.ranked.scores(models.genes, models.weights) for learner in self.learners])
        slopes = np.zeros(scores.shape)
        answer = np.zeros((len(scores), len(models.genes) + GRADIENT_EXTRAS))
        for fold in np.unique(models.folds).tolist():
            patients = np.concatenate([learner.trains_in(folds, fold) for learner in self.learners])
            rows = models.folds == fold
            outcomes = self._outcomes.of(patients)
            slopes[np.ix_(rows, patients)] = cox_loss(scores[np.ix_(rows, patients)], outcomes)[1]
            answer[rows, -GRADIENT_EXTRAS] = outcomes.event.sum()
        ends = np.cumsum([len(learner.outcomes) for learner in self.learners])
        for learner, part in zip(self.learners, np.hsplit(slopes, ends[:-1]), strict=True):
            answer[:, :-GRADIENT_EXTRAS] += learner.ranked.gradients(models.genes, part)
        return answer

    @cached_property
    def _outcomes(self) -> Outcomes:
        """In days if every cohort states its unit. Otherwise in each cohort's own mean time."""
        cohorts = [learner.ranked.cohort for learner in self.learners]
        days = [cohort.time * DAYS_IN[cohort.time_unit] for cohort in cohorts if cohort.time_unit]
        times = (
            days if len(days) == len(cohorts) else [cohort.time / cohort.time.mean() for cohort in cohorts]
        )
        return Outcomes(np.concatenate(times), np.concatenate([cohort.event for cohort in cohorts]))
