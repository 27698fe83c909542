"""The clinical and combined models: how they did on held-out cohorts, and their coefficients."""

import pandas as pd

from fedsurv_common.comparators import CLINICAL, COMBINED, OURS
from fedsurv_server.results.cohort_tables import Row, rows_of
from fedsurv_server.results.drawing.forest import Forest
from fedsurv_server.results.evidence import Tables
from fedsurv_server.results.records import Results
from fedsurv_server.results.report.building_blocks import Figure, Section
from fedsurv_server.results.report.sections.validation_section import forest_figure, forest_row
from fedsurv_server.results.report.wording import cohort_form


def models_section(results: Results, tables: Tables) -> Section | None:
    if not (results.clinical and results.clinical.models):
        return None
    models = results.clinical.models
    validation = tables["validation.csv"]
    by_cohort = {cohort: _by_method(rows) for cohort, rows in validation.groupby("cohort", sort=False)}
    pooled = _by_method(tables["pooled.csv"])
    coefficients = tables["coefficients.csv"]
    values = {
        "models": models,
        "variables": [variable.name for variable in models.variables],
        "by_cohort": {cohort: own for cohort, own in by_cohort.items() if COMBINED in own},
        "pooled": pooled,
        "terms": [_by_method(rows) for _, rows in coefficients.groupby(["variable", "level"], sort=False)],
        "lacking": {cohort: names for cohort, names in results.clinical.lacking.items() if names},
        "ours": OURS,
    }
    figures = [_gains(validation, pooled[COMBINED], cohort_form(results.mode))] if CLINICAL in pooled else []
    title = "The genes with the clinical variables" if models.variables else "The model"
    return Section("models", title, figures, values)


def _by_method(table: pd.DataFrame) -> dict[str, Row]:
    return {row["method"]: row for row in rows_of(table)}


def _gains(validation: pd.DataFrame, pooled: Row, form: str) -> Figure:
    cohorts = rows_of(validation.dropna(subset="gain"))
    largest = max(row["n"] for row in cohorts)
    rows = [forest_row(row["cohort"], row, "gain", f"+{form}", row["n"] / largest) for row in cohorts]
    if len(rows) > 1:
        rows.append(forest_row("Mean, weighted by size", pooled, "gain", "+.3f"))
    return forest_figure("gain", Forest(rows, 0, "C-index gained by adding the genes, with 95% interval"))
