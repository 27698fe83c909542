"""subgroups.csv: the gene score within subgroups, and whether its effect differs between them."""

from collections.abc import Container, Mapping, Sequence
from math import nan
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from fedsurv_common.arrays import Floats
from fedsurv_common.statistics.discrimination import c_index_interval
from fedsurv_common.statistics.estimate import Estimate
from fedsurv_common.statistics.pooling import weighted_mean
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.results.clinical.columns import estimate_of
from fedsurv_server.results.clinical.table_one import OVERALL
from fedsurv_server.results.cohort_tables import hazard_ratio_columns

WITHIN = "(within)"  # The level of the row that pools all of a variable's subgroups.

Part = tuple[str, pb.Subgroup]  # With its cohort.


def subgroups_table(
    assessments: Mapping[str, pb.Assessment], entries: Sequence[str], in_turn: Container[str]
) -> pd.DataFrame:
    """For each entry of the plan: each level by cohort and overall, and then all levels together."""
    rows = []
    for entry in dict.fromkeys(entries):
        parts = [
            (cohort, subgroup)
            for cohort, assessment in assessments.items()
            for subgroup in assessment.subgroups
            if subgroup.variable == entry
        ]
        for key in sorted({subgroup.level.casefold() for _, subgroup in parts}):
            own = [part for part in parts if part[1].level.casefold() == key]
            head = {"variable": entry, "level": own[0][1].level}
            rows += [head | {"cohort": part[0]} | _pooled([part], ()) for part in own]
            rows.append(head | {"cohort": OVERALL} | _pooled(own, in_turn))
        if parts:
            head = {"variable": entry, "level": WITHIN, "cohort": OVERALL}
            rows.append(head | _pooled(parts, in_turn) | {"interaction_p": interaction_p(parts)})
    return pd.DataFrame(rows)


def interaction_p(parts: Sequence[Part]) -> float:
    """Wald's test that the log hazard ratio is the same at every level, comparing only within cohorts.

    Comparing pooled levels would take a difference between hospitals for one between patients.
    """
    parts = [part for part in parts if part[1].log_hazard_ratio.standard_error > 0]
    if not parts:
        return nan
    precisions = np.array([1 / subgroup.log_hazard_ratio.standard_error for _, subgroup in parts])
    values = precisions * [subgroup.log_hazard_ratio.value for _, subgroup in parts]
    cohorts = pd.get_dummies(pd.Series([cohort for cohort, _ in parts])).to_numpy(dtype=float)
    levels = pd.get_dummies(pd.Series([each.level.casefold() for _, each in parts])).to_numpy(dtype=float)

    def misfit_and_rank(design: Floats) -> tuple[float, int]:
        weighted = design * precisions[:, None]
        solution, _, rank, _ = np.linalg.lstsq(weighted, values, rcond=1e-10)
        return float(np.sum((values - weighted @ solution) ** 2)), int(rank)

    misfit_without, rank_without = misfit_and_rank(cohorts)
    misfit_with, rank_with = misfit_and_rank(np.hstack([cohorts, levels]))
    freedom = rank_with - rank_without
    return float(chdtrc(freedom, max(misfit_without - misfit_with, 0))) if freedom else nan


def _pooled(parts: Sequence[Part], in_turn: Container[str]) -> dict[str, Any]:
    """The c-index is weighted by patients, and the log hazard ratio by precision."""
    patients = np.array([subgroup.patients for _, subgroup in parts], dtype=float)
    flags = np.array([cohort in in_turn for cohort, _ in parts])

    def values_and_errors(field: str) -> Floats:
        estimates = [estimate_of(subgroup, field) for _, subgroup in parts]
        return np.array([[each.value, each.standard_error] for each in estimates]).T

    values, errors = values_and_errors("c_index")
    c_index = weighted_mean(values, errors, patients, flags)
    low, high = c_index_interval(c_index)
    values, errors = values_and_errors("log_hazard_ratio")
    known = errors > 0
    ratio = (
        weighted_mean(values[known], errors[known], errors[known] ** -2, flags[known])
        if known.any()
        else Estimate()
    )
    return (
        {"cohorts": len({cohort for cohort, _ in parts}), "n": int(patients.sum())}
        | {
            "c_index": c_index.value,
            "c_index_low": low,
            "c_index_high": high,
            "c_index_se": c_index.standard_error,
        }
        | hazard_ratio_columns(ratio)
    )
