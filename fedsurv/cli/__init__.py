"""The command line. Commands import their work when they run, so that --help is quick."""

import sys

import typer

from fedsurv.cli import agree, check, coordinator, site
from fedsurv_common.errors import FedsurvError

app = typer.Typer(
    help="Train and validate a prognostic gene signature across hospitals.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(check.app)
app.add_typer(agree.app)
app.add_typer(coordinator.app, name="coordinator")
app.add_typer(site.app, name="site")


def main() -> None:
    try:
        app()
    except (FedsurvError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
