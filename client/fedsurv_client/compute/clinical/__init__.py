"""A cohort's answers about its clinical variables, the models that use them, and absolute risk."""

from collections.abc import Callable
from dataclasses import dataclass

from fedsurv_client.compute.clinical.assessment import assess
from fedsurv_client.compute.clinical.characteristics import describe
from fedsurv_client.compute.clinical.columns_in_use import Columns
from fedsurv_client.compute.clinical.expansion import expand
from fedsurv_client.compute.clinical.modelled_patients import ModelledPatients
from fedsurv_client.compute.clinical.safeguards import Safeguards
from fedsurv_client.compute.clinical.subgroup_results import subgroup_results
from fedsurv_client.compute.ranked import RankedCohort
from fedsurv_common.plan import Plan
from fedsurv_common.questions.clinical import described_columns
from fedsurv_common.wire import fedsurv_pb2 as pb


@dataclass(frozen=True)
class ClinicalAnswer:
    """An answer that has yet to be given its safeguards.

    They cannot be applied afterwards: a rare category must be gone before any statistic is made of it.
    """

    under: Callable[[Safeguards], pb.Answer]


class ClinicalCohort:
    """One cohort in one run. All its answers have the same columns and terms, so these are made once."""

    def __init__(self, ranked: RankedCohort, plan: Plan) -> None:
        self._ranked = ranked
        self._plan = plan
        self._columns: Columns | None = None
        self._last_terms: tuple[pb.ModelTerms, ModelledPatients] | None = None

    def describe(self) -> ClinicalAnswer:
        def under(safeguards: Safeguards) -> pb.Answer:
            return describe(self._ranked.cohort, self._columns_under(safeguards), self._plan, safeguards)

        return ClinicalAnswer(under)

    def likelihood(self, request: pb.Likelihood) -> ClinicalAnswer:
        def under(safeguards: Safeguards) -> pb.Answer:
            return expand(self._patients(request.terms, safeguards), request, safeguards)

        return ClinicalAnswer(under)

    def assess(self, request: pb.Assess) -> ClinicalAnswer:
        def under(safeguards: Safeguards) -> pb.Answer:
            patients = self._patients(request.terms, safeguards)
            assessment = assess(patients, request, safeguards)
            columns = self._columns_under(safeguards)
            assessment.subgroups.extend(subgroup_results(columns, patients, self._plan, safeguards))
            return pb.Answer(assessment=assessment)

        return ClinicalAnswer(under)

    def _columns_under(self, safeguards: Safeguards) -> Columns:
        if self._columns is None or self._columns.smallest_count != safeguards.smallest_count:
            self._columns = Columns.of(self._ranked.cohort, described_columns(self._plan), safeguards)
            self._last_terms = None
        return self._columns

    def _patients(self, terms: pb.ModelTerms, safeguards: Safeguards) -> ModelledPatients:
        columns = self._columns_under(safeguards)
        if self._last_terms is None or self._last_terms[0] != terms:
            self._last_terms = (
                terms,
                ModelledPatients.of(self._ranked, columns, terms, self._plan, safeguards),
            )
        return self._last_terms[1]
