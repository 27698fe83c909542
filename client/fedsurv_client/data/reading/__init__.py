"""Reads cohorts and expression matrices from the files that hospitals have. docs/cohorts.md has the rules."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fedsurv_client.data.checks.duplicates import near_duplicates as near_duplicates
    from fedsurv_client.data.reading.assembly import cohort_from_frames as cohort_from_frames
    from fedsurv_client.data.reading.assembly import read_cohort as read_cohort
    from fedsurv_client.data.reading.clinical.loading import read_covariates as read_covariates
    from fedsurv_client.data.reading.expressions import read_expression as read_expression
    from fedsurv_client.data.reading.folders import cohort_name as cohort_name
    from fedsurv_client.data.reading.tables.string_tables import read_table as read_table

# Each is imported on first use, so that `score` does not load the reader of outcomes.
_MODULES = {
    "cohort_from_frames": ".assembly",
    "cohort_name": ".folders",
    "near_duplicates": "..checks.duplicates",
    "read_cohort": ".assembly",
    "read_covariates": ".clinical.loading",
    "read_expression": ".expressions",
    "read_table": ".tables.string_tables",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)
