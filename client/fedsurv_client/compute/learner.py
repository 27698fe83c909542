"""A cohort's part in a fit: gradients where it trains, and losses where it is held out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedsurv_client.compute.exact import CohortSize, FoldResults, Gradients, HeldOutResults, MeanRanks
from fedsurv_client.compute.levels import mean_ranks_of
from fedsurv_client.compute.ranked import RankedCohort
from fedsurv_client.compute.splits import draw_folds
from fedsurv_common.arrays import Flags, Floats, Integers
from fedsurv_common.plan import Plan
from fedsurv_common.statistics.concordance import c_index, dense_ranks
from fedsurv_common.statistics.cox import cox_loss
from fedsurv_common.statistics.hinge import ROUNDING, hinge_loss
from fedsurv_common.statistics.outcomes import Outcomes
from fedsurv_common.study import Folds
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_common.wire.codec import Models

# Only ratios of weights matter, and this keeps a large cohort's within a sum's range.
_WEIGHT_PER_PAIR = 2.0**-12
_C_INDEX_INFLUENCE = 0.25  # A typical patient moves the c-index by this much, over the number of patients.


@dataclass(frozen=True)
class _Loss:
    """Each model's mean loss and its derivatives by the scores, both times the patients' weight."""

    values: Floats
    slopes: Floats
    weight: float


@dataclass(frozen=True)
class Learner:
    plan: Plan
    ranked: RankedCohort
    outcomes: Outcomes
    size: CohortSize

    def gradients(self, folds: Folds, models: Models) -> Gradients:
        """For each model that the cohort trains: the gradient of its mean loss, times its weight."""
        trained = folds.trained_by(self.ranked.cohort.name, models.folds.tolist())
        ranked = self.ranked
        genes = models.genes
        if models.among_themselves:
            ranked = ranked.among(genes)
            genes = np.arange(len(genes))
        scores = ranked.scores(genes, models.weights[trained])
        slopes = np.zeros(scores.shape)
        weights = np.zeros(len(scores))
        # Unless the folds split this cohort, all of its patients train each of these models.
        own_folds = models.folds[trained] * folds.within_cohorts
        for fold in np.unique(own_folds).tolist():
            rows = own_folds == fold
            patients = self.trains_in(folds, fold)
            outcomes = self.outcomes.of(patients) if fold else self.outcomes
            loss = self._loss(models.loss, scores[np.ix_(rows, patients)], outcomes)
            slopes[np.ix_(rows, patients)] = loss.slopes
            weights[rows] = loss.weight
        return Gradients(
            genes=models.genes,
            values=ranked.gradients(genes, slopes),
            parts=slopes,
            asked=models.weights[trained],
            spread=ranked.deviations[genes],
            least_spread=ranked.least_spread[genes],
            baseline=self._loss(models.loss, np.zeros((1, len(self.outcomes))), self.outcomes).slopes[0],
            trained=trained,
            folds=models.folds[trained],
            weights=weights,
            mean_ranks=self.mean_ranks if models.weighted_by_level else None,
        )

    def held_out(self, folds: Folds, models: Models) -> HeldOutResults:
        tested = folds.tested_on(self.ranked.cohort.name, models.folds.tolist())
        results = []
        for fold in np.unique(models.folds[tested]).tolist():
            patients = ~self.trains_in(folds, fold)
            if not patients.any() or not (outcomes := self.outcomes.of(patients)).pairs:
                continue
            scores = self.ranked.scores(models.genes, models.weights[models.folds == fold])[:, patients]
            loss = self._loss(models.loss, scores, outcomes)
            values = np.column_stack([loss.values, loss.weight * c_index(dense_ranks(scores), outcomes)])
            influence = np.column_stack([scores.std(axis=1), np.full(len(scores), _C_INDEX_INFLUENCE)])
            results.append(FoldResults(fold, values, loss.weight * influence / len(outcomes), loss.weight))
        return HeldOutResults(len(models.folds) // int(models.folds.max()), tuple(results))

    def trains_in(self, folds: Folds, fold: int) -> Flags:
        """The patients who train this fold's model."""
        if folds.within_cohorts and fold:
            return np.asarray(self._patient_folds != fold)
        return np.full(len(self.outcomes), self.ranked.cohort.name not in folds.held_out(fold))

    @cached_property
    def mean_ranks(self) -> MeanRanks | None:
        """The order of the lowest genes is mostly the assay's noise, so the cohort gets less say in them."""
        return mean_ranks_of(self.ranked) if self.ranked.has_levels else None

    def _loss(self, kind: pb.Loss, scores: Floats, outcomes: Outcomes) -> _Loss:
        weight = self.size.events * len(outcomes) / len(self.outcomes)
        if kind == pb.COX:
            losses, slopes = cox_loss(scores, outcomes)
            terms = int(outcomes.event.sum())
        else:
            losses, slopes = hinge_loss(scores, outcomes, 0.0 if self.plan.exact_hinge else ROUNDING)
            terms = outcomes.pairs
            if self.plan.cohort_weights == "pairs":
                weight = self.size.pairs * terms / self.outcomes.pairs * _WEIGHT_PER_PAIR
        if not terms:
            return _Loss(np.zeros_like(losses), np.zeros_like(slopes), 0.0)
        return _Loss(losses * (weight / terms), slopes * (weight / terms), weight)

    @cached_property
    def _patient_folds(self) -> Integers:
        return draw_folds(self.ranked.cohort, self.size.folds, self.plan.seed)
