"""Fills the page's template."""

from typing import Any

import jinja2
import pandas as pd

from fedsurv_common.spreadsheet import to_csv
from fedsurv_common.study import Folds
from fedsurv_common.version import VERSION
from fedsurv_server.results import evidence
from fedsurv_server.results.records import Results
from fedsurv_server.results.report import wording
from fedsurv_server.results.report.agreement_section import agreement_section
from fedsurv_server.results.report.answer import answer
from fedsurv_server.results.report.figures import Figure, training_figures, validation_figures

# The report gets passed around, and the z-scores of all genes would give away too much of the patients.
_TOP_GENES = 20


def render(results: Results) -> dict[str, str]:
    """The contents of report.html and of each file in figures/, by relative path."""
    tables = evidence.tables(results)
    figures: list[Figure] = []
    if tables:
        figures += validation_figures(results, tables["validation.csv"], tables["pooled.csv"])
    if results.training is not None:
        figures += training_figures(results.training, len(results.weights))
    templates, agreement = _templates(), None
    if results.agreement is not None:
        agreement = agreement_section(results.agreement, templates)
        figures += agreement.figures

    rows = {name.removesuffix(".csv"): table.to_dict("records") for name, table in tables.items()}
    page = templates.get_template("report.html")
    files = {
        "report.html": page.render(
            results=results,
            plan=results.plan,
            training=results.training,
            folds=Folds(results.training_cohorts),
            answer=answer(results, tables),
            validation=rows.get("validation", []),
            pooled=rows.get("pooled", []),
            adjusted=rows.get("adjusted", []),
            pooled_adjustment=evidence.pooled_adjustment(results) if "adjusted" in rows else None,
            agreement=agreement,
            top_genes=_top_genes(results),
            figures={figure.name: figure for figure in figures},
            cohort_form=wording.cohort_form(results.mode),
            version=VERSION,
        )
    }
    for figure in figures:
        files[f"figures/{figure.name}.svg"] = figure.svg
        files[f"figures/{figure.name}.csv"] = to_csv(figure.data)
    return files


def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    for write in (
        wording.count,
        wording.counted,
        wording.listed,
        wording.method_name,
        wording.method_phrases,
        wording.number,
        wording.p_value,
        wording.share,
    ):
        templates.filters[write.__name__] = write
    templates.filters["interval"] = lambda row, column, form=".3f": wording.with_interval(
        row[column], row[f"{column}_low"], row[f"{column}_high"], form
    )
    templates.tests["known"] = pd.notna
    return templates


def _top_genes(results: Results) -> list[dict[Any, Any]]:
    genes = pd.DataFrame({"gene": list(results.weights), "weight": list(results.weights.values())})
    top = genes.loc[genes["weight"].abs().astype(float).nlargest(_TOP_GENES).index]
    if results.training is not None:
        top = top.merge(results.training.genes[["gene", "meta_z", "q"]], on="gene")
    return top[top["weight"] != 0].to_dict("records")
