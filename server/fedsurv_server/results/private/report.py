"""The report of a private study. Its text is in report/templates/private.html."""

from collections.abc import Iterator
from math import isnan

import pandas as pd

from fedsurv_common.comparators import OURS
from fedsurv_common.differential.accounting import DELTA
from fedsurv_common.differential.schedule import GRADIENT_STEPS
from fedsurv_common.version import VERSION
from fedsurv_server.results.drawing import draw
from fedsurv_server.results.drawing.colours import SERIES
from fedsurv_server.results.drawing.forest import Forest, Interval
from fedsurv_server.results.drawing.plots import Band, Line, Plot, Plots
from fedsurv_server.results.evidence import Tables
from fedsurv_server.results.records import Results
from fedsurv_server.results.report.building_blocks import Figure, Numbering
from fedsurv_server.results.report.page import figure_files, template_environment
from fedsurv_server.results.report.wording import counted, with_interval


def render_private(results: Results, tables: Tables) -> dict[str, bytes | str]:
    figures = list(_figures(tables))
    drawings = {figure.name: draw(figure.chart) for figure in figures}
    templates = template_environment()
    templates.globals.update(results=results, plan=results.plan, drawings=drawings, numbering=Numbering())
    page = templates.get_template("private.html").render(
        private=results.private,
        rows={name: table.to_dict("records") for name, table in tables.items() if name != "genes.csv"},
        summary=list(summary(results, tables)),
        delta=DELTA,
        gradient_steps=GRADIENT_STEPS,
        version=VERSION,
    )
    return {"report.html": page} | figure_files(figures, drawings)


def summary(results: Results, tables: Tables) -> Iterator[str]:
    """For the terminal and the top of the report. The first sentence is the headline."""
    private = results.private
    assert private is not None
    if "pooled.csv" in tables:
        ours = tables["pooled.csv"].set_index("method").to_dict("index")[OURS]
        where = "On cohorts that did not train it" if private.forecast else "On these cohorts"
        if isnan(ours["c_index"]):
            yield "At this ε, there are too few patients to measure the signature's c-index."
        else:
            c_index = with_interval(ours["c_index"], ours["c_index_low"], ours["c_index_high"])
            yield f"{where}, the signature's c-index is {c_index}."
    else:
        yield f"A signature of {counted(len(results.weights), 'gene')} was trained. It is not yet validated."
    yield f"For each patient, at δ = {DELTA:g}, {private.loss}."
    if private.forecast:
        if not private.forecast.is_too_small:  # Otherwise it is a warning.
            yield private.forecast.sentence
        yield "No gene is listed as found: under this noise, a single gene's z-score or weight may be chance."


def _figures(tables: Tables) -> Iterator[Figure]:
    if "validation.csv" not in tables:
        return
    ours = pd.concat([tables["validation.csv"], tables["pooled.csv"]])
    ours = ours[(ours["method"] == OURS) & ours["c_index"].notna()]
    if len(ours):
        rows = [
            Interval(
                "All cohorts" if pd.isna(row["cohort"]) else row["cohort"],
                row["c_index"],
                row["c_index_low"],
                row["c_index_high"],
                with_interval(row["c_index"], row["c_index_low"], row["c_index_high"], ".2f"),
                float("nan") if pd.isna(row["cohort"]) else row["n"] / ours["n"].max(),
            )
            for row in ours.to_dict("records")
        ]
        yield Figure("c-index", Forest(rows, 0.5, "C-index"), ours)
    if len(survival := tables["survival.csv"]):
        yield Figure("survival", Plots([_curves(survival)], "Survival by risk group"), survival)


def _curves(survival: pd.DataFrame) -> Plot:
    lines = []
    bands = []
    for group in survival["group"].unique():
        rows = survival[survival["group"] == group]
        years = [0.0, *rows["years"]]
        colour = SERIES[group - 1]
        lines.append(Line(years, [1.0, *rows["survival"]], f"Group {group}", colour, dots=True))
        bands.append(Band(years, [1.0, *rows["survival_low"]], [1.0, *rows["survival_high"]], colour=colour))
    return Plot(lines, "Years", "Share without the event", bands, y_range=(0, 1))
