"""`fedsurv site review`, `approve` and `revoke`."""

import getpass
import os
import textwrap
from typing import Annotated

import typer

from fedsurv.cli.output_files import Page, write_page
from fedsurv.cli.site import DEFAULT_DIRECTORY, SiteDirectory
from fedsurv.cli.study_commands import Overwrite
from fedsurv_common.escaping import on_one_line

app = typer.Typer()

_REFERENCE = "A study's hash, or a file from `fedsurv coordinator propose`."
Reference = Annotated[str, typer.Argument(metavar="STUDY", help=_REFERENCE)]
_POINT = textwrap.TextWrapper(100, initial_indent="  - ", subsequent_indent="    ", break_on_hyphens=False)


@app.command()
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


@app.command()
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


@app.command()
def revoke(study: Reference, directory: SiteDirectory = DEFAULT_DIRECTORY) -> None:
    """Refuse a study from its next request on."""
    from fedsurv_client.folder import SiteFolder
    from fedsurv_client.privacy import consent

    site = SiteFolder.open(directory)
    proposal = consent.find(site, study)
    consent.revoke(site, proposal)
    print(f"Revoked {proposal.hash}.")
