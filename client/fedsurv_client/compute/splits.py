"""How a site divides its own patients: into strata, and into folds."""

import hashlib

import numpy as np
import pandas as pd

from fedsurv_client.data.cohort import Cohort, covariate
from fedsurv_common.arrays import Integers
from fedsurv_common.plan import Plan
from fedsurv_common.refusals import Refused
from fedsurv_common.statistics.outcomes import Outcomes
from fedsurv_common.wire import fedsurv_pb2 as pb


def outcomes_of(cohort: Cohort, plan: Plan, smallest_stratum: int) -> Outcomes:
    strata = strata_of(cohort, plan.strata, smallest_stratum)
    outcomes = Outcomes(cohort.time, cohort.event, strata, plan.censored_ties)
    if not outcomes.pairs:
        raise Refused(
            pb.NO_COMPARABLE_PAIR,
            f"{cohort.name} has no comparable pair: no patient had the event before another's time. "
            "Check its time and event columns, or leave it out.",
        )
    return outcomes


def strata_of(cohort: Cohort, column: str | None, smallest_count: int) -> Integers:
    """Patients with no value, or with one that few share, make one stratum together."""
    if column is None:
        return np.zeros(len(cohort.time), dtype=np.int64)
    values = covariate(cohort.covariates, column)
    if values.empty:
        others = ", ".join(map(str, cohort.covariates.columns)) or "none"
        raise Refused(
            pb.STRATA_UNUSABLE, f"{cohort.name} has no column '{column}' for strata. It has: {others}."
        )
    strata = pd.factorize(values, sort=True)[0] + 1
    strata[np.bincount(strata)[strata] < smallest_count] = 0
    if np.mean(strata == 0) > 0.5:
        raise Refused(
            pb.STRATA_UNUSABLE,
            f"In {cohort.name}, most patients have no '{column}', or one that under {smallest_count} share. "
            "Name a column with a few categories as `strata`.",
        )
    return np.asarray(np.unique(strata, return_inverse=True)[1])


def draw_folds(cohort: Cohort, folds: int, seed: int) -> Integers:
    """Each patient's fold, from 1, with events dealt out evenly. All 0 if there are no folds.

    The draw is seeded by the patients' times too, so a coordinator can neither choose nor repeat it.
    """
    drawn = np.zeros(len(cohort.time), dtype=np.int64)
    if folds:
        rng = np.random.default_rng([seed, int.from_bytes(hashlib.sha256(cohort.time.tobytes()).digest())])
        drawn[np.lexsort((rng.random(len(drawn)), cohort.event))] = np.arange(len(drawn)) % folds + 1
    return drawn
