"""A site's own limits, which no plan can loosen."""

from collections.abc import Collection
from datetime import date
from typing import Literal

from pydantic import Field

from fedsurv_common.differential.accounting import Loss, epsilon_of
from fedsurv_common.differential.schedule import schedule_of
from fedsurv_common.refusals import Refused
from fedsurv_common.settings import Settings
from fedsurv_common.study import MOST_PATIENT_FOLDS, Study
from fedsurv_common.wire import fedsurv_pb2 as pb

DEFAULT_POLICY_TEXT = """\
# What this site allows. No plan can loosen it. A change takes effect at the next request.
format = 1

# A cohort, and any fold of it, must have this many patients and events. With `epsilon`, noise replaces this.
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

# Does anyone outside this site hold its patients' expression profiles, as GEO or a sequencing company may?
# They could read the order of the outcomes from a study, so the site then answers only plans with `epsilon`.
# Write true, false, or a list of the cohorts.
# profiles_held_outside = true

# Are those patients' outcomes public too? Then there is nothing left to read. True, false, or a list.
outcomes_public = false

# Answer only differentially private studies, whoever holds the profiles.
require_epsilon = false

# The largest ε of one study, and of all private studies together for any one patient, at δ = 1e-6.
max_epsilon = 4.0
lifetime_epsilon = 8.0

# Whether those two limits count on the other sites' shares of the noise. If not, they hold even if all the
# others collude with the coordinator.
trust_other_sites = true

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
    profiles_held_outside: bool | tuple[str, ...] | None = None  # None until the site has said.
    outcomes_public: bool | tuple[str, ...] = False
    require_epsilon: bool = False
    max_epsilon: float = Field(default=4.0, ge=0)
    lifetime_epsilon: float = Field(default=8.0, ge=0)
    trust_other_sites: bool = True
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

    def counted_rho(self, loss: Loss) -> float:
        """The ρ of zero-concentrated privacy that `max_epsilon` and `lifetime_epsilon` limit."""
        return loss.trusting if self.trust_other_sites else loss.alone

    def demands_epsilon(self, cohort: str, site_cohorts: Collection[str]) -> bool:
        """A name that is none of the site's cohorts may be a misspelling of any, and so stands for all."""
        held = self.profiles_held_outside
        if isinstance(held, tuple):
            is_held = cohort in held or not set(held) <= set(site_cohorts)
        else:
            is_held = bool(held)
        return self.require_epsilon or (is_held and not self.has_public_outcomes(cohort))

    def has_public_outcomes(self, cohort: str) -> bool:
        public = self.outcomes_public
        return cohort in public if isinstance(public, tuple) else public

    def objection(self, study: Study, site_cohorts: Collection[str]) -> Refused | None:
        """Why the site takes no part in this study, approved or not."""
        plan = study.plan
        trains = study.task != "test"
        if self.expires is not None and date.today() > self.expires:
            return Refused(pb.POLICY_EXPIRED, f"the policy expired on {self.expires}")
        for cohort in sorted(set(site_cohorts).intersection(study.cohorts)):
            if plan.epsilon is None and self.demands_epsilon(cohort, site_cohorts):
                return Refused(pb.EPSILON_REQUIRED, f"the policy demands a plan with `epsilon` for {cohort}")
            if plan.epsilon is not None:
                epsilon = epsilon_of(self.counted_rho(schedule_of(study).loss(cohort)))
                key = "max_epsilon" if epsilon > self.max_epsilon else "lifetime_epsilon"
                if epsilon > min(self.max_epsilon, self.lifetime_epsilon):
                    assumption = "" if self.trust_other_sites else " if the other sites collude"
                    return Refused(
                        pb.EPSILON_REQUIRED,
                        f"its ε is {epsilon:.2f}{assumption}, past the policy's {key}",
                    )
        if trains and plan.gradient_noise is not None and plan.gradient_noise < self.gradient_noise:
            return Refused(pb.NOISE_REQUIRED, "the plan asks for less noise than the policy's gradient_noise")
        if trains and plan.exact_hinge and not self.exact_hinge:
            return Refused(pb.EXACT_HINGE_FORBIDDEN, "the plan needs exact_hinge = true in the policy")
        if study.needs_cox_gradients and not self.cox_gradients:
            return Refused(pb.COX_GRADIENTS_FORBIDDEN, "the plan needs cox_gradients = true in the policy")
        return None


def first_policy_text(profiles_held_outside: bool | None, outcomes_public: bool) -> str:
    """The default policy, with the answers that `fedsurv site init` was given."""
    text = DEFAULT_POLICY_TEXT.replace(
        "outcomes_public = false", f"outcomes_public = {str(outcomes_public).lower()}"
    )
    if profiles_held_outside is None:
        return text
    answer = f"profiles_held_outside = {str(profiles_held_outside).lower()}"
    return text.replace("# profiles_held_outside = true", answer)
