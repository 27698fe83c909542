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
    if not remaining:
        raise FedsurvError("--without leaves no site in the study.")
    gone = {cohort for card in admitted if card.name in lost for cohort in card.cohorts}
    changes = {
        "sites": remaining,
        "validation_only": tuple(cohort for cohort in plan.validation_only if cohort not in gone),
    }
    return replace(draft, plan=plan.model_copy(update=changes))
