"""Held-out c-indices of the default method, the paper's, the comparators and panels; and what they cost.

python -m benchmarks.accuracy [real|levels|panels|variants|cost|coverage]...
"""

import sys
from functools import cache, partial
from itertools import combinations, product
from unittest import mock

import numpy as np
import tomli_w

import fedsurv
from benchmarks.sites import across_sites, real_cohorts
from benchmarks.timing import print_table
from fedsurv_client.compute.evaluation.scorers import score
from fedsurv_client.compute.ranked import RankedCohort
from fedsurv_client.data.reading import read_cohort
from fedsurv_common.comparators import OURS, SIZE_LIMIT_PREFIX
from fedsurv_common.statistics.concordance import permutation_z
from fedsurv_common.statistics.discrimination import harrell_c, jackknife_error
from fedsurv_common.statistics.outcomes import Outcomes
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.study import validation

CONSORTIA = (
    *("bladder", "breast", "dlbcl", "glioma", "metabric", "mirna_brca", "mirna_kidney", "mirna_nsclc"),
    *("ovarian", "rppa_kidney", "tcga_skcm"),
)
NOISE_DRAWS = 50  # The mean over the consortia is then good to about 0.0003.
_DRAWS_FOR_PANELS = 5
_OURS_ALONE = {"comparators": (), "agreement": False}
# Without a floor, the paper's method finds no gene at all in several consortia.
_PAPER = {"method": "paper", "min_genes": 10}
_read_once = cache(read_cohort)


def mean_c_index(result):
    return float(result.pooled.set_index("method")["c_index"][OURS])


def real():
    """Each cohort scores models that the others trained, so that any two methods pair patient by patient."""
    estimates = {}
    for consortium in CONSORTIA:
        rivals = ("riester", "merged-cox", "stratified-cox")
        local = dict(_local(consortium, comparators=rivals))
        estimates[consortium] = {
            "Default, protected": _protected(consortium, NOISE_DRAWS)[OURS],
            "Default, local": local.pop(OURS),
            '`"search"`, local': _local(consortium, penalty="search")[OURS],
            "The paper's method": _local(consortium, **_PAPER)[OURS],
            **local,
        }
    _print_comparison(estimates)


def levels():
    """Whether higher genes carry more signal, with no model fitted.

    Two cohorts' z-scores of a gene have independent errors, so their product estimates its squared effect.
    """
    rows = []
    for consortium in CONSORTIA:
        cohorts = [read_cohort(path) for path in real_cohorts(consortium).values()]
        cohorts = [each for each in cohorts if _ranked(each, each.expression.genes).has_levels]
        if len(cohorts) < 2:
            continue
        genes = sorted(set.intersection(*(set(each.expression.genes) for each in cohorts)))
        ranked = [_ranked(each, genes) for each in cohorts]
        mean_ranks = np.mean([each.means for each in ranked], axis=0)
        z = [permutation_z(each.ranks, Outcomes(each.cohort.time, each.cohort.event)) for each in ranked]
        events = [each.event.sum() for each in cohorts]
        weighted = np.nan_to_num(z) * np.sqrt(events)[:, None]
        effects = sum(a * b for a, b in combinations(weighted, 2)) / sum(
            map(np.prod, combinations(events, 2))
        )
        thirds = np.digitize(mean_ranks, (1 / 3, 2 / 3))
        rows.append([consortium, *(f"{1000 * effects[thirds == third].mean():.1f}" for third in range(3))])
    print_table(["Mean squared effect, as z² per 1,000 events", "Low genes", "Middle", "High"], rows)


def panels():
    estimates = {}
    for consortium in CONSORTIA:
        protected = _protected(consortium, _DRAWS_FOR_PANELS, panel=50)
        estimates[consortium] = {
            "50 genes": protected[OURS],
            **{f"{size} genes": protected[f"{SIZE_LIMIT_PREFIX}{size}"] for size in (10, 25, 100)},
            "50 genes, local": _local(consortium, panel=50)[OURS],
            "Default": _protected(consortium, _DRAWS_FOR_PANELS)[OURS],
            "The paper's method, local": _local(consortium, **_PAPER)[OURS],
        }
    _print_comparison(estimates)


@cache
def _protected(consortium, draws, **plan):
    """Through new sites under the default policy, with the default comparators. The mean over their noise."""
    folders = real_cohorts(consortium)
    validate = partial(across_sites, "validate", folders, agreement=False, **plan)
    with mock.patch("fedsurv_client.data.cache.read_cohort", _read_once):
        runs = [_held_out(folders, partial(validate, secrets=seed)) for seed in range(draws)]
    each = np.array([run[OURS][0] for run in runs])
    print(f"{consortium} {plan}: {each.mean():.4f}, and {each.std(ddof=1):.4f} between draws of the noise")
    return {method: np.mean([run[method] for run in runs], axis=0) for method in runs[0]}


@cache
def _local(consortium, **plan):
    folders = real_cohorts(consortium)
    return _held_out(folders, partial(fedsurv.validate, folders, plan=_OURS_ALONE | plan))


def _print_comparison(estimates):
    """A column for each method, with the first one's lead over it."""
    first, *others = methods = list(estimates[CONSORTIA[0]])
    c_indices = np.array([[each[method][0] for method in methods] for each in estimates.values()])
    rows = [
        [name, *(f"{c:.3f}" for c in row)]
        for name, row in zip([*estimates, "Mean"], [*c_indices, c_indices.mean(axis=0)], strict=True)
    ]
    leads = []
    errors = []
    for method in others:
        differences = [each[first] - each[method] for each in estimates.values()]
        leads.append(f"{np.mean([each[0] for each in differences]):+.4f}")
        # Cohorts held out in turn flatter each other, which doubles the variance of their mean.
        errors.append(
            f"{np.sqrt(2 * sum(np.sum(each[1:] ** 2) for each in differences)) / len(estimates):.4f}"
        )
    print_table(
        ["Consortium", *methods],
        [*rows, ["Lead of the first", "", *leads], ["Its standard error", "", *errors]],
    )


def _held_out(folders, run):
    """By method: the mean c-index, followed by each patient's part in its standard error."""
    result, requests = _with_requests(run)
    plan = result.study.plan
    cohorts = {
        name: _read_once(path, endpoint=plan.endpoint, gene_ids=plan.gene_ids)
        for name, path in folders.items()
    }
    total = sum(len(cohort.time) for cohort in cohorts.values())
    parts = {}
    for name, cohort in cohorts.items():
        ranked = _ranked(cohort, sorted(result.genes["gene"]))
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


def _ranked(cohort, genes):
    return RankedCohort.of(cohort, pb.Universe(genes=genes), np.zeros(len(cohort.time), int))


def _with_requests(run):
    with mock.patch.object(validation, "_evaluate", wraps=validation._evaluate) as evaluate:
        return run(), evaluate.call_args.args[1]


def cost():
    """Through real sites, at the paper's size: nine cohorts of 167 patients and 12,000 genes."""
    cohorts = fedsurv.simulate(9, 167, 12_000).cohorts
    rows = []
    for plan, task in product(({}, {"max_genes": 30}, {"panel": 50}), ("train", "validate")):
        result = across_sites(task, cohorts, **plan)
        most = result.study.most_gradients("hospital-1", noisy=True)
        megabytes = result.run["bytes"] / len(cohorts) / 1e6
        rows.append([_plan_name(plan), task, result.run["rounds"], most, f"{megabytes:.1f}"])
    print_table(["Plan", "Task", "Rounds", "Most gradients a cohort", "MB a site"], rows)


def variants():
    plans = [
        {},
        {"level_weights": False},
        {"min_genes": 100},
        {"min_genes": 1000},
        {"genes": "all"},
        {"gene_coverage": 0.5},
        {"l1_ratio": 1.0},
        {"max_genes": 30},
    ]
    rows = []
    for plan in plans:
        results = [fedsurv.validate(real_cohorts(each), plan=plan | _OURS_ALONE) for each in CONSORTIA]
        rows.append([_plan_name(plan), f"{np.mean([*map(mean_c_index, results)]):.3f}"])
    print_table(["Plan, local", "Mean c-index"], rows)


def _plan_name(plan):
    return f"`{tomli_w.dumps(plan).strip()}`" if plan else "Default"


def coverage(studies=300):
    """On pure noise, how often the 95% intervals hold the true c-index of 0.5."""
    pooled = []
    single = []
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
    parts = {part.__name__: part for part in (real, levels, panels, variants, cost, coverage)}
    for name in sys.argv[1:] or parts:
        parts[name]()
