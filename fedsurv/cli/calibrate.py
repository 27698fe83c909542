"""`fedsurv calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

import fedsurv
from fedsurv.cli.score import Scale
from fedsurv.cli.study_commands import Overwrite
from fedsurv.cli.terminal import printing_warnings

app = typer.Typer()


@app.command()
def calibrate(
    model: Annotated[Path, typer.Argument(help="A study's model.json, or its signature.json.")],
    cohort: Annotated[
        Path,
        typer.Argument(help="The laboratory's own profiles: a file, a cohort's folder or a cohort.toml."),
    ],
    out: Annotated[Path, typer.Option(help="The file to write.")] = Path("reference.json"),
    clinical: Annotated[
        Path | None, typer.Option(help="A table of the patients' variables and any outcomes, by sample.")
    ] = None,
    scale: Scale = None,
    overwrite: Overwrite = False,
) -> None:
    """Make a laboratory's reference, which `score` needs for a patient's risk. It needs no outcomes."""
    from fedsurv_common.storage import require_free_file, write_atomically

    require_free_file(out, overwrite)
    stated = {"scale": scale} if scale else {}
    with printing_warnings():
        reference = fedsurv.calibrate(model, cohort, clinical=clinical, **stated)
    out.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(out, reference.to_json(), private=True)
    baseline = ", with their own baseline" if reference.baseline else ""
    print(f"Wrote {out}: {len(reference.scores):,} patients' scores{baseline}. Keep it in the laboratory.")
