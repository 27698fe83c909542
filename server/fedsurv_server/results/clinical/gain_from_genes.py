"""The clinical and combined models' rows of validation.csv and pooled.csv, with the gain from the genes."""

from collections.abc import Iterator
from dataclasses import replace
from math import nan

import pandas as pd

from fedsurv_common.comparators import COMBINED, OURS
from fedsurv_common.statistics.discrimination import c_index_interval
from fedsurv_common.statistics.estimate import Estimate
from fedsurv_server.results.clinical.clinical_findings import MODELS, ClinicalFindings
from fedsurv_server.results.clinical.columns import estimate_of, with_interval
from fedsurv_server.results.cohort_tables import Row, hazard_ratio_columns, interval_columns, rows_of
from fedsurv_server.results.pooled_tables import mean_by_size, pooled_table

_OF_THE_COHORT = ("cohort", "events", "events_at_least", "horizon", "time_unit", "role")


def model_rows(findings: ClinicalFindings, validation: pd.DataFrame) -> pd.DataFrame:
    """Empty if the models have no clinical variable, as the combined one is then the gene score again."""
    if not (findings.models and findings.models.variables):
        return pd.DataFrame()
    ours = rows_of(validation[validation["method"] == OURS])
    return pd.DataFrame([row for method in MODELS for row in _rows(method, findings, ours)])


def pooled_model_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """The gain is paired, so it is over the cohorts that tested both models."""
    gains = [mean_by_size(own, "gain") for _, own in rows.groupby("method", sort=False)]
    columns = [with_interval("gain", gain) | {"gain_p": gain.p_value} for gain in gains]
    return pd.concat([pooled_table(rows), pd.DataFrame(columns)], axis=1)


def _rows(method: str, findings: ClinicalFindings, ours: list[Row]) -> Iterator[Row]:
    for own in ours:
        assessment = findings.assessments.get(own["cohort"])
        if assessment is None or not getattr(assessment, method).HasField("c_index"):
            continue
        model = getattr(assessment, method)
        freedom = max(own["events"] - 1, 1)  # As for every other method.
        c_index = replace(estimate_of(model, "c_index"), degrees_of_freedom=freedom)
        gain = estimate_of(assessment, "gain") if method == COMBINED else Estimate()
        yield {
            "method": method,
            "n": assessment.patients,
            **{column: own[column] for column in _OF_THE_COHORT},
            **interval_columns("c_index", c_index.value, c_index_interval(c_index)),
            "c_index_se": c_index.standard_error,
            **hazard_ratio_columns(estimate_of(model, "log_hazard_ratio")),
            "uno_c": model.uno_c if model.HasField("uno_c") else nan,
            **with_interval(
                "difference", replace(estimate_of(model, "difference"), degrees_of_freedom=freedom)
            ),
            "genes": own["genes"] if method == COMBINED else 0,
            "genes_found": own["genes_found"] if method == COMBINED else 0,
            **with_interval("gain", replace(gain, degrees_of_freedom=freedom)),
        }
