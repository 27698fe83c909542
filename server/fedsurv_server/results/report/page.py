"""Puts the report's sections in order, draws their figures and fills the templates."""

from collections.abc import Callable, Iterable, Mapping

import jinja2
import pandas as pd

from fedsurv_common.spreadsheet import to_csv
from fedsurv_common.version import VERSION
from fedsurv_server.results.cohort_tables import rows_of
from fedsurv_server.results.drawing import Drawing, draw
from fedsurv_server.results.evidence import Tables
from fedsurv_server.results.records import Results
from fedsurv_server.results.report import wording
from fedsurv_server.results.report.building_blocks import Figure, Numbering, Section
from fedsurv_server.results.report.opening import opening
from fedsurv_server.results.report.sections.agreement_section import agreement_section
from fedsurv_server.results.report.sections.checklist_section import checklist, checklist_section
from fedsurv_server.results.report.sections.comparators_section import comparators_section
from fedsurv_server.results.report.sections.covariates_section import covariates_section
from fedsurv_server.results.report.sections.models_section import models_section
from fedsurv_server.results.report.sections.patients_section import patients_section
from fedsurv_server.results.report.sections.risk_groups_section import risk_groups_section
from fedsurv_server.results.report.sections.risk_section import risk_section
from fedsurv_server.results.report.sections.signature_sections import genes_section, training_section
from fedsurv_server.results.report.sections.subgroups_section import subgroups_section
from fedsurv_server.results.report.sections.validation_section import validation_section

# In the page's order. Each gives None where the results hold nothing for it.
_SECTIONS: tuple[Callable[[Results, Tables], Section | None], ...] = (
    lambda *_: Section("cohorts", "Cohorts and genes"),
    patients_section,
    validation_section,
    risk_groups_section,
    models_section,
    covariates_section,
    risk_section,
    subgroups_section,
    comparators_section,
    genes_section,
    training_section,
    agreement_section,
    lambda *_: Section("traffic", "What left the sites"),
    lambda *_: Section("manuscript", "Methods, for a manuscript"),
    checklist_section,
)


def render(results: Results, tables: Tables) -> dict[str, bytes | str]:
    """The contents of report.html, checklist.csv and each file in figures/, by relative path."""
    sections = [section for build in _SECTIONS if (section := build(results, tables))]
    figures = [figure for section in sections for figure in section.figures]
    drawings = {figure.name: draw(figure.chart) for figure in figures}
    items = checklist(sections)
    templates = template_environment()
    templates.globals.update(
        results=results,
        plan=results.plan,
        training=results.training,
        tables=tables,
        sections=sections,
        drawings=drawings,
        checklist=items,
        numbering=Numbering(),
        cohort_form=wording.cohort_form(results.mode),
        version=VERSION,
    )
    page = templates.get_template("report.html").render(opening=opening(results, tables))
    files: dict[str, bytes | str] = {"report.html": page}
    if not items.empty:
        files["checklist.csv"] = to_csv(items)
    return files | figure_files(figures, drawings)


def figure_files(figures: Iterable[Figure], drawings: Mapping[str, Drawing]) -> dict[str, bytes | str]:
    files: dict[str, bytes | str] = {}
    for figure in figures:
        files[f"figures/{figure.name}.svg"] = drawings[figure.name].svg
        files[f"figures/{figure.name}.pdf"] = drawings[figure.name].pdf
        files[f"figures/{figure.name}.csv"] = to_csv(figure.data)
    return files


def template_environment() -> jinja2.Environment:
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
        wording.duration,
        wording.interval,
        wording.listed,
        wording.method_name,
        wording.method_phrases,
        wording.number,
        wording.p_value,
        wording.share,
    ):
        templates.filters[write.__name__] = write
    templates.filters["rows"] = rows_of
    templates.tests["known"] = pd.notna
    return templates
