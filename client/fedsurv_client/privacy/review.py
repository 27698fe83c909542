"""A study in plain words, for whoever must approve it."""

import json
from collections.abc import Iterator

from fedsurv_client.folder import POLICY, SiteFolder
from fedsurv_client.privacy import consent
from fedsurv_client.privacy.ledger import Ledger, Proposal
from fedsurv_client.privacy.policy import Policy
from fedsurv_client.privacy.rules import is_tested
from fedsurv_common.plan import Plan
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
    plan, smallest = study.plan, policy.smallest_count
    yield (
        "The names of its genes, its numbers of patients, events and patients left out, the kind of its "
        "values and its unit of time. "
        + (f"No count from 1 to {smallest - 1}." if smallest > 1 else "Counts are exact, however small.")
    )
    if cohort in study.training:
        yield from _releases_in_training(study, policy, cohort)
    if is_tested(cohort, study):
        covariates = f", also beside {', '.join(plan.covariates)}" if plan.covariates else ""
        yield (
            f"{'Rounded' if smallest > 1 else 'Exact'} c-indices and hazard ratios of the signature and its "
            f"comparators{covariates}; and survival curves of {plan.risk_groups} risk groups, "
            + (f"in steps of at least {smallest} events" if smallest > 1 else "with a step at every event")
            + ". NOT masked, and without noise."
        )
        if study.measures_agreement:
            yield "Two coarse curves of rank agreement, of about ten numbers each."
    yield "Never: a patient's identifier, profile or score, a mean profile, or a score cut-off."


def _releases_in_training(study: Study, policy: Policy, cohort: str) -> Iterator[str]:
    plan, cox = study.plan, "stratified-cox" in study.comparators
    if len(study.training) == 1:
        masked = "NOT masked, as no other cohort trains"
    elif (cohort,) in study.training_sets:
        masked = "Masked for the signature, but NOT masked for the model that this cohort trains alone"
    else:
        masked = "Masked, so that only a sum over cohorts shows"
    own = "NOT masked: the coordinator sees this cohort's own" if study.needs_own_z_scores else masked
    yield f"One z-score per gene, for how the gene goes with survival ({plan.endpoint}). {own}. No noise."
    level = policy.noise_for(study)
    yield (
        f"Gradients of the {'EXACT' if plan.exact_hinge else 'rounded'} hinge loss"
        + (" and of Cox's likelihood" if cox else "")
        + (", and held-out losses and c-indices" if _cross_validates(study) else "")
        + (f", with this site's noise at {level:g} times the standard amount" if level else ", with NO noise")
        + f". {masked}."
    )
    if "riester" in study.comparators:
        yield (
            "One Cox coefficient and its variance per gene, without noise. The sums leave out each cohort in "
            "turn, so the coordinator can work out this cohort's own."
        )


def _inferences(study: Study, policy: Policy, cohort: str) -> Iterator[str]:
    if is_tested(cohort, study):
        yield "How well the scores order this site's patients, and how long its risk groups survive."
        if policy.smallest_count == 1:
            yield "With smallest_count = 1 in the policy, the curves show single patients' times of event."
    if cohort in study.training:
        yield from _inferences_from_training(study, policy, cohort)
    elif not is_tested(cohort, study):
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
    elif study.task == "validate" or (_cross_validates(study) and len(study.training) > 2):
        yield "Sums with and without a cohort show roughly its part of a gradient. Only noise hides that."
    training_sites = sum(not set(card.cohorts).isdisjoint(study.training) for card in study.sites)
    if training_sites == 1 and len(study.training) > 1:
        yield "All cohorts that train are at this site, so each sum is this site's own."
    elif training_sites == 2:
        yield "Only two sites train, so the other one and the coordinator together can undo the masks."


def _cross_validates(study: Study) -> bool:
    return not isinstance(study.plan.penalty, float) or "stratified-cox" in study.comparators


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
