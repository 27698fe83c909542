"""Gathers the tables of the patients and of the clinical models. docs/risk.md explains their columns."""

from collections.abc import Mapping

import pandas as pd

from fedsurv_common.questions.clinical import described_columns
from fedsurv_server.results.clinical.calibration_tables import (
    calibration_table,
    decision_curves_table,
    groups_table,
)
from fedsurv_server.results.clinical.clinical_findings import MODELS
from fedsurv_server.results.clinical.coefficients import coefficients_table
from fedsurv_server.results.clinical.gain_from_genes import model_rows, pooled_model_rows
from fedsurv_server.results.clinical.subgroups import subgroups_table
from fedsurv_server.results.clinical.table_one import table1
from fedsurv_server.results.records import Results

ANALYSED = "analysed"


def clinical_tables(results: Results, earlier: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """Also the earlier tables of c-indices, with the models' rows added."""
    found = {"flow.csv": flow_table(results)} if results.evaluations else {}
    if (findings := results.clinical) is None:
        return found
    plan, assessments = results.plan, findings.assessments
    events = {cohort.name: (cohort.events, cohort.events_at_least) for cohort in results.cohorts}
    # The models are held out in turn even where the signature was given, and so are not independent tests.
    fitted_on = findings.models.fitted_on if findings.models else ()
    found |= {
        "table1.csv": table1(findings.characteristics, events, described_columns(plan)),
        "coefficients.csv": coefficients_table(findings.models) if findings.models else pd.DataFrame(),
        "calibration.csv": calibration_table(assessments, fitted_on),
        "calibration_groups.csv": groups_table(assessments),
        "decision_curves.csv": decision_curves_table(assessments),
        "subgroups.csv": subgroups_table(assessments, plan.subgroups, results.held_out_in_turn),
    }
    rows = model_rows(findings, earlier["validation.csv"])
    if not rows.empty:
        added = {
            "validation.csv": rows.astype({"genes_found": "Int64"}),
            "pooled.csv": pooled_model_rows(rows),
        }
        if "pooled_by_role.csv" in earlier:
            by_role = [pooled_model_rows(own).assign(role=role) for role, own in rows.groupby("role")]
            added["pooled_by_role.csv"] = pd.concat(by_role)
        found |= {name: pd.concat([earlier[name], own], ignore_index=True) for name, own in added.items()}
    return {name: table for name, table in found.items() if not table.empty}


def without_models(table: pd.DataFrame, results: Results) -> pd.DataFrame:
    """The rows of the signature and its comparators. The clinical and combined models are no rivals of it."""
    return table[~table["method"].isin(MODELS)] if results.plan.covariates else table


def flow_table(results: Results) -> pd.DataFrame:
    """For each cohort: those left out, by reason, and those analysed. An empty count is a small one."""
    rows = [
        {"cohort": cohort.name, "step": step, "n": count}
        for cohort in results.cohorts
        for step, count in [*cohort.left_out.items(), (ANALYSED, cohort.patients)]
    ]
    return pd.DataFrame(rows).astype({"n": "Int64"})
