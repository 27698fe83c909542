"""What differential privacy costs: held-out c-indices against ε, and the clinical coefficients' bias.

python -m benchmarks.private_accuracy [curve|simulated|panels|coefficients]...
"""

import sys
from contextlib import contextmanager
from functools import cache
from unittest import mock

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter

import fedsurv
from benchmarks.accuracy import CONSORTIA
from benchmarks.sites import real_cohorts
from benchmarks.timing import print_table
from fedsurv.inputs import load_cohort
from fedsurv.local import local_consortium
from fedsurv_common.differential import accounting
from fedsurv_common.plan import Plan
from fedsurv_common.statistics.discrimination import harrell_c
from fedsurv_common.statistics.outcomes import Outcomes
from fedsurv_common.study import StudyDraft
from fedsurv_server.results.outputs import StudyResult
from fedsurv_server.results.private.forecast import Forecast
from fedsurv_server.study.progress import Progress
from fedsurv_server.study.run import run_study

EPSILONS = (1.0, 2.0, 4.0, 8.0)
TARGETS = ("metabric", "mirna_kidney", "mirna_nsclc")
_PRIVATE = Plan(epsilon=4.0)


@contextmanager
def seeded_noise(seed, factor=1.0):
    """NumPy's normals, rounded, in place of OpenDP's sampler. They are faster, and a seed repeats them."""
    generator = np.random.default_rng(seed)

    def with_noise(exact, rho):
        deviation = factor * accounting.UNIT * accounting.deviation_of(rho)
        return exact + np.rint(generator.normal(0, deviation, len(exact))).astype(np.int64)

    with mock.patch.object(accounting, "with_noise", with_noise):
        yield


def study_on(cohorts, task="train", existing=None, **plan):
    """On cohorts that were read already."""
    study = StudyDraft.of(task, Plan(**plan), existing).on_cohorts(cohort.name for cohort in cohorts)
    with local_consortium(study, cohorts, lambda line: None) as consortium:
        return StudyResult(study, *run_study(consortium, "local", Progress(), existing))


def scores_of(signature, cohort):
    return signature.score(cohort.expression.genes, cohort.expression.values)[0]


def c_index(signature, cohort):
    scores = scores_of(signature, cohort)
    known = np.isfinite(scores)
    return float(harrell_c(scores[None, known], Outcomes(cohort.time[known], cohort.event[known])).c_index[0])


@cache
def read(consortium, plan=_PRIVATE):
    return [load_cohort(name, path, plan) for name, path in real_cohorts(consortium).items()]


def held_out(consortium, draws=1, **plan):
    """The mean by patients, and its error from the noise. Each cohort scores what all others trained."""
    cohorts = read(consortium) if "epsilon" in plan else read(consortium, Plan())
    genes = sorted(set.intersection(*(set(cohort.expression.genes) for cohort in cohorts)))
    means = []
    for draw in range(draws):
        with seeded_noise(draw):
            c_indices = [
                c_index(
                    study_on([c for c in cohorts if c is not left], universe=genes, **plan).signature, left
                )
                for left in cohorts
            ]
        means.append(np.average(c_indices, weights=[len(cohort.time) for cohort in cohorts]))
    return np.mean(means), np.std(means) / np.sqrt(max(draws - 1, 1))


def _foretold(consortium, default, epsilon):
    cohorts = read(consortium)
    sizes = np.array([len(cohort.time) for cohort in cohorts])
    genes = len(set.intersection(*(set(cohort.expression.genes) for cohort in cohorts)))
    study = StudyDraft("train", Plan(epsilon=epsilon)).on_cohorts(["all"])
    kept = [Forecast(study, int(sizes.sum() - size), genes).kept for size in sizes]
    return 0.5 + (default - 0.5) * np.average(kept, weights=sizes)


def curve():
    rows = []
    for consortium in dict.fromkeys([*TARGETS, *CONSORTIA]):
        cohorts = read(consortium)
        default, _ = held_out(consortium)
        draws = dict.fromkeys(EPSILONS, 2) | {4.0: 30 if consortium in TARGETS else 10}
        found = {epsilon: held_out(consortium, count, epsilon=epsilon) for epsilon, count in draws.items()}
        rows.append(
            [
                consortium,
                f"{sum(len(cohort.time) for cohort in cohorts):,}",
                f"{len(set.intersection(*(set(cohort.expression.genes) for cohort in cohorts))):,}",
                f"{default:.3f}",
                *(f"{mean:.3f}" for mean, _ in found.values()),
                f"{found[4][1]:.3f}",
                f"{_foretold(consortium, default, 4.0):.3f}",
            ]
        )
        print(*rows[-1], file=sys.stderr, flush=True)
    epsilons = (f"ε = {epsilon:g}" for epsilon in EPSILONS)
    print_table(
        ["Consortium", "Patients", "Genes", "Default", *epsilons, "Error at 4", "Foretold at 4"], rows
    )


def panels():
    rows = [
        [name, f"{held_out(name, panel=50)[0]:.3f}", f"{held_out(name, 3, panel=50, epsilon=4.0)[0]:.3f}"]
        for name in TARGETS
    ]
    print_table(["Consortium", "`panel = 50`", "At ε = 4"], rows)


def simulated_cohorts(plan, *sizes, **options):
    return [
        load_cohort(name, each, plan) for name, each in fedsurv.simulate(*sizes, **options).cohorts.items()
    ]


def simulated():
    """Five hospitals of 2,000 patients train, and two more test. No constant was chosen on these seeds."""
    rows = []
    for seed in range(8):
        cohorts = simulated_cohorts(_PRIVATE, 7, 2000, 2000, seed=seed, missing_genes=0)
        signatures = [study_on(cohorts[:5]).signature]
        for noise in (0, 1):
            with seeded_noise(seed, noise):
                signatures.append(study_on(cohorts[:5], epsilon=4.0).signature)
        means = [np.mean([c_index(signature, cohort) for cohort in cohorts[5:]]) for signature in signatures]
        rows.append([seed, *(f"{mean:.4f}" for mean in means), f"{means[0] - means[2]:+.4f}"])
    print_table(["Seed", "Default", "The private method without noise", "ε = 4", "Loss"], rows)


def coefficients(studies=20):
    """A fixed signature at four hospitals of 500, against a stratified Cox model and exact c-indices."""
    plan = {
        "epsilon": 4.0,
        "covariates": ["age", "stage"],
        "covariate_values": {"age": [18, 100], "stage": [1, 4]},
    }
    found = []
    for seed in range(studies):
        cohorts = simulated_cohorts(Plan(**plan), 5, 500, 200, seed=seed, clinical=True, missing_genes=0)
        signature = study_on(cohorts[4:]).signature
        with seeded_noise(seed):
            result = study_on(cohorts[:4], "test", signature, **plan)
        table = result.tables["coefficients.csv"]
        pooled = result.pooled.iloc[0]
        exact = np.average(
            [c_index(signature, c) for c in cohorts[:4]], weights=[c.event.sum() for c in cohorts[:4]]
        )
        found.append(
            [
                [*table["log_hazard_ratio"], pooled["c_index"]],
                [*table["log_hazard_ratio_se"], pooled["c_index_se"]],
                [*stratified_cox(signature, cohorts[:4], ["age", "stage"]), exact],
            ]
        )
    rows = []
    for name, (private, errors, exact) in zip([*table["term"], "c-index"], np.transpose(found), strict=True):
        figures = exact.mean(), private.mean(), np.std(private - exact), errors.mean()
        covered = np.mean(np.abs(private - exact) < 1.96 * errors)
        rows.append([name, *(f"{figure:.3f}" for figure in figures), f"{covered:.0%}"])
    print_table(
        [
            "Term",
            "Exact",
            "ε = 4",
            "Deviation of the difference",
            "Stated error",
            "Intervals that hold the exact",
        ],
        rows,
    )


def stratified_cox(signature, cohorts, covariates):
    """lifelines' coefficients for the covariates and the standardised gene score."""
    tables = []
    for cohort in cohorts:
        scores = scores_of(signature, cohort)
        table = cohort.covariates[covariates].astype(float)
        outcome = {"time": cohort.time, "event": cohort.event, "cohort": cohort.name}
        tables.append(
            table.fillna(table.mean()).assign(score=(scores - scores.mean()) / scores.std(), **outcome)
        )
    return CoxPHFitter().fit(pd.concat(tables), "time", "event", strata="cohort").params_.to_numpy()


if __name__ == "__main__":
    parts = {part.__name__: part for part in (curve, simulated, panels, coefficients)}
    for name in sys.argv[1:] or parts:
        parts[name]()
