"""How well the signature ordered the patients of the cohorts that tested it."""

from collections.abc import Iterator
from dataclasses import asdict
from math import isnan, nan

import pandas as pd

from fedsurv_common.comparators import OURS
from fedsurv_server.results.cohort_tables import Row, rows_of
from fedsurv_server.results.drawing.forest import Forest, Interval
from fedsurv_server.results.evidence import Tables
from fedsurv_server.results.records import Results
from fedsurv_server.results.report.building_blocks import Figure, Section
from fedsurv_server.results.report.wording import cohort_form, interval


def validation_section(results: Results, tables: Tables) -> Section | None:
    if "validation.csv" not in tables:
        return None
    cohorts = our_rows(tables["validation.csv"])
    summaries = our_summaries(tables)
    title = "How it did in cohorts that it never saw" if results.training else "How it did in each cohort"
    forest = _forest(cohorts, summaries, cohort_form(results.mode))
    return Section("validation", title, [forest], {"cohorts": cohorts, "summaries": summaries})


def our_rows(table: pd.DataFrame) -> list[Row]:
    return rows_of(table[table["method"] == OURS])


def our_summaries(tables: Tables) -> list[Row]:
    """The signature's pooled row for each role that its cohorts have, those held out in turn first."""
    if "pooled_by_role.csv" in tables:
        return our_rows(tables["pooled_by_role.csv"])
    return our_rows(tables["pooled.csv"].assign(role=tables["validation.csv"]["role"].iloc[0]))


def forest_row(label: str, row: Row, column: str, form: str = ".3f", weight: float = nan) -> Interval:
    """The row of a forest plot for a table's column and its `_low` and `_high`."""
    ends = row[f"{column}_low"], row[f"{column}_high"]
    return Interval(label, row[column], *ends, interval(row, column, form), weight)


def forest_figure(name: str, forest: Forest) -> Figure:
    data = pd.DataFrame(map(asdict, forest.rows)).drop(columns=["text", "weight"])
    return Figure(name, forest, data)


def _forest(cohorts: list[Row], summaries: list[Row], form: str) -> Figure:
    largest = max(cohort["n"] for cohort in cohorts)
    rows = []
    for summary in summaries:
        if len(summaries) > 1:
            rows.append(Interval(summary["role"].capitalize()))
        for cohort in cohorts:
            if cohort["role"] == summary["role"]:
                rows.append(forest_row(cohort["cohort"], cohort, "c_index", form, cohort["n"] / largest))
        rows += _summary_rows(summary)
    return forest_figure("forest", Forest(rows, 0.5, "Harrell's c-index, with 95% interval"))


def _summary_rows(summary: Row) -> Iterator[Interval]:
    if summary["cohorts"] > 1:
        yield forest_row("Mean, weighted by size", summary, "c_index")
        yield forest_row("Random effects", summary, "random_effects")
    low = summary["prediction_low"]
    high = summary["prediction_high"]
    if not isnan(low):
        yield Interval("Prediction for a new cohort", nan, low, high, f"{low:.3f} to {high:.3f}")
