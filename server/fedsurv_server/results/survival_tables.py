"""Survival by risk group: the cohorts' life tables, and the Kaplan-Meier curves that are made from them."""

from collections.abc import Iterator, Sequence
from math import floor, log10

import numpy as np
import pandas as pd

from fedsurv_common.arrays import Floats, Integers
from fedsurv_common.statistics.life_table import LifeTable, SurvivalCurve, pooled_curve
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_common.wire.codec import decode_life_table
from fedsurv_server.results.cohort_tables import role_of
from fedsurv_server.results.records import Results

# A curve ends where fewer are at risk than this many times the rounding, which would then be most of a step.
LEAST_AT_RISK_IN_ROUNDINGS = 3
_LEAST_EXACT_READINGS = 150


def group_labels(count: int) -> list[str]:
    middle = ["Middle risk"] if count == 3 else [f"Group {place}" for place in range(2, count)]
    return ["Low risk", *middle, "High risk"]


def life_tables(results: Results) -> pd.DataFrame:
    """The rows of life_tables.csv: each cohort's groups, as they were released."""
    parts = []
    for cohort, evaluation in results.evaluations.items():
        for label, group in zip(group_labels(results.plan.risk_groups), evaluation.risk_groups, strict=False):
            table = decode_life_table(group.life_table)
            columns = {
                "cohort": cohort,
                "role": role_of(cohort, results),
                "group": label,
                "n": group.patients,
                "time": table.times,
                "time_unit": evaluation.time_unit,
                "at_risk": table.at_risk,
                "events": table.events,
                "rounded_to": table.rounded_to,
            }
            parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()


def has_life_tables(evaluation: pb.Evaluation) -> bool:
    """A site of 0.1.0 sends a few points of each curve instead."""
    return any(group.life_table.rounded_to for group in evaluation.risk_groups)


def can_be_pooled(evaluation: pb.Evaluation) -> bool:
    return has_life_tables(evaluation) and bool(evaluation.time_unit)


def pooled_survival(results: Results) -> pd.DataFrame:
    """The rows of survival.csv: a curve for each role and risk group, over the cohorts that can be pooled."""
    by_role: dict[str, list[pb.Evaluation]] = {}
    for cohort, evaluation in results.evaluations.items():
        if can_be_pooled(evaluation):
            by_role.setdefault(role_of(cohort, results), []).append(evaluation)
    parts = [curves(by_role[role], results).assign(role=role) for role in sorted(by_role)]
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()


def curves(evaluations: Sequence[pb.Evaluation], results: Results) -> pd.DataFrame:
    """Each risk group's curve over these cohorts, which have life tables in one unit of time."""
    return pd.concat(_group_curves(evaluations, results), ignore_index=True)


def _group_curves(evaluations: Sequence[pb.Evaluation], results: Results) -> Iterator[pd.DataFrame]:
    end = max(max(group.life_table.times, default=0) for each in evaluations for group in each.risk_groups)
    for place, label in enumerate(group_labels(results.plan.risk_groups)):
        groups = [evaluation.risk_groups[place] for evaluation in evaluations]
        rounded_to = max(group.life_table.rounded_to for group in groups)
        least_at_risk = LEAST_AT_RISK_IN_ROUNDINGS * rounded_to if rounded_to > 1 else 1
        tables = [decode_life_table(group.life_table) for group in groups]
        patients = sum(group.patients for group in groups)
        curve = pooled_curve(tables, least_at_risk)
        if results.mode == "local":
            curve = curve.read_at(_round_times(end))
        columns = {
            "group": label,
            "cohorts": len(groups),
            "n": patients,
            "time": curve.times,
            "time_unit": evaluations[0].time_unit,
            "at_risk": curve.at_risk if results.mode == "local" else _still_followed(curve, tables, patients),
            "survival": curve.survival,
            "survival_low": curve.low,
            "survival_high": curve.high,
        }
        yield pd.DataFrame(columns)


def _still_followed(curve: SurvivalCurve, tables: Sequence[LifeTable], patients: int) -> Integers:
    """An estimate of the number at risk at each time of the sites' grid.

    The sites' own count there is for the whole interval that ends at it. Of the patients whose censoring was
    moved to this time, about half had been censored before it.
    """
    next_row = sum(table.at_risk_at(np.nextafter(curve.times, np.inf)) for table in tables)
    followed = np.where(curve.times == 0, patients, (curve.at_risk - curve.events + next_row) // 2)
    return np.minimum.accumulate(followed)


def _round_times(end: float) -> Floats:
    """From 0 to `end`. An exact curve has a step for each event, which would be too many to draw or list."""
    if end <= 0:
        return np.zeros(1)
    decade = floor(log10(end / _LEAST_EXACT_READINGS))
    step = 10.0**decade * (5 if end / _LEAST_EXACT_READINGS >= 5 * 10.0**decade else 1)
    return np.round(np.arange(0, end + step / 2, step), -decade)
