import numpy as np
import pytest
from lifelines import CoxPHFitter
from lifelines.utils import concordance_index
from scipy.optimize import minimize_scalar

import fedsurv
from benchmarks.sites import across_sites, temporary_sites
from fedsurv.inputs import load_published
from fedsurv_common.study import StudyDraft
from fedsurv_server.study import validation
from fedsurv_server.study.run import run_study
from tests.evidence.studies import words
from tests.study.conftest import NO_NOISE

OURS_ALONE = {"comparators": [], "agreement": False}


def c_index(signature, frames):
    expression, clinical = frames
    return concordance_index(
        clinical["os_months"], -fedsurv.score(signature, expression)["score"], clinical["os_event"]
    )


def scorers_tested(monkeypatch, run):
    """What each cohort was asked to evaluate."""
    asked, evaluate = {}, validation._evaluate
    with monkeypatch.context() as patch:
        patch.setattr(
            validation,
            "_evaluate",
            lambda sites, requests: asked.update(requests) or evaluate(sites, requests),
        )
        run()
    return asked


def test_each_cohort_tests_what_the_others_train(hospitals, trained):
    result = fedsurv.validate(hospitals.cohorts, plan=OURS_ALONE)
    assert result.signature == trained.signature
    for name, found in zip(result.validation["cohort"], result.validation["c_index"], strict=True):
        others = fedsurv.train({other: each for other, each in hospitals.cohorts.items() if other != name})
        assert found == pytest.approx(c_index(others.signature, hospitals.cohorts[name]), abs=0.002)


@pytest.mark.parametrize(
    "run",
    [
        lambda cohorts: fedsurv.validate(cohorts, plan={"min_genes": 20, "agreement": False}),
        lambda cohorts: fedsurv.validate(cohorts, plan={"genes": "agreement", "min_genes": 5} | OURS_ALONE),
        lambda cohorts: across_sites("validate", cohorts, min_genes=20, agreement=False),
    ],
    ids=["local", "by agreement", "across sites"],
)
def test_a_cohorts_outcomes_do_not_change_the_models_tested_on_it(hospitals, monkeypatch, run):
    expression, clinical = hospitals.cohorts["hospital-2"]
    shuffled = hospitals.cohorts | {"hospital-2": (expression, clinical[::-1].set_axis(clinical.index))}
    before = scorers_tested(monkeypatch, lambda: run(hospitals.cohorts))
    after = scorers_tested(monkeypatch, lambda: run(shuffled))
    assert before["hospital-2"] == after["hospital-2"]
    assert before["hospital-1"] != after["hospital-1"]


def test_very_many_cohorts_are_held_out_in_ten_groups():
    cohorts = fedsurv.simulate(21, 30, 60, missing_genes=0, seed=3).cohorts
    result = across_sites("validate", cohorts, NO_NOISE, **OURS_ALONE)
    assert len(result.study.training_sets) == 11
    assert "dealt into 10 groups in the order of their names. Each group was held out in turn, and" in words(
        result.details
    )

    together = sorted(cohorts)[::10]
    others = fedsurv.train({name: frames for name, frames in cohorts.items() if name not in together})
    tested = fedsurv.validate(cohorts, plan=OURS_ALONE).validation.set_index("cohort")["c_index"]
    for name in together:
        assert tested[name] == pytest.approx(c_index(others.signature, cohorts[name]))


def test_each_mode_has_its_comparators(hospitals, tmp_path):
    safe = {"fedsurv", "single-gene-1", "single-gene-2", "single-gene-3", "riester", "random"}
    federated = across_sites("validate", hospitals.cohorts)
    assert set(federated.validation["method"]) == safe
    assert federated.run["rounds"] <= 60
    hospitals.effects.rename("weight").to_csv(tmp_path / "truth.csv")
    (tmp_path / "plan.toml").write_text('signatures = ["truth.csv"]')
    local = fedsurv.validate(hospitals.cohorts, tmp_path / "out", plan=tmp_path / "plan.toml")
    cox = {"merged-cox", "stratified-cox", *(f"single-cohort-cox: {name}" for name in hospitals.cohorts)}
    assert set(local.validation["method"]) == safe | cox | {"truth"}
    assert local.pooled.set_index("method")["c_index"].idxmax() == "truth"
    assert {"validation.csv", "agreement.csv", "report.html"} <= {
        file.name for file in (tmp_path / "out").iterdir()
    }


def test_sites_without_noise_validate_as_local_cohorts_do(hospitals):
    plan = {"comparators": ("riester", "stratified-cox"), "agreement": False}
    local = fedsurv.validate(hospitals.cohorts, plan=plan).validation
    federated = across_sites("validate", hospitals.cohorts, NO_NOISE, **plan).validation
    np.testing.assert_allclose(federated["c_index"], local["c_index"], atol=0.005)  # Sites round.


@pytest.mark.filterwarnings("ignore:::lifelines")
@pytest.mark.parametrize(("method", "strata"), [("merged-cox", None), ("stratified-cox", "cohort")])
def test_ridge_cox_comparators_are_lifelines_fits(hospitals, monkeypatch, method, strata):
    """For some penalty, lifelines finds the same weights."""
    plan = {"genes": 4, "comparators": [method], "agreement": False, "validation_only": ["hospital-3"]}
    scorer = scorers_tested(monkeypatch, lambda: fedsurv.validate(hospitals.cohorts, plan=plan))[
        "hospital-3"
    ].scorers[1]
    tables = [
        (expression.rank() / len(expression))
        .iloc[list(scorer.positions)]
        .T.join(clinical[["os_months", "os_event"]])
        .assign(cohort=name)
        for name, (expression, clinical) in list(hospitals.cohorts.items())[:2]
    ]
    table = tables[0].combine_first(tables[1])
    genes, weights = list(tables[0].columns[:4]), np.array(scorer.weights)
    table = table[[*genes, "os_months", "os_event", *filter(None, [strata])]]

    def distance(penalty):
        fitter = CoxPHFitter(penalizer=penalty / table[genes].var().to_numpy())
        return abs(fitter.fit(table, "os_months", "os_event", strata=strata).params_[genes] - weights).max()

    best = minimize_scalar(lambda log: distance(np.exp(log)), bounds=(-12, 0), options={"xatol": 0.02})
    assert best.fun < 0.01 * abs(weights).max()


def test_the_size_curve_is_that_of_whole_validations(hospitals):
    result = fedsurv.validate(hospitals.cohorts, plan={"max_genes": 7} | OURS_ALONE)
    curve = {point.genes: point.c_index for point in result.details.training.size_curve}
    assert list(curve) == [3, 7, 10, 30, 100, 300]
    for size, plan in ((10, {"max_genes": 10}), (300, {})):
        assert curve[size] == pytest.approx(
            fedsurv.validate(hospitals.cohorts, plan=plan | OURS_ALONE).pooled["c_index"][0]
        )
    protected = across_sites("validate", hospitals.cohorts, max_genes=7, agreement=False)
    assert len(protected.details.training.size_curve) == 6


def test_testing_a_signature_on_its_own_cohorts_is_told(hospitals, trained):
    result = fedsurv.validate({"hospital-2": hospitals.cohorts["hospital-2"]}, signature=trained.signature)
    assert "was trained on hospital-2" in result.run["warnings"][0]


def test_a_validation_only_cohort_trains_nothing(hospitals):
    result = fedsurv.validate(hospitals.cohorts, plan={"validation_only": ["hospital-3"]} | OURS_ALONE)
    assert result.signature == fedsurv.train(dict(list(hospitals.cohorts.items())[:2])).signature
    found = result.validation.set_index("cohort")["c_index"]["hospital-3"]
    assert found == pytest.approx(c_index(result.signature, hospitals.cohorts["hospital-3"]))


def test_an_existing_signature_is_tested_without_training(trained):
    new = fedsurv.simulate(sites=5, patients=80, genes=300, missing_genes=0, seed=1).cohorts
    new = {name: new[name] for name in ("hospital-4", "hospital-5")}
    result = fedsurv.validate(new, signature=trained.signature)
    ours = result.validation[result.validation["method"] == "fedsurv"]
    assert ours["c_index"].tolist() == pytest.approx(
        [c_index(trained.signature, each) for each in new.values()]
    )
    assert result.run["rounds"] == 3 and result.genes.empty


def test_a_late_hospital_on_a_narrow_platform_can_test_a_signature(trained, tmp_path):
    expression, clinical = fedsurv.simulate(4, 80, 300, missing_genes=0, seed=1).cohorts["hospital-4"]
    with temporary_sites({"late": (expression[:100], clinical)}) as sites:
        consortium = sites.consortium(StudyDraft.of("test", fedsurv.Plan(), trained.signature))
        result = fedsurv.StudyResult(
            consortium.study, *run_study(consortium, "federation", fedsurv.Progress(), trained.signature)
        )
    assert result.pooled["c_index"][0] > 0.55
    assert result.run["cohorts"][0]["coverage"]["universe"] == pytest.approx(1 / 3)
    assert "late has 33% of the genes" in result.run["warnings"][0]
    assert "Share of the universe" in words(result.details)

    renamed = {"late": (expression.rename(index="other-{}".format), clinical)}
    with pytest.raises(fedsurv.FedsurvError, match="late has next to none"):
        fedsurv.validate(renamed, signature=trained.signature)


def test_a_published_signature_is_read_as_people_save_it(tmp_path):
    path = tmp_path / "theirs.csv"
    path.write_text("Gene;Weight\r\nTP53;0,5\r\nC10orf3;-1,5\r\nTotal;-1\r\n", encoding="utf-8-sig")
    (scorer,) = load_published([path], fedsurv.Plan())
    assert dict(zip(scorer.names, scorer.weights, strict=True)) == {"TP53": 0.5, "CEP55": -1.5}
    path.write_text("gene,weight\n")
    with pytest.raises(fedsurv.FedsurvError, match="has no genes"):
        load_published([path], fedsurv.Plan())
