"""The first screen's answer to "do the genes add anything to what a clinician already knows?"."""

from dataclasses import dataclass

from fedsurv_server.results.cohort_tables import rows_of
from fedsurv_server.results.evidence import Tables
from fedsurv_server.results.records import Results
from fedsurv_server.results.report.sections.covariates_section import covariates_used
from fedsurv_server.results.report.wording import KeyNumber, counted, interval, listed

_UNTESTED = "Whether it adds anything to clinical variables, such as age or stage, was not tested"


@dataclass(frozen=True)
class AddedValue:
    paragraph: str
    headline: str = ""  # A short sentence that follows the report's headline.
    numbers: tuple[KeyNumber, ...] = ()


def added_value(results: Results, tables: Tables, role: str) -> AddedValue:
    """In the cohorts of this role, which are those of the headline."""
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
