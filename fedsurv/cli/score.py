"""`fedsurv score`."""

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
    from fedsurv_common.spreadsheet import to_csv
    from fedsurv_common.storage import require_free_file, write_atomically

    require_free_file(out, overwrite)
    stated = {"scale": scale} if scale else {}
    with printing_warnings():
        scores = fedsurv.score(signature, expression, reference=reference, clinical=clinical, **stated)
    out.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(out, to_csv(scores), private=True)
    print(f"Wrote {out}: {scores['score'].count():,} of {len(scores):,} samples scored.")
    if "risk" in scores and len(scores) == 1 and scores["risk"].notna().all():
        from fedsurv.cli.risk_display import one_patient

        print(one_patient(scores, signature))
