"""Approving and revoking studies at a site."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path

from pydantic_core import from_json, to_json

from fedsurv_client.folder import POLICY, SiteFolder
from fedsurv_client.privacy import rules
from fedsurv_client.privacy.audit import AuditLog
from fedsurv_client.privacy.ledger import Ledger, approval_of
from fedsurv_client.privacy.outlines import Outline
from fedsurv_client.privacy.policy import Policy
from fedsurv_client.privacy.private_review import objection_from_data
from fedsurv_client.privacy.proposal import Approval, Proposal
from fedsurv_common.errors import FedsurvError
from fedsurv_common.identity import matches_fingerprint
from fedsurv_common.refusals import Refused
from fedsurv_common.study import Study
from fedsurv_common.wire import fedsurv_pb2 as pb


def objection(site: SiteFolder, proposal: Proposal) -> str | None:
    """Why the site cannot approve, if it cannot."""
    try:
        rules.check_roster(proposal.study, site)
    except Refused as refusal:
        return str(refusal)
    refused = Policy.load(site.path / POLICY).objection(proposal.study, site.cohorts)
    return None if refused is None else str(refused)


def find(site: SiteFolder, reference: str) -> Proposal:
    """A study by its whole hash, or from a file that `fedsurv coordinator propose` wrote."""
    ledger = Ledger(site.path)
    for proposal in ledger.proposals():
        if matches_fingerprint(reference, proposal.hash):
            return proposal
    if not Path(reference).is_file():
        raise FedsurvError(
            f"'{reference}' is neither a file nor the whole hash of a study proposed to this site. "
            "`fedsurv site review` lists them."
        )
    try:
        # The file is indented for people to read. The study's bytes are its compact form.
        proposal = Proposal.of(to_json(from_json(Path(reference).read_bytes())).decode())
        _ = proposal.study
    except (ValueError, Refused) as error:
        if isinstance(error, Refused) and error.code == pb.OTHER_PROTOCOL:
            raise FedsurvError(f"{reference} cannot be read: {error}.") from error
        raise FedsurvError(
            f"{reference} is not a proposal. An approval covers the plan together with the list of sites: "
            "ask the operator for the file that `fedsurv coordinator propose` writes."
        ) from error
    ledger.receive(proposal)  # So that it can be approved by the hash that the sites compared.
    return find(site, proposal.hash)


def note_review(site: SiteFolder, proposal: Proposal, data: Mapping[str, Outline]) -> None:
    """The site's next approval of the study must be of the data that this review shows."""
    if proposal.standing != "approved":
        digests = {f"review of {name}": each.digest for name, each in data.items()}
        with suppress(OSError):  # A review must be possible on a full disk.
            Ledger(site.path).replace_facts(approval_of(proposal.hash), digests)


def approve(
    site: SiteFolder,
    study: Study | Proposal,
    approver: str = "",
    data: Mapping[str, Outline] | None = None,
) -> Approval:
    """The approval holds for `data`, or else for the data that the site has at the study's first request."""
    proposal = Proposal.of(study.text)
    if reason := objection(site, proposal) or objection_from_data(site, proposal, data or {}):
        raise FedsurvError(f"{site.name} cannot approve this study: {reason}.")
    ledger = Ledger(site.path)
    digests = {name: each.digest for name, each in (data or {}).items()}
    for name, digest in digests.items():
        if ledger.fact(approval_of(proposal.hash), f"review of {name}") not in (None, digest):
            raise FedsurvError(
                f"{name} has changed since the review. Run `fedsurv site review {proposal.hash}` again."
            )
    days = Policy.load(site.path / POLICY).approval_days
    approval = Approval(approver or "not recorded", date.today() + timedelta(days))
    AuditLog(site.path).append(
        "approval",
        study=proposal.hash,
        approver=approval.approver,
        last_day=approval.last_day.isoformat(),
        data={name: digest.hex() for name, digest in digests.items()},
        proposal=from_json(proposal.text),
    )
    ledger.receive(proposal)
    ledger.approve(proposal.hash, approval, digests)
    return approval


def revoke(site: SiteFolder, proposal: Proposal) -> None:
    Ledger(site.path).withdraw(proposal.hash, "revoked")  # Before the log, which a full disk could stop.
    AuditLog(site.path).append("revocation", study=proposal.hash)
