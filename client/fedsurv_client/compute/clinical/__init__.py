"""A cohort's answers about its clinical variables, the models that use them, and absolute risk."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from fedsurv_client.compute.clinical.assessment import assess
from fedsurv_client.compute.clinical.characteristics import describe
from fedsurv_client.compute.clinical.expansion import expand
from fedsurv_client.compute.clinical.modelled_patients import ModelledPatients
from fedsurv_client.compute.clinical.safeguards import Safeguards
from fedsurv_client.compute.ranked import RankedCohort
from fedsurv_common.plan import Plan
from fedsurv_common.wire import fedsurv_pb2 as pb


@dataclass(frozen=True)
class ClinicalAnswer:
    """An answer that has yet to be given its safeguards.

    They cannot be applied afterwards: a rare category must be gone before any statistic is made of it.
    """

    under: Callable[[Safeguards], pb.Answer]


class ClinicalCohort:
    """One cohort in one run. Every step of a fit has the same terms, so they are made once."""

    def __init__(self, ranked: RankedCohort, plan: Plan) -> None:
        self._ranked = ranked
        self._plan = plan
        self._last: tuple[tuple[bytes, int], ModelledPatients] | None = None

    def describe(self) -> ClinicalAnswer:
        return ClinicalAnswer(partial(describe, self._ranked.cohort, self._plan))

    def likelihood(self, request: pb.Likelihood) -> ClinicalAnswer:
        return ClinicalAnswer(lambda rules: expand(self._patients(request.terms, rules), request, rules))

    def assess(self, request: pb.Assess) -> ClinicalAnswer:
        return ClinicalAnswer(
            lambda rules: assess(
                self._patients(request.terms, rules), request, self._ranked, self._plan, rules
            )
        )

    def _patients(self, terms: pb.ModelTerms, safeguards: Safeguards) -> ModelledPatients:
        asked = terms.SerializeToString(deterministic=True), safeguards.smallest_count
        if self._last is None or self._last[0] != asked:
            self._last = asked, ModelledPatients.of(self._ranked, terms, self._plan, safeguards)
        return self._last[1]
