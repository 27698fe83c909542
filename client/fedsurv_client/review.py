"""A study in plain words, for whoever must approve it."""

import json
from collections.abc import Iterator

from fedsurv_client import guard
from fedsurv_client.ledger import Ledger, Proposal
from fedsurv_client.node.folder import POLICY, SiteFolder
from fedsurv_client.policy import Policy
from fedsurv_common.plan import Plan
from fedsurv_common.refusals import Refused
from fedsurv_common.study import Study

_TASKS = {
    "train": "train a prognostic signature",
    "validate": "train a prognostic signature, and test it on each cohort in turn",
    "test": "test an existing signature. Nothing is trained",
}


def review(site: SiteFolder, proposal: Proposal) -> dict[str, list[str]]:
    """Headings, each with its points."""
    study, policy = proposal.study, Policy.load(site.path / POLICY)
    spent, defaults = Ledger(site.path).spent(), Plan().model_dump(mode="json")
    changed = {
        key: value for key, value in study.plan.model_dump(mode="json").items() if value != defaults[key]
    }
    trains = bool(set(site.cohorts) & set(study.training))
    return {
        f"Study {proposal.hash} ({proposal.standing})": [
            f"{study.coordinator} asks to {_TASKS[study.task]}."
        ],
        "Who takes part": [
            f"{card.name}{' (this site)' if card == site.card else ''}, with {', '.join(card.cohorts)}"
            for card in study.sites
        ],
        "The plan": [f"{key} = {json.dumps(value)}" for key, value in changed.items()] or ["All defaults."],
        "What will leave, for each cohort": list(_releases(study, policy, trains)),
        "What could be inferred": list(_inferences(study, policy, trains)),
        "Budget": [
            f"{cohort} has answered {spent.get(cohort, 0):,} of at most {policy.gradient_budget:,} weight vectors."
            for cohort in site.cohorts
        ],
        "What to do": list(_advice(site, proposal, policy)),
    }


def _releases(study: Study, policy: Policy, trains: bool) -> Iterator[str]:
    plan = study.plan
    masked = "Masked, so that only the sum over cohorts shows" if len(study.training) > 1 else "NOT masked"
    yield (
        "The names of its genes, its numbers of patients, events and patients left out, the kind of its values "
        f"and its unit of time. No count from 1 to {policy.smallest_count - 1}."
    )
    if trains:
        own = "NOT masked: the coordinator sees this cohort's own" if study.needs_own_z_scores else masked
        yield f"One z-score per gene, for how the gene goes with survival ({plan.endpoint}). {own}."
        level = policy.noise_for(study)
        noise = f"with this site's noise at {level:g} times the standard amount" if level else "with NO noise"
        losses = (
            "the hinge loss and Cox's likelihood"
            if "stratified-cox" in study.comparators
            else "the hinge loss"
        )
        yield f"Gradients of {losses}, and held-out losses and c-indices, {noise}. {masked}."
        if "riester" in study.comparators:
            yield (
                "One Cox coefficient and its variance per gene. Masked, but the sums leave out each cohort in "
                "turn, so the coordinator can work out this cohort's own."
            )
    if study.task != "train":
        covariates = f", also beside {', '.join(plan.covariates)}" if plan.covariates else ""
        yield (
            f"Rounded c-indices and hazard ratios of the signature and its comparators{covariates}; and survival "
            f"curves of {plan.risk_groups} risk groups, in steps of at least {policy.smallest_count} events."
        )
    if study.measures_agreement:
        yield "Two coarse curves of rank agreement, of about ten numbers each."
    yield "Never: a patient's identifier, profile, outcome or score, a mean profile, or a score cut-off."


def _inferences(study: Study, policy: Policy, trains: bool) -> Iterator[str]:
    if not trains:
        yield "How well the scores order this site's patients, and how long its risk groups survive."
        return
    if not policy.noise_for(study):
        yield "Without noise, the coordinator can recover differences between single patients' profiles."
    else:
        yield "Someone who holds no patient's expression profile learns no patient's profile or outcome."
    yield (
        "Someone who already holds a patient's profile can guess, better than by chance, whether she took part. "
        + ("This cohort's own z-scores make that guess better." if study.needs_own_z_scores else "")
    ).strip()
    yield (
        "Someone who holds the profiles of a whole cohort, such as a sequencing core, can tell who took part and "
        "roughly in which order they had the event. What leaves is therefore not anonymous."
    )
    if study.plan.cohort_weights == "pairs":
        yield "Weighting by pairs shows each cohort's number of comparable pairs, and so if none was censored."
    if min(map(len, study.training_sets)) == 1:
        yield "A model is fitted to one cohort alone, so masks do not hide that cohort's part. Only noise does."
    elif len(study.sites) == 2:
        yield "With two sites, the other one and the coordinator together can undo this site's masks."


def _advice(site: SiteFolder, proposal: Proposal, policy: Policy) -> Iterator[str]:
    try:
        guard.check_roster(proposal.study, site)
        objection = policy.objection(proposal.study)
    except Refused as refusal:
        objection = refusal
    if objection:
        yield f"Nothing. This site refuses the study: {objection}."
    elif proposal.standing == "approved":
        yield f"To withdraw: fedsurv site revoke {proposal.hash}"
    else:
        yield (
            "Compare the hash with the other sites, by telephone or another way that does not pass through the "
            "coordinator. If one sees another hash, it was shown another plan or other keys: do not approve."
        )
        yield f"To approve: fedsurv site approve {proposal.hash}"
