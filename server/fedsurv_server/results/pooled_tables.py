"""Summaries over cohorts, made from the cohorts' tables alone, so that a reader can make them again."""

from collections.abc import Container
from math import isnan

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from fedsurv_common.arrays import Flags, Floats
from fedsurv_common.statistics.discrimination import c_index_interval
from fedsurv_common.statistics.estimate import Estimate
from fedsurv_common.statistics.pooling import prediction_interval, random_effects, weighted_mean
from fedsurv_server.results.cohort_tables import (
    IN_TURN,
    VALIDATION_ONLY,
    Row,
    hazard_ratio_columns,
    interval_columns,
    ratio_columns,
)

# A tiny cohort can have a standard error of zero, or of rounding error, which would outweigh all others.
_LEAST_STANDARD_ERROR = 1e-6


def pooled_table(validation: pd.DataFrame, published: Container[str] = ()) -> pd.DataFrame:
    """A row for each method of validation.csv, over the cohorts where its c-index is defined."""
    rows = []
    for method, tested in validation.groupby("method", sort=False):
        cohorts = tested.dropna(subset="c_index")
        difference = mean_by_size(cohorts, "difference")
        if method in published:  # It owes nothing to the other cohorts, though its difference from ours does.
            cohorts = cohorts.assign(role=VALIDATION_ONLY)
        mean = mean_by_size(cohorts, "c_index")
        rows.append(
            {
                "method": method,
                "cohorts": len(cohorts),
                "n": cohorts["n"].sum(),
                "least_genes_found": (cohorts["genes_found"].astype(float) / cohorts["genes"]).min(),
                **interval_columns("c_index", mean.value, c_index_interval(mean)),
                "c_index_se": mean.standard_error,
                **interval_columns("difference", difference.value, difference.interval),
                "difference_p": difference.p_value,
                **_random_effects_c_index(cohorts, mean),
                **pooled_hazard_ratio(cohorts),
            }
        )
    return pd.DataFrame(rows)


def pooled_by_role(validation: pd.DataFrame, published: Container[str] = ()) -> pd.DataFrame:
    """The rows of `pooled_table` for the cohorts held out in turn, and then for those kept for validation."""
    parts = [pooled_table(rows, published).assign(role=role) for role, rows in validation.groupby("role")]
    return pd.concat(parts, ignore_index=True)


def pooled_adjusted(adjusted: pd.DataFrame, validation: pd.DataFrame) -> pd.DataFrame:
    """A row for all cohorts that have an adjusted model, and one for each role if there are two."""
    events = validation.groupby("cohort")["events"].first()
    adjusted = adjusted.assign(events=adjusted["cohort"].map(events))
    groups = [("all", adjusted), *(adjusted.groupby("role") if adjusted["role"].nunique() > 1 else ())]
    rows = []
    for role, tested in groups:
        cohorts = tested.dropna(subset="log_hazard_ratio")
        gain = mean_by_size(cohorts, "gain")
        rows.append(
            {
                "role": role,
                "cohorts": len(cohorts),
                "n": cohorts["n"].sum(),
                **pooled_hazard_ratio(cohorts),
                **interval_columns("gain", gain.value, gain.interval),
            }
        )
    return pd.DataFrame(rows)


def mean_by_size(cohorts: pd.DataFrame, column: str) -> Estimate:
    """The mean of a column, with cohorts weighted by their patients, over those that have its `_se` too.

    The standard error is that of `weighted_mean`, which allows for cohorts that were held out in turn. The
    degrees of freedom are the events less the cohorts. `cohorts` also needs `n`, `events` and `role`.
    """
    known = cohorts.dropna(subset=[column, f"{column}_se"])
    if known.empty:
        return Estimate()
    values, errors, sizes = known[[column, f"{column}_se", "n"]].to_numpy(dtype=float).T
    mean = weighted_mean(values, errors, sizes, (known["role"] == IN_TURN).to_numpy())
    return Estimate(mean.value, mean.standard_error, max(known["events"].sum() - len(known), 1))


def pooled_hazard_ratio(cohorts: pd.DataFrame) -> Row:
    """The cohorts' hazard ratios, pooled on the log scale with random effects and with a fixed effect.

    If only one cohort has a hazard ratio, both are that cohort's own.
    """
    values, errors, in_turn = _estimates(cohorts, "log_hazard_ratio")
    fixed = weighted_mean(values, errors, errors**-2, in_turn) if len(values) else Estimate()
    random = random_effects(values, errors, in_turn)
    return {
        **hazard_ratio_columns(random.mean if len(values) > 1 else fixed),
        "log_hazard_ratio_tau_squared": random.tau_squared,
        **ratio_columns("fixed_hazard_ratio", fixed),
    }


def _random_effects_c_index(cohorts: pd.DataFrame, mean: Estimate) -> Row:
    """Pooled on the logit scale, with standard errors by the delta method. τ² stays on that scale.

    A c-index of exactly 0 or 1 is left out. The prediction interval is widened to hold that of `mean`.
    """
    inside = cohorts[cohorts["c_index"].between(0, 1, inclusive="neither")]
    c_index = inside["c_index"]
    inside = inside.assign(logit=logit(c_index), logit_se=inside["c_index_se"] / (c_index * (1 - c_index)))
    estimates = _estimates(inside, "logit")
    pooled = random_effects(*estimates)
    low, high = expit(prediction_interval(*estimates))
    if not isnan(low):  # A new cohort cannot be known better than these, however they are weighted.
        mean_low, mean_high = c_index_interval(mean)
        low = np.fmin(low, mean_low)
        high = np.fmax(high, mean_high)
    return {
        **interval_columns("random_effects", expit(pooled.mean.value), expit(pooled.mean.interval)),
        "tau_squared": pooled.tau_squared,
        "i_squared": pooled.i_squared,
        "prediction_low": low,
        "prediction_high": high,
    }


def _estimates(cohorts: pd.DataFrame, column: str) -> tuple[Floats, Floats, Flags]:
    """The values, their standard errors, and which of them were held out in turn."""
    known = cohorts[cohorts[f"{column}_se"] > _LEAST_STANDARD_ERROR].dropna(subset=column)
    values, errors = known[[column, f"{column}_se"]].to_numpy(dtype=float).T
    return values, errors, (known["role"] == IN_TURN).to_numpy()
