"""`fedsurv score`."""

import gc
from pathlib import Path
from typing import Annotated

import typer

import fedsurv
from fedsurv.cli.study_commands import Overwrite
from fedsurv.cli.terminal import printing_warnings

app = typer.Typer()

Scale = Annotated[str | None, typer.Option(help='State "ct" for qPCR\'s Ct values, where lower means more.')]


@app.command()
def score(
    context: typer.Context,
    signature: Annotated[Path, typer.Argument(help="A study's signature.json or model.json.")],
    expression: Annotated[
        Path, typer.Argument(help="An expression file, a cohort's folder or a cohort.toml.")
    ],
    out: Annotated[Path, typer.Option(help="The CSV file to write.")],
    reference: Annotated[
        Path | None, typer.Option(help="From `fedsurv calibrate`. It adds percentiles and a model's risks.")
    ] = None,
    clinical: Annotated[
        Path | None, typer.Option(help="A table of the patients' clinical variables, by sample.")
    ] = None,
    scale: Scale = None,
    overwrite: Overwrite = False,
) -> None:
    """Score new patients. A higher score means a higher risk. A sample that cannot be right gets none."""
    # Loading the libraries is most of the work, and makes many objects but no garbage.
    gc.disable()
    context.call_on_close(gc.enable)
    from fedsurv.cli.risk_display import one_patient
    from fedsurv.models import as_model
    from fedsurv_common.spreadsheet import to_csv
    from fedsurv_common.storage import require_free_file, write_atomically

    require_free_file(out, overwrite)
    stated = {"scale": scale} if scale else {}
    gene_score, model = as_model(signature, prefers_model=reference is not None or clinical is not None)
    with printing_warnings():
        scores = fedsurv.score(
            model or gene_score, expression, reference=reference, clinical=clinical, **stated
        )
    out.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(out, to_csv(scores), private=True)
    print(f"Wrote {out}: {scores['score'].count():,} of {len(scores):,} samples scored.")
    if model and "risk" in scores and len(scores) == 1 and scores["risk"].notna().all():
        print(one_patient(scores, model))
