"""A cohort's part in a fit: gradients where it trains, and losses where it is held out."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fedsurv_client.compute.ranked import RankedCohort
from fedsurv_client.privacy.noise import Noise
from fedsurv_common.arrays import Flags, Floats, Integers
from fedsurv_common.statistics.concordance import c_index, dense_ranks
from fedsurv_common.statistics.cox import cox_loss
from fedsurv_common.statistics.hinge import ROUNDING, hinge_loss
from fedsurv_common.statistics.outcomes import Outcomes
from fedsurv_common.study import Folds, Study
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_common.wire.codec import GRADIENT_EXTRAS, Models

# Only ratios of weights matter, and this keeps a large cohort's within a sum's range.
_WEIGHT_PER_PAIR = 2.0**-12
_C_INDEX_INFLUENCE = 0.25  # A typical patient moves the c-index by this much, over the number of patients.


def models_used(cohort: str, folds: Folds, models: Models, *, held_out: bool) -> Flags:
    """The models whose gradient, or else whose held-out loss, rests on this cohort's patients."""
    left_out = np.array([cohort in folds.held_out(fold) for fold in models.folds.tolist()], dtype=bool)
    return np.asarray(folds.within_cohorts | (left_out == held_out))


@dataclass(frozen=True)
class Learner:
    study: Study
    ranked: RankedCohort
    outcomes: Outcomes
    events: int  # As released, so that weights give away no small count.
    patient_folds: Integers
    noise: Noise | None

    def gradients(self, folds: Folds, models: Models) -> Floats:
        """For each model: the gradient of the mean loss times the cohort's weight, that weight, and the
        expected squared lengths of the fresh and the lasting noise. Zeros where the cohort is held out."""
        used = models_used(self.ranked.cohort.name, folds, models, held_out=False)
        own = replace(models, folds=models.folds[used], weights=models.weights[used])
        scores = self.ranked.scores(own.genes, own.weights)
        slopes, shares = np.zeros(scores.shape), np.zeros(len(scores))
        if folds.within_cohorts:
            for fold in np.unique(own.folds):
                rows, patients = own.folds == fold, self.trains_in(folds, fold)
                part = np.ix_(rows, patients)
                _, slopes[part], shares[rows] = self._loss(own.loss, scores[part], self.outcomes.of(patients))
        else:
            _, slopes[:], shares[:] = self._loss(own.loss, scores, self.outcomes)

        answer = np.zeros((len(used), len(own.genes) + GRADIENT_EXTRAS))
        gradients = self.ranked.gradients(own.genes, slopes)
        if self.noise is not None:
            left_out = {fold: self._left_out(folds, fold) for fold in set(own.folds.tolist())}
            noise, variances = self.noise.on_gradients(own, left_out, self._sampling_error(own.loss), slopes)
            spread = self._spread[own.genes]
            gradients += noise * spread
            # The solver needs only the variances' rough size.
            mantissas, exponents = np.frexp(variances * (spread @ spread))
            answer[used, -2:] = np.ldexp(np.round(mantissas * 16) / 16, exponents)
        answer[used, :-GRADIENT_EXTRAS], answer[used, -GRADIENT_EXTRAS] = gradients, shares
        return answer

    def held_out(self, folds: Folds, models: Models) -> Floats:
        """For each candidate: the mean loss and the c-index times the cohort's weight, and that weight."""
        used = models_used(self.ranked.cohort.name, folds, models, held_out=True)
        answer = np.zeros((len(models.folds) // models.folds.max(), 3))
        for fold in np.unique(models.folds[used]).tolist():
            patients = ~self.trains_in(folds, fold)
            if not patients.any() or not (outcomes := self.outcomes.of(patients)).pairs:
                continue
            weights = models.weights[models.folds == fold]
            scores = self.ranked.scores(models.genes, weights)[:, patients]
            losses, _, share = self._loss(models.loss, scores, outcomes)
            results = np.column_stack([losses, share * c_index(dense_ranks(scores), outcomes)])
            if self.noise is not None:
                influence = np.column_stack([scores.std(axis=1), np.full(len(scores), _C_INDEX_INFLUENCE)])
                results += (
                    share
                    * influence
                    / len(outcomes)
                    * self.noise.on_results(replace(models, weights=weights), self._left_out(folds, fold))
                )
            answer += np.column_stack([results, np.full(len(scores), share)])
        return answer

    def trains_in(self, folds: Folds, fold: int) -> Flags:
        """The patients who train this fold's model."""
        if folds.within_cohorts and fold:
            return np.asarray(self.patient_folds != fold)
        return np.full(len(self.outcomes), self.ranked.cohort.name not in folds.held_out(fold))

    def _loss(self, loss: pb.Loss, scores: Floats, outcomes: Outcomes) -> tuple[Floats, Floats, float]:
        """Mean losses and their derivatives by the scores, times these patients' weight; and that."""
        plan, weight = self.study.plan, self.events * len(outcomes) / len(self.outcomes)
        if loss == pb.COX:
            (losses, slopes), terms = cox_loss(scores, outcomes), int(outcomes.event.sum())
        else:
            (losses, slopes), terms = (
                hinge_loss(scores, outcomes, 0.0 if plan.exact_hinge else ROUNDING),
                outcomes.pairs,
            )
            if plan.cohort_weights == "pairs":
                weight = terms * _WEIGHT_PER_PAIR
        factor = weight / terms if terms else 0.0
        return losses * factor, slopes * factor, weight if terms else 0.0

    def _sampling_error(self, loss: pb.Loss) -> float:
        """How the gradient at zero would vary between such cohorts, per unit of a gene's spread."""
        return float(np.linalg.norm(self._loss(loss, np.zeros((1, len(self.outcomes))), self.outcomes)[1]))

    @cached_property
    def _spread(self) -> Floats:
        """A gene that hardly varies gets a typical gene's noise, lest one patient's odd value show in it."""
        deviations, present = self.ranked.deviations, self.ranked.columns >= 0
        return np.asarray(np.maximum(deviations, np.sqrt(np.mean(deviations[present] ** 2))) * present)

    def _left_out(self, folds: Folds, fold: int) -> tuple[str, ...]:
        if folds.within_cohorts and fold:
            return (f"fold {fold} of seed {self.study.plan.seed}",)
        return tuple(f"cohort {name}" for name in folds.held_out(fold))
