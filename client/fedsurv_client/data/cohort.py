"""A cohort as read, whatever files it came from."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from fedsurv_common.arrays import Flags, Floats
from fedsurv_common.plan import TimeUnit

ValueKind = Literal["intensities", "log-intensities", "counts", "log-ratios", "standardised"]


@dataclass(frozen=True)
class Expression:
    """A matrix of samples × genes. Names are unique on both axes, and a gap is NaN."""

    samples: tuple[str, ...]
    genes: tuple[str, ...]
    values: Floats
    warnings: tuple[str, ...] = ()  # For the site's own eyes: they may name samples.


@dataclass(frozen=True)
class Cohort:
    """One row per usable patient, prepared as docs/method.md says: `expression` has no gaps."""

    name: str
    expression: Expression
    time: Floats
    event: Flags
    covariates: pd.DataFrame  # The clinical columns that bear on no outcome, in the same row order.
    time_unit: TimeUnit | None = None
    value_kind: ValueKind = "log-intensities"
    left_out: dict[str, int] = field(default_factory=dict)  # A fixed phrase for each reason, to its count.
    how_read: dict[str, str] = field(default_factory=dict)  # For the site's own eyes: a topic, to a sentence.
    # The cohort.toml that states all that was inferred.
    description: dict[str, Any] = field(default_factory=dict)
    outcome_columns: tuple[str, ...] = ()  # The clinical columns that bear on any outcome.
    # Who is censored by a death that is not the endpoint's event. None if the table does not tell.
    competing: Flags | None = None
    files: tuple[Path, ...] = ()  # Every file that was read. A cohort of DataFrames may have none.

    def is_outcome(self, name: str) -> bool:
        """Whether the column of this name, in any letter case, was kept from the covariates."""
        return name.casefold() in map(str.casefold, self.outcome_columns)


def covariate(covariates: pd.DataFrame, name: str) -> "pd.Series[float] | pd.Series[str]":
    """In any letter case. Empty if the cohort has no such column."""
    spellings = [heading for heading in covariates.columns if heading.casefold() == name.casefold()]
    if not spellings:
        return pd.Series(dtype=float)
    column = covariates[name if name in spellings else spellings[0]].reset_index(drop=True)
    if pd.api.types.is_numeric_dtype(column):
        return column.astype(float).replace([np.inf, -np.inf], np.nan)
    return column.astype("str")
