"""The one way out of a site in a study with `epsilon`. No other code sees such a study's patients."""

import hashlib
from collections.abc import Callable

from fedsurv_client.compute.private import exact_statistic
from fedsurv_client.compute.private.patients import Patients
from fedsurv_client.data.cohort import Cohort
from fedsurv_common.arrays import Floats, Integers
from fedsurv_common.differential import accounting
from fedsurv_common.differential.schedule import Step
from fedsurv_common.questions.private import step_of
from fedsurv_common.study import Study
from fedsurv_common.wire import fedsurv_pb2 as pb

# Given a step, a digest of its question and a way to draw its answer, this gives the answer that may leave.
Once = Callable[[Step, bytes, Callable[[], Integers]], Integers]


class PrivateCohort:
    _patients: Patients  # Once the universe is known.

    def __init__(self, study: Study, cohort: Cohort, once: Once) -> None:
        self._study = study
        self._cohort = cohort
        self._once = once

    def release(self, question: pb.Question) -> pb.Answer | Floats:
        """A message, or the cohort's term of a sum."""
        match question.WhichOneof("kind"):
            case "propose":
                return pb.Answer(summary=self._public_facts())
            case "universe":
                self._patients = Patients(self._cohort, self._study.plan, question.universe)
                return pb.Answer()
            case "private_sum":
                return self._noisy_sum(question) / accounting.UNIT
        raise TypeError("a private study has no such question")

    def _noisy_sum(self, question: pb.Question) -> Integers:
        step = step_of(question, self._study)
        digest = hashlib.sha256(self._patients.universe.SerializeToString(deterministic=True)).digest()
        digest += hashlib.sha256(question.SerializeToString(deterministic=True)).digest()
        return self._once(
            step,
            digest,
            lambda: accounting.with_noise(exact_statistic(self._patients, question), step.own_rho),
        )

    def _public_facts(self) -> pb.Summary:
        """Which rows and columns the cohort's files have. No count, and nothing judged from the outcomes."""
        names = self._study.plan.covariates
        return pb.Summary(
            genes=sorted(self._cohort.expression.genes),
            absent_covariates=[name for name in names if self._cohort.covariate_named(name) is None],
            outcome_covariates=filter(self._cohort.is_outcome, names),
        )
