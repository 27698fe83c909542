"""What each cohort measured, as tables. docs/validation.md explains each column."""

from collections.abc import Iterator
from math import nan
from typing import Any

import numpy as np
import pandas as pd

from fedsurv_common.comparators import OURS, RANDOM
from fedsurv_common.statistics.discrimination import c_index_interval
from fedsurv_common.statistics.estimate import Estimate
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.results.records import Results

Row = dict[str, Any]

# The roles of a tested cohort.
IN_TURN = "held out in turn"
VALIDATION_ONLY = "validation only"


def validation_table(results: Results) -> pd.DataFrame:
    """A row for each method and cohort, ours first. A difference is our c-index minus the method's."""
    rows = [
        row | {"role": role_of(cohort, results)}
        for cohort, evaluation in results.evaluations.items()
        for row in _method_rows(cohort, evaluation, is_trained=results.training is not None)
    ]
    table = pd.DataFrame(rows).astype({"genes_found": "Int64"})
    # A method that skips a cohort, as a single-cohort model skips its own, would otherwise come last.
    place_in_cohort = table.groupby("cohort", sort=False).cumcount()
    places = place_in_cohort.groupby(table["method"]).transform("mean")
    table = table.assign(place=places).sort_values(["place", "method"], kind="stable", ignore_index=True)
    return table.drop(columns="place")


def adjusted_table(results: Results) -> pd.DataFrame:
    """A row for each cohort: our score beside the plan's covariates."""
    rows = []
    for cohort, evaluation in results.evaluations.items():
        adjusted = evaluation.adjustment
        gain = _estimate(
            adjusted.combined_c_index - adjusted.covariates_c_index, adjusted.gain_se, evaluation
        )
        rows.append(
            {
                "cohort": cohort,
                "n": adjusted.patients,
                "n_at_least": adjusted.patients_at_least,
                "lacking": ", ".join(adjusted.lacking),
                **hazard_ratio_columns(Estimate(adjusted.log_hazard_ratio, adjusted.log_hazard_ratio_se)),
                "covariates_c_index": adjusted.covariates_c_index,
                "combined_c_index": adjusted.combined_c_index,
                **interval_columns("gain", gain.value, gain.interval),
                "gain_se": gain.standard_error,
                "proportional_hazards_p": adjusted.proportional_hazards_p,
                "role": role_of(cohort, results),
            }
        )
    return pd.DataFrame(rows)


def rows_of(table: pd.DataFrame) -> list[Row]:
    return table.to_dict("records")  # type: ignore[return-value]


def role_of(cohort: str, results: Results) -> str:
    return IN_TURN if cohort in results.held_out_in_turn else VALIDATION_ONLY


def interval_columns(name: str, value: float, interval: tuple[float, float]) -> Row:
    return {name: value, f"{name}_low": interval[0], f"{name}_high": interval[1]}


def ratio_columns(name: str, logarithm: Estimate) -> Row:
    """A ratio and its 95% interval, from the estimate of its natural logarithm."""
    with np.errstate(over="ignore"):
        ratio, low, high = np.exp([logarithm.value, *logarithm.interval])
    return interval_columns(name, ratio, (low, high))


def hazard_ratio_columns(logarithm: Estimate) -> Row:
    return {
        **ratio_columns("hazard_ratio", logarithm),
        "log_hazard_ratio": logarithm.value,
        "log_hazard_ratio_se": logarithm.standard_error,
        "cox_p": logarithm.p_value,
    }


def _method_rows(cohort: str, evaluation: pb.Evaluation, is_trained: bool) -> Iterator[Row]:
    ours, *others = evaluation.performances
    yield {
        **_performance_row(cohort, evaluation, ours),
        **dict.fromkeys(["difference", "difference_low", "difference_high", "difference_se"], nan),
        "method": OURS,
        "proportional_hazards_p": evaluation.proportional_hazards_p,
    }
    for performance in others:
        yield _performance_row(cohort, evaluation, performance)
    # With no training, a site of 0.1.0 gives random genes arbitrary signs, which makes them no rival.
    if (quantiles := evaluation.random.quantiles) and (is_trained or evaluation.random.follows_score):
        row = _performance_row(cohort, evaluation, _median_random(evaluation))
        yield row | {"genes_found": None, "random_low": quantiles[0], "random_high": quantiles[-1]}


def _performance_row(cohort: str, evaluation: pb.Evaluation, performance: pb.Performance) -> Row:
    c_index = _estimate(performance.c_index, performance.c_index_se, evaluation)
    ours = evaluation.performances[0]
    difference = _estimate(ours.c_index - c_index.value, performance.difference_se, evaluation)
    return {
        "method": performance.method,
        "cohort": cohort,
        "n": evaluation.patients,
        "events": evaluation.events,
        "events_at_least": evaluation.events_at_least,
        **interval_columns("c_index", c_index.value, c_index_interval(c_index)),
        "c_index_se": c_index.standard_error,
        **hazard_ratio_columns(Estimate(performance.log_hazard_ratio, performance.log_hazard_ratio_se)),
        "uno_c": performance.uno_c,
        "horizon": evaluation.horizon,
        "time_unit": evaluation.time_unit,
        **interval_columns("difference", difference.value, difference.interval),
        "difference_se": difference.standard_error,
        "genes": performance.genes,
        "genes_found": performance.genes_found,
    }


def _median_random(evaluation: pb.Evaluation) -> pb.Performance:
    random = evaluation.random
    return pb.Performance(
        method=RANDOM.name,
        genes=evaluation.performances[0].genes,
        c_index=random.quantiles[len(random.quantiles) // 2],
        c_index_se=random.c_index_se,
        difference_se=random.difference_se,
        uno_c=nan,
        log_hazard_ratio=nan,
        log_hazard_ratio_se=nan,
    )


def _estimate(value: float, standard_error: float, evaluation: pb.Evaluation) -> Estimate:
    """With events − 1 degrees of freedom: the jackknife rests on the events, and they may be few."""
    return Estimate(value, standard_error, max(evaluation.events - 1, 1))
