"""Held-out c-indices of the default method, the paper's and the comparators; and the price of noise.

python -m benchmarks.accuracy [real|simulated|price|variants|coverage]...
"""

import sys
from unittest import mock

import numpy as np
import tomli_w

import fedsurv
from benchmarks.sites import across_sites, real_cohorts
from benchmarks.timing import print_table
from fedsurv_client.compute.evaluation.scorers import score
from fedsurv_client.compute.ranked import RankedCohort
from fedsurv_client.data.reading import read_cohort
from fedsurv_common.comparators import OURS
from fedsurv_common.statistics.discrimination import harrell_c, jackknife_error
from fedsurv_common.statistics.outcomes import Outcomes
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.study import validation

CONSORTIA = ("glioma", "breast", "ovarian")
NOISE_DRAWS = 5
_OURS_ALONE = {"comparators": (), "agreement": False}
_SIMULATED = {
    "40 genes in 4 modules": {},
    "10 scattered genes": {"causal_modules": 0, "causal_genes": 10},
    "300 genes in 30 modules": {"causal_modules": 30, "causal_genes": 300, "effect": 0.7},
    "500 scattered genes": {"causal_modules": 0, "causal_genes": 500},
}


def mean_c_index(result):
    return float(result.pooled.set_index("method")["c_index"][OURS])


def real():
    """Each cohort scores models that the others trained, so that any two methods pair patient by patient."""
    estimates = {}
    for consortium in CONSORTIA:
        folders = real_cohorts(consortium)
        runs = [
            _held_out(
                folders, lambda f=folders, seed=seed: across_sites("validate", f, secrets=seed, **_OURS_ALONE)
            )
            for seed in range(NOISE_DRAWS)
        ]
        rivals = {"comparators": ("riester", "merged-cox", "stratified-cox"), "agreement": False}
        local = _held_out(folders, lambda f=folders, plan=rivals: fedsurv.validate(f, plan=plan))
        paper = _held_out(
            folders, lambda f=folders: fedsurv.validate(f, plan={"method": "paper"} | _OURS_ALONE)
        )
        estimates[consortium] = {
            "Default, protected": np.mean([run[OURS] for run in runs], axis=0),
            "Default, local": local.pop(OURS),
            "The paper's method": paper[OURS],
            **local,
        }
        print(f"{consortium}, each draw of the noise: {', '.join(f'{run[OURS][0]:.3f}' for run in runs)}")
    rows = []
    for method in estimates["glioma"]:
        c_indices = [each[method][0] for each in estimates.values()]
        leads = [each["Default, protected"] - each[method] for each in estimates.values()]
        lead = np.mean([each[0] for each in leads])
        # Cohorts held out in turn flatter each other, which doubles the variance of their mean.
        error = np.sqrt(2 * sum(np.sum(each[1:] ** 2) for each in leads)) / len(leads)
        interval = f"{lead:+.3f} ({lead - 1.96 * error:+.3f} to {lead + 1.96 * error:+.3f})" if error else ""
        rows.append([method, *(f"{c:.3f}" for c in (*c_indices, np.mean(c_indices))), interval])
    print_table(["Method", *CONSORTIA, "Mean", "Lead of the protected default (95%)"], rows)


def _held_out(folders, run):
    """By method: the mean c-index, followed by each patient's part in its standard error."""
    result, requests = _with_requests(run)
    cohorts = {name: read_cohort(path, gene_ids=result.study.plan.gene_ids) for name, path in folders.items()}
    total, parts = sum(len(cohort.time) for cohort in cohorts.values()), {}
    for name, cohort in cohorts.items():
        ranked = RankedCohort.of(
            cohort, pb.Universe(genes=result.signature.universe), np.zeros(len(cohort.time), int)
        )
        for scorer in requests[name].scorers:
            harrell = harrell_c(score(ranked, scorer)[0][None], Outcomes(cohort.time, cohort.event))
            influence = harrell.influence[0] - harrell.influence[0].mean()
            terms = influence * jackknife_error(harrell.influence)[0] / np.linalg.norm(influence)
            parts.setdefault(scorer.method, []).append(
                np.r_[harrell.c_index, terms] * len(cohort.time) / total
            )
    return {
        method: np.r_[sum(p[0] for p in each), np.concatenate([p[1:] for p in each])]
        for method, each in parts.items()
    }


def _with_requests(run):
    with mock.patch.object(validation, "_evaluate", wraps=validation._evaluate) as evaluate:
        return run(), evaluate.call_args.args[1]


def simulated(repeats=3):
    plans = {"Default": {}, "Floor of 100 genes": {"min_genes": 100}, "max_genes = 30": {"max_genes": 30}}
    rows = []
    for kind, options in _SIMULATED.items():
        studies = [
            fedsurv.simulate(5, 130, 6000, seed=10 + seed, **options).cohorts for seed in range(repeats)
        ]
        cells = [[mean_c_index(across_sites("validate", each, **_OURS_ALONE)) for each in studies]]
        cells += [
            [mean_c_index(fedsurv.validate(each, plan=plan | _OURS_ALONE)) for each in studies]
            for plan in plans.values()
        ]
        rows.append([kind, *(f"{np.mean(cell):.3f}" for cell in cells)])
    print_table(["True signature", "Default, protected", *plans], rows)


def price():
    """Of the noise alone: both fits have the same penalty."""
    rows = []
    for consortium in CONSORTIA:
        folders, correlations, rounds = real_cohorts(consortium), [], []
        cohorts = [read_cohort(path).expression for path in folders.values()]
        for seed in range(NOISE_DRAWS):
            noisy = across_sites("train", folders, secrets=seed)
            exact = fedsurv.train(folders, plan={"penalty": noisy.signature.penalty})
            scores = [[r.signature.score(c.genes, c.values)[0] for c in cohorts] for r in (noisy, exact)]
            centred = [np.concatenate([s - s.mean() for s in each]) for each in scores]
            correlations.append(np.corrcoef(centred)[0, 1])
            rounds.append(noisy.run["rounds"])
        plan = {"penalty": noisy.signature.penalty} | _OURS_ALONE
        held_out = [across_sites("validate", folders, secrets=seed, **plan) for seed in range(NOISE_DRAWS)]
        change = np.mean([*map(mean_c_index, held_out)]) - mean_c_index(fedsurv.validate(folders, plan=plan))
        cells = f"{np.mean(correlations):.4f}", f"{min(correlations):.4f}", f"{change:+.3f}"
        rows.append([consortium, *cells, f"{min(rounds)} to {max(rounds)}"])
    print_table(["Consortium", "Correlation with exact scores", "Lowest", "Held-out c-index", "Rounds"], rows)


def variants():
    plans = [
        {},
        {"min_genes": 100},
        {"genes": "all"},
        {"gene_coverage": 0.5},
        {"genes": "agreement"},
        {"l1_ratio": 1.0},
        {"max_genes": 30},
    ]
    rows = []
    for plan in plans:
        c_indices = [
            mean_c_index(fedsurv.validate(real_cohorts(each), plan=plan | _OURS_ALONE)) for each in CONSORTIA
        ]
        rows.append(
            [
                f"`{tomli_w.dumps(plan).strip()}`" if plan else "Default",
                *(f"{c:.3f}" for c in (*c_indices, np.mean(c_indices))),
            ]
        )
    print_table(["Plan, local", *CONSORTIA, "Mean"], rows)


def coverage(studies=300):
    """On pure noise, how often the 95% intervals hold the true c-index of 0.5."""
    pooled, single = [], []
    for seed in range(studies):
        cohorts = fedsurv.simulate(4, 60, 200, effect=0, seed=seed).cohorts
        result = fedsurv.validate(cohorts, plan={"gene_ids": "as-is"} | _OURS_ALONE)
        for covered, table in ((pooled, result.pooled), (single, result.validation)):
            covered += [*((table["c_index_low"] < 0.5) & (table["c_index_high"] > 0.5))]
    rows = [
        [name, len(each), f"{np.mean(each):.1%}"]
        for name, each in (("A cohort's", single), ("The mean's", pooled))
    ]
    print_table(["Interval", "Tested", "Covers 0.5"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (real, price, variants, simulated, coverage)}
    for name in sys.argv[1:] or parts:
        parts[name]()
