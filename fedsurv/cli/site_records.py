"""`fedsurv site audit`, `backup`, `restore`, `recover` and `new-key`."""

from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fedsurv.cli.approval import login
from fedsurv.cli.output_files import Page, prepare_output_file, write_page
from fedsurv.cli.site import DEFAULT_DIRECTORY, SiteDirectory, apply
from fedsurv.cli.study_commands import Overwrite
from fedsurv_common.errors import FedsurvError
from fedsurv_common.escaping import on_one_line

if TYPE_CHECKING:
    from fedsurv_client.folder import SiteFolder
    from fedsurv_client.privacy.recovery import Recovery

app = typer.Typer()

Reason = Annotated[str, typer.Option(help="What happened, for the record.")]
By = Annotated[str | None, typer.Option(help="Who does this, for the record.", show_default="your login")]
Offline = Annotated[
    bool, typer.Option("--offline", help="Do not ask the coordinator what it last had from this site.")
]


@app.command()
def audit(
    out: Page = None, overwrite: Overwrite = False, directory: SiteDirectory = DEFAULT_DIRECTORY
) -> None:
    """Verify the audit log, and summarise what left the site and what was refused."""
    from fedsurv_client.folder import SiteFolder
    from fedsurv_client.pages import audit_page
    from fedsurv_client.privacy.audit_summary import summarise

    site = SiteFolder.open(directory)
    summary = summarise(site)
    for study_hash, study in summary.studies.items():
        tally = Counter(entry["event"] for entry in study.decisions)
        tally += Counter({"replies": study.replies, "bytes sent": study.bytes_sent})
        tally.update({f"answers to '{kind}'": count for kind, count in study.answers.items()})
        tally.update({f"refused with {code}: {why}": count for (code, why), count in study.refusals.items()})
        print(f"Study {study_hash}")
        for what, count in tally.items():
            print(f"{count:>14,}  {on_one_line(what)}")
    for each in summary.recoveries:
        print(on_one_line(f"Recovered on {each['time'][:10]} by {each['by']}: {each['reason']}"))
        print(on_one_line(f"  What was found: {each['finding']}"))
    for cohort, vectors in summary.spent.items():
        print(f"{cohort} has answered {vectors:,} weight vectors.")
    ending = f" The last one's hash is {summary.last_hash}." if summary.last_hash else ""
    print(f"{summary.path} is intact: {summary.entries:,} entries.{ending}")
    if out is not None:
        write_page(out, audit_page(site, summary), overwrite)


@app.command()
def backup(
    out: Annotated[Path, typer.Option(help="The ZIP file to write.")],
    overwrite: Overwrite = False,
    directory: SiteDirectory = DEFAULT_DIRECTORY,
) -> None:
    """Copy the site's key, settings and records to one file. The site may be running."""
    from fedsurv_client.backup import back_up
    from fedsurv_client.folder import SiteFolder

    prepare_output_file(out, overwrite)
    back_up(SiteFolder.open(directory), out)
    print(f"Wrote {out}. It holds the site's secret key: guard it as you do the cohorts.")


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(metavar="BACKUP", help="What `fedsurv site backup` wrote.")],
    by: By = None,
    offline: Offline = False,
    directory: SiteDirectory = DEFAULT_DIRECTORY,
) -> None:
    """Bring back what the folder lacks from a backup, and recover. What was spent stays spent."""
    from fedsurv_client import backup

    if not (restored := backup.restore(file, directory)):
        raise FedsurvError(f"{directory} lacks nothing that {file} holds. Name a new folder with --dir.")
    print(f"Restored {len(restored):,} of the site's files to {directory}.")
    recover(f"restored from {file.name}", by, offline, directory)


@app.command()
def recover(
    reason: Reason,
    by: By = None,
    offline: Offline = False,
    directory: SiteDirectory = DEFAULT_DIRECTORY,
) -> None:
    """Let a site go on whose records were lost, cut or copied. Nothing that was spent comes back."""
    from fedsurv_client.folder import SiteFolder
    from fedsurv_client.privacy import recovery

    site = SiteFolder.open(directory)
    done = recovery.recover(site, by or login(), reason, _coordinators_bookmark(site, offline))
    if done is None:
        print("The site's records are in order, so nothing was changed.")
        return
    _show(done, directory)
    print("The site can go on.")


@app.command()
def new_key(reason: Reason, by: By = None, directory: SiteDirectory = DEFAULT_DIRECTORY) -> None:
    """Replace a lost or stolen key. The audit log and all that was spent stay."""
    from fedsurv_client.folder import SiteFolder
    from fedsurv_client.node import presence
    from fedsurv_client.privacy.recovery import replace_key
    from fedsurv_common.identity import SiteKeys

    site = SiteFolder.open(directory, SiteKeys())
    with presence.claim(directory):
        _show(replace_key(site, by or login(), reason), directory)
    print("The operator must remove the site, and admit it again. Make a new backup.")
    apply(directory)


def _show(done: "Recovery", directory: Path) -> None:
    print(on_one_line(f"Put on record: {done.finding}"))
    for name in done.set_aside:
        print(f"Kept as evidence: {directory / name}")
    if done.accounts_were_lost:
        print("Each patient now counts as being as exposed as the most exposed one was.")
    for cohort, vectors in done.spending.vectors.items():
        print(f"{cohort} has answered {vectors:,} weight vectors.")
    for study in done.withdrawn:
        print(f"Study {study} must be approved again.")


def _coordinators_bookmark(site: "SiteFolder", offline: bool) -> str | None:
    """None from a coordinator of release 0.1.0, which keeps none. Offline, it is checked later."""
    from fedsurv_client.node.failures import explain
    from fedsurv_client.node.fleet import CALL_FAILURES, Fleet

    with closing(Fleet(site)) as fleet:
        try:
            if not offline:
                fleet.activate()
        except CALL_FAILURES as error:
            raise FedsurvError(
                "The coordinator knows what this site last spent, and cannot be asked. "
                f"{explain(error, fleet.route).advice} Then run `fedsurv site recover`. Its --offline "
                "leaves the question until the site next connects."
            ) from error
        return None if fleet.trust.pinned_key is None else fleet.bookmark
