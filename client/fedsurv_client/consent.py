"""Approving and revoking studies at a site."""

from pathlib import Path

from pydantic import ValidationError

from fedsurv_client import guard
from fedsurv_client.audit import AuditLog
from fedsurv_client.ledger import Ledger, Proposal
from fedsurv_client.node.folder import POLICY, SiteFolder
from fedsurv_client.policy import Policy
from fedsurv_common.errors import FedsurvError
from fedsurv_common.refusals import Refused
from fedsurv_common.study import Study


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
        raise FedsurvError(
            f"{reference} is not a proposal. An approval covers the plan together with the list of sites: "
            "ask the operator for the file that `fedsurv coordinator propose` writes."
        ) from error
    return ledger.proposal(study.hash) or Proposal(study.hash, study, "pending")


def approve(site: SiteFolder, study: Study) -> None:
    try:
        guard.check_roster(study, site)
        if objection := Policy.load(site.path / POLICY).objection(study):
            raise objection
    except Refused as refusal:
        raise FedsurvError(f"{site.name} cannot approve this study: {refusal}.") from refusal
    AuditLog(site.path).append("approval", study=study.hash, proposal=study.model_dump(mode="json"))
    ledger = Ledger(site.path)
    ledger.receive(study)
    ledger.decide(study.hash, "approved")


def revoke(site: SiteFolder, study: Study) -> None:
    ledger = Ledger(site.path)
    ledger.receive(study)
    ledger.decide(study.hash, "revoked")  # Before the log, which a full disk could stop.
    AuditLog(site.path).append("revocation", study=study.hash)
