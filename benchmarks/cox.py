"""A Cox model for each gene, against lifelines and scikit-survival: python -m benchmarks.cox"""

from functools import partial

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv

from benchmarks.timing import best_seconds, print_table
from fedsurv_common.statistics.cox import univariate_cox
from fedsurv_common.statistics.outcomes import Outcomes

GENES = 12_000
PEER_GENES = 10  # The peers fit one gene at a time, so their time is scaled up from a few.


def with_lifelines(values, outcomes):
    for gene in values:
        table = pd.DataFrame({"gene": gene, "time": outcomes.time, "event": outcomes.event})
        CoxPHFitter().fit(table, "time", "event")


def with_scikit_survival(values, outcomes):
    for gene in values:
        CoxPHSurvivalAnalysis(ties="efron").fit(
            gene[:, None], Surv.from_arrays(outcomes.event, outcomes.time)
        )


def measure(patients):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(GENES, patients))
    outcomes = Outcomes(np.ceil(rng.exponential(40, patients)), rng.random(patients) < 0.5)
    ours = best_seconds(partial(univariate_cox, values, outcomes))
    peers = [
        best_seconds(partial(peer, values[:PEER_GENES], outcomes)) * GENES / PEER_GENES
        for peer in (with_lifelines, with_scikit_survival)
    ]
    return patients, ours, *(f"{seconds / ours:,.0f}×" for seconds in peers)


def main():
    header = ["Patients", "12,000 genes (s)", "Faster than lifelines", "Faster than scikit-survival"]
    print_table(header, map(measure, (170, 1700)))


if __name__ == "__main__":
    main()
