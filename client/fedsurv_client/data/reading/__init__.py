"""Reads cohorts and expression matrices from the files that hospitals have. docs/cohorts.md has the rules."""

from fedsurv_client.data.checks.duplicates import near_duplicates
from fedsurv_client.data.reading.assembly import cohort_from_frames, read_cohort
from fedsurv_client.data.reading.clinical.loading import read_covariates
from fedsurv_client.data.reading.expressions import read_expression
from fedsurv_client.data.reading.folders import cohort_name
from fedsurv_client.data.reading.string_tables import read_table

__all__ = [
    "cohort_from_frames",
    "cohort_name",
    "near_duplicates",
    "read_cohort",
    "read_covariates",
    "read_expression",
    "read_table",
]
