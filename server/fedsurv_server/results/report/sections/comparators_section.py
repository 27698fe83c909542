"""The signature beside other scores, on the same patients."""

import pandas as pd

from fedsurv_common.comparators import RANDOM, SIZE_LIMIT_PREFIX, comparator_of
from fedsurv_server.results.clinical.clinical_tables import without_models
from fedsurv_server.results.cohort_tables import Row, rows_of
from fedsurv_server.results.drawing.forest import Forest
from fedsurv_server.results.drawing.heat_map import HeatMap
from fedsurv_server.results.evidence import Tables
from fedsurv_server.results.records import Results
from fedsurv_server.results.report.building_blocks import Figure, Section
from fedsurv_server.results.report.sections.validation_section import forest_figure, forest_row
from fedsurv_server.results.report.wording import method_name, method_phrases


def comparators_section(results: Results, tables: Tables) -> Section | None:
    methods = rows_of(without_models(tables["pooled.csv"], results)) if "pooled.csv" in tables else []
    others = methods[1:]
    if not others:
        return None
    rows = [forest_row(method_name(row["method"]), row, "difference", "+.3f", 0.3) for row in others]
    differences = Forest(rows, 0, "This signature's c-index minus the other's, with 95% interval")
    figures = [
        forest_figure("differences", differences),
        _heat_map(without_models(tables["validation.csv"], results)),
    ]
    values = {"definitions": _definitions(results, others), "methods": methods}
    return Section("comparators", "Against other methods", figures, values)


def _heat_map(validation: pd.DataFrame) -> Figure:
    table = validation.pivot(index="method", columns="cohort", values="c_index")
    table = table.reindex(index=validation["method"].unique(), columns=validation["cohort"].unique())
    chart = HeatMap(table.rename(index=method_name), 0.5, 0.35, "C-index of each method in each cohort")
    return Figure("methods", chart, validation[["method", "cohort", "c_index"]])


def _definitions(results: Results, others: list[Row]) -> dict[str, str]:
    """What each method is, by its label. A family has one entry, under its first and last labels."""
    definitions = {}
    for methods in method_phrases(row["method"] for row in others).values():
        labels = list(map(method_name, methods))
        term = labels[0] if len(labels) == 1 else f"{labels[0]} to {labels[-1]}"
        definitions[term] = _definition(methods[0], results)
    return definitions


def _definition(method: str, results: Results) -> str:
    if method.startswith(SIZE_LIMIT_PREFIX):
        return "The signature's own method, under another limit on the number of genes"
    if (comparator := comparator_of(method)) is None:
        return _published_definition(method, results)
    if comparator is not RANDOM:
        return comparator.definition
    source = (
        "that it had in the training cohorts"
        if results.training
        else "in which it goes with this signature's score in the cohort's other patients"
    )
    return (
        f"{comparator.definition}. Each gene takes the direction {source}, so this is a real rival: it asks "
        "whether the choice of genes matters"
    )


def _published_definition(method: str, results: Results) -> str:
    performances = (each for evaluation in results.evaluations.values() for each in evaluation.performances)
    tests = [each for each in performances if each.method == method]
    definition = f"A published signature of {tests[0].genes:,} genes, applied to log values without refitting"
    fewest = min(test.genes_found for test in tests)
    if fewest == tests[0].genes:
        return definition
    return f"{definition}. Genes that a cohort lacked were left out there, which at worst left {fewest:,}"
