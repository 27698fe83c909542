"""How often each 95% interval of a validation covers the truth, and how often noise passes for agreement.

python -m benchmarks.intervals [coverage|in_turn|agreement]...
"""

import sys
from collections import defaultdict
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from benchmarks.sites import real_cohorts
from benchmarks.timing import print_table
from fedsurv_client.compute.evaluation.time_scale import shared_grid
from fedsurv_client.data.reading import read_cohort
from fedsurv_client.privacy.life_tables import rounded_table
from fedsurv_common.agreement.between_cohorts import compare_cohorts
from fedsurv_common.statistics.concordance import permutation_z
from fedsurv_common.statistics.cox import fit_cox
from fedsurv_common.statistics.discrimination import c_index_interval, harrell_c, jackknife_error
from fedsurv_common.statistics.estimate import Estimate
from fedsurv_common.statistics.life_table import LifeTable, pooled_curve
from fedsurv_common.statistics.outcomes import Outcomes
from fedsurv_common.statistics.ranks import doubled_ranks
from fedsurv_server.results.cohort_tables import IN_TURN, VALIDATION_ONLY
from fedsurv_server.results.pooled_tables import pooled_hazard_ratio, pooled_table

STUDIES = 1000
COHORTS = (2, 3, 5, 9)
LOG_HAZARD_RATIO = 0.5  # Per standard deviation of the score, in the mean over cohorts.
HETEROGENEITY = (0.0, 0.2)  # Its standard deviation between cohorts.
_RATE = 0.2  # Events a year, at a score of 0.
_YEAR = 3  # At which survival is read.
_EFFECTS = np.linspace(-0.5, 1.5, 21)


def simulate(rng, patients, effect):
    """A score and a rival that correlates with it at 0.6, and outcomes of which about 60% are events."""
    score, noise = rng.normal(size=(2, patients))
    failure = rng.exponential(1 / (_RATE * np.exp(effect * score)))
    censoring = rng.uniform(1, 10, patients)
    return np.array([score, 0.6 * score + 0.8 * noise]), Outcomes(
        np.minimum(failure, censoring), failure <= censoring
    )


@cache
def _truths():
    """At each of the effects: both c-indices, and the survival of the patients with a positive score."""
    rows = []
    for effect in _EFFECTS:
        scores, outcomes = simulate(np.random.default_rng(0), 400_000, effect)
        survival = np.exp(-_RATE * _YEAR * np.exp(effect * np.abs(scores[0]))).mean()
        rows.append([*harrell_c(scores, outcomes).c_index, survival])
    return np.array(rows).T


def true_values(effects):
    return [np.interp(effects, _EFFECTS, row) for row in _truths()]


def measure(scores, outcomes, role):
    """The cohort's row of validation.csv, with the difference from the second score."""
    harrell = harrell_c(scores, outcomes)
    effect = fit_cox(scores[:1] / scores[0].std(ddof=1), outcomes).coefficients[0]
    return {
        "method": "ours",
        "role": role,
        "n": len(outcomes),
        "events": outcomes.event.sum(),
        "genes": 1,
        "genes_found": 1,
        "c_index": harrell.c_index[0],
        "c_index_se": harrell.standard_errors[0],
        "difference": harrell.c_index[0] - harrell.c_index[1],
        "difference_se": float(jackknife_error(harrell.influence[0] - harrell.influence[1])),
        "log_hazard_ratio": effect.value,
        "log_hazard_ratio_se": effect.standard_error,
    }


def covers(row, column, truth):
    low, high = row[f"{column}_low"], row[f"{column}_high"]
    return np.nan if np.isnan(low) else float(low <= truth <= high)


def curve_covers(tables, truth):
    curve = pooled_curve(tables)
    at = np.searchsorted(curve.times, _YEAR, side="right") - 1
    return curve.low[at] <= truth <= curve.high[at]


def independent_study(rng, cohorts, heterogeneity):
    """Whether each interval covers its truth, when a fixed score is tested in cohorts of 40 to 200."""
    sizes = np.exp(rng.uniform(np.log(40), np.log(200), cohorts)).astype(int)
    effects = rng.normal(LOG_HAZARD_RATIO, heterogeneity, cohorts)
    data = [simulate(rng, patients, effect) for patients, effect in zip(sizes, effects, strict=True)]
    rows = pd.DataFrame([measure(*each, VALIDATION_ONLY) for each in data])
    pooled = pooled_table(rows).iloc[0]
    adjusted = [
        fit_cox(scores / scores[0].std(ddof=1), outcomes).coefficients[0] for scores, outcomes in data
    ]
    adjusted_rows = rows.assign(
        log_hazard_ratio=[each.value for each in adjusted],
        log_hazard_ratio_se=[each.standard_error for each in adjusted],
    )
    high_risk = [outcomes.of(scores[0] > 0) for scores, outcomes in data]
    exact = [LifeTable.exact(group.time, group.event) for group in high_risk]
    on_grid = (LifeTable.on_grid(group.time, group.event, shared_grid("years")) for group in high_risk)
    released = [rounded_table(table, 5, rng.bytes(32)) for table in on_grid]

    c_index, rival, survival = true_values(effects)
    population = true_values(rng.normal(LOG_HAZARD_RATIO, heterogeneity, 5000))[0]
    first = rows.iloc[0]
    low, high = c_index_interval(Estimate(first["c_index"], first["c_index_se"], first["events"] - 1))
    first_error = Estimate(first["log_hazard_ratio"] - effects[0], first["log_hazard_ratio_se"])
    these = np.average(effects, weights=rows["log_hazard_ratio_se"] ** -2)
    pooled_survival = np.average(survival, weights=list(map(len, high_risk)))
    ratio = np.exp(LOG_HAZARD_RATIO)
    return {
        "One cohort's c-index": low <= c_index[0] <= high,
        "One cohort's hazard ratio": first_error.p_value > 0.05,
        "Mean c-index": covers(pooled, "c_index", np.average(c_index, weights=sizes)),
        "Mean difference": covers(pooled, "difference", np.average(c_index - rival, weights=sizes)),
        "C-index, random effects": covers(pooled, "random_effects", expit(logit(population).mean())),
        "Prediction for a new cohort": covers(pooled, "prediction", population[0]),
        "Hazard ratio, fixed effect": covers(pooled, "fixed_hazard_ratio", np.exp(these)),
        "Hazard ratio, random effects": covers(pooled, "hazard_ratio", ratio),
        "Adjusted hazard ratio, random effects": covers(
            pooled_hazard_ratio(adjusted_rows), "hazard_ratio", ratio
        ),
        "Pooled survival, local": curve_covers(exact, pooled_survival),
        "Pooled survival, from sites": curve_covers(released, pooled_survival),
    }


def study_in_turn(rng, cohorts):
    """The same on pure noise, where each cohort tests a sum of 60 genes that the others weighted."""
    sizes = np.exp(rng.uniform(np.log(40), np.log(200), cohorts)).astype(int)
    data = [(rng.normal(size=(60, patients)), simulate(rng, patients, 0)[1]) for patients in sizes]
    trends = np.array([genes @ (o.event - o.time * o.event.sum() / o.time.sum()) for genes, o in data])
    rows = []
    for own, (genes, outcomes) in zip(trends, data, strict=True):
        weights = trends.sum(axis=0) - own
        rows.append(measure(np.array([weights @ genes, genes[0]]), outcomes, IN_TURN))
    pooled = pooled_table(pd.DataFrame(rows)).iloc[0]
    return {
        "Mean c-index": covers(pooled, "c_index", 0.5),
        "Mean difference": covers(pooled, "difference", 0),
        "C-index, random effects": covers(pooled, "random_effects", 0.5),
        "Prediction for a new cohort": covers(pooled, "prediction", 0.5),
        "Hazard ratio, fixed effect": covers(pooled, "fixed_hazard_ratio", 1),
        "Hazard ratio, random effects": covers(pooled, "hazard_ratio", 1),
    }


def print_coverage(study, designs):
    """`designs` maps each column's heading to the arguments of `study`."""
    cells = defaultdict(list)
    for seed, arguments in enumerate(designs.values()):
        rng = np.random.default_rng(seed)
        shares = pd.DataFrame([study(rng, *arguments) for _ in range(STUDIES)], dtype=float).mean()
        for interval, share in shares.items():
            cells[interval].append("–" if np.isnan(share) else f"{100 * share:.1f}")
    print_table(["Coverage, %", *designs], ([interval, *row] for interval, row in cells.items()))


def coverage():
    print_coverage(independent_study, {f"{k}, τ {tau:g}": (k, tau) for tau in HETEROGENEITY for k in COHORTS})


def in_turn():
    print_coverage(study_in_turn, {str(cohorts): (cohorts,) for cohorts in COHORTS})


def agreement():
    """Real cohorts keep their genes' correlation, and shuffled outcomes take all signal away."""

    def claims(consortium, rng):
        cohorts = [read_cohort(path) for path in real_cohorts(consortium).values()]
        genes = sorted(set.intersection(*(set(cohort.expression.genes) for cohort in cohorts)))
        genes = genes[:: max(len(genes) // 500, 1)]
        ranks = [
            doubled_ranks(c.expression.values, pd.Index(c.expression.genes).get_indexer(genes))
            for c in cohorts
        ]
        outcomes = [Outcomes(cohort.time, cohort.event) for cohort in cohorts]
        names = [cohort.name for cohort in cohorts]

        def compare(outcomes, seed):
            return compare_cohorts(names, np.array(list(map(permutation_z, ranks, outcomes))), seed)

        shuffled = ([each.of(rng.permutation(len(each))) for each in outcomes] for _ in range(STUDIES // 2))
        share = np.mean([compare(each, seed).is_shown for seed, each in enumerate(shuffled)])
        return consortium, len(cohorts), f"{share:.1%}", compare(outcomes, 0).p_value

    rng = np.random.default_rng(0)
    consortia = ("dlbcl", "bladder", "breast", "ovarian", "metabric", "glioma")
    print_table(
        ["Consortium", "Cohorts", "Claimed on noise", "Its real p"], (claims(c, rng) for c in consortia)
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or ("coverage", "in_turn", "agreement"):
        {"coverage": coverage, "in_turn": in_turn, "agreement": agreement}[name]()
