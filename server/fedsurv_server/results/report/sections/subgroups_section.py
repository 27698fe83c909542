"""The gene score within the plan's subgroups."""

from fedsurv_server.results.clinical.subgroups import WITHIN
from fedsurv_server.results.clinical.table_one import OVERALL
from fedsurv_server.results.cohort_tables import Row, rows_of
from fedsurv_server.results.drawing.forest import Forest, Interval
from fedsurv_server.results.evidence import Tables
from fedsurv_server.results.records import Results
from fedsurv_server.results.report.building_blocks import Section
from fedsurv_server.results.report.sections.validation_section import forest_figure, forest_row, our_rows


def subgroups_section(results: Results, tables: Tables) -> Section | None:
    if "subgroups.csv" not in tables:
        return None
    table = tables["subgroups.csv"]
    pooled = table[table["cohort"] == OVERALL]
    everyone = our_rows(tables["pooled.csv"])[0]
    rows = [forest_row("All patients", everyone, "c_index")]
    for variable, own in pooled.groupby("variable", sort=False):
        rows.append(Interval(str(variable)))
        for row in rows_of(own):
            if row["level"] == WITHIN:
                rows.append(forest_row("Within these", row, "c_index"))
            else:
                rows.append(forest_row(row["level"], row, "c_index", weight=row["n"] / pooled["n"].max()))
    figure = forest_figure(
        "subgroup-c-indices", Forest(rows, 0.5, "The gene score's c-index, with 95% interval")
    )
    values = {
        "rows": rows_of(pooled),
        "within": WITHIN,
        "everyone": everyone,
        "summaries": within_rows(tables),
    }
    return Section("subgroups", "Within subgroups", [figure], values)


def within_rows(tables: Tables) -> list[Row]:
    """For each of the plan's subgroups, the row that pools its levels."""
    table = tables.get("subgroups.csv")
    return [] if table is None else rows_of(table[table["level"] == WITHIN])
