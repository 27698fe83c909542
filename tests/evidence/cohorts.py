"""Small simulated cohorts, and requests for them."""

import numpy as np
import pandas as pd

from fedsurv_client.compute import evaluation
from fedsurv_client.compute.ranked import RankedCohort
from fedsurv_client.data.cohort import Cohort, Expression
from fedsurv_client.privacy.small_counts import release_evaluation
from fedsurv_common.statistics.ranks import doubled_ranks
from fedsurv_common.wire import fedsurv_pb2 as pb

GENES = tuple(f"G{number}" for number in range(40))
UNIVERSE = GENES[:30]


def survival_times(rng, log_risk, censoring=0.5):
    """In whole months, so that many are tied."""
    failure = rng.exponential(40 / np.exp(log_risk))
    censored = rng.exponential(40 / censoring, len(failure)) if censoring else np.inf
    return np.ceil(np.minimum(failure, censored)), failure <= censored


def ranked_cohort(seed=0, patients=120, effect=0.8, censoring=0.5, strata=1, **fields):
    """The first gene and age carry the risk."""
    rng = np.random.default_rng(seed)
    values = rng.normal(8, 1, (patients, len(GENES)))
    age = rng.normal(60, 10, patients)
    time, event = survival_times(rng, effect * (values[:, 0] - 8 + (age - 60) / 20), censoring)
    defaults = {
        "name": f"cohort {seed}",
        "expression": Expression(tuple(f"P{n}" for n in range(patients)), GENES, values),
        "time": time,
        "event": event,
        "covariates": pd.DataFrame({"Age": age, "grade": rng.choice(["I", "II", "III"], patients)}),
        "time_unit": "months",
    }
    columns = np.arange(len(UNIVERSE))
    ranks = doubled_ranks(values, columns)
    cohort = Cohort(**(defaults | fields))
    return RankedCohort(
        cohort, UNIVERSE, columns, ranks, 0.5 / len(UNIVERSE), rng.integers(strata, size=patients)
    )


def ours():
    return pb.Scorer(method="fedsurv", positions=[0, 1, 2], weights=[1, 0.2, -0.1])


def our_scores(ranked):
    return np.round(np.array(ours().weights) @ ranked.percentiles(np.arange(3)), 12)


def request(*comparators, **fields):
    return pb.Evaluate(scorers=[ours(), *comparators], **fields)


def evaluate(ranked, asked, plan, smallest_count, secret_seed):
    """As a site with this smallest count releases it, or at 1, as a local run has it."""
    exact = evaluation.evaluate(ranked, asked, plan, smallest_count, secret_seed)
    return (
        release_evaluation(exact, smallest_count, secret_seed) if smallest_count > 1 else exact.answer
    ).evaluation
