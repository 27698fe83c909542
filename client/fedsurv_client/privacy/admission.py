"""Whether a request belongs to a study that the site has approved, for these data, and still may answer."""

import json

from fedsurv_client.data.cache import CachedCohort
from fedsurv_client.folder import POLICY, SiteFolder
from fedsurv_client.privacy import rules
from fedsurv_client.privacy.ledger import Ledger, approval_of
from fedsurv_client.privacy.outlines import forget_outlines
from fedsurv_client.privacy.policy import Policy
from fedsurv_client.privacy.proposal import Proposal
from fedsurv_common.errors import FedsurvError
from fedsurv_common.questions import kind_of
from fedsurv_common.refusals import Refused, require
from fedsurv_common.wire import fedsurv_pb2 as pb

# A run asks other questions than the last if another site's data have changed. A plain repeat is not counted.
_RUNS_PER_APPROVAL = 4


def admit(
    request: pb.Request, site: SiteFolder, ledger: Ledger, *, is_new_run: bool
) -> tuple[Proposal, Policy]:
    """Raises Refused otherwise. No patient's file is opened for a request before this passes."""
    for question in request.questions:
        if question.HasField("propose"):
            proposed = Proposal.of(question.propose.study)
            require(proposed.hash == request.study, pb.WRONG_ROSTER, "the proposal does not match its hash")
            rules.check_roster(proposed.study, site)
            ledger.receive(proposed)
    if (proposal := ledger.proposal(request.study)) is None:
        raise Refused(pb.OUTSIDE_PLAN, "no such study was proposed")
    if is_new_run:  # The site's settings may have changed since it approved.
        rules.check_roster(proposal.study, site)

    try:
        policy = Policy.load(site.path / POLICY)
    except FedsurvError as error:
        raise Refused(pb.POLICY_UNREADABLE, str(error)) from error
    if objection := policy.objection(proposal.study, site.cohorts):
        raise objection
    code = pb.REVOKED if proposal.standing == "revoked" else pb.AWAITING_APPROVAL
    require(proposal.standing == "approved", code, f"the study is {proposal.standing}")
    is_own_run = ledger.set_once(request.run, "study", request.study.encode())
    require(is_own_run, pb.OUTSIDE_PLAN, "the run belongs to another study")

    # A later release may have kinds of question that the text which was approved did not name.
    named = json.loads(ledger.fact(approval_of(proposal.hash), "kinds") or "[]")
    for question in request.questions:
        rules.check_scope(question, proposal.study)
        if (name := kind_of(question).name) not in named:
            raise _needs_new_approval(ledger, proposal, f"the approval was given before '{name}' existed")
    return proposal, policy


def check_approved_data(site: SiteFolder, ledger: Ledger, proposal: Proposal, data: CachedCohort) -> None:
    name = data.cohort.name
    if not ledger.set_once(approval_of(proposal.hash), f"data of {name}", data.whole_digest):
        forget_outlines(site)  # The next approval must rest on a fresh reading.
        raise _needs_new_approval(ledger, proposal, f"{name} has changed since the study was approved")


def check_budget(ledger: Ledger, proposal: Proposal, policy: Policy, data: CachedCohort) -> None:
    """Refuses a study that cannot fit before it spends anything, and one that keeps asking for more.

    A fit without noise goes on until it has converged, so only the budget itself limits it.
    """
    if not policy.noise_for(proposal.study):
        return
    name = data.cohort.name
    planned = rules.planned_vectors(proposal.study, name)
    spent = ledger.spent().get(name, 0)
    # What a study has asked of the same data is free when it is resumed or repeated.
    begun = f"study {proposal.hash}", f"begun on {data.whole_digest.hex()}"
    if ledger.fact(*begun) is None:
        left = max(policy.gradient_budget - spent, 0)
        require(
            planned <= left, pb.BUDGET_EXHAUSTED, f"{name} needs up to {planned:,} vectors, and has {left:,}"
        )
        ledger.set_once(*begun, b"")
    if ledger.spent_under_approval(proposal.hash, name) > _RUNS_PER_APPROVAL * planned:
        raise _needs_new_approval(ledger, proposal, f"{name} has answered far more than the plan needs")


def check_named_genes(ledger: Ledger, proposal: Proposal, question: pb.Question) -> None:
    """The consent text limits them. Run after run could otherwise name all the others."""
    kind = kind_of(question)
    if not kind.most_genes:
        return
    approval = approval_of(proposal.hash)
    fact = f"genes of {kind.name}"
    earlier = set(json.loads(ledger.fact(approval, fact) or "[]"))
    named = earlier.union(getattr(question, kind.name).genes)
    if len(named) > kind.most_genes:
        raise _needs_new_approval(ledger, proposal, f"its runs ask for '{kind.name}' of too many genes")
    if named != earlier:
        ledger.replace_facts(approval, {fact: json.dumps(sorted(named)).encode()})


def _needs_new_approval(ledger: Ledger, proposal: Proposal, reason: str) -> Refused:
    ledger.withdraw(proposal.hash, "pending")
    return Refused(pb.AWAITING_APPROVAL, reason)
