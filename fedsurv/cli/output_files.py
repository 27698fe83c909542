"""For the commands whose --out is a single file."""

from pathlib import Path
from typing import Annotated

import typer

Page = Annotated[Path | None, typer.Option(help="Also write this HTML page, to read, print and file.")]


def prepare_output_file(out: Path, overwrite: bool) -> None:
    """Make the file's folder, unless the file is there already and must not be replaced."""
    from fedsurv_common.storage import require_free_file

    require_free_file(out, overwrite)
    out.parent.mkdir(parents=True, exist_ok=True)


def write_page(out: Path, page: str, overwrite: bool) -> None:
    from fedsurv_common.storage import write_atomically

    prepare_output_file(out, overwrite)
    write_atomically(out, page, private=True)
    print(f"Wrote {out}.")
