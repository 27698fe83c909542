"""A study in plain words, for whoever must approve it."""

import json
from collections.abc import Iterator

from fedsurv_client.folder import POLICY, SiteFolder
from fedsurv_client.privacy import consent, private_review, rules
from fedsurv_client.privacy.allowance import outlook
from fedsurv_client.privacy.ledger import Ledger
from fedsurv_client.privacy.outcome_account import MOST_CORRELATION
from fedsurv_client.privacy.outlines import Outline, outlines
from fedsurv_client.privacy.policy import Policy
from fedsurv_client.privacy.privacy_loss import PrivacyLosses
from fedsurv_client.privacy.proposal import Proposal
from fedsurv_common.plan import Plan
from fedsurv_common.questions import KINDS
from fedsurv_common.questions.clinical import is_clinical
from fedsurv_common.questions.kind import Group, Kind, Mechanism
from fedsurv_common.questions.screen_and_fit import SCREEN
from fedsurv_common.refusals import Refused
from fedsurv_common.study import Study

_TASKS = {
    "train": "train a prognostic signature",
    "validate": "train a prognostic signature, and test it on each cohort in turn",
    "test": "test an existing signature, with the fingerprint {}. No signature is trained",
}


def review(site: SiteFolder, proposal: Proposal) -> dict[str, list[str]]:
    """Headings, each with its points. It reads the site's cohorts, and may name samples."""
    study = proposal.study
    policy = Policy.load(site.path / POLICY)
    own = [cohort for cohort in site.cohorts if cohort in study.cohorts]
    defaults = Plan().model_dump(mode="json")
    changed = {
        key: value for key, value in study.plan.model_dump(mode="json").items() if value != defaults[key]
    }
    # Cohorts with the same part in the study are told of together.
    by_releases: dict[tuple[str, ...], list[str]] = {}
    is_private = study.plan.epsilon is not None
    for cohort in own:
        by_releases.setdefault(tuple(_releases(study, policy, cohort)), []).append(cohort)
    if is_private:
        inferences = private_review.guarantee(study, policy, own)
    else:
        inferences = (point for cohort in own for point in _inferences(study, policy, cohort))
    try:
        data = outlines(site, study)
        unreadable = None
    except Refused as refusal:
        data = {}
        unreadable = str(refusal)
    consent.note_review(site, proposal, data)
    cohorts = data.values()
    if is_private:
        accounts = private_review.accounts(site, proposal, policy, data)
    else:
        accounts = {cohort.name: list(_account(site, study, policy, cohort)) for cohort in cohorts}
    objection = consent.objection(site, proposal) or private_review.objection_from_data(site, proposal, data)
    return {
        f"Study {proposal.hash} ({proposal.standing})": [
            f"{study.coordinator} asks to {_TASKS[study.task].format(study.signature)}."
        ],
        "Who takes part": [
            f"{card.name}{' (this site)' if card == site.card else ''}, with "
            + ", ".join(study.plan.chosen(card.cohorts))
            for card in study.sites
        ]
        + [f"Nothing leaves of this site's {name}." for name in site.cohorts if name not in own]
        + ["Each of these sites receives the signature and the report, which has figures for each cohort."],
        "The plan": [f"{key} = {json.dumps(value)}" for key, value in changed.items()] or ["All defaults."],
        **{
            f"How {cohort.name} was read": [f"{topic}: {text}" for topic, text in cohort.reading]
            for cohort in cohorts
        },
        **{f"What will leave, for {', '.join(names)}": list(points) for points, names in by_releases.items()},
        "What could be inferred": list(dict.fromkeys(inferences)),
        "Who else holds the profiles": list(private_review.outside_holders(site, study, policy)),
        **{f"The account of {name}": points for name, points in accounts.items()},
        "What to do": list(_advice(proposal, policy, objection, unreadable)),
    }


def _account(site: SiteFolder, study: Study, policy: Policy, cohort: Outline) -> Iterator[str]:
    allowance, changes = outlook(site, policy, cohort.members, study.plan.endpoint)
    ledger = Ledger(site.path)
    if changes is None:
        yield "None of its patients is known from an earlier study."
    else:
        name = "" if changes.earlier_name == cohort.name else f", when it was called {changes.earlier_name}"
        counts = (
            f"patients added: {changes.added:,}; removed: {changes.removed:,}; with another outcome or "
            f"follow-up: {changes.other_outcome:,}"
        )
        has_changed = changes.added or changes.removed or changes.other_outcome
        yield f"Since its last study{name}: {counts if has_changed else 'no patient or outcome has changed'}."
        if has_changed:
            yield "Another `include` or endpoint than last time counts here too, even with the same files."
    if ledger.gap():
        yield (
            "This site made releases that its accounts have no record of, under fedsurv 0.1.0, without "
            "noise, or before a loss of records. What they showed is not covered by anything said here. "
            "Any new release with noise has more of it, so as to add little to them."
        )

    if PrivacyLosses(ledger).largest.trusting:
        yield "This site has answered private studies. For its patients, this study voids their lifetime ε."
    if cohort.name in study.training and policy.noise_for(study):
        yield (
            f"Its most exposed patient has {allowance.left:.0%} of her lifetime allowance left. This study "
            f"will use at most {allowance.left - allowance.left_after_study:.0%}, and leave at least "
            f"{allowance.left_after_study:.0%}. Once none is left, her profile could be read back at a "
            f"correlation of at most {policy.max_read_back:g}, where 1 is an exact copy."
        )
    elif cohort.name not in study.training:
        yield f"This study uses none of its patients' allowance, of which {allowance.left:.0%} is left."
    if is_clinical(study) and cohort.name in study.tested and policy.noise_for(study):
        yield (
            "From the clinical models' answers so far, a patient's outcome could be guessed at a correlation "
            f"of at most {allowance.outcome_guess:.2f}, by someone who knows her variables. Noise keeps that "
            f"under {MOST_CORRELATION:g} for life, so later answers get more of it."
        )
    spent = ledger.spent().get(cohort.name, 0)
    yield f"It has used {spent:,} of its {policy.gradient_budget:,} weight vectors."
    if policy.noise_for(study):
        planned = rules.planned_vectors(study, cohort.name)
        yield f"This study needs at most {planned:,} more."
        if planned > max(policy.gradient_budget - spent, 0):
            yield "That is more than is left: the site will REFUSE the study, unless it ran on these data."
    for shortfall in policy.shortfalls(len(cohort.time), sum(cohort.event)):
        yield f"It has {shortfall}: the site will REFUSE the study, even if it is approved."


def _releases(study: Study, policy: Policy, cohort: str) -> Iterator[str]:
    for kind in KINDS.values():
        groups = [group for group in kind.groups_in(study) if cohort in group]
        if not groups or kind.mechanism is Mechanism.NONE:
            continue
        if study.plan.epsilon is None:
            yield f"{kind.consent(study)} {_protection(kind, study, policy)} {_masking(groups)}"
        else:
            yield kind.consent(study)
    yield "With each reply, this site's release of fedsurv, and a sealed note that only this site can read."
    if study.plan.epsilon is not None:
        yield "Never: a patient's identifier, profile or score, or any exact count or statistic."
    elif policy.noise_for(study):
        yield "Never: a patient's identifier, profile or score, an exact mean profile, or a score cut-off."
    else:
        yield "Never: a patient's identifier. But with no noise, profiles and their mean can be worked out."


def _protection(kind: Kind, study: Study, policy: Policy) -> str:
    if kind.mechanism in (Mechanism.COUNTS, Mechanism.STATISTICS):
        if policy.smallest_count == 1:
            return "Exact, however few patients it rests on."
        rule = f"No count or group of 1 to {policy.smallest_count - 1} patients leaves"
        if kind.mechanism is Mechanism.COUNTS:
            return f"{rule}, and once the cohort has changed, its number of events is only an estimate."
        return f"{rule}, and if such figures have left before, a few patients are held back in secret."
    if not (level := policy.noise_for(study)):
        return "With NO noise."
    if kind is SCREEN:
        return "With the noise that its patients' accounts call for, which may be none in their first study."
    if kind.mechanism is Mechanism.GENE_NOISE:
        return "With the noise that its patients' accounts call for."
    return "With the standard noise." if level == 1 else f"With {level:g} times the standard noise."


def _masking(groups: list[Group]) -> str:
    if any(len(group) == 1 for group in groups):
        return "NOT masked."
    return "Masked, but count on its own part showing: sums with and without it differ by that part."


def _inferences(study: Study, policy: Policy, cohort: str) -> Iterator[str]:
    if cohort in study.tested:
        yield "How well the scores order this site's patients, and how long its risk groups survive."
        if policy.smallest_count == 1:
            yield "With smallest_count = 1 in the policy, the curves show single patients' times of event."
    if cohort in study.training:
        yield from _inferences_from_training(study, policy)
    elif cohort not in study.tested:
        yield f"Of {cohort}, only its size and which genes it measured: it neither trains nor is tested."


def _inferences_from_training(study: Study, policy: Policy) -> Iterator[str]:
    level = policy.noise_for(study)
    if level >= 1:
        yield (
            "Someone who holds no patient's expression profile learns no patient's profile or outcome, from "
            "this study or from all of this site's studies together."
        )
    elif level:
        yield "With less than the standard noise, it is easier to tell who took part."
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


def _advice(
    proposal: Proposal, policy: Policy, objection: str | None, unreadable: str | None
) -> Iterator[str]:
    if objection:
        yield f"Nothing. This site refuses the study: {objection}."
    elif proposal.approval and proposal.standing == "approved":
        approval = proposal.approval
        yield f"It is approved until {approval.last_day}, or until the data change. By: {approval.approver}."
        yield f"To withdraw: fedsurv site revoke {proposal.hash}"
    elif unreadable:
        yield f"It cannot be approved until the cohort can be read for this plan: {unreadable}"
    else:
        yield (
            "Compare the hash with the other sites, by telephone or another way that does not pass through "
            "the coordinator. If one sees another hash, it was shown another plan or other keys: do not "
            "approve."
        )
        yield f"An approval holds for the data as they are now, and for {policy.approval_days} days."
        yield f"To approve: fedsurv site approve {proposal.hash}"
