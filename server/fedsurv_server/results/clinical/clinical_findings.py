"""What a study learned of the patients' characteristics and of the models that use them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from fedsurv_common.comparators import CLINICAL, COMBINED
from fedsurv_common.plan import Plan
from fedsurv_common.risk.coding import Variable
from fedsurv_common.risk.model import Equation, RiskModel
from fedsurv_common.signature import Signature
from fedsurv_common.wire import fedsurv_pb2 as pb

MODELS = (CLINICAL, COMBINED)


@dataclass(frozen=True)
class SharedModels:
    """The models that the study fitted to all its cohorts, or was given to test."""

    variables: tuple[Variable, ...]
    equations: Mapping[str, Equation]  # By method, as estimated.
    cut_offs: tuple[float, ...]
    competing_deaths: bool  # If so, the models are Fine and Gray's.
    fitted_on: tuple[str, ...] = ()  # Empty if they were given.
    given: RiskModel | None = None
    correlations: tuple[float, ...] = ()  # Of each term with the gene score, within cohorts. Likewise.

    @property
    def in_use(self) -> dict[str, Equation]:
        """As they are tested and locked. A signature is never turned round: if its coefficient is
        negative, the combined model is the clinical one."""
        clinical, combined = self.equations.get(CLINICAL), self.equations[COMBINED]
        if clinical and combined.coefficients[-1] < 0:
            combined = clinical
        return (
            {CLINICAL: clinical, COMBINED: combined} if clinical and self.variables else {COMBINED: combined}
        )

    def locked(self, signature: Signature, plan: Plan) -> RiskModel:
        return self.given or RiskModel(
            endpoint=plan.endpoint,
            include=plan.include,
            horizon=plan.horizon,
            time_unit=plan.time_unit if plan.horizon else None,
            competing_deaths=self.competing_deaths,
            variables=self.variables,
            combined=self.in_use[COMBINED],
            clinical=self.in_use.get(CLINICAL),
            cut_offs=self.cut_offs,
            signature=signature,
        )


@dataclass(frozen=True)
class ClinicalFindings:
    characteristics: Mapping[str, pb.Characteristics]  # By cohort.
    assessments: Mapping[str, pb.Assessment]  # By cohort, each of models that it did not fit.
    models: SharedModels | None = None
    lacking: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # The models' variables, by cohort.
