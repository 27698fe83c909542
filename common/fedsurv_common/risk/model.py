"""model.json: the locked model, which turns a gene score and clinical variables into a risk."""

from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from fedsurv_common.conditions import ConditionText
from fedsurv_common.identity import fingerprint
from fedsurv_common.plan import TimeUnit
from fedsurv_common.risk.baseline import Baseline
from fedsurv_common.risk.coding import Variable, term_names
from fedsurv_common.risk.files import JsonFile
from fedsurv_common.settings import Settings
from fedsurv_common.signature import Signature

# Endpoints whose name says that a death from another cause is no event. For others, the tables say so.
_CAUSE_SPECIFIC = frozenset({"DSS", "CSS", "BCSS", "PFI", "DFI", "RFI", "DRFI", "DMFI", "TTP", "TTR"})


def can_tell_risk(endpoint: str, deaths_compete: bool, knows_competing: bool) -> bool:
    """Whether a cohort can give a risk. Where other deaths compete, one minus Kaplan-Meier is too high."""
    return knows_competing or not (deaths_compete or endpoint.upper() in _CAUSE_SPECIFIC)


class Equation(Settings):
    """risk = 1 − exp(−exp(baseline.log_hazard + Σ coefficient × (term − its mean)))."""

    coefficients: tuple[float, ...]  # One for each term. The gene score's is the last.
    covariance: tuple[tuple[float, ...], ...]  # A coefficient that was not estimated has zeros.
    baseline: Baseline | None = None


class RiskModel(JsonFile):
    """The signature, the coefficients, the baseline and the cut-offs. docs/risk.md gives the formulas."""

    file_name: ClassVar[str] = "model.json"
    format: Literal[1] = 1
    endpoint: str = Field(min_length=1)  # The signature may have been trained on another.
    include: tuple[ConditionText, ...] = ()  # Whom it is for.
    horizon: float | None = Field(default=None, gt=0)
    time_unit: TimeUnit | None = None
    competing_deaths: bool = False  # If so, the model is Fine and Gray's, and a risk a cumulative incidence.
    variables: tuple[Variable, ...]
    combined: Equation
    clinical: Equation | None = None  # Without the genes, for comparison at new sites.
    cut_offs: tuple[float, ...]  # Between the risk groups, on the sum in the combined equation.
    signature: Signature = Field(repr=False)

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        terms = len(self.terms)
        for equation in filter(None, (self.combined, self.clinical)):
            rows = [equation.coefficients, equation.covariance, *equation.covariance]
            rows += [equation.baseline.slope] if equation.baseline else []
            if any(len(row) != terms for row in rows):
                raise ValueError(f"an equation needs one value for each of the model's {terms} terms")
            if equation.baseline and not (self.horizon and self.time_unit):
                raise ValueError("a baseline needs a horizon and its unit")
        if (np.diff(self.cut_offs) < 0).any():
            raise ValueError("the cut-offs must ascend")
        return self

    @property
    def terms(self) -> tuple[str, ...]:
        return term_names(self.variables)

    @property
    def fingerprint(self) -> str:
        """Keys at their defaults are left out, so that one added later changes no model's fingerprint."""
        return fingerprint(self.model_dump_json(exclude_defaults=True).encode())
