"""`fedsurv train`, `validate` and `simulate`."""

from pathlib import Path
from typing import Annotated

import typer

import fedsurv

app = typer.Typer()

Cohorts = Annotated[
    list[Path] | None,
    typer.Argument(metavar="COHORT...", help="Each cohort's folder or cohort.toml.", show_default=False),
]
Out = Annotated[Path, typer.Option(help="The folder for the result.")]
PlanFile = Annotated[Path | None, typer.Option(help="The plan, in TOML. Every key has a default.")]
Existing = Annotated[
    Path | None,
    typer.Option(help="Test this signature.json, model.json or published table, and train no signature."),
]
Rehearse = Annotated[bool, typer.Option("--rehearse", help="Run each cohort as a real site on this machine.")]
PolicyFile = Annotated[Path | None, typer.Option(help="The policy of the sites in a rehearsal.")]
Federation = Annotated[Path | None, typer.Option(help="Run across the sites of this coordinator's folder.")]
Without = Annotated[
    list[str] | None,
    typer.Option(metavar="SITE", help="Leave out a site that is lost. The others must approve anew."),
]
Patience = Annotated[float, typer.Option(min=0, help="Seconds to wait for a site, or for its approval.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an earlier result.")]


@app.command()
def train(
    out: Out,
    cohorts: Cohorts = None,
    plan: PlanFile = None,
    rehearse: Rehearse = False,
    policy: PolicyFile = None,
    federation: Federation = None,
    without: Without = None,
    patience: Patience = 3600,
    overwrite: Overwrite = False,
) -> None:
    """Train one signature on all cohorts."""
    from fedsurv.cli.display import show_progress, show_result

    with show_progress() as progress:
        result = fedsurv.train(
            cohorts or (), out, plan=plan, rehearse=rehearse, policy=policy, federation=federation,
            patience=patience, overwrite=overwrite, progress=progress,
            without=without or (),
        )  # fmt: skip
    show_result(result, out)


@app.command()
def validate(
    out: Out,
    cohorts: Cohorts = None,
    plan: PlanFile = None,
    signature: Existing = None,
    rehearse: Rehearse = False,
    policy: PolicyFile = None,
    federation: Federation = None,
    without: Without = None,
    patience: Patience = 3600,
    overwrite: Overwrite = False,
) -> None:
    """Train a signature, and test it and its comparators on each cohort held out in turn."""
    from fedsurv.cli.display import show_progress, show_result

    with show_progress() as progress:
        result = fedsurv.validate(
            cohorts or (), out, plan=plan, signature=signature, rehearse=rehearse, policy=policy,
            federation=federation, patience=patience, overwrite=overwrite, progress=progress,
            without=without or (),
        )  # fmt: skip
    show_result(result, out)


@app.command()
def simulate(
    out: Annotated[Path, typer.Option(help="The folder for the cohorts' folders.")],
    sites: int = 4,
    patients: Annotated[int, typer.Option(help="At each site.")] = 150,
    genes: int = 2000,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    clinical: Annotated[
        bool, typer.Option("--clinical", help="Add a stage, deaths from other causes and longer follow-up.")
    ] = False,
) -> None:
    """Write simulated cohorts, to try fedsurv on."""
    for folder in fedsurv.simulate(sites, patients, genes, clinical=clinical, seed=seed).write(out):
        print(f"Wrote {folder}")
