from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(help="Take part in studies as a hospital.", no_args_is_help=True)

DEFAULT_DIRECTORY = Path("fedsurv-site")
SiteDirectory = Annotated[Path, typer.Option("--dir", envvar="FEDSURV_SITE", help="The site's folder.")]
