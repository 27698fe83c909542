"""The clinical and combined models and their absolute risks, under the default policy.

python -m benchmarks.risk [gain] [simulated] [noise] [nested] [later] [metabric]
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.special import ndtri

import fedsurv
from benchmarks.sites import across_sites, real_cohorts, temporary_sites
from fedsurv.simulated_course import Course
from fedsurv_common.study import StudyDraft
from fedsurv_server.study.progress import Progress
from fedsurv_server.study.run import run_study

# The usual prognostic variables that each consortium records, chosen before any result was seen.
COVARIATES = {
    "glioma": ("age", "histology", "grade"),
    "breast": ("age", "er", "grade", "t_stage"),
    "ovarian": ("age", "stage", "grade"),
    "bladder": ("age", "stage", "t_stage"),
    "metabric": ("age", "grade", "size_mm", "positive_nodes"),
    "tcga_skcm": ("age", "sex", "stage"),
    "mirna_brca": ("age", "stage"),
    "mirna_kidney": ("age", "stage", "grade"),
    "mirna_nsclc": ("age", "sex", "stage"),
    "rppa_kidney": ("age", "stage", "grade"),
}
LEAN = {"comparators": (), "agreement": False}
FIVE_YEARS = {"covariates": ("age", "sex", "stage"), "horizon": 5, "time_unit": "years", **LEAN}


def gain(secrets: int = 6) -> pd.DataFrame:
    """Held-out c-indices. The clinical one, and so the gain, is over the cohorts that have a variable."""
    rows = []
    for consortium, covariates in COVARIATES.items():
        cohorts = real_cohorts(consortium)
        plan = {"covariates": covariates, **LEAN}
        results = [("exact", fedsurv.validate(cohorts, plan=plan))]
        results += [
            ("protected", across_sites("validate", cohorts, secrets=n, **plan)) for n in range(secrets)
        ]
        for mode, result in results:
            pooled = result.pooled.set_index("method")
            row = {
                "mode": mode,
                "consortium": consortium,
                **pooled["c_index"],
                "gain": pooled["gain"]["combined"],
            }
            rows.append(row | {"rounds": result.run["rounds"], "warnings": len(result.details.warnings)})
    table = (
        pd.DataFrame(rows)
        .groupby(["mode", "consortium"], sort=False)
        .mean()
        .sort_index(level=0, sort_remaining=False)
    )
    means = table.groupby("mode").mean().assign(consortium="mean").set_index("consortium", append=True)
    return pd.concat([table, means])


def simulated_study(seed: int, endpoint: str, baseline_spread: float = 0.1) -> dict[str, float]:
    """Five hospitals of 300 make the model. A sixth, on its own platform, makes a reference of 300 others."""
    simulation = fedsurv.simulate(6, 1500, 400, clinical=True, baseline_spread=baseline_spread, seed=seed)
    first = {name: (genes.iloc[:, :300], table[:300]) for name, (genes, table) in simulation.cohorts.items()}
    *members, newcomer = first
    result = across_sites(
        "validate", {name: first[name] for name in members}, secrets=seed, endpoint=endpoint, **FIVE_YEARS
    )
    table = result.tables["calibration.csv"].query("method == 'combined' and baseline == 'transported'")
    row = table.set_index("cohort").loc["overall", ["oe_ratio", "slope"]].to_dict()

    genes, clinical = simulation.cohorts[newcomer]
    variables = clinical[list(FIVE_YEARS["covariates"])]
    references = {"transported": (first[newcomer][0], variables), "updated": first[newcomer]}
    for baseline, cohort in references.items():
        reference = fedsurv.calibrate(result.model, cohort)
        assert (reference.baseline is not None) == (baseline == "updated")
        scored = fedsurv.score(result.model, genes.iloc[:, 300:], reference=reference, clinical=variables)
        scored = scored.set_index("sample").dropna(subset="risk")
        truth = _risk_given_score(
            scored["score"], simulation.risks[newcomer], simulation.courses[newcomer], endpoint
        )
        row[f"covered, {baseline}"] = truth.between(scored["risk_low"], scored["risk_high"]).mean()
        row[f"width, {baseline}"] = (scored["risk_high"] - scored["risk_low"]).mean()
        row[f"true over predicted, {baseline}"] = truth.mean() / scored["risk"].mean()
    return row


def _risk_given_score(
    scores: pd.Series, genetic_risks: pd.Series, course: Course, endpoint: str
) -> pd.Series:
    """The true risk of patients with her variables and score, which is only part of her genetic risk."""
    samples = scores.index
    explained = np.polyval(np.polyfit(scores, genetic_risks[samples], 1), scores)
    unexplained = genetic_risks[samples] - explained
    without = course.cancer[samples] / np.exp(unexplained)
    draws = unexplained.std() * ndtri((np.arange(20) + 0.5) / 20)
    return (
        sum(Course(without * np.exp(draw), course.other_causes[samples]).risk(60, endpoint) for draw in draws)
        / 20
    )


def simulated(studies: int = 30) -> pd.DataFrame:
    rows = [
        {"endpoint": endpoint, "baseline_spread": spread} | simulated_study(seed, endpoint, spread)
        for endpoint, spread in (("OS", 0.1), ("DSS", 0.1), ("DSS", 0.4))
        for seed in range(studies)
    ]
    groups = pd.DataFrame(rows).groupby(["endpoint", "baseline_spread"])
    return pd.concat([groups.mean(), groups[["oe_ratio", "slope"]].agg(["min", "max"])], axis=1).T


def optimism_in(cohorts: dict, covariates: tuple[str, ...], held_out: int) -> dict[str, float]:
    """The gain from the genes as a study reports it, and by how much that exceeds a fully nested one.

    A cohort in `validation_only` has a part in no signature and no coefficient, so its test is fully nested.
    Of two cohorts neither can be, and so their genes must be noise, whose true gain is at most zero.
    """
    plan = {"covariates": covariates, **LEAN}
    result = fedsurv.validate(cohorts, plan=plan)
    pooled = result.pooled.set_index("method").loc["combined"]
    row = {"gain": pooled["gain"], "claimed": pooled["gain_low"] > 0, "optimism": pooled["gain"]}
    if len(cohorts) > 2:
        in_turn = _combined_rows(result)
        names = list(cohorts)[:held_out]
        nested = [
            _combined_rows(fedsurv.validate(cohorts, plan=plan | {"validation_only": [name]}))["c_index"][
                name
            ]
            for name in names
        ]
        row["optimism"] = np.average(in_turn["c_index"][names] - nested, weights=in_turn["n"][names])
    return row


def _combined_rows(result: fedsurv.StudyResult) -> pd.DataFrame:
    return result.validation.query("method == 'combined'").set_index("cohort")


def noise(studies: int = 50) -> pd.DataFrame:
    """A held-out cohort helped to train the other cohorts' gene scores, and so has a hold on the coefficient.
    That matters most where cohorts are few, the genes tell little, and the variables tell nothing."""
    rows = []
    for sites, effect, covariates in (
        (2, 0, ("sex",)),
        (2, 0, ("age", "stage")),
        (4, 0, ("sex",)),
        (4, 0, ("age", "stage")),
        (4, 0.5, ("age", "stage")),
    ):
        for seed in range(studies):
            cohorts = fedsurv.simulate(sites, 100, 200, effect=effect, clinical=True, seed=seed).cohorts
            head = {"sites": sites, "effect": effect, "covariates": ", ".join(covariates)}
            rows.append(head | optimism_in(cohorts, covariates, held_out=1))
    groups = pd.DataFrame(rows).groupby(["sites", "effect", "covariates"])
    return groups.mean().assign(error=groups["optimism"].sem())


def nested() -> pd.DataFrame:
    """The same on the public consortia, with every cohort held out."""
    rows = {name: optimism_in(real_cohorts(name), own, held_out=99) for name, own in COVARIATES.items()}
    table = pd.DataFrame(rows).T[["gain", "optimism"]].astype(float)
    return pd.concat([table, table.mean().to_frame("mean").T])


def later() -> pd.DataFrame:
    """Studies one after another at the same sites, whose accounts of outcomes fill up."""
    usual = {"covariates": COVARIATES["metabric"], "horizon": 5, "time_unit": "years", **LEAN}
    changes = {
        "first": {},
        "ten years": {"horizon": 10},
        "DSS": {"endpoint": "DSS"},
        "fewer genes": {"min_genes": 100},
        "ER too": {"covariates": (*COVARIATES["metabric"], "er")},
        "ER-positive only": {"include": ("er = Positive",)},
        "the first again": {},
    }
    rows = {}
    with temporary_sites(real_cohorts("metabric")) as sites:
        for name, change in changes.items():
            consortium = sites.consortium(StudyDraft("validate", fedsurv.Plan(**usual | change)))
            result = fedsurv.StudyResult(consortium.study, *run_study(consortium, "federation", Progress()))
            local = fedsurv.validate(real_cohorts("metabric"), plan=usual | change)
            rows[name] = {
                f"{column}, {mode}": each.pooled.set_index("method")[column]["combined"]
                for column in ("c_index", "c_index_se", "gain_se")
                for mode, each in (("sites", result), ("local", local))
            }
    return pd.DataFrame(rows).T


def metabric() -> pd.DataFrame:
    rows = []
    for endpoint in ("OS", "DSS"):
        for years in (5, 10):
            plan = {"endpoint": endpoint, "horizon": years, "time_unit": "years", **LEAN}
            result = across_sites(
                "validate", real_cohorts("metabric"), covariates=COVARIATES["metabric"], **plan
            )
            table = result.tables["calibration.csv"].query("baseline == 'transported'")
            for method, own in table.groupby("method"):
                overall = own.iloc[-1][["observed", "expected", "oe_ratio", "slope", "scaled_brier", "auc"]]
                cohorts = own["oe_ratio"].iloc[:-1]
                head = {"endpoint": endpoint, "years": years, "method": method}
                rows.append(
                    head | overall.to_dict() | {"lowest O/E": cohorts.min(), "highest O/E": cohorts.max()}
                )
    return pd.DataFrame(rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", fedsurv.FedsurvWarning)
    for measure in (gain, simulated, noise, nested, later, metabric):
        if measure.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print(measure().round(3).to_string(), end="\n\n", flush=True)
