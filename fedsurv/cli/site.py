"""`fedsurv site init`, `apply`, `doctor`, `run`, `serve` and `status`."""

import os
import select
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fedsurv.cli.logs import JsonLog, run_as_service
from fedsurv.cli.status_output import AsJson, AsMetrics, show_status
from fedsurv_common.errors import FedsurvError
from fedsurv_common.escaping import printable

if TYPE_CHECKING:
    from fedsurv_client.folder import SiteFolder

app = typer.Typer(help="Take part in studies as a hospital.", no_args_is_help=True)

DEFAULT_DIRECTORY = Path("fedsurv-site")
SiteDirectory = Annotated[Path, typer.Option("--dir", envvar="FEDSURV_SITE", help="The site's folder.")]

_SECONDS_TO_ANSWER = 60
_HELD_OUTSIDE = (
    "Does anyone outside this site hold its patients' expression profiles, as GEO or a sequencing "
    "company may?"
)


@app.command()
def init(
    invitation: Annotated[Path, typer.Argument(help="The invitation that the coordinator's operator sent.")],
    cohorts: Annotated[
        list[Path], typer.Argument(metavar="COHORT...", help="The folder or cohort.toml of each cohort.")
    ],
    name: Annotated[str, typer.Option(help="The name under which the others will know this site.")],
    proxy: Annotated[
        str | None, typer.Option(help="Such as http://proxy.example.org:3128.", show_default="HTTPS_PROXY")
    ] = None,
    extra_authority: Annotated[
        Path | None, typer.Option(help="Your own network's authority (PEM), if it inspects TLS.")
    ] = None,
    profiles_held_outside: Annotated[
        bool | None,
        typer.Option(help="Whether anyone outside holds the expression profiles.", show_default="ask"),
    ] = None,
    outcomes_public: Annotated[
        bool | None, typer.Option(help="Whether those patients' outcomes are public too.", show_default="ask")
    ] = None,
    directory: SiteDirectory = DEFAULT_DIRECTORY,
) -> None:
    """Make the site's folder and keys, and its application to the coordinator."""
    from fedsurv_client.data.reading import cohort_name
    from fedsurv_client.folder import POLICY, SiteFolder, SiteSettings
    from fedsurv_client.privacy.policy import first_policy_text
    from fedsurv_common.enrolment import Invitation
    from fedsurv_common.identity import SiteKeys

    inviter = Invitation.load(invitation)
    for path in [*cohorts, extra_authority]:
        if path is not None and not path.exists():
            raise FedsurvError(f"{path} does not exist. Check its spelling.")
    named = {cohort_name(path): path.absolute() for path in cohorts}
    if len(named) < len(cohorts):
        raise FedsurvError("Two cohorts have the same name, which is their folder's. Rename one folder.")
    trusted = extra_authority and extra_authority.absolute()
    values = {"name": name, "cohorts": named, "proxy": proxy, "extra_authority": trusted}
    settings = SiteSettings.parse(values, source="The site")
    if profiles_held_outside is None:
        profiles_held_outside = _ask(_HELD_OUTSIDE)
    if profiles_held_outside and outcomes_public is None:
        outcomes_public = _ask("Are those patients' outcomes public too?")
    policy = first_policy_text(profiles_held_outside, bool(outcomes_public))
    SiteFolder.create(directory, settings, inviter, SiteKeys(), policy)
    print(f"Made {directory}, to join {inviter.coordinator} at {inviter.address}.")
    print(
        f"Your rules are in {directory / POLICY}. Give the folder to nobody. `fedsurv site backup` copies it."
    )
    if profiles_held_outside is None:
        print(f"{_HELD_OUTSIDE} Answer with profiles_held_outside in that policy.")
    elif profiles_held_outside and not outcomes_public:
        print("This site will answer only differentially private studies: those whose plan has `epsilon`.")
    apply(directory)
    print("Once you are admitted: `fedsurv site doctor`, then `fedsurv site run`.")


def _ask(question: str) -> bool | None:
    """None unless a person answers. A script that was started from a terminal must not wait for ever."""
    if not (os.name == "posix" and sys.stdin.isatty() and sys.stdout.isatty()):
        return None
    print(f"{question} [yes/no] ", end="", flush=True)
    is_answered, _, _ = select.select([sys.stdin], [], [], _SECONDS_TO_ANSWER)
    if not is_answered:
        print()
        return None
    return {"yes": True, "y": True, "no": False, "n": False}.get(sys.stdin.readline().strip().lower())


@app.command()
def apply(directory: SiteDirectory = DEFAULT_DIRECTORY) -> None:
    """Write the application again, as after a change of cohorts in site.toml, and show its fingerprint."""
    from fedsurv_client.folder import APPLICATION, SiteFolder
    from fedsurv_common.storage import write_atomically

    application = SiteFolder.open(directory).application
    write_atomically(directory / APPLICATION, application.to_toml())
    print(f"Send {directory / APPLICATION} to the operator, and read this out by telephone:")
    print(f"Fingerprint: {application.fingerprint}")


@app.command()
def doctor(
    endpoint: Annotated[str, typer.Option(help="The outcome to read from the cohorts.")] = "OS",
    directory: SiteDirectory = DEFAULT_DIRECTORY,
) -> None:
    """Test the data, the network and the admission, and name each fix. Exits with 1 on a failure."""
    from fedsurv_client.folder import SiteFolder
    from fedsurv_client.node.doctor import examine

    healthy = True
    for finding in examine(SiteFolder.open(directory), endpoint):
        print(printable(f"{finding.verdict:<8}{finding.subject}: {finding.text}"), flush=True)
        healthy &= finding.verdict != "FAILED"
    if not healthy:
        raise typer.Exit(1)


@app.command()
def run(as_json: JsonLog = False, directory: SiteDirectory = DEFAULT_DIRECTORY) -> None:
    """Dial the coordinator and answer approved studies, until stopped. Listens on no port."""
    from fedsurv_client.node.dialling import run_node

    run_node(*_start_service(directory, as_json))


@app.command()
def serve(
    socket: Annotated[Path, typer.Option(help="The Unix socket to make. Its group may connect.")],
    as_json: JsonLog = False,
    directory: SiteDirectory = DEFAULT_DIRECTORY,
) -> None:
    """Answer through a stock Flower SuperNode on this machine, in place of `run`."""
    from fedsurv_client.node.relay import serve_relay

    serve_relay(*_start_service(directory, as_json), socket)


def _start_service(directory: Path, as_json: bool) -> tuple["SiteFolder", Callable[[bytes], bytes]]:
    from fedsurv_client.folder import SiteFolder
    from fedsurv_client.node.notifier import start_notifier
    from fedsurv_client.privacy.gatekeeper import Gatekeeper
    from fedsurv_client.warm_up import warm_up

    run_as_service(as_json)
    folder = SiteFolder.open(directory)
    start_notifier(folder)
    warm_up()
    # Made at the first request, so that a site with a damaged ledger starts and awaits its recovery.
    gatekeeper = cache(lambda: Gatekeeper(folder))
    return folder, lambda request: gatekeeper().respond(request)


@app.command()
def status(
    as_json: AsJson = False,
    as_metrics: AsMetrics = False,
    alive: Annotated[
        bool,
        typer.Option("--alive", help="Only ask whether the site's process is at work, for a liveness probe."),
    ] = False,
    directory: SiteDirectory = DEFAULT_DIRECTORY,
) -> None:
    """Say whether a study could run here, and which ones await approval. Exits with 1 if none could."""
    if alive:
        from fedsurv_client.node import presence

        is_alive = presence.is_recent(presence.seconds_since(directory, "last-alive"))
        print("The site is running." if is_alive else "The site is not running, or is stuck.")
        raise typer.Exit(0 if is_alive else 1)

    from fedsurv_client.folder import SiteFolder
    from fedsurv_client.node.health import site_status

    show_status(site_status(SiteFolder.open(directory)), as_json, as_metrics)
