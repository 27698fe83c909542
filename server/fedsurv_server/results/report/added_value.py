"""The first screen's answers: do the genes add to what a clinician knows, and are the risks right?"""

from dataclasses import dataclass
from math import isnan, nan

from fedsurv_common.comparators import CLINICAL, COMBINED
from fedsurv_common.risk.horizon import duration
from fedsurv_server.results.clinical.calibration_tables import TRANSPORTED
from fedsurv_server.results.cohort_tables import Row, rows_of
from fedsurv_server.results.evidence import Tables
from fedsurv_server.results.records import Results
from fedsurv_server.results.report.sections.covariates_section import covariates_used
from fedsurv_server.results.report.sections.subgroups_section import within_rows
from fedsurv_server.results.report.sections.validation_section import our_rows
from fedsurv_server.results.report.wording import KeyNumber, counted, interval, listed, number

_UNTESTED = "Whether it adds anything to clinical variables, such as age or stage, was not tested"


@dataclass(frozen=True)
class AddedValue:
    paragraph: str
    headline: str = ""  # A short sentence that follows the report's headline.
    numbers: tuple[KeyNumber, ...] = ()


def added_value(results: Results, tables: Tables, role: str) -> AddedValue:
    """In the cohorts of this role, which are those of the headline."""
    pooled = rows_of(tables.get("pooled_by_role.csv", tables["pooled.csv"]))
    by_method = {row["method"]: row for row in pooled if row.get("role", role) == role}
    models = results.clinical.models if results.clinical else None
    if models and models.variables and not isnan(by_method.get(COMBINED, {}).get("gain", nan)):
        return _held_out_gain(
            results, by_method[CLINICAL], by_method[COMBINED], [each.name for each in models.variables]
        )
    return _adjusted_hazard_ratio(results, tables, role)


def absolute_risk(results: Results, tables: Tables) -> str:
    """Whether the transported risks were right, or nothing if none was tested."""
    if "calibration.csv" not in tables:
        return ""
    rows = [row for row in rows_of(tables["calibration.csv"]) if row["method"] == COMBINED]
    *cohorts, overall = (row for row in rows if row["baseline"] == TRANSPORTED)
    plan = results.plan
    sentences = [
        f"In {_tested_in(len(cohorts), results)}, the model predicted that "
        f"{overall['expected']:.0%} of patients would have the event within "
        f"{duration(plan.horizon, plan.time_unit)}, and {overall['observed']:.0%} did."
    ]
    errors = [row["observed"] - row["expected"] for row in cohorts]
    if min(errors) < 0 < max(errors):
        sentences.append("Errors in opposite directions cancel in that total.")
    if len(cohorts) > 1:
        worst = max(cohorts, key=lambda row: abs(row["observed"] - row["expected"]))
        risks = f"{worst['expected']:.0%} predicted against {worst['observed']:.0%} observed"
        sentences.append(f"It was furthest off in {worst['cohort']}, with {risks}.")
    return " ".join(sentences)


def within_subgroups(tables: Tables) -> str:
    parts = [f"{interval(row, 'c_index')} by {row['variable']}" for row in within_rows(tables)]
    if not parts:
        return ""
    everyone = number(our_rows(tables["pooled.csv"])[0]["c_index"])
    return (
        f"Comparing only patients of the same subgroup, the signature's c-index was {listed(parts)}, "
        f"against {everyone} among all tested patients."
    )


def _tested_in(cohorts: int, results: Results) -> str:
    """Nothing tells whether what was made in another study has seen these patients."""
    return counted(cohorts, "cohort") + (" that it never saw" if results.training else "")


def _held_out_gain(results: Results, clinical: Row, combined: Row, names: list[str]) -> AddedValue:
    variables = listed(names)
    if combined["gain_low"] > 0:
        headline = f"It added to {variables}."
    elif combined["gain_high"] < 0:
        headline = f"A model of {variables} did better without it."
    else:
        headline = f"It was not shown to add to {variables}."
    paragraph = (
        f"A model of {variables} alone had a c-index of {number(clinical['c_index'])} in "
        f"{_tested_in(clinical['cohorts'], results)}. On the same patients, adding the genes "
        f"changed that by {interval(combined, 'gain', '+.3f')}, where 0 means no added value."
    )
    return AddedValue(
        paragraph, headline, (KeyNumber.of("C-index added by the genes", combined, "gain", "+.3f"),)
    )


def _adjusted_hazard_ratio(results: Results, tables: Tables, role: str) -> AddedValue:
    """The answer where no shared model was tested, as with one cohort, or with sites of the first release."""
    if "pooled_adjusted.csv" not in tables:
        return AddedValue(f"{_UNTESTED}: the plan names no covariates.")
    by_role = {row["role"]: row for row in rows_of(tables["pooled_adjusted.csv"])}
    adjusted = by_role.get(role, by_role["all"])
    if not adjusted["cohorts"]:
        return AddedValue(
            f"{_UNTESTED}: no cohort had enough patients with {listed(results.plan.covariates)}."
        )

    covariates = listed(covariates_used(results))
    if adjusted["hazard_ratio_low"] > 1:
        headline = f"It still predicted risk after allowing for {covariates}."
    elif adjusted["hazard_ratio_high"] < 1:
        headline = f"After allowing for {covariates}, it pointed the wrong way."
    else:
        headline = f"It was not shown to add to {covariates}."
    lacking = any(
        each.adjustment.lacking for each in results.evaluations.values() if each.adjustment.patients
    )
    paragraph = (
        f"Among patients alike in {covariates}{', as far as each cohort recorded these' if lacking else ''}, "
        "a score one standard deviation (SD) higher multiplied the rate of events by "
        f"{interval(adjusted, 'hazard_ratio', '.2f')}, where 1 means no added value. That is the adjusted "
        f"hazard ratio, from {counted(adjusted['cohorts'], 'cohort')}."
    )
    return AddedValue(
        paragraph, headline, (KeyNumber.of("Adjusted hazard ratio", adjusted, "hazard_ratio", ".2f"),)
    )
