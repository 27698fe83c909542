"""What `site review` says of differential privacy. It changes nothing."""

from collections.abc import Iterator, Mapping, Sequence

from fedsurv_client.folder import POLICY, SiteFolder
from fedsurv_client.privacy import held_outside
from fedsurv_client.privacy.accounts import Accounts
from fedsurv_client.privacy.ledger import Ledger
from fedsurv_client.privacy.outlines import Outline
from fedsurv_client.privacy.policy import Policy
from fedsurv_client.privacy.privacy_loss import LossCharge, PrivacyLosses
from fedsurv_client.privacy.proposal import Proposal
from fedsurv_common.differential.accounting import DELTA
from fedsurv_common.differential.schedule import schedule_of
from fedsurv_common.refusals import Refused
from fedsurv_common.study import Study


def guarantee(study: Study, policy: Policy, own: Sequence[str]) -> Iterator[str]:
    yield (
        f"The study is differentially private at δ = {DELTA:g}: whatever else someone knows, all that leaves "
        "is at most exp(ε) times as likely with any one patient as without her, and the reverse, but for a "
        "chance of δ. A smaller ε is a stronger bound."
    )
    for cohort in own:
        yield f"For each patient of {cohort}, {schedule_of(study).loss(cohort)}."
    counted = "first" if policy.trust_other_sites else "second"
    yield f"The policy limits the {counted} figure, to {policy.max_epsilon:g} for one study."
    yield (
        "The bound does not cover the files' genes, headings and cohort.toml, whether this site approves, or "
        "how long it takes to answer. If it does not approve, give no reason that tells of its patients. A "
        "patient who is at two sites loses more."
    )


def outside_holders(site: SiteFolder, study: Study, policy: Policy) -> Iterator[str]:
    if policy.profiles_held_outside is None and not policy.require_epsilon:
        yield (
            "Does anyone outside this site hold these patients' expression profiles, as GEO or a sequencing "
            "company may? From a study without `epsilon`, they could read the order of the outcomes. "
            f"Answer with profiles_held_outside = true or false in {site.path / POLICY}."
        )
        return
    for cohort in (name for name in site.cohorts if name in study.cohorts):
        if policy.demands_epsilon(cohort, site.cohorts):
            yield f"For {cohort}, the policy demands differential privacy."
        else:
            yield (
                f"Is it still true that nobody outside holds the profiles of {cohort}, or that its "
                "outcomes are public too? If not, change profiles_held_outside or outcomes_public in "
                f"{site.path / POLICY}."
            )


def accounts(
    site: SiteFolder, proposal: Proposal, policy: Policy, data: Mapping[str, Outline]
) -> dict[str, list[str]]:
    """By cohort."""
    losses, charges = _planned_charges(site, proposal, data)
    has_gap = bool(Ledger(site.path).gap())
    return {
        charge.cohort: [
            *_account(losses, charge, charges, policy, has_gap),
            *_shortfalls(data[charge.cohort], policy),
        ]
        for charge in charges
    }


def objection_from_data(site: SiteFolder, proposal: Proposal, data: Mapping[str, Outline]) -> str | None:
    """Why these patients cannot afford the study if it is private, or must not be in it if it is not."""
    plan = proposal.study.plan
    policy = Policy.load(site.path / POLICY)
    ledger = Ledger(site.path)
    try:
        if plan.epsilon is not None:
            losses, charges = _planned_charges(site, proposal, data)
            for charge in charges:
                losses.check(charge, policy, charges)
        elif held_outside.demanding_cohorts(site, ledger, policy):
            copy = Accounts(ledger, site.keys.noise)  # It is never committed.
            for each in data.values():
                roll = copy.enrol(each.members, plan.endpoint, site.cohorts)
                held_outside.check_none_held(site, ledger, policy, plan, each.members, roll.patients)
    except Refused as refusal:
        return str(refusal)
    return None


def _planned_charges(
    site: SiteFolder, proposal: Proposal, data: Mapping[str, Outline]
) -> tuple[PrivacyLosses, list[LossCharge]]:
    copy = Accounts(Ledger(site.path), site.keys.noise)  # It is never committed.
    charges = []
    for each in data.values():
        roll = copy.enrol(each.members, proposal.study.plan.endpoint, site.cohorts)
        charges.append(copy.loss_charge(proposal, each.name, each.digest, roll))
    return copy.losses, charges


def _shortfalls(data: Outline, policy: Policy) -> Iterator[str]:
    for shortfall in policy.shortfalls(len(data.time), sum(data.event)):
        yield (
            f"It has {shortfall} in other studies. Here the noise protects them, and the site does not "
            "refuse, as that would tell the coordinator the count."
        )


def _account(
    losses: PrivacyLosses, charge: LossCharge, planned: Sequence[LossCharge], policy: Policy, has_gap: bool
) -> Iterator[str]:
    so_far = losses.largest_among(charge.patients)
    if so_far.trusting:
        yield f"In all private studies so far, its patients have lost at most {so_far}."
    else:
        yield "None of its patients is known from an earlier private study."
    if losses.is_charged(charge):
        yield "That includes this study. Resuming or repeating it costs nothing more."
    else:
        after = losses.largest_among(charge.patients, planned)
        yield f"After this study, {after}. The policy allows {policy.lifetime_epsilon:g} in a lifetime."
    for other in planned:
        if other is not charge and (shared := len(set(charge.patients) & set(other.patients))):
            yield f"{shared:,} patients seem to be in {other.cohort} too. For them the ε is larger."
    if charge.may_be_known:
        yield "Its patients may be earlier ones measured anew, so they count as having lost as much as any."
    if unprotected := losses.count_unprotected(charge.patients):
        yield (
            f"The lifetime bound is VOID for {unprotected:,} of its patients, who were in a study without "
            "`epsilon`. This study's own ε still bounds what it adds."
        )
    elif has_gap or charge.may_be_known:
        yield (
            "The lifetime bound may be VOID: this site made releases that its accounts cannot trace to "
            "patients. This study's own ε still bounds what it adds."
        )
