"""`fedsurv score`."""

import warnings
from pathlib import Path
from typing import Annotated

import typer

import fedsurv
from fedsurv.cli.study import Overwrite
from fedsurv.cli.terminal import warn
from fedsurv_common.errors import FedsurvError, FedsurvWarning

app = typer.Typer()


@app.command()
def score(
    signature: Annotated[Path, typer.Argument(help="A study's signature.json.")],
    expression: Annotated[
        Path, typer.Argument(help="An expression file, a cohort's folder or a cohort.toml.")
    ],
    out: Annotated[Path, typer.Option(help="The CSV file to write.")],
    overwrite: Overwrite = False,
) -> None:
    """Score new patients. A higher score means a higher risk."""
    from fedsurv_common.spreadsheet import to_csv
    from fedsurv_common.storage import write_atomically

    if out.exists() and not (overwrite and out.is_file()):
        raise FedsurvError(f"{out} exists. Choose another file, or pass --overwrite.")
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always", FedsurvWarning)
        scores = fedsurv.score(signature, expression)
    for note in notes:
        warn(note.message)
    out.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(out, to_csv(scores))
    print(f"Wrote {out}: {scores['score'].count():,} of {len(scores):,} samples scored.")
