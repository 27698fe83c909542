from pathlib import Path
from typing import Annotated

import typer

from fedsurv.cli.logs import JsonLog, run_as_service
from fedsurv.cli.terminal import printable
from fedsurv_common.errors import FedsurvError

app = typer.Typer(help="Take part in studies as a hospital.", no_args_is_help=True)

DEFAULT_DIRECTORY = Path("fedsurv-site")
SiteDirectory = Annotated[Path, typer.Option("--dir", envvar="FEDSURV_SITE", help="The site's folder.")]

_SILENCE_SECONDS = 60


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
    directory: SiteDirectory = DEFAULT_DIRECTORY,
) -> None:
    """Make the site's folder and keys, and its application to the coordinator."""
    from fedsurv_client.data.reading import cohort_name
    from fedsurv_client.folder import POLICY, SiteFolder, SiteSettings
    from fedsurv_client.privacy.policy import DEFAULT_POLICY_TEXT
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
    SiteFolder.create(directory, settings, inviter, SiteKeys(), DEFAULT_POLICY_TEXT)
    print(f"Made {directory}, to join {inviter.coordinator} at {inviter.address}.")
    print(f"Your rules are in {directory / POLICY}. Back the folder up, and give it to nobody.")
    apply(directory)
    print("Once you are admitted: `fedsurv site doctor`, then `fedsurv site run`.")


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
    from fedsurv_client.folder import SiteFolder
    from fedsurv_client.node.dialling import run_node
    from fedsurv_client.privacy.gatekeeper import Gatekeeper

    run_as_service(as_json)
    folder = SiteFolder.open(directory)
    run_node(folder, Gatekeeper(folder).respond)


@app.command()
def serve(
    socket: Annotated[Path, typer.Option(help="The Unix socket to make. Its group may connect.")],
    as_json: JsonLog = False,
    directory: SiteDirectory = DEFAULT_DIRECTORY,
) -> None:
    """Answer through a stock Flower SuperNode on this machine, in place of `run`."""
    from fedsurv_client.folder import SiteFolder
    from fedsurv_client.node.relay import serve_relay
    from fedsurv_client.privacy.gatekeeper import Gatekeeper

    run_as_service(as_json)
    folder = SiteFolder.open(directory)
    serve_relay(folder, Gatekeeper(folder).respond, socket)


@app.command()
def status(directory: SiteDirectory = DEFAULT_DIRECTORY) -> None:
    """Say whether `site run` is in contact and can keep its records. Exits with 1 if not."""
    from fedsurv_client.folder import SiteFolder
    from fedsurv_client.node.presence import seconds_since
    from fedsurv_common.health import storage_trouble

    folder = SiteFolder.open(directory)
    if trouble := storage_trouble(folder.path):
        print(printable(trouble))
        raise typer.Exit(1)
    silence = seconds_since(directory, "last-contact")
    if silence is None or silence > _SILENCE_SECONDS:
        print(f"{folder.name} is not connected. Start `fedsurv site run`, or try `fedsurv site doctor`.")
        raise typer.Exit(1)
    print(f"{folder.name} was in contact with {folder.coordinator} {silence:.0f} s ago.")
