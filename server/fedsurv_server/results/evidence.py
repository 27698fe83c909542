"""From the sites' evaluations to the tables of a paper. docs/validation.md explains each column."""

from collections.abc import Mapping
from math import nan
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from fedsurv_common.statistics.discrimination import c_index_interval, on_logit_scale
from fedsurv_common.statistics.estimate import Estimate
from fedsurv_common.statistics.pooling import RandomEffects, random_effects, weighted_mean
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.results.records import Results

OURS = "fedsurv"
RANDOM = "random"
# A tiny cohort can have a standard error of zero, or of rounding error, which would outweigh all others.
_LEAST_STANDARD_ERROR = 1e-6

Row = dict[str, Any]


def tables(results: Results) -> dict[str, pd.DataFrame]:
    """Each table that these results have, by its file name."""
    if not results.evaluations:
        return {}
    found = {"validation.csv": validation_table(results.evaluations), "pooled.csv": pooled_table(results)}
    if results.plan.covariates:
        found["adjusted.csv"] = adjusted_table(results.evaluations)
    return found


def validation_table(evaluations: Mapping[str, pb.Evaluation]) -> pd.DataFrame:
    """A row for each method and cohort, ours first. A difference is our c-index minus the method's."""
    rows = []
    for cohort, evaluation in evaluations.items():
        for place, performance in enumerate(evaluation.performances):
            row = _performance_row(cohort, evaluation, performance)
            rows.append(row if place else row | _ours_only(evaluation))
        if quantiles := evaluation.random.quantiles:
            row = _performance_row(cohort, evaluation, _median_random(evaluation))
            rows.append(row | {"genes_found": None, "random_low": quantiles[0], "random_high": quantiles[-1]})
    table = pd.DataFrame(rows).astype({"genes_found": "Int64"})
    # A method that skips a cohort, as a single-cohort model skips its own, would otherwise come last.
    places = table.groupby("cohort", sort=False).cumcount().groupby(table["method"]).transform("mean")
    table = table.assign(place=places).sort_values(["place", "method"], kind="stable", ignore_index=True)
    return table.drop(columns="place")


def pooled_table(results: Results) -> pd.DataFrame:
    """A row for each method, over the cohorts where its c-index is defined."""
    published = {PurePath(path).stem for path in results.plan.signatures}
    table = validation_table(results.evaluations)
    table["in_turn"] = table["cohort"].isin(results.held_out_in_turn)
    rows = []
    for method, cohorts in table.groupby("method", sort=False):
        cohorts = cohorts.dropna(subset="c_index")
        found = (cohorts["genes_found"].astype(float) / cohorts["genes"]).min()
        difference = _mean(cohorts, "difference")
        # A published signature owes nothing to the other cohorts, though its difference from ours does.
        cohorts = cohorts.assign(in_turn=False) if method in published else cohorts
        mean = _mean(cohorts, "c_index")
        rows.append(
            {"method": method, "cohorts": len(cohorts), "n": cohorts["n"].sum(), "least_genes_found": found}
            | _with_interval("c_index", mean.value, c_index_interval(mean))
            | {"c_index_se": mean.standard_error}
            | _with_interval("difference", difference.value, difference.interval)
            | {"difference_p": difference.p_value}
            | _random_effects_c_index(cohorts)
            | _pooled_hazard_ratio(cohorts)
        )
    return pd.DataFrame(rows)


def adjusted_table(evaluations: Mapping[str, pb.Evaluation]) -> pd.DataFrame:
    """A row for each cohort: our score beside the plan's covariates."""
    rows = []
    for cohort, evaluation in evaluations.items():
        adjusted = evaluation.adjustment
        gain = _estimate(
            adjusted.combined_c_index - adjusted.covariates_c_index, adjusted.gain_se, evaluation
        )
        rows.append(
            {"cohort": cohort, "n": adjusted.patients, "n_at_least": adjusted.patients_at_least}
            | {"lacking": ", ".join(adjusted.lacking)}
            | _hazard_ratio(Estimate(adjusted.log_hazard_ratio, adjusted.log_hazard_ratio_se))
            | {
                "covariates_c_index": adjusted.covariates_c_index,
                "combined_c_index": adjusted.combined_c_index,
            }
            | _with_interval("gain", gain.value, gain.interval)
            | {"gain_se": gain.standard_error, "proportional_hazards_p": adjusted.proportional_hazards_p}
        )
    return pd.DataFrame(rows)


def pooled_adjustment(results: Results) -> Row:
    """The adjusted hazard ratio with random effects, and the mean gain, each cohort with what it has."""
    table = adjusted_table(results.evaluations)
    table["in_turn"] = table["cohort"].isin(results.held_out_in_turn)
    table["events"] = [evaluation.events for evaluation in results.evaluations.values()]
    gain = _mean(table, "gain")
    return (
        {"cohorts": int(table["log_hazard_ratio"].count())}
        | _pooled_hazard_ratio(table)
        | _with_interval("gain", gain.value, gain.interval)
    )


def _performance_row(cohort: str, evaluation: pb.Evaluation, performance: pb.Performance) -> Row:
    c_index = _estimate(performance.c_index, performance.c_index_se, evaluation)
    difference = evaluation.performances[0].c_index - c_index.value
    return (
        {
            "method": performance.method,
            "cohort": cohort,
            "n": evaluation.patients,
            "events": evaluation.events,
        }
        | {"events_at_least": evaluation.events_at_least}
        | _with_interval("c_index", c_index.value, c_index_interval(c_index))
        | {"c_index_se": c_index.standard_error}
        | _hazard_ratio(Estimate(performance.log_hazard_ratio, performance.log_hazard_ratio_se))
        | {"uno_c": performance.uno_c, "horizon": evaluation.horizon, "time_unit": evaluation.time_unit}
        | _with_interval(
            "difference", difference, _estimate(difference, performance.difference_se, evaluation).interval
        )
        | {"difference_se": performance.difference_se}
        | {"genes": performance.genes, "genes_found": performance.genes_found}
    )


def _ours_only(evaluation: pb.Evaluation) -> Row:
    no_difference = dict.fromkeys(["difference", "difference_low", "difference_high", "difference_se"], nan)
    return no_difference | {"method": OURS, "proportional_hazards_p": evaluation.proportional_hazards_p}


def _median_random(evaluation: pb.Evaluation) -> pb.Performance:
    random = evaluation.random
    return pb.Performance(
        method=RANDOM,
        genes=evaluation.performances[0].genes,
        c_index=random.quantiles[len(random.quantiles) // 2],
        c_index_se=random.c_index_se,
        difference_se=random.difference_se,
        uno_c=nan,
        log_hazard_ratio=nan,
        log_hazard_ratio_se=nan,
    )


def _estimate(value: float, standard_error: float, evaluation: pb.Evaluation) -> Estimate:
    """The jackknife rests on the events, and with few of them a normal interval would be too short."""
    return Estimate(value, standard_error, max(evaluation.events - 1, 1))


def _with_interval(name: str, value: float, interval: tuple[float, float]) -> Row:
    return {name: value, f"{name}_low": interval[0], f"{name}_high": interval[1]}


def _hazard_ratio(log: Estimate) -> Row:
    with np.errstate(over="ignore"):
        ratio, low, high = np.exp([log.value, *log.interval])
    return _with_interval("hazard_ratio", ratio, (low, high)) | {
        "log_hazard_ratio": log.value,
        "log_hazard_ratio_se": log.standard_error,
        "cox_p": log.p_value,
    }


def _pooled_hazard_ratio(cohorts: pd.DataFrame) -> Row:
    """With random effects, or as it is if only one cohort has one."""
    known = cohorts[["log_hazard_ratio", "log_hazard_ratio_se"]].dropna().to_numpy(dtype=float)
    return _hazard_ratio(
        Estimate(*known[0]) if len(known) == 1 else _random_effects(cohorts, "log_hazard_ratio").mean
    )


def _mean(cohorts: pd.DataFrame, column: str) -> Estimate:
    """Weighted by patients."""
    known = cohorts.dropna(subset=[column, f"{column}_se"])
    if known.empty:
        return Estimate()
    values, errors, sizes = known[[column, f"{column}_se", "n"]].to_numpy(dtype=float).T
    mean = weighted_mean(values, errors, sizes, known["in_turn"].to_numpy())
    return Estimate(mean.value, mean.standard_error, max(known["events"].sum() - len(known), 1))


def _random_effects(cohorts: pd.DataFrame, column: str) -> RandomEffects:
    known = cohorts[cohorts[f"{column}_se"] > _LEAST_STANDARD_ERROR]
    values, errors = known[[column, f"{column}_se"]].to_numpy(dtype=float).T
    return random_effects(values, errors, known["in_turn"].to_numpy())


def _random_effects_c_index(cohorts: pd.DataFrame) -> Row:
    logits = [on_logit_scale(Estimate(*pair)) for pair in cohorts[["c_index", "c_index_se"]].to_numpy()]
    cohorts = cohorts.assign(
        logit=[each.value for each in logits], logit_se=[each.standard_error for each in logits]
    )
    pooled = _random_effects(cohorts, "logit")
    # Two cohorts say next to nothing about how a third might differ.
    prediction = expit(pooled.prediction_interval) if pooled.mean.degrees_of_freedom > 1 else (nan, nan)
    return _with_interval("random_effects", expit(pooled.mean.value), expit(pooled.mean.interval)) | {
        "i_squared": pooled.i_squared,
        "prediction_low": prediction[0],
        "prediction_high": prediction[1],
    }
