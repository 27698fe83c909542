"""Small simulated cohorts whose genes are correlated."""

import numpy as np
import pandas as pd

from fedsurv_client.compute.ranked import RankedCohort
from fedsurv_client.data.cohort import Cohort, Expression
from fedsurv_common.statistics.concordance import permutation_z
from fedsurv_common.statistics.outcomes import Outcomes
from fedsurv_common.statistics.ranks import doubled_ranks


def simulate(rng, patients=80, genes=300, effect=1.0, strata=None):
    """Five hidden factors load on the genes alike in all cohorts. The first one drives the risk."""
    factors = rng.normal(size=(patients, 5))
    loadings = np.random.default_rng(0).normal(size=(5, genes))
    values = factors @ loadings + 2 * rng.normal(size=(patients, genes))
    time = rng.exponential(np.exp(-effect * factors[:, 0]))
    names = tuple(f"G{gene}" for gene in range(genes))
    expression = Expression(tuple(map(str, range(patients))), names, values)
    cohort = Cohort("simulated", expression, time, rng.random(patients) < 0.7, pd.DataFrame())
    strata = np.zeros(patients, dtype=int) if strata is None else strata
    return RankedCohort(cohort, names, np.arange(genes), doubled_ranks(values), 0.5 / genes, strata)


def z_scores(ranked, order=slice(None)):
    return permutation_z(ranked.ranks, Outcomes(ranked.cohort.time[order], ranked.cohort.event[order]))


def arrays(ranked):
    """The ranks, the measured genes and the outcomes, as agreement within a cohort takes them."""
    return ranked.ranks, ranked.columns >= 0, Outcomes(ranked.cohort.time, ranked.cohort.event, ranked.strata)
