"""A study on the terminal: its progress, its cohorts and its result."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from fedsurv.cli.terminal import warn
from fedsurv_common.escaping import printable
from fedsurv_server.results.outputs import StudyResult
from fedsurv_server.results.private.report import summary as private_summary
from fedsurv_server.results.records import CohortSummary
from fedsurv_server.results.report.added_value import absolute_risk
from fedsurv_server.results.report.opening import opening
from fedsurv_server.results.report.sections.validation_section import our_summaries
from fedsurv_server.results.report.wording import count, counted, with_interval
from fedsurv_server.study.progress import Progress


@contextmanager
def show_progress() -> Iterator[Progress]:
    """One live line on a terminal. In a log, a line whenever the activity changes."""
    console = Console(stderr=True)
    activity = ""
    with console.status("starting") as status:

        def step(line: str) -> None:
            nonlocal activity
            status.update(Text(printable(line)))
            current = line.rpartition(": ")[2]
            if not console.is_terminal and current != activity:
                console.print(Text(printable(line)), soft_wrap=True)
            activity = current

        yield Progress(step, lambda cohorts: console.print(_cohort_table(cohorts)), warn)


def show_result(result: StudyResult, out: Path) -> None:
    details = result.details
    signature = result.signature
    for warning in details.warnings:
        warn(warning)
    if (training := details.training) and signature:
        print(
            f"The signature has {counted(len(signature.genes), 'gene')}, "
            f"ranked among {len(signature.universe):,}; "
            f"{training.significant_genes:,} passed the screen at q < {details.plan.fdr:g}. Penalty "
            f"{signature.penalty:.3g}; {'converged' if training.convergence.converged else 'NOT converged'}."
        )
    if details.private:
        for sentence in private_summary(details, result.tables):
            print(printable(sentence))
    elif not result.pooled.empty:
        summaries = our_summaries(result.tables)
        for summary in summaries:
            where = "On cohorts that it never saw" if details.training else "On these cohorts"
            role = f" ({summary['role']})" if len(summaries) > 1 else ""
            c_index = with_interval(summary["c_index"], summary["c_index_low"], summary["c_index_high"])
            print(f"{where}{role}, its mean c-index is {c_index}.")
        if added := opening(details, result.tables).lead:
            print(printable(added))
        if risks := absolute_risk(details, result.tables):
            print(printable(risks))
    print(f"{details.traffic.rounds} rounds in {details.traffic.seconds:.1f} s. Open {out / 'report.html'}")


def _cohort_table(cohorts: Sequence[CohortSummary]) -> Table:
    table = Table("Cohort", "Patients", "Events", "Genes", "Shrinks universe by", "Values", box=None)
    for cohort in cohorts:
        events = count(cohort.events, cohort.events_at_least, cohort.events_estimated)
        cells = (
            cohort.name,
            count(cohort.patients),
            events,
            count(cohort.genes),
            count(cohort.genes_cost),
            cohort.value_kind,
        )
        table.add_row(*(Text(printable(cell)) for cell in cells))
    return table
