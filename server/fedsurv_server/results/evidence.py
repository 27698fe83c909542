"""Every table of a finished study. Each becomes a CSV file, and the report is written from them."""

from collections.abc import Callable, Mapping
from pathlib import PurePath

import pandas as pd

from fedsurv_server.results.clinical.clinical_tables import clinical_tables
from fedsurv_server.results.cohort_tables import adjusted_table, validation_table
from fedsurv_server.results.pooled_tables import pooled_adjusted, pooled_by_role, pooled_table
from fedsurv_server.results.records import Results
from fedsurv_server.results.survival_tables import life_tables, pooled_survival

Tables = Mapping[str, pd.DataFrame]  # By file name.


def tables(results: Results) -> Tables:
    found: dict[str, pd.DataFrame] = {}
    for build in _BUILDERS:
        found |= build(results, found)
    return found


def _genes(results: Results, _: Tables) -> Tables:
    if results.training is None:
        return {}
    found = {"genes.csv": results.training.genes.sort_values("p", kind="stable", ignore_index=True)}
    if results.training.panel is not None:
        found["panel.csv"] = results.training.panel
    return found


def _discrimination(results: Results, _: Tables) -> Tables:
    if not results.evaluations:
        return {}
    published = {PurePath(path).stem for path in results.plan.signatures}
    validation = validation_table(results)
    found = {"validation.csv": validation, "pooled.csv": pooled_table(validation, published)}
    if validation["role"].nunique() > 1:
        found["pooled_by_role.csv"] = pooled_by_role(validation, published)
    return found


def _adjustment(results: Results, earlier: Tables) -> Tables:
    if not (results.evaluations and results.plan.covariates):
        return {}
    adjusted = adjusted_table(results)
    return {
        "adjusted.csv": adjusted,
        "pooled_adjusted.csv": pooled_adjusted(adjusted, earlier["validation.csv"]),
    }


def _survival(results: Results, _: Tables) -> Tables:
    found = {"life_tables.csv": life_tables(results), "survival.csv": pooled_survival(results)}
    return {name: table for name, table in found.items() if len(table)}


def _agreement(results: Results, _: Tables) -> Tables:
    if results.agreement is None:
        return {}
    found = {"agreement.csv": results.agreement.table()}
    if cohorts := results.agreement.cohorts:
        found["agreement_by_cohort.csv"] = pd.DataFrame(cohorts.places.items(), columns=["cohort", "place"])
    return found


# Each takes the results and the tables of those before it, and gives its own tables, if there are any.
_BUILDERS: tuple[Callable[[Results, Tables], Tables], ...] = (
    _genes,
    _discrimination,
    _adjustment,
    clinical_tables,
    _survival,
    _agreement,
)
