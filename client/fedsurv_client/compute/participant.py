"""One cohort in one study: computes the answer to each kind of question.

It decides nothing. At a site, the gatekeeper stands in front of it.
"""

import json
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedsurv_client.compute.evaluation import evaluate
from fedsurv_client.compute.evaluation.scorers import log_values, score, standardised
from fedsurv_client.compute.learner import Learner
from fedsurv_client.compute.ranked import RankedCohort
from fedsurv_client.compute.splits import draw_folds, strata_of
from fedsurv_client.compute.stability import gene_stability, model_agreement
from fedsurv_client.data.cohort import Cohort
from fedsurv_client.privacy.noise import Noise
from fedsurv_client.privacy.policy import Policy
from fedsurv_client.privacy.small_counts import released_count
from fedsurv_common.arrays import Floats
from fedsurv_common.identity import derive_key
from fedsurv_common.refusals import Refused
from fedsurv_common.statistics.concordance import noether_z, permutation_z
from fedsurv_common.statistics.cox import univariate_cox
from fedsurv_common.statistics.outcomes import Outcomes
from fedsurv_common.study import Folds, Study
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_common.wire.codec import FixedPoint, Models, to_fixed_point


@dataclass(frozen=True)
class Protection:
    policy: Policy
    secret: bytes  # The site's, bound to the cohort's data.


class Participant:
    learner: Learner  # Once the universe is known.

    def __init__(self, study: Study, cohort: Cohort, protection: Protection | None = None) -> None:
        """Without `protection`, as in a local run, answers are exact. Weights, strata and folds then follow
        the default policy, so that the fit is the one that sites would make without noise."""
        self.study, self.cohort, self._protection = study, cohort, protection
        self._policy = protection.policy if protection else Policy()
        self._smallest_count = protection.policy.smallest_count if protection else 1
        self._strata = strata_of(cohort, study.plan.strata, self._policy.smallest_count)
        self._outcomes = Outcomes(cohort.time, cohort.event, self._strata, study.plan.censored_ties)
        self._patients, self._events = len(cohort.time), int(cohort.event.sum())
        self._weight = max(released_count(self._events, self._patients, self._policy.smallest_count).count, 1)
        self._folds = self._policy.folds(self._patients, self._weight)
        if not self._outcomes.pairs:
            raise Refused(
                pb.NO_COMPARABLE_PAIR,
                f"{cohort.name} has no comparable pair: no patient had the event before another's time. "
                "Check its time and event columns, or leave it out.",
            )

    def answer(self, question: pb.Question) -> pb.Answer | FixedPoint:
        """A message, or this cohort's part of a sum."""
        folds = Folds(tuple(question.cohorts))
        match question.WhichOneof("kind"):
            case "propose":
                return pb.Answer(summary=self._summary())
            case "universe":
                self.rank(question.universe)
                return pb.Answer()
            case "evaluate":
                return self._evaluation(question.evaluate)
            case "screen":
                values = self._weighted_z_scores()
            case "cox_screen":
                values = self._weighted_cox_coefficients
            case "gradients":
                values = self.learner.gradients(folds, Models.decode(question.gradients.models))
            case "held_out":
                values = self.learner.held_out(folds, Models.decode(question.held_out.models))
        try:
            return to_fixed_point(values, len(question.cohorts))
        except OverflowError as error:
            raise Refused(
                pb.SUM_OVERFLOW, f"In {self.cohort.name}, {error}. Use a larger `penalty`."
            ) from error

    def rank(self, universe: pb.Universe) -> None:
        ranked = RankedCohort.of(self.cohort, universe, self._strata)
        folds = draw_folds(self.cohort, self._folds, self.study.plan.seed)
        self.learner = Learner(self.study, ranked, self._outcomes, self._weight, folds, self._noise(universe))

    def _noise(self, universe: pb.Universe) -> Noise | None:
        if self._protection is None or not (level := self._policy.noise_for(self.study)):
            return None
        # Keyed by all that shapes a gradient: under the same noise, two would show their exact difference.
        plan = self.study.plan
        shape = [list(universe.genes), list(universe.partial), self._strata.tolist(), self._folds]
        shape += [plan.censored_ties, plan.exact_hinge]
        key = derive_key(self._protection.secret + json.dumps(shape).encode(), b"noise")
        return Noise(key, level, self.study, self._patients, universe.genes)

    def _summary(self) -> pb.Summary:
        cohort, smallest = self.cohort, self._smallest_count
        events = released_count(self._events, self._patients, smallest)
        return pb.Summary(
            genes=sorted(cohort.expression.genes),
            patients=self._patients,
            events=events.count,
            events_at_least=events.at_least,
            value_kind=cohort.value_kind,
            time_unit=cohort.time_unit,
            left_out={
                why: count if count >= smallest else 0 for why, count in cohort.left_out.items() if count
            },
            folds=self._folds,
        )

    def _weighted_z_scores(self) -> Floats:
        plan = self.study.plan
        z = (noether_z if plan.z_score == "noether" else permutation_z)(
            self.learner.ranked.ranks, self._outcomes
        )
        weights = np.isfinite(z) * (np.sqrt(self._weight) if plan.meta_weights == "events" else 1.0)
        return np.array([np.nan_to_num(z) * weights, weights**2])

    @cached_property  # A validation asks once for each group of cohorts.
    def _weighted_cox_coefficients(self) -> Floats:
        ranked = self.learner.ranked
        present = np.flatnonzero(ranked.columns >= 0)
        terms = np.zeros((2, len(ranked.universe)))
        for part in ranked.blocks(len(present)):
            values = standardised(log_values(self.cohort, ranked.columns[present[part]]))
            coefficients, errors = univariate_cox(values, self._outcomes)
            terms[:, present[part]] = np.nan_to_num([coefficients / errors**2, 1 / errors**2])
        return terms

    def _evaluation(self, request: pb.Evaluate) -> pb.Answer:
        ranked, plan = self.learner.ranked, self.study.plan
        secret = self._protection.secret if self._protection else f"{plan.seed} {self.cohort.name}".encode()
        seed = int.from_bytes(derive_key(secret, b"resampling")[:16])
        answer = pb.Answer(evaluation=evaluate(ranked, request, plan, self._smallest_count, seed))
        if self.study.measures_agreement:
            scores = np.array([score(ranked, scorer)[0] for scorer in request.scorers])
            for message, curve in (
                (answer.stability, gene_stability(ranked, seed, censored_ties=plan.censored_ties)),
                (answer.score_agreement, model_agreement(scores, self._smallest_count, seed)),
            ):
                message.MergeFrom(pb.Curve(depths=curve.depths, values=curve.values))
        return answer
