"""The command line. Commands import their work when they run, so that --help is quick."""

import atexit
import errno
import gc
import sys
from typing import Annotated

import typer

from fedsurv.cli import (
    agree,
    approval,
    calibrate,
    check,
    coordinator,
    demo,
    score,
    site,
    site_records,
    study_commands,
)
from fedsurv.cli.interrupts import repeating_lost_signals
from fedsurv_common.errors import FedsurvError
from fedsurv_common.escaping import printable
from fedsurv_common.version import VERSION

app = typer.Typer(
    help="Train and validate a prognostic gene signature across hospitals.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(check.app)
app.add_typer(study_commands.app)
app.add_typer(demo.app)
app.add_typer(calibrate.app)
app.add_typer(score.app)
app.add_typer(agree.app)
site.app.add_typer(approval.app)
site.app.add_typer(site_records.app)
app.add_typer(coordinator.app, name="coordinator")
app.add_typer(site.app, name="site")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"fedsurv {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    atexit.register(gc.freeze)  # Python would otherwise search all its libraries for garbage as it exits.
    try:
        with repeating_lost_signals():
            app()
    except FedsurvError as error:
        _fail(str(error))
    except ModuleNotFoundError as error:
        _fail(
            f"This command needs {error.name}, which this installation lacks. A site's bundle and image hold "
            "only what `site`, `check` and `score` need: use the coordinator's, or `pip install .`."
        )
    except MemoryError:
        _fail(
            "This machine ran out of memory. Close other programs, raise the memory limit of the container "
            "or service, or use a larger machine. Then run the same command again."
        )
    except OSError as error:
        remedy = " Free some space, and run the same command again." if error.errno == errno.ENOSPC else ""
        _fail(f"{error.filename}: {error.strerror}.{remedy}" if error.filename else f"{error}.{remedy}")


def _fail(message: str) -> None:
    print(f"Error: {printable(message)}", file=sys.stderr)
    sys.exit(2)
