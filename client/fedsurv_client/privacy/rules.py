"""Every rule by which a site refuses a study or a question. Each raises Refused.

What is particular to one kind of question stands in its record, in fedsurv_common.questions.
"""

from typing import TYPE_CHECKING

import numpy as np

from fedsurv_client.folder import SiteFolder
from fedsurv_client.privacy.policy import Policy
from fedsurv_common.arrays import Floats
from fedsurv_common.questions import KINDS, kind_of
from fedsurv_common.refusals import Refused, require
from fedsurv_common.study import Study
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_common.wire.codec import Models

if TYPE_CHECKING:  # `site status` needs these rules, and must not wait for pandas.
    from fedsurv_client.data.cohort import Cohort


def check_roster(study: Study, site: SiteFolder) -> None:
    """The study names this site with its true keys, and every site's keys are signed by that site."""
    listed = sorted(cohort for card in study.sites for cohort in study.plan.chosen(card.cohorts))
    require(study.coordinator == site.coordinator, pb.WRONG_ROSTER, "it is from another coordinator")
    require(site.card in study.sites, pb.WRONG_ROSTER, "it does not list this site's keys and cohorts")
    require(
        all(card.is_authentic for card in study.sites), pb.WRONG_ROSTER, "a site's keys are not signed by it"
    )
    require(listed == list(study.cohorts), pb.WRONG_ROSTER, "its cohorts are not those of its sites")
    for key in ("name", "identity_key", "masking_key"):
        distinct = {getattr(card, key) for card in study.sites}
        require(len(distinct) == len(study.sites), pb.WRONG_ROSTER, f"two sites have the same {key}")


def check_size(cohort: "Cohort", policy: Policy) -> None:
    shortfalls = policy.shortfalls(len(cohort.time), int(cohort.event.sum()))
    require(not shortfalls, pb.COHORT_TOO_SMALL, f"{cohort.name} has {', and '.join(shortfalls)}")


def check_scope(question: pb.Question, study: Study) -> None:
    """The kind of question belongs to the study, and a sum has exactly the members that it should."""
    kind = kind_of(question)
    is_planned = tuple(question.cohorts) in kind.groups_in(study)
    require(is_planned, pb.OUTSIDE_PLAN, f"the plan has no '{kind.name}' over these cohorts")


def check_contents(question: pb.Question, study: Study, policy: Policy, universe_size: int) -> None:
    kind = kind_of(question)
    try:
        kind.check(question, study, universe_size)
    except ValueError as error:
        raise Refused(pb.MALFORMED, str(error)) from error
    if (models := getattr(getattr(question, kind.name), "models", None)) is not None:
        weights = Models.decode(models).weights
        longest = np.sqrt(np.einsum("mg,mg->m", weights, weights).max())
        require(longest <= policy.max_weight_norm, pb.WEIGHTS_TOO_LARGE, "weights past max_weight_norm")


def check_coverage(universe: pb.Universe, study: Study, cohort: "Cohort") -> None:
    partial = set(universe.partial)
    reference = {gene for position, gene in enumerate(universe.genes) if position not in partial}
    least = 2 if study.task == "test" else max(2, len(reference))
    found = len(reference.intersection(cohort.expression.genes))
    require(found >= least, pb.UNIVERSE_UNUSABLE, f"{cohort.name} has {found} of {len(reference)} genes")


def check_allowance(study: Study, policy: Policy, cohort: str, exposures: Floats) -> None:
    """Noise keeps every patient within the limit. It cannot help if the limit was lowered past one."""
    if cohort in study.training and policy.noise_for(study):
        require(
            exposures.max() <= policy.exposure_limit + 1e-6,
            pb.ALLOWANCE_SPENT,
            f"a patient of {cohort} can be read back at {np.sqrt(exposures.max()):.2f}, past max_read_back",
        )


def planned_vectors(study: Study, cohort: str) -> int:
    """The most that one run of the study, with noise, charges to this cohort's budget."""
    asked = (kind for kind in KINDS.values() if any(cohort in group for group in kind.groups_in(study)))
    return sum(kind.most_vectors(study, cohort) for kind in asked)
