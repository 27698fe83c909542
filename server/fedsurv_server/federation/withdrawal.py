"""Turns a study into the same study without sites that are lost for good."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from fedsurv_common.errors import FedsurvError
from fedsurv_common.identity import SiteCard
from fedsurv_common.study import StudyDraft


def without_sites(draft: StudyDraft, admitted: Sequence[SiteCard], lost: Collection[str]) -> StudyDraft:
    """The result is a new study, with a new hash, which the remaining sites must approve."""
    if not lost:
        return draft
    plan = draft.plan
    invited = plan.sites or [card.name for card in admitted]
    if unknown := set(lost) - set(invited):
        raise FedsurvError(
            f"--without names '{min(unknown)}', but the study's sites are {', '.join(invited)}."
        )
    remaining = tuple(site for site in invited if site not in lost)
    gone = {cohort for card in admitted if card.name in lost for cohort in card.cohorts}
    if not remaining or (plan.cohorts and set(plan.cohorts) <= gone):
        raise FedsurvError("--without leaves no cohort in the study.")
    changes = {
        "sites": remaining,
        "validation_only": tuple(cohort for cohort in plan.validation_only if cohort not in gone),
        "cohorts": tuple(cohort for cohort in plan.cohorts if cohort not in gone),
    }
    return replace(draft, plan=plan.model_copy(update=changes))
