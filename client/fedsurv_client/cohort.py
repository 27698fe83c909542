"""A cohort as read, whatever files it came from."""

from dataclasses import dataclass, field
from typing import Any, Literal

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
    covariates: pd.DataFrame  # The other clinical columns, numeric or text, in the same row order.
    time_unit: TimeUnit | None = None
    value_kind: ValueKind = "log-intensities"
    left_out: dict[str, int] = field(default_factory=dict)  # A fixed phrase for each reason, to its count.
    how_read: dict[str, str] = field(default_factory=dict)  # For the site's own eyes: a topic, to a sentence.
    description: dict[str, Any] = field(
        default_factory=dict
    )  # The cohort.toml that states all that was inferred.
