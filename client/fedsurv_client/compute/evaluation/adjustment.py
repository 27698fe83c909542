"""What the score adds to the clinical covariates."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import nan

import numpy as np
import pandas as pd

from fedsurv_client.data.cohort import covariate
from fedsurv_common.arrays import Floats
from fedsurv_common.statistics.cox import fit_cox
from fedsurv_common.statistics.discrimination import harrell_c, jackknife_error
from fedsurv_common.statistics.outcomes import Outcomes
from fedsurv_common.wire import fedsurv_pb2 as pb

_LEAST_PATIENTS = 3  # In smallest groups: by default, the 15 patients that a whole cohort needs.
_LEAST_EVENTS_PER_TERM = 2


@dataclass(frozen=True)
class CompleteCases:
    events: int = 0
    gaps: tuple[int, ...] = ()  # In each of the model's covariates, over the whole cohort.


def adjust(
    score: Floats, outcomes: Outcomes, covariates: pd.DataFrame, names: Sequence[str], smallest_group: int
) -> tuple[pb.Adjustment | None, CompleteCases]:
    """A Cox model on the patients for whom every covariate that the cohort has is known."""
    if not names:
        return None, CompleteCases()
    least_patients = _LEAST_PATIENTS * smallest_group
    columns = {name: covariate(covariates, name) for name in names}
    usable = {name: c for name, c in columns.items() if c.count() >= least_patients and c.nunique() > 1}
    reply = pb.Adjustment(
        lacking=[name for name in columns if name not in usable],
        log_hazard_ratio=nan,
        log_hazard_ratio_se=nan,
        covariates_c_index=nan,
        combined_c_index=nan,
        gain_se=nan,
        proportional_hazards_p=nan,
    )
    if not usable:
        return reply, CompleteCases()

    table = pd.DataFrame(usable)
    complete = table.notna().all(axis=1).to_numpy()
    table = table[complete]
    subset = outcomes.of(complete)
    terms = 1 + sum(1 if pd.api.types.is_numeric_dtype(c) else c.nunique() - 1 for _, c in table.items())
    events = int(subset.event.sum())
    if len(subset) < least_patients or events < _LEAST_EVENTS_PER_TERM * terms:
        return reply, CompleteCases()

    clinical = pd.get_dummies(table, drop_first=True).to_numpy(dtype=float).T
    alone = fit_cox(clinical, subset)
    combined = fit_cox(np.vstack([clinical, score[complete]]), subset)
    harrell = harrell_c(np.array([alone.scores, combined.scores]), subset)
    effect = combined.coefficients[-1]
    deviation = score.std(ddof=1)
    reply.patients = len(subset)
    reply.log_hazard_ratio = effect.value * deviation
    reply.log_hazard_ratio_se = effect.standard_error * deviation
    reply.covariates_c_index, reply.combined_c_index = harrell.c_index
    reply.gain_se = float(jackknife_error(harrell.influence[1] - harrell.influence[0]))
    reply.proportional_hazards_p = combined.proportional_hazards_p[-1]
    return reply, CompleteCases(events, tuple(int(column.isna().sum()) for column in usable.values()))
