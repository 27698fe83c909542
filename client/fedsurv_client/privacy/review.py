"""A study in plain words, for whoever must approve it."""

import json
from collections.abc import Iterator

from fedsurv_client.folder import POLICY, SiteFolder
from fedsurv_client.privacy import consent
from fedsurv_client.privacy.ledger import Ledger
from fedsurv_client.privacy.policy import Policy
from fedsurv_client.privacy.proposal import Proposal
from fedsurv_common.plan import Plan
from fedsurv_common.questions import KINDS
from fedsurv_common.questions.kind import Group, Kind, Mechanism
from fedsurv_common.questions.training import COX_SCREEN, SCREEN
from fedsurv_common.study import Study

_TASKS = {
    "train": "train a prognostic signature",
    "validate": "train a prognostic signature, and test it on each cohort in turn",
    "test": "test an existing signature, with the fingerprint {}. Nothing is trained",
}


def review(site: SiteFolder, proposal: Proposal) -> dict[str, list[str]]:
    """Headings, each with its points."""
    study, policy = proposal.study, Policy.load(site.path / POLICY)
    spent, defaults = Ledger(site.path).spent(), Plan().model_dump(mode="json")
    changed = {
        key: value for key, value in study.plan.model_dump(mode="json").items() if value != defaults[key]
    }
    # Cohorts with the same part in the study are told of together.
    by_releases: dict[tuple[str, ...], list[str]] = {}
    for cohort in site.cohorts:
        by_releases.setdefault(tuple(_releases(study, policy, cohort)), []).append(cohort)
    inferences = (point for cohort in site.cohorts for point in _inferences(study, policy, cohort))
    return {
        f"Study {proposal.hash} ({proposal.standing})": [
            f"{study.coordinator} asks to {_TASKS[study.task].format(study.signature)}."
        ],
        "Who takes part": [
            f"{card.name}{' (this site)' if card == site.card else ''}, with {', '.join(card.cohorts)}"
            for card in study.sites
        ],
        "The plan": [f"{key} = {json.dumps(value)}" for key, value in changed.items()] or ["All defaults."],
        **{f"What will leave, for {', '.join(names)}": list(points) for points, names in by_releases.items()},
        "What could be inferred": list(dict.fromkeys(inferences)),
        "Budget": [
            f"{cohort} has used {spent.get(cohort, 0):,} of its {policy.gradient_budget:,} weight vectors."
            for cohort in site.cohorts
        ],
        "What to do": list(_advice(site, proposal)),
    }


def _releases(study: Study, policy: Policy, cohort: str) -> Iterator[str]:
    for kind in KINDS.values():
        groups = [group for group in kind.groups(study) if cohort in group]
        if groups and kind.mechanism is not Mechanism.NONE:
            yield f"{kind.consent(study)} {_protection(kind, study, policy)} {_masking(kind, groups)}"
    yield "Never: a patient's identifier, profile or score, a mean profile, or a score cut-off."


def _protection(kind: Kind, study: Study, policy: Policy) -> str:
    if kind.mechanism in (Mechanism.COUNTS, Mechanism.STATISTICS):
        if policy.smallest_count == 1:
            return "Exact, however few patients it rests on."
        return f"No count, group or step of a curve from 1 to {policy.smallest_count - 1}."
    level = policy.noise_for(study)
    if not level or kind in (SCREEN, COX_SCREEN):
        return "With NO noise."
    return f"With this site's noise at {level:g} times the standard amount."


def _masking(kind: Kind, groups: list[Group]) -> str:
    if any(len(group) == 1 for group in groups):
        return "NOT masked."
    return "Masked, but sums over different cohorts can show this cohort's own part."


def _inferences(study: Study, policy: Policy, cohort: str) -> Iterator[str]:
    if cohort in study.tested:
        yield "How well the scores order this site's patients, and how long its risk groups survive."
        if policy.smallest_count == 1:
            yield "With smallest_count = 1 in the policy, the curves show single patients' times of event."
    if cohort in study.training:
        yield from _inferences_from_training(study, policy, cohort)
    elif cohort not in study.tested:
        yield f"Of {cohort}, only its size and which genes it measured: it neither trains nor is tested."


def _inferences_from_training(study: Study, policy: Policy, cohort: str) -> Iterator[str]:
    level = policy.noise_for(study)
    if level >= 1:
        yield "Someone who holds no patient's expression profile learns no patient's profile or outcome."
    elif level:
        yield "With less than the standard noise, differences between single patients' profiles may show."
    else:
        yield "Without noise, the coordinator can recover differences between single patients' profiles."
    yield (
        "Someone who already holds a patient's profile can guess, better than by chance, whether she took "
        "part. " + ("This cohort's own z-scores make that guess better." if study.needs_own_z_scores else "")
    ).strip()
    yield (
        "Someone who holds the profiles of a whole cohort, such as a sequencing core, can tell who took "
        "part and roughly in which order they had the event. What leaves is therefore not anonymous."
    )
    if study.plan.cohort_weights == "pairs":
        yield "Weighting by pairs shows a cohort's number of comparable pairs, and so if none is censored."
    if (cohort,) in study.training_sets:
        yield "A model is fitted to one cohort alone, so masks do not hide its part. Only noise does."
    elif study.task == "validate" or (study.cross_validates and len(study.training) > 2):
        yield "Sums with and without a cohort show roughly its part of a gradient. Only noise hides that."
    training_sites = sum(not set(card.cohorts).isdisjoint(study.training) for card in study.sites)
    if training_sites == 1 and len(study.training) > 1:
        yield "All cohorts that train are at this site, so each sum is this site's own."
    elif training_sites == 2:
        yield "Only two sites train, so the other one and the coordinator together can undo the masks."


def _advice(site: SiteFolder, proposal: Proposal) -> Iterator[str]:
    if reason := consent.objection(site, proposal):
        yield f"Nothing. This site refuses the study: {reason}."
    elif proposal.standing == "approved":
        yield f"To withdraw: fedsurv site revoke {proposal.hash}"
    else:
        yield (
            "Compare the hash with the other sites, by telephone or another way that does not pass through "
            "the coordinator. If one sees another hash, it was shown another plan or other keys: do not "
            "approve."
        )
        yield f"To approve: fedsurv site approve {proposal.hash}"
