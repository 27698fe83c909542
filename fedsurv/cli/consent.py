"""`fedsurv site review`, `approve`, `revoke` and `audit`, and `fedsurv coordinator propose`."""

import getpass
import json
import os
import textwrap
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from fedsurv.cli import coordinator
from fedsurv.cli.site import DEFAULT_DIRECTORY, SiteDirectory
from fedsurv.cli.study import Existing, Overwrite, PlanFile
from fedsurv.cli.terminal import printable
from fedsurv_common.errors import FedsurvError

site_app, coordinator_app = typer.Typer(), typer.Typer()

_REFERENCE = "A study's hash, or a file from `fedsurv coordinator propose`."
Reference = Annotated[str, typer.Argument(metavar="STUDY", help=_REFERENCE)]
_POINT = textwrap.TextWrapper(100, initial_indent="  - ", subsequent_indent="    ", break_on_hyphens=False)


def _on_one_line(text: str) -> str:
    """With a line break, text from the coordinator could pose as a line of fedsurv's."""
    return printable(text).replace("\n", "\\n")


@site_app.command()
def review(
    study: Annotated[str | None, typer.Argument(help=_REFERENCE, show_default="all pending")] = None,
    directory: SiteDirectory = DEFAULT_DIRECTORY,
) -> None:
    """Show in plain words what a study asks of this site."""
    from fedsurv_client.folder import SiteFolder
    from fedsurv_client.privacy import consent
    from fedsurv_client.privacy.ledger import Ledger
    from fedsurv_client.privacy.review import review

    site = SiteFolder.open(directory)
    proposals = [consent.find(site, study)] if study else Ledger(site.path).proposals()
    shown = [each for each in proposals if study or (each.standing == "pending" and each.is_readable)]
    for proposal in shown:
        for heading, points in review(site, proposal).items():
            print(_on_one_line(heading))
            for point in points:
                print(_POINT.fill(_on_one_line(point)))
            print()
    if not shown:
        print("No study is waiting for approval.")
    for proposal in proposals:
        if proposal not in shown:
            task = proposal.study.task if proposal.is_readable else "cannot be read by this release"
            print(f"{proposal.hash}  {proposal.standing}  {task}")


@site_app.command()
def approve(
    study: Reference,
    by: Annotated[
        str | None, typer.Option(help="Who approves, for the record.", show_default="your login")
    ] = None,
    directory: SiteDirectory = DEFAULT_DIRECTORY,
) -> None:
    """Let a study run. The approval covers this plan, these sites and today's data, for a limited time."""
    from fedsurv_client.folder import SiteFolder
    from fedsurv_client.privacy import consent

    site = SiteFolder.open(directory)
    proposal = consent.find(site, study)
    data = None if consent.objection(site, proposal) else consent.read_cohorts(site, proposal.study)
    approval = consent.approve(site, proposal, by or _login(), data)
    print(f"Approved {proposal.hash}.")
    print(f"The approval lasts until {approval.last_day}, unless the site's data change.")


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container may run as a user that has only a number.
        return f"user {os.getuid()}"


@site_app.command()
def revoke(study: Reference, directory: SiteDirectory = DEFAULT_DIRECTORY) -> None:
    """Refuse a study from its next request on."""
    from fedsurv_client.folder import SiteFolder
    from fedsurv_client.privacy import consent

    site = SiteFolder.open(directory)
    proposal = consent.find(site, study)
    consent.revoke(site, proposal)
    print(f"Revoked {proposal.hash}.")


@site_app.command()
def audit(directory: SiteDirectory = DEFAULT_DIRECTORY) -> None:
    """Verify the audit log, and summarise what left the site and what was refused."""
    from fedsurv_client.folder import SiteFolder
    from fedsurv_client.privacy.audit import AuditLog
    from fedsurv_client.privacy.ledger import Ledger

    site = SiteFolder.open(directory)
    log, entries, last = AuditLog(site.path), 0, ""
    studies: dict[str, Counter[str]] = {}
    for entry, last in log.verified():  # noqa: B007
        entries += 1
        if entry["event"] == "request":
            continue
        tally = studies.setdefault(entry.get("study", "none"), Counter())
        if entry["event"] == "release":
            tally.update({"replies": 1, "bytes sent": entry["size"]})
            tally.update({f"answers to '{kind}'": count for kind, count in entry["answers"].items()})
        else:
            tally[
                f"refused with {entry['code']}: {entry['detail']}" if "code" in entry else entry["event"]
            ] += 1
    ledger = Ledger(site.path)
    if not entries and any(proposal.standing != "pending" for proposal in ledger.proposals()):
        raise FedsurvError(f"{log.path} is missing or empty, though this site has had studies.")
    for study, tally in studies.items():
        print(f"Study {study}")
        for what, count in tally.items():
            print(f"{count:>14,}  {_on_one_line(what)}")
    for cohort, vectors in ledger.spent().items():
        print(f"{cohort} has answered {vectors:,} weight vectors.")
    print(
        f"{log.path} is intact: {entries:,} entries." + (f" The last one's hash is {last}." if last else "")
    )


@coordinator_app.command()
def propose(
    out: Annotated[Path, typer.Option(help="The file to write.")] = Path("proposal.json"),
    plan: PlanFile = None,
    validate: Annotated[bool, typer.Option("--validate", help="For `validate`, not for `train`.")] = False,
    signature: Existing = None,
    overwrite: Overwrite = False,
    directory: coordinator.Directory = coordinator.DEFAULT_DIRECTORY,
) -> None:
    """Write a study to a file, which sites can review and approve ahead of time."""
    from fedsurv.inputs import load_plan
    from fedsurv.models import as_model, draft_of
    from fedsurv_common.storage import write_atomically
    from fedsurv_server.federation.folder import CoordinatorFolder

    if out.exists() and not overwrite:
        raise FedsurvError(f"{out} exists. Choose another file, or pass --overwrite.")
    folder = CoordinatorFolder.open(directory)
    existing, locked = as_model(signature) if signature else (None, None)
    draft = draft_of(
        "test" if existing else "validate" if validate else "train", load_plan(plan)[0], existing, locked
    )
    study = draft.on_sites(folder.invitation.coordinator, [site.card for site in folder.sites()])
    write_atomically(out, json.dumps(json.loads(study.text), indent=1) + "\n")
    print(f"Wrote {out}: study {study.hash}. Sites read it with `fedsurv site review {out.name}`.")
