"""Approving and revoking studies at a site."""

from pathlib import Path

from pydantic import ValidationError

from fedsurv_client.folder import POLICY, SiteFolder
from fedsurv_client.privacy import rules
from fedsurv_client.privacy.audit import AuditLog
from fedsurv_client.privacy.ledger import Ledger, Proposal
from fedsurv_client.privacy.policy import Policy
from fedsurv_common.errors import FedsurvError
from fedsurv_common.refusals import Refused
from fedsurv_common.study import Study


def is_from_newer_version(error: ValidationError) -> bool:
    """Whether all that is wrong with a study is a key, a choice or a format that this version lacks."""
    return all(fault["type"] in ("extra_forbidden", "literal_error") for fault in error.errors())


def objection(site: SiteFolder, proposal: Proposal) -> str | None:
    """Why the site cannot approve, if it cannot."""
    if proposal.outdated:
        return "it was proposed to another version of fedsurv, so the operator must propose it again"
    try:
        rules.check_roster(proposal.study, site)
    except Refused as refusal:
        return str(refusal)
    refused = Policy.load(site.path / POLICY).objection(proposal.study)
    return None if refused is None else str(refused)


def find(site: SiteFolder, reference: str) -> Proposal:
    """A study by its whole hash, or from a file that `fedsurv coordinator propose` wrote."""
    ledger, digits = Ledger(site.path), "".join(filter(str.isalnum, reference.lower()))
    for proposal in ledger.proposals():
        if proposal.hash.replace("-", "") == digits:
            return proposal
    if not Path(reference).is_file():
        raise FedsurvError(
            f"'{reference}' is neither a file nor the whole hash of a study proposed to this site. "
            "`fedsurv site review` lists them."
        )
    try:
        study = Study.model_validate_json(Path(reference).read_bytes())
    except ValidationError as error:
        if is_from_newer_version(error):
            raise FedsurvError(f"{reference} comes from a newer fedsurv. Upgrade this one.") from error
        raise FedsurvError(
            f"{reference} is not a proposal. An approval covers the plan together with the list of sites: "
            "ask the operator for the file that `fedsurv coordinator propose` writes."
        ) from error
    ledger.receive(study)  # So that it can be approved by the hash that the sites compared.
    return find(site, study.hash)


def approve(site: SiteFolder, study: Study, reviewed_as: str | None = None) -> None:
    """`reviewed_as` is the hash that the sites compared, for a study that comes from the ledger."""
    if reason := objection(site, Proposal(reviewed_as or study.hash, study, "pending")):
        raise FedsurvError(f"{site.name} cannot approve this study: {reason}.")
    AuditLog(site.path).append("approval", study=study.hash, proposal=study.model_dump(mode="json"))
    ledger = Ledger(site.path)
    ledger.receive(study)
    ledger.decide(study.hash, "approved")


def revoke(site: SiteFolder, proposal: Proposal) -> None:
    Ledger(site.path).decide(proposal.hash, "revoked")  # Before the log, which a full disk could stop.
    AuditLog(site.path).append("revocation", study=proposal.hash)
