"""`fedsurv check`."""

from __future__ import annotations

import dataclasses
import json
import shutil
import textwrap
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fedsurv.cli.terminal import printable

if TYPE_CHECKING:
    from fedsurv.checking import CohortCheck, JointCheck
    from fedsurv_common.plan import GeneIds

app = typer.Typer()


class Naming(StrEnum):
    SYMBOLS = "symbols"
    AS_IS = "as-is"


@app.command()
def check(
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
    from fedsurv import checking
    from fedsurv_client.data.reading.folders import description_path, write_description

    naming: GeneIds = "symbols" if gene_ids is Naming.SYMBOLS else "as-is"
    result: CohortCheck | JointCheck
    checks: tuple[CohortCheck, ...]
    if len(cohorts) == 1:
        result = checking.check(cohorts[0], endpoint=endpoint, gene_ids=naming, policy=policy)
        checks, sections = (result,), [_describe(result)]
    else:
        result = checking.check_together(cohorts, endpoint=endpoint, gene_ids=naming, policy=policy)
        checks, sections = result.cohorts, [*map(_describe, result.cohorts), _describe_together(result)]
    typer.echo(json.dumps(dataclasses.asdict(result), indent=2) if as_json else "\n\n".join(sections))
    for path, each in zip(cohorts, checks, strict=True) if write_toml else ():
        write_description(description_path(path), each.description, overwrite=overwrite)
        typer.echo(printable(f"Wrote {description_path(path)}."), err=True)


def _describe(cohort: CohortCheck) -> str:
    follow_up = "no median, as too few patients are censored"
    if cohort.median_follow_up is not None:
        follow_up = f"median {cohort.median_follow_up:,.1f} {cohort.time_unit or 'time units'}"
    return _section(
        f"{cohort.name}: {cohort.samples:,} patients, {cohort.events:,} events, {cohort.genes:,} genes",
        [
            *cohort.how_read.items(),
            ("values", cohort.value_kind),
            ("follow-up", follow_up),
            ("covariates", textwrap.shorten(", ".join(cohort.covariates), 200, placeholder=" ...") or "none"),
            *(
                [("left out", f"{n:,}: {reason}") for reason, n in cohort.left_out.items()]
                or [("left out", "nobody")]
            ),
            *(("warning", warning) for warning in cohort.warnings),
            *(
                [("policy", f"NOT MET: {shortfall}") for shortfall in cohort.shortfalls]
                or [("policy", "met")]
            ),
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
