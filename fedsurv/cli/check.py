"""`fedsurv check`."""

from __future__ import annotations

import dataclasses
import gc
import json
import shutil
import sys
import textwrap
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from fedsurv_common.escaping import printable

if TYPE_CHECKING:
    from fedsurv.checking import CohortCheck, JointCheck
    from fedsurv_common.plan import GeneIds

app = typer.Typer()


class Naming(StrEnum):
    SYMBOLS = "symbols"
    AS_IS = "as-is"


@app.command()
def check(
    context: typer.Context,
    cohorts: Annotated[list[Path], typer.Argument(metavar="COHORT...", help="A folder, or a cohort.toml.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    endpoint: Annotated[str, typer.Option(help="The plan's endpoint: OS, DSS, RFS and so on.")] = "OS",
    gene_ids: Annotated[Naming, typer.Option(help="The plan's gene_ids.")] = Naming.SYMBOLS,
    policy: Annotated[Path | None, typer.Option(help="The site's policy, if not the default.")] = None,
    write_toml: Annotated[
        bool, typer.Option("--write-toml", help="Save all that was inferred as cohort.toml.")
    ] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an existing cohort.toml.")] = False,
) -> None:
    """Show what a cohort would bring to a study, and what is left out and why. Works offline."""
    # Loading the libraries is most of this command's time, and collecting garbage only slows that.
    gc.disable()
    context.call_on_close(gc.enable)
    from fedsurv.cli.interview import ask_and_save
    from fedsurv_client.data.reading.folders import description_path, write_description
    from fedsurv_client.data.reading.questions import Question

    naming: GeneIds = "symbols" if gene_ids is Naming.SYMBOLS else "as-is"
    settled = []
    try:
        result, checks = _check(cohorts, endpoint, naming, policy)
    except Question:
        if as_json or not (sys.stdin.isatty() and sys.stderr.isatty()):
            raise
        settled = [path for path in cohorts if ask_and_save(path, endpoint, naming)]
        result, checks = _check(cohorts, endpoint, naming, policy)

    if as_json:
        typer.echo(json.dumps(dataclasses.asdict(result), indent=2))
    else:
        together = [] if len(checks) == 1 else [_describe_together(cast("JointCheck", result))]
        typer.echo("\n\n".join([*map(_describe, checks), *together]))
    if write_toml:
        for path, each in zip(cohorts, checks, strict=True):
            write_description(
                description_path(path), each.description, overwrite=overwrite or path in settled
            )
            typer.echo(printable(f"Wrote {description_path(path)}."), err=True)


def _check(
    cohorts: list[Path], endpoint: str, gene_ids: GeneIds, policy: Path | None
) -> tuple[CohortCheck | JointCheck, tuple[CohortCheck, ...]]:
    """The result, and each cohort's part of it."""
    from fedsurv import checking

    if len(cohorts) == 1:
        single = checking.check(cohorts[0], endpoint=endpoint, gene_ids=gene_ids, policy=policy)
        return single, (single,)
    joint = checking.check_together(cohorts, endpoint=endpoint, gene_ids=gene_ids, policy=policy)
    return joint, joint.cohorts


def _describe(cohort: CohortCheck) -> str:
    from fedsurv_client.data.summary import describe_follow_up, describe_left_out

    verdicts = [f"NOT MET: {shortfall}" for shortfall in cohort.shortfalls] or ["met"]
    return _section(
        f"{cohort.name}: {cohort.samples:,} patients, {cohort.events:,} events, {cohort.genes:,} genes",
        [
            *cohort.how_read.items(),
            ("values", cohort.value_kind),
            ("follow-up", describe_follow_up(cohort.median_follow_up, cohort.time_unit)),
            ("covariates", textwrap.shorten(", ".join(cohort.covariates), 200, placeholder=" ...") or "none"),
            *(("note", note) for note in cohort.notes),
            ("left out", describe_left_out(cohort.left_out)),
            *(("warning", warning) for warning in cohort.warnings),
            *(("policy", verdict) for verdict in verdicts),
        ],
    )


def _describe_together(joint: JointCheck) -> str:
    told = sum(len(cohort.warnings) for cohort in joint.cohorts)
    return _section(
        f"Together: {joint.samples:,} patients, {joint.events:,} events, {joint.genes:,} common genes",
        [("warning", warning) for warning in joint.warnings[told:]],
    )


def _section(title: str, rows: list[tuple[str, str]]) -> str:
    wrapper = textwrap.TextWrapper(
        max(shutil.get_terminal_size((110, 24)).columns, 60),
        subsequent_indent=" " * 14,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return "\n".join(
        [printable(title), *(wrapper.fill(f"  {topic:<12}{printable(text)}") for topic, text in rows)]
    )
