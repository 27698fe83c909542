"""A consortium of cohorts in this process. Nothing is masked, and only a plan with `epsilon` has noise."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from fedsurv.simulated_sites import SimulatedSites
from fedsurv_client.compute.clinical import ClinicalAnswer
from fedsurv_client.compute.evaluation import ExactEvaluation
from fedsurv_client.compute.merged import Merged
from fedsurv_client.compute.participant import Participant
from fedsurv_client.compute.splits import outcomes_of
from fedsurv_client.data.cohort import Cohort
from fedsurv_client.privacy.clinical_rules import ClinicalRules
from fedsurv_client.privacy.policy import Policy
from fedsurv_client.privacy.small_counts import released_size
from fedsurv_common.agreement.within_cohort import permuted_z
from fedsurv_common.arrays import Floats
from fedsurv_common.identity import derive_key
from fedsurv_common.parallel import CORES, on_all_cores
from fedsurv_common.questions import clinical, kind_of
from fedsurv_common.study import Folds, Study
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_common.wire.codec import FixedPoint, Models, from_fixed_point, term_of_sum
from fedsurv_server.exchange.consortium import Answers, describe_round
from fedsurv_server.exchange.traffic import Traffic


class LocalConsortium:
    def __init__(
        self,
        study: Study,
        cohorts: Sequence[Cohort],
        notify: Callable[[str], None],
    ) -> None:
        self.study = study
        self._notify = notify
        self._rounds = 0
        self.pool: _Pool | None = None
        self._answer: Callable[[Sequence[pb.Question]], list[Answers]]
        if study.plan.epsilon is None:
            participants = {cohort.name: _participant(study, cohort) for cohort in cohorts}
            self.pool = _Pool(study, participants)
            self._answer = partial(_ask, participants)
        else:
            self._answer = SimulatedSites(study, cohorts).ask

    @property
    def site_versions(self) -> Mapping[str, str]:
        return {}

    @property
    def traffic(self) -> Traffic:
        return Traffic(self._rounds, 0.0, 0)

    def ask(self, questions: Sequence[pb.Question]) -> list[Answers]:
        self._rounds += 1
        self._notify(describe_round(self._rounds, questions))
        return self._answer(questions)


@contextmanager
def local_consortium(
    study: Study, cohorts: Sequence[Cohort], notify: Callable[[str], None]
) -> Iterator[LocalConsortium]:
    """Cohorts answer side by side, so BLAS gets only the cores that they leave free."""
    with threadpool_limits(max(CORES // len(cohorts), 1), user_api="blas"):
        yield LocalConsortium(study, cohorts, notify)


class _Pool:
    def __init__(self, study: Study, participants: dict[str, Participant]) -> None:
        self._study = study
        self._participants = participants
        self._permuted: dict[str, Floats] = {}

    def ask(self, questions: Sequence[pb.Question]) -> list[Answers]:
        return on_all_cores(self._answer_merged, questions)

    def permuted_z(self, cohorts: tuple[str, ...]) -> Floats:
        for name in set(cohorts) - set(self._permuted):
            participant = self._participants[name]
            ranked = participant.ranked
            seed = self._study.plan.seed_for(f"permute {name}")
            self._permuted[name] = permuted_z(
                ranked.ranks, ranked.columns >= 0, participant.outcomes, seed=seed
            )
        return np.stack([self._permuted[name] for name in cohorts], axis=1)

    def _answer_merged(self, question: pb.Question) -> Answers:
        if not question.HasField("gradients"):
            return _ask(self._participants, [question])[0]
        merged = Merged([self._participants[name].learner for name in question.cohorts])
        return Answers(
            merged.gradients(Folds(tuple(question.cohorts)), Models.decode(question.gradients.models))
        )


def _participant(study: Study, cohort: Cohort) -> Participant:
    """Weights, strata and folds follow the default policy, so that the fit is that of sites without noise."""
    policy = Policy()
    outcomes = outcomes_of(cohort, study.plan, policy.smallest_count)
    seed = int.from_bytes(derive_key(f"{study.plan.seed} {cohort.name}".encode(), b"resampling")[:16])
    return Participant(study, cohort, outcomes, released_size(outcomes, policy), smallest_group=1, seed=seed)


def _exact_answer(participant: Participant, question: pb.Question) -> pb.Answer | FixedPoint:
    match exact := participant.answer(question):
        case pb.Answer():
            return exact
        case ExactEvaluation():
            return exact.answer
        case ClinicalAnswer():
            return exact.under(ClinicalRules())
    return term_of_sum(exact.exact_sum(), len(question.cohorts), participant.cohort.name)


def _ask(participants: dict[str, Participant], questions: Sequence[pb.Question]) -> list[Answers]:
    def answer_all(name: str) -> Iterator[pb.Answer | FixedPoint]:
        return iter([_exact_answer(participants[name], each) for each in questions if name in each.cohorts])

    names = sorted({name for question in questions for name in question.cohorts})
    # Clinical answers are many small steps in Python, at which threads would only hold each other up.
    is_clinical = all(kind_of(question) in clinical.KINDS for question in questions)
    answered = map(answer_all, names) if is_clinical else on_all_cores(answer_all, names)
    remaining = dict(zip(names, answered, strict=True))
    answers = []
    for question in questions:
        parts = {name: next(remaining[name]) for name in question.cohorts}
        if sums := [part for part in parts.values() if isinstance(part, np.ndarray)]:
            for part in sums[1:]:
                sums[0] += part
            answers.append(Answers(sum=from_fixed_point(sums[0])))
        else:
            messages = {name: part for name, part in parts.items() if isinstance(part, pb.Answer)}
            answers.append(Answers(by_cohort=messages))
    return answers
