"""The one way out of a site: an exact answer, and then the mechanism that its kind of question names."""

import json
from dataclasses import replace

import numpy as np

from fedsurv_client.compute.evaluation import ExactEvaluation
from fedsurv_client.compute.exact import GeneSums, Gradients, HeldOutResults
from fedsurv_client.compute.participant import Participant
from fedsurv_client.compute.splits import outcomes_of
from fedsurv_client.data.cohort import Cohort
from fedsurv_client.privacy import small_counts
from fedsurv_client.privacy.noise import Noise
from fedsurv_client.privacy.policy import Policy
from fedsurv_common.arrays import Floats
from fedsurv_common.identity import derive_key
from fedsurv_common.questions import kind_of
from fedsurv_common.questions.kind import Mechanism
from fedsurv_common.study import Folds, Study
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_common.wire.codec import Models


class ProtectedCohort:
    """One cohort in one run. Its `participant` is never asked but through `release`."""

    def __init__(self, study: Study, cohort: Cohort, policy: Policy, secret: bytes) -> None:
        """`secret` is the site's, bound to the cohort's data."""
        self._study, self._policy, self._secret = study, policy, secret
        outcomes = outcomes_of(cohort, study.plan, policy.smallest_count)
        size = small_counts.released_size(outcomes, policy)
        seed = int.from_bytes(derive_key(secret, b"resampling")[:16])
        self._participant = Participant(study, cohort, outcomes, size, policy.smallest_count, seed)
        self._noise: Noise | None = None

    def release(self, question: pb.Question) -> pb.Answer | Floats:
        """A message, or the cohort's term of a sum. A pairing that is not listed here releases nothing."""
        smallest_count = self._policy.smallest_count
        match kind_of(question).mechanism, self._participant.answer(question):
            case Mechanism.NONE, _:
                self._key_noise(question.universe)
                return pb.Answer()
            case Mechanism.COUNTS, pb.Answer() as summary:
                return small_counts.release_summary(summary, smallest_count)
            case Mechanism.STATISTICS, ExactEvaluation() as evaluation:
                return small_counts.release_evaluation(evaluation, smallest_count)
            case Mechanism.GENE_NOISE, GeneSums() as sums:
                return self._with_gene_noise(question, sums)
            case Mechanism.RESULT_NOISE, HeldOutResults() as results:
                return self._with_result_noise(question, results)
        raise TypeError(f"no mechanism protects the answer to '{kind_of(question).name}'")

    def _key_noise(self, universe: pb.Universe) -> None:
        if not (level := self._policy.noise_for(self._study)):
            return
        # Keyed by all that shapes a gradient: under the same noise, two would show their exact difference.
        plan, outcomes = self._study.plan, self._participant.outcomes
        shape = [list(universe.genes), list(universe.partial), self._participant.ranked.strata.tolist()]
        shape += [self._participant.size.folds, plan.censored_ties, plan.exact_hinge]
        key = derive_key(self._secret + json.dumps(shape).encode(), b"noise")
        self._noise = Noise(key, level, self._study, len(outcomes), universe.genes)

    def _with_gene_noise(self, question: pb.Question, sums: GeneSums) -> Floats:
        if self._noise is None or not isinstance(sums, Gradients):
            return sums.exact_sum()
        models = Models.decode(question.gradients.models)
        models = replace(models, folds=models.folds[sums.trained], weights=models.weights[sums.trained])
        left_out = {fold: self._left_out(question, fold) for fold in set(models.folds.tolist())}
        sampling_error = float(np.linalg.norm(sums.baseline))
        noise, variances = self._noise.on_gradients(models, left_out, sampling_error, sums.parts)
        return sums.as_sum(sums.values + noise * sums.spread, variances)

    def _with_result_noise(self, question: pb.Question, results: HeldOutResults) -> Floats:
        if self._noise is None:
            return results.exact_sum()
        models, noisy = Models.decode(question.held_out.models), []
        for each in results.folds:
            own = replace(models, weights=models.weights[models.folds == each.fold])
            noise = self._noise.on_results(own, self._left_out(question, each.fold))
            noisy.append(replace(each, values=each.values + each.influence * noise))
        return replace(results, folds=tuple(noisy)).exact_sum()

    def _left_out(self, question: pb.Question, fold: int) -> tuple[str, ...]:
        folds = Folds(tuple(question.cohorts))
        if folds.within_cohorts and fold:
            return (f"fold {fold} of seed {self._study.plan.seed}",)
        return tuple(f"cohort {name}" for name in folds.held_out(fold))
