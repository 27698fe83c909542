"""`fedsurv site review`, `approve` and `revoke`, and `fedsurv coordinator propose`."""

import getpass
import json
import os
import textwrap
from pathlib import Path
from typing import Annotated

import typer

from fedsurv.cli import coordinator
from fedsurv.cli.site import DEFAULT_DIRECTORY, SiteDirectory
from fedsurv.cli.study_commands import Existing, Overwrite, PlanFile, Without
from fedsurv_common.escaping import on_one_line

site_app, coordinator_app = typer.Typer(), typer.Typer()

_REFERENCE = "A study's hash, or a file from `fedsurv coordinator propose`."
Reference = Annotated[str, typer.Argument(metavar="STUDY", help=_REFERENCE)]
Page = Annotated[Path | None, typer.Option(help="Also write this HTML page, to read, print and file.")]
_POINT = textwrap.TextWrapper(100, initial_indent="  - ", subsequent_indent="    ", break_on_hyphens=False)


def make_way(out: Path, overwrite: bool) -> None:
    from fedsurv_common.storage import require_free_file

    require_free_file(out, overwrite)
    out.parent.mkdir(parents=True, exist_ok=True)


def write_page(out: Path, page: str, overwrite: bool) -> None:
    from fedsurv_common.storage import write_atomically

    make_way(out, overwrite)
    write_atomically(out, page, private=True)
    print(f"Wrote {out}.")


@site_app.command()
def review(
    study: Annotated[str | None, typer.Argument(help=_REFERENCE, show_default="all pending")] = None,
    out: Page = None,
    overwrite: Overwrite = False,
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
    reviews = {proposal.hash: review(site, proposal) for proposal in shown}
    for sections in reviews.values():
        for heading, points in sections.items():
            print(on_one_line(heading))
            for point in points:
                print(_POINT.fill(on_one_line(point)))
            print()
    if not shown:
        print("No study is waiting for approval.")
    for proposal in proposals:
        if proposal not in shown:
            task = proposal.study.task if proposal.is_readable else "cannot be read by this release"
            print(f"{proposal.hash}  {proposal.standing}  {task}")
    if out is not None:
        from fedsurv_client.pages import review_page

        write_page(out, review_page(site, reviews), overwrite)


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
    from fedsurv_client.privacy.outlines import outlines

    site = SiteFolder.open(directory)
    proposal = consent.find(site, study)
    data = None if consent.objection(site, proposal) else outlines(site, proposal.study)
    approval = consent.approve(site, proposal, by or login(), data)
    print(f"Approved {proposal.hash}.")
    print(f"The approval lasts until {approval.last_day}, unless the site's data change.")


def login() -> str:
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


@coordinator_app.command()
def propose(
    out: Annotated[Path, typer.Option(help="The file to write.")] = Path("proposal.json"),
    plan: PlanFile = None,
    validate: Annotated[bool, typer.Option("--validate", help="For `validate`, not for `train`.")] = False,
    signature: Existing = None,
    without: Without = None,
    patients: Annotated[
        int | None, typer.Option(min=1, help="About how many patients will train, to foretell what ε costs.")
    ] = None,
    genes: Annotated[
        int | None, typer.Option(min=2, help="About how many genes they share, likewise.")
    ] = None,
    overwrite: Overwrite = False,
    directory: coordinator.Directory = coordinator.DEFAULT_DIRECTORY,
) -> None:
    """Write a study to a file, which sites can review and approve ahead of time."""
    from fedsurv.inputs import load_plan
    from fedsurv.study_request import request_of
    from fedsurv_common.storage import require_free_file, write_atomically
    from fedsurv_server.federation.coordinator_folder import CoordinatorFolder
    from fedsurv_server.federation.withdrawal import without_sites
    from fedsurv_server.results.private.forecast import foretell

    require_free_file(out, overwrite)
    folder = CoordinatorFolder.open(directory)
    draft = request_of("validate" if validate else "train", load_plan(plan)[0], signature).draft
    admitted = [site.card for site in folder.sites()]
    study = without_sites(draft, admitted, without or ()).on_sites(folder.invitation.coordinator, admitted)
    write_atomically(out, json.dumps(json.loads(study.text), indent=1) + "\n")
    print(f"Wrote {out}: study {study.hash}. Sites read it with `fedsurv site review {out.name}`.")
    for sentence in foretell(study, patients, genes):
        print(sentence)
