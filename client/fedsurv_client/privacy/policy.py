"""A site's own limits, which no plan can loosen."""

from datetime import date
from typing import Literal

from pydantic import Field

from fedsurv_common.refusals import Refused
from fedsurv_common.settings import Settings
from fedsurv_common.study import MOST_PATIENT_FOLDS, Study
from fedsurv_common.wire import fedsurv_pb2 as pb

DEFAULT_POLICY_TEXT = """\
# What this site allows. No plan can loosen it. A change takes effect at the next request.
format = 1

# A cohort, and any fold of it, must have this many patients and events.
min_patients = 15
min_events = 10

# No count, group or step of a curve is released if it is smaller than this, and not zero.
smallest_count = 5

# Over all studies together, no patient's profile can be read back at a higher correlation than this.
max_read_back = 0.65

# The least noise on gradients and losses, as a multiple of the standard amount. At 0 there is none on
# anything, max_read_back does not hold, and patients can be read back.
gradient_noise = 1.0

# The exact hinge leaks more than the rounded one. The paper's method needs it.
exact_hinge = false

# Gradients of Cox's likelihood, for the stratified Cox comparator.
cox_gradients = false

# How many weight vectors each cohort answers, ever. A training takes about 10, a validation about 100.
gradient_budget = 50000

# The largest Euclidean length of a weight vector.
max_weight_norm = 1000.0

# For how many days an approval lasts.
approval_days = 90

# The last day on which the site answers anything.
# expires = 2030-12-31
"""


class Policy(Settings):
    format: Literal[1] = 1
    min_patients: int = Field(default=15, ge=2)
    min_events: int = Field(default=10, ge=1)
    smallest_count: int = Field(default=5, ge=1)
    max_read_back: float = Field(default=0.65, ge=0.4, lt=1)
    gradient_noise: float = Field(default=1.0, ge=0)
    exact_hinge: bool = False
    cox_gradients: bool = False
    gradient_budget: int = Field(default=50_000, ge=0)
    max_weight_norm: float = Field(default=1000.0, gt=0)
    approval_days: int = Field(default=90, ge=1, le=36_500)
    expires: date | None = None

    @property
    def exposure_limit(self) -> float:
        return self.max_read_back**2

    @property
    def _least_patients(self) -> int:
        return max(self.min_patients, 2 * self.smallest_count)

    @property
    def _least_events(self) -> int:
        return max(self.min_events, self.smallest_count)

    def shortfalls(self, patients: int, events: int) -> list[str]:
        """Why a cohort of this size may not take part. Empty if it may."""
        needs = ((patients, self._least_patients, "patients"), (events, self._least_events, "events"))
        return [
            f"{has} {what}, where the policy demands {least}" for has, least, what in needs if has < least
        ]

    def folds(self, patients: int, events: int) -> int:
        """Into how many folds a cohort can be split, each large enough. 0 if it cannot."""
        most = min(MOST_PATIENT_FOLDS, patients // self._least_patients, events // self._least_events)
        return most if most >= 2 else 0

    def noise_for(self, study: Study) -> float:
        return max(self.gradient_noise, study.plan.gradient_noise or 0)

    def objection(self, study: Study) -> Refused | None:
        """Why the site takes no part in this study, approved or not."""
        plan, trains = study.plan, study.task != "test"
        if self.expires is not None and date.today() > self.expires:
            return Refused(pb.POLICY_EXPIRED, f"the policy expired on {self.expires}")
        if trains and plan.gradient_noise is not None and plan.gradient_noise < self.gradient_noise:
            return Refused(pb.NOISE_REQUIRED, "the plan asks for less noise than the policy's gradient_noise")
        if trains and plan.exact_hinge and not self.exact_hinge:
            return Refused(pb.EXACT_HINGE_FORBIDDEN, "the plan needs exact_hinge = true in the policy")
        if study.needs_cox_gradients and not self.cox_gradients:
            return Refused(pb.COX_GRADIENTS_FORBIDDEN, "the plan needs cox_gradients = true in the policy")
        return None
