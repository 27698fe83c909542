"""A cohort as read, whatever files it came from."""

import itertools
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fedsurv_client.data.dense_ranks import ValueScale
from fedsurv_common.arrays import Flags, Floats, Integers
from fedsurv_common.plan import TimeUnit

ValueKind = Literal["intensities", "log-intensities", "counts", "log-ratios", "standardised"]
DAYS_IN: dict[TimeUnit, float] = {"days": 1, "weeks": 7, "months": 365.25 / 12, "years": 365.25}


@dataclass(frozen=True)
class Expression:
    """A matrix of samples × genes. Names are unique on both axes, and a gap is NaN.

    In a very large cohort, `values` holds each patient's dense ranks. Use it for the order of her genes, and
    `measurements` wherever the size of a value matters.
    """

    samples: tuple[str, ...]
    genes: tuple[str, ...]
    values: NDArray[Any]
    warnings: tuple[str, ...] = ()  # For the site's own eyes: they may name samples.
    notes: tuple[str, ...] = ()  # The same, for routine steps that nearly every cohort needs.
    scale: ValueScale | None = None  # Set if `values` holds dense ranks.
    faults: tuple[tuple[str, str], ...] = ()  # In scoring, each sample that cannot be read, and why.

    def measurements(self, columns: Integers) -> Floats:
        """Samples × these genes, on the scale of the file."""
        chosen = self.values[:, columns]
        return chosen.astype(np.float64) if self.scale is None else self.scale.values(chosen)

    def totals(self) -> Floats:
        """The sum of each sample's measurements."""
        totals: Floats = self.scale.totals if self.scale else self.values.sum(axis=1, dtype=np.float64)
        return totals

    def of(self, kept: Flags) -> "Expression":
        samples = tuple(itertools.compress(self.samples, kept))
        return replace(
            self, samples=samples, values=self.values[kept], scale=self.scale and self.scale.of(kept)
        )


@dataclass(frozen=True)
class Cohort:
    """One row per usable patient, prepared as docs/method.md says: `expression` has no gaps.

    Only a cohort that was read for a private study keeps them.
    """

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
    # For the site's own eyes: what was mended in a covariate. It matters only to a study that uses it.
    covariate_warnings: dict[str, list[str]] = field(default_factory=dict)

    def of(self, kept: Flags) -> "Cohort":
        """Only these patients, in the same order. `left_out` stays as it is: the caller knows the reason."""
        return replace(
            self,
            expression=self.expression.of(kept),
            time=self.time[kept],
            event=self.event[kept],
            covariates=self.covariates[kept] if len(self.covariates) else self.covariates,
            competing=None if self.competing is None else self.competing[kept],
        )

    def covariate_named(self, name: str) -> str | None:
        """Its heading, in any letter case. None if there is no such column."""
        return _heading(self.covariates, name)

    def is_outcome(self, name: str) -> bool:
        """Whether the column of this name, in any letter case, was kept from the covariates."""
        return name.casefold() in map(str.casefold, self.outcome_columns)


def covariate(covariates: pd.DataFrame, name: str) -> "pd.Series[float] | pd.Series[str]":
    """In any letter case. Empty if the cohort has no such column."""
    heading = _heading(covariates, name)
    if heading is None:
        return pd.Series(dtype=float)
    column = covariates[heading].reset_index(drop=True)
    if pd.api.types.is_numeric_dtype(column):
        return column.astype(float).replace([np.inf, -np.inf], np.nan)
    return column.astype("str")


def _heading(covariates: pd.DataFrame, name: str) -> str | None:
    spellings = [heading for heading in covariates.columns if heading.casefold() == name.casefold()]
    return name if name in spellings else next(iter(spellings), None)
