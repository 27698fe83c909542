"""One cohort in one study: computes the exact answer to each kind of question.

It decides nothing. At a site, the gatekeeper stands before it and a mechanism after it.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from fedsurv_client.compute.clinical import ClinicalAnswer, ClinicalCohort
from fedsurv_client.compute.evaluation import ExactEvaluation, evaluate
from fedsurv_client.compute.evaluation.scorers import log_values, score, standardised
from fedsurv_client.compute.exact import CohortSize, CoxScores, GeneSums, Gradients, HeldOutResults, ZScores
from fedsurv_client.compute.learner import Learner
from fedsurv_client.compute.levels import Levels
from fedsurv_client.compute.ranked import RankedCohort
from fedsurv_client.data.cohort import Cohort, covariate
from fedsurv_common.agreement.within_cohort import gene_stability, model_agreement
from fedsurv_common.arrays import Flags, Floats
from fedsurv_common.genes import named_as_in_signature
from fedsurv_common.questions import kind_of
from fedsurv_common.statistics.concordance import noether_z, permutation_z
from fedsurv_common.statistics.cox import cox_loss, univariate_cox
from fedsurv_common.statistics.hinge import hinge_loss
from fedsurv_common.statistics.outcomes import Outcomes
from fedsurv_common.study import Folds, Study
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_common.wire.codec import Models

Exact = pb.Answer | GeneSums | HeldOutResults | ExactEvaluation | ClinicalAnswer


@dataclass
class Participant:
    """Each kind of question has a method of its name."""

    study: Study
    cohort: Cohort
    outcomes: Outcomes
    size: CohortSize
    smallest_group: int  # The fewest patients that a round time, a covariate or a depth may rest on.
    seed: int  # For random signatures and resampling.
    ranked: RankedCohort = field(init=False)  # Once the universe is known.

    def answer(self, question: pb.Question) -> Exact:
        exact: Exact = getattr(self, kind_of(question).name)(question)
        return exact

    def of_patients(self, patients: Flags) -> "Participant":
        """The same cohort in the same universe, with only these patients."""
        part = replace(self, cohort=self.cohort.of(patients), outcomes=self.outcomes.of(patients))
        part.ranked = replace(
            self.ranked,
            cohort=part.cohort,
            ranks=self.ranked.ranks.compress(patients, axis=1),
            strata=self.ranked.strata[patients],
        )
        return part

    def propose(self, question: pb.Question) -> pb.Answer:
        cohort = self.cohort
        names = self.study.plan.covariates
        summary = pb.Summary(
            genes=sorted(cohort.expression.genes),
            patients=len(cohort.time),
            events=int(cohort.event.sum()),
            value_kind=cohort.value_kind,
            time_unit=cohort.time_unit,
            left_out={reason: count for reason, count in cohort.left_out.items() if count},
            folds=self.size.folds,
            absent_covariates=[name for name in names if covariate(cohort.covariates, name).empty],
            outcome_covariates=filter(cohort.is_outcome, names),
        )
        return pb.Answer(summary=summary)

    def universe(self, question: pb.Question) -> pb.Answer:
        assert self.outcomes.strata is not None
        names = None
        if self.study.task == "test" and self.study.plan.gene_ids == "symbols":
            names = named_as_in_signature(self.cohort.expression.genes, question.universe.genes)
        self.ranked = RankedCohort.of(self.cohort, question.universe, self.outcomes.strata, names)
        return pb.Answer()

    def screen(self, question: pb.Question) -> ZScores:
        """Each gene's z-score of concordance with survival. Its weight in Stouffer's sum is √events, or 1."""
        plan = self.study.plan
        statistic = noether_z if plan.z_score == "noether" else permutation_z
        # A patient's part in a concordance is her pairs as the earlier, less those as the later.
        balance = -hinge_loss(self._equal_scores, self.outcomes, 0.0)[1][0]
        return ZScores(
            **self._standardised_row(statistic(self.ranked.ranks, self.outcomes), balance),
            weight=float(np.sqrt(self.size.events)) if plan.meta_weights == "events" else 1.0,
        )

    def cox_screen(self, question: pb.Question) -> CoxScores:
        return self._cox_scores

    def gradients(self, question: pb.Question) -> Gradients:
        return self.learner.gradients(
            Folds(tuple(question.cohorts)), Models.decode(question.gradients.models)
        )

    def levels(self, question: pb.Question) -> Levels:
        return Levels.of(self.ranked, np.array(question.levels.genes), self.study.plan)

    def anchor_levels(self, question: pb.Question) -> Levels:
        return Levels.of(self.ranked, np.array(question.anchor_levels.genes), self.study.plan)

    def held_out(self, question: pb.Question) -> HeldOutResults:
        return self.learner.held_out(Folds(tuple(question.cohorts)), Models.decode(question.held_out.models))

    def evaluate(self, question: pb.Question) -> ExactEvaluation:
        request = question.evaluate
        plan = self.study.plan
        exact = evaluate(self.ranked, request, plan, self.smallest_group, self.seed)
        if self.study.measures_agreement:
            scores = np.array([score(self.ranked, scorer)[0] for scorer in request.scorers])
            stability = gene_stability(self.ranked.ranks, self.ranked.columns >= 0, self.outcomes, self.seed)
            agreement = model_agreement(scores, self.smallest_group, self.seed)
            exact.answer.stability.MergeFrom(pb.Curve(depths=stability.depths, values=stability.values))
            exact.answer.score_agreement.MergeFrom(pb.Curve(depths=agreement.depths, values=agreement.values))
        return exact

    def describe(self, question: pb.Question) -> ClinicalAnswer:
        return self._clinical.describe()

    def likelihood(self, question: pb.Question) -> ClinicalAnswer:
        return self._clinical.likelihood(question.likelihood)

    def assess(self, question: pb.Question) -> ClinicalAnswer:
        return self._clinical.assess(question.assess)

    @cached_property
    def _clinical(self) -> ClinicalCohort:
        return ClinicalCohort(self.ranked, self.study.plan)

    @cached_property
    def learner(self) -> Learner:
        return Learner(self.study.plan, self.ranked, self.outcomes, self.size)

    @cached_property  # A validation asks once for each group of cohorts.
    def _cox_scores(self) -> CoxScores:
        ranked = self.ranked
        present = np.flatnonzero(ranked.columns >= 0)
        coefficients, errors = np.full((2, len(ranked.universe)), np.nan)
        for part in ranked.blocks(len(present)):
            genes = present[part]
            values = standardised(log_values(ranked.cohort, ranked.columns[genes]))
            coefficients[genes], errors[genes] = univariate_cox(values, self.outcomes)
        martingale_residuals = -cox_loss(self._equal_scores, self.outcomes)[1][0]
        return CoxScores(
            **self._standardised_row(coefficients / errors, martingale_residuals), information=errors**-2.0
        )

    @property
    def _equal_scores(self) -> Floats:
        return np.zeros((1, len(self.outcomes)))

    def _standardised_row(self, z: Floats, parts: Floats) -> dict[str, np.ndarray]:
        """A z-score has variance 1, so its patients' parts have length 1."""
        parts = parts / np.linalg.norm(parts)
        return {
            "genes": np.arange(len(z)),
            "values": z[None],
            "parts": parts[None],
            "asked": np.empty((1, 0)),
            "spread": np.ones(len(z)),
            "least_spread": np.ones(len(z)),
            "baseline": parts,
        }
