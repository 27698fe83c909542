"""`fedsurv coordinator`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from fedsurv.cli.logs import JsonLog, run_as_service
from fedsurv.cli.status_output import AsJson, AsMetrics, show_status
from fedsurv.cli.study_commands import Existing, Overwrite, PlanFile, Without
from fedsurv_common.errors import FedsurvError

app = typer.Typer(help="Set up and run a federation's coordinator.", no_args_is_help=True)

DEFAULT_DIRECTORY = Path("fedsurv-coordinator")
Directory = Annotated[
    Path, typer.Option("--dir", envvar="FEDSURV_COORDINATOR", help="The coordinator's folder.")
]
Certificate = Annotated[
    Path | None, typer.Option(help="Your own TLS certificate, followed by its intermediates (PEM).")
]
Key = Annotated[Path | None, typer.Option(help="That certificate's private key (PEM, no password).")]


@app.command()
def init(
    name: Annotated[str, typer.Option(help="The name under which sites will know the coordinator.")],
    address: Annotated[str, typer.Option(help="The host and port that sites dial, as HOST:PORT.")],
    certificate: Certificate = None,
    key: Key = None,
    authority: Annotated[
        Path | None, typer.Option(help="The authority behind --certificate, unless it is a public one (PEM).")
    ] = None,
    directory: Directory = DEFAULT_DIRECTORY,
) -> None:
    """Make the coordinator's folder, with a certificate authority and a TLS certificate."""
    from fedsurv_server.federation.coordinator_folder import CoordinatorFolder

    if authority is not None and certificate is None:
        raise FedsurvError("--authority goes with --certificate and --key, which that authority issued.")
    trusted = None if authority is None else authority.read_bytes()
    CoordinatorFolder.create(directory, name, address, _bundle(certificate, key), trusted)
    print(f"Made {directory}. It holds private keys: back it up, and give it to nobody.")
    print("Next: `fedsurv coordinator invite`, and `fedsurv coordinator serve`.")


@app.command()
def invite(
    out: Annotated[Path, typer.Option(help="The file to write.")] = Path("invitation.toml"),
    directory: Directory = DEFAULT_DIRECTORY,
) -> None:
    """Write the invitation. It holds no secret, and is the same for every site."""
    from fedsurv_common.storage import write_atomically
    from fedsurv_server.federation.coordinator_folder import CoordinatorFolder

    invitation = CoordinatorFolder.open(directory).invitation
    if out.exists() and out.read_bytes() != invitation.to_toml().encode():
        raise FedsurvError(f"{out} exists. Remove it, or choose another file with --out.")
    write_atomically(out, invitation.to_toml())
    print(f"Wrote {out}. Send it to each site, which answers with its application.toml.")


@app.command()
def admit(
    application: Annotated[Path, typer.Argument(help="The application.toml that a site sent.")],
    fingerprint: Annotated[
        str,
        typer.Option(
            prompt="Fingerprint, as the site's staff read it out",
            help="What `fedsurv site init` printed. Get it by another way than the file came.",
        ),
    ],
    directory: Directory = DEFAULT_DIRECTORY,
) -> None:
    """Admit a site, if its fingerprint matches."""
    from fedsurv_common.enrolment import Application
    from fedsurv_common.identity import matches_fingerprint
    from fedsurv_server.federation.coordinator_folder import CoordinatorFolder

    folder = CoordinatorFolder.open(directory)
    applicant = Application.load(application)
    if not matches_fingerprint(fingerprint, applicant.fingerprint):
        raise FedsurvError(
            f"That is not the fingerprint of {application}, so nobody was admitted. Compare it again. If it "
            "still differs, the file was changed on its way: ask the site for a new copy."
        )
    folder.admit(applicant)
    print(f"Admitted {applicant.card.name}, with {', '.join(applicant.card.cohorts)}.")


@app.command()
def remove(
    name: Annotated[str, typer.Argument(help="The site's name.")], directory: Directory = DEFAULT_DIRECTORY
) -> None:
    """Refuse a site from now on. A study that needs it stops."""
    from fedsurv_server.federation.coordinator_folder import CoordinatorFolder

    CoordinatorFolder.open(directory).remove(name)
    print(f"Removed {name}.")


@app.command()
def renew(certificate: Certificate = None, key: Key = None, directory: Directory = DEFAULT_DIRECTORY) -> None:
    """Replace the TLS certificate. A running coordinator takes it up, and sites change nothing."""
    from fedsurv_server.federation.certificates import expiry
    from fedsurv_server.federation.coordinator_folder import CERTIFICATE, CoordinatorFolder

    CoordinatorFolder.open(directory).renew(_bundle(certificate, key))
    print(f"The new certificate is valid until {expiry((directory / CERTIFICATE).read_bytes()):%Y-%m-%d}.")


@app.command()
def serve(
    listen: Annotated[
        str | None,
        typer.Option(
            envvar="FEDSURV_LISTEN", help="HOST:PORT to listen on.", show_default="the port that sites dial"
        ),
    ] = None,
    keep_days: Annotated[
        float, typer.Option(min=0, help="Remove an unfinished study's checkpoint after this many idle days.")
    ] = 90,
    as_json: JsonLog = False,
    directory: Directory = DEFAULT_DIRECTORY,
) -> None:
    """Run the coordinator, which sites dial and studies use, until it is stopped."""
    from fedsurv_server.federation import service
    from fedsurv_server.federation.coordinator_folder import CoordinatorFolder

    run_as_service(as_json)
    folder = CoordinatorFolder.open(directory)
    with folder.claim(), service.open_port(folder, listen) as port:
        service.serve(folder, port, keep_days)


@app.command()
def status(
    as_json: AsJson = False, as_metrics: AsMetrics = False, directory: Directory = DEFAULT_DIRECTORY
) -> None:
    """Show the sites, and each study's progress or end. Exits with 1 if no study could run."""
    from fedsurv_server.federation.coordinator_folder import CoordinatorFolder
    from fedsurv_server.federation.status import CoordinatorStatus

    show_status(CoordinatorStatus.of(CoordinatorFolder.open(directory)), as_json, as_metrics)


@app.command()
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
    directory: Directory = DEFAULT_DIRECTORY,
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


def _bundle(certificate: Path | None, key: Path | None) -> bytes | None:
    if certificate is None and key is None:
        return None
    if certificate is None or key is None:
        raise FedsurvError("Give both --certificate and --key, or neither.")
    return key.read_bytes() + b"\n" + certificate.read_bytes()
