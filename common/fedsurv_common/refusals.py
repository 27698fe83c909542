"""What each refusal means to a study's operator, who gets only its code."""

import numpy as np

from fedsurv_common.errors import FedsurvError
from fedsurv_common.wire import fedsurv_pb2 as pb

_ASK_THE_SITE = "The site finds the details with `fedsurv site audit`."

EXPLANATIONS = {
    pb.OTHER_PROTOCOL: "it runs another version of fedsurv. Install the same version on both sides.",
    pb.MALFORMED: f"it could not make sense of the request. {_ASK_THE_SITE}",
    pb.AWAITING_APPROVAL: "it has not approved this study. It can, with `fedsurv site review`.",
    pb.REVOKED: "it has revoked its approval. If it approves again, the same command resumes the study.",
    pb.WRONG_ROSTER: "the study's list of sites or keys is not as it should be. Admit the site anew.",
    pb.OUTSIDE_PLAN: f"the request lies outside the plan that it approved. {_ASK_THE_SITE}",
    pb.POLICY_EXPIRED: "its policy has expired. The site can set a later `expires` in its policy.",
    pb.POLICY_UNREADABLE: f"it cannot read its policy file. {_ASK_THE_SITE}",
    pb.NOISE_REQUIRED: "the plan asks for less noise than its policy. Take `gradient_noise` out of the plan.",
    pb.EXACT_HINGE_FORBIDDEN: "its policy does not allow the exact hinge. Set `exact_hinge = false` in the "
    "plan, or have the site set `exact_hinge = true` in its policy.",
    pb.COX_GRADIENTS_FORBIDDEN: "its policy does not allow stratified Cox. Take it out of `comparators`, or "
    "have the site set `cox_gradients = true` in its policy.",
    pb.COHORT_TOO_SMALL: "it has fewer patients or events than its policy demands. Leave it out.",
    pb.COHORT_UNREADABLE: "it cannot read a cohort for this plan. `fedsurv check` at the site says why.",
    pb.NO_COMPARABLE_PAIR: "a cohort has no comparable pair, as no patient had the event before another's "
    "time. Check its time and event columns, or leave it out.",
    pb.STRATA_UNUSABLE: "a cohort lacks the plan's `strata` column, or its strata are too small to hide in. "
    "Name another column, or none.",
    pb.UNIVERSE_CHANGED: "the genes are not those that the study began with. Once every site has approved it "
    "again, the same command starts afresh.",
    pb.UNIVERSE_UNUSABLE: "a cohort lacks too many of the genes. Leave it out, or check its gene names.",
    pb.DATA_CHANGED: "its data, policy, records or software changed since the run began. The same "
    "command will ask to start afresh, and waits for a new approval if the data changed.",
    pb.WEIGHTS_TOO_LARGE: "the weights are larger than its policy allows. Use a larger `penalty`.",
    pb.BUDGET_EXHAUSTED: "a cohort's budget of gradients is used up. If the site raises `gradient_budget` "
    "in its policy, the same command resumes the study.",
    pb.SUM_OVERFLOW: "a value was too large for a sum. Use a larger `penalty`.",
    pb.QUESTION_CHANGED: "it has answered for other scores in this run, as when a published signature was "
    "corrected since. Run the same command again to start afresh.",
    pb.ALLOWANCE_SPENT: "earlier studies expose its patients more than its `max_read_back` now allows. Leave "
    "it out.",
    pb.OUT_OF_MEMORY: "it ran out of memory. Once it has more, the same command resumes the study.",
    pb.EPSILON_REQUIRED: "its policy demands differential privacy, or a smaller ε. Set `epsilon` in the "
    "plan, or lower it, or set `shared_noise = false`. The site's `fedsurv site review` says which.",
    pb.EPSILON_SPENT: "the study would take a patient past its `lifetime_epsilon`. Lower `epsilon`, or leave "
    "the site out.",
    pb.STUDY_SPENT: "a private study draws its noise once, and this one may have done so for other data, "
    "genes or questions, or before the site was restored. Set `proposed_at` in the plan to the present time, "
    "as in 2030-01-31T09:00:00Z. That makes a new study, which spends ε anew.",
    pb.SITE_FAULT: f"it met a fault. {_ASK_THE_SITE}",
}


class Refused(FedsurvError):
    """The code may leave the site. The text is for the site's own log, or the user of a local run."""

    def __init__(self, code: pb.Refusal, detail: str = "") -> None:
        super().__init__(detail or EXPLANATIONS[code])
        self.code = code


def require(holds: bool | np.bool_, code: pb.Refusal, otherwise: str) -> None:
    """Raise Refused, with this code and the detail `otherwise`, unless the condition holds."""
    if not holds:
        raise Refused(code, otherwise)
