"""`fedsurv agree`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fedsurv.cli.study_commands import Overwrite
from fedsurv.cli.terminal import warn
from fedsurv_common.escaping import printable

if TYPE_CHECKING:
    from fedsurv_common.agreement.any_lists import Agreement

app = typer.Typer()


class Form(StrEnum):
    SD = "sd"
    MAD = "mad"


@app.command()
def agree(
    lists: Annotated[Path, typer.Argument(help="A table: one list per column, under its name, best first.")],
    out: Annotated[Path, typer.Option(help="The folder for the tables and plots.")],
    items: Annotated[
        int | None, typer.Option(help="How many items were ranked, if the lists name only some.")
    ] = None,
    form: Annotated[Form, typer.Option(help="Standard or median absolute deviation of ranks.")] = Form.SD,
    epsilon: Annotated[
        float, typer.Option(help="Count an item once more than this fraction of the lists name it.")
    ] = 0.0,
    curves: Annotated[int, typer.Option(help="Sets of random lists for the band and the test.")] = 1000,
    fills: Annotated[int, typer.Option(help="Random completions of partial lists.")] = 1000,
    threshold: Annotated[
        float | None, typer.Option(help="End the depth of agreement at this value, not at the band.")
    ] = None,
    judge_from: Annotated[
        int, typer.Option(help="The first depth that counts for the test and the depth of agreement.")
    ] = 1,
    cluster_depth: Annotated[
        int | None, typer.Option(help="Cluster the lists on their items down to this depth only.")
    ] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same result.")] = 0,
    overwrite: Overwrite = False,
) -> None:
    """Measure how far down ranked lists agree."""
    from rich.console import Console

    from fedsurv import agreement

    with Console(stderr=True).status("Comparing with random lists"):
        result = agreement.agree(
            lists,
            out,
            items=items,
            form=form.value,
            epsilon=epsilon,
            curves=curves,
            fills=fills,
            threshold=threshold,
            judge_from=judge_from,
            cluster_depth=cluster_depth,
            seed=seed,
            overwrite=overwrite,
        )
    for warning in result.warnings:
        warn(warning)
    print(_summary(result))
    print(printable(f"Wrote agreement.csv, agreement.svg and more to {out}"))


def _summary(result: "Agreement") -> str:
    options = result.options
    limit = f"{options.threshold:g}" if options.threshold else "the band of random lists"
    if result.depth:
        reach = f"The curve stays under {limit} that far, and takes in {len(result.agreed_items):,} items."
    else:
        reach = f"The curve does not start under {limit}; --judge-from passes over the first depths."
    return (
        f"{len(result.lengths)} lists of {len(result.curve):,} items.\n"
        f"Depth of agreement: {result.depth:,}. {reach}\n"
        f"Against {options.curves:,} sets of random lists, p = {result.p_value:.3g}."
    )
