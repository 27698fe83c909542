"""The signature's hazard ratio beside the clinical covariates."""

from fedsurv_server.results.evidence import Tables
from fedsurv_server.results.records import Results
from fedsurv_server.results.report.building_blocks import Section


def covariates_section(results: Results, tables: Tables) -> Section | None:
    if "adjusted.csv" not in tables:
        return None
    summaries = tables["pooled_adjusted.csv"].to_dict("records")
    values = {"summaries": summaries[1:] or summaries, "used": covariates_used(results)}
    return Section("covariates", "The score, adjusted within each cohort", values=values)


def covariates_used(results: Results) -> list[str]:
    """Those of the plan that some cohort's model really holds."""
    models = [each.adjustment for each in results.evaluations.values() if each.adjustment.patients]
    return [name for name in results.plan.covariates if any(name not in model.lacking for model in models)]
