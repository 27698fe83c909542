"""Private studies find what exact ones do, and say what they cannot."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from lifelines import KaplanMeierFitter

import fedsurv
from benchmarks.private_accuracy import (
    c_index,
    scores_of,
    seeded_noise,
    simulated_cohorts,
    stratified_cox,
    study_on,
)
from fedsurv_server.federation.coordinator_folder import CoordinatorFolder
from tests.privacy.federation import Federation, cohorts

CLINICAL = {
    "covariates": ["age", "stage", "sex"],
    "covariate_values": {"age": [18, 100], "stage": [1, 4], "sex": ["female", "male"]},
}


@cache
def hospitals():
    return simulated_cohorts(
        fedsurv.Plan(epsilon=4, **CLINICAL),
        4,
        400,
        80,
        causal_genes=20,
        causal_modules=2,
        clinical=True,
        missing_genes=0,
    )


@pytest.mark.parametrize("keys", [{}, {"panel": 20}], ids=str)
def test_a_private_signature_predicts_nearly_as_well(seeded, keys):
    *training, new = hospitals()
    private = study_on(training, epsilon=4, **keys)
    assert len(private.signature.universe) == keys.get("panel", 80)
    assert ("panel.csv" in private.tables) == bool(keys)
    assert c_index(private.signature, new) > c_index(study_on(training, **keys).signature, new) - 0.03


@pytest.mark.parametrize("keys", [{}, {"panel": 20}], ids=str)
def test_its_landmarks_tell_shuffled_samples_from_good_ones(seeded, keys):
    *training, new = hospitals()
    signature = study_on(training, epsilon=4, **keys).signature
    values = new.expression.values
    shuffled = np.random.default_rng(0).permuted(values, axis=1)
    good, bad = (
        np.logical_or(*signature.landmarks.judge(new.expression.genes, each, {}, is_lenient=False)).mean()
        for each in (values, shuffled)
    )
    assert good < 0.01 and bad > 0.7


def test_it_has_no_landmarks_where_the_values_tell_no_levels(seeded):
    def centred(cohort):
        values = cohort.expression.values
        return replace(cohort, expression=replace(cohort.expression, values=values - values.mean(axis=0)))

    assert study_on(list(map(centred, hospitals()[:2])), epsilon=4).signature.landmarks is None


@pytest.mark.filterwarnings("ignore::pandas.errors.Pandas4Warning")  # From lifelines.
def test_without_noise_the_statistics_are_the_usual_ones():
    signature = study_on(hospitals()[3:]).signature
    tested = hospitals()[:3]
    with seeded_noise(0, factor=0):
        result = study_on(tested, "test", signature, epsilon=100, **CLINICAL)
    ours = result.validation[result.validation["method"] == "fedsurv"]
    assert list(ours["n"]) == [400] * 3
    assert list(ours["c_index"]) == pytest.approx([c_index(signature, cohort) for cohort in tested], abs=1e-4)
    assert result.pooled["c_index"].idxmax() == 2

    found = result.tables["coefficients.csv"].set_index("term")["log_hazard_ratio"]
    exact = stratified_cox(signature, tested, ["age", "stage"])
    assert list(found[["age", "stage", "gene score"]]) == pytest.approx(exact, rel=0.05, abs=0.003)

    high = [
        cohort.of(scores_of(signature, cohort) > np.median(scores_of(signature, cohort))) for cohort in tested
    ]
    curve = KaplanMeierFitter().fit(
        np.hstack([c.time for c in high]) / 12, np.hstack([c.event for c in high])
    )
    rows = result.tables["survival.csv"].query("group == 2 and years <= 8")
    assert list(rows["survival"]) == pytest.approx(list(curve.predict(rows["years"])), abs=0.02)


def test_a_validation_finds_nothing_in_pure_noise(seeded):
    noise = simulated_cohorts(fedsurv.Plan(epsilon=4), 3, 150, 300, effect=0)
    pooled = study_on(noise, "validate", epsilon=100).pooled.iloc[0]
    assert pooled["c_index_low"] < 0.5 < pooled["c_index_high"] < 0.6


def test_the_folder_gives_the_epsilon_and_lists_no_gene_as_found(seeded, tmp_path, command):
    folders = fedsurv.simulate(3, 300, 50, causal_genes=10, causal_modules=1, clinical=True).write(tmp_path)
    plan = tmp_path / "plan.toml"
    plan.write_text('epsilon = 4.0\npanel = 10\ncovariates = ["age"]\ncovariate_values = { age = [18, 100] }')
    printed = command("validate", *folders, "--plan", plan, "--out", tmp_path / "out")
    run = json.loads((tmp_path / "out" / "run.json").read_text())
    assert (run["epsilon"], run["delta"], run["significant_genes"]) == (4.0, 1e-6, None)
    assert [cohort["patients"] for cohort in run["cohorts"]] != [300] * 3
    assert all(cohort["left_out"] == {} for cohort in run["cohorts"])
    report = (tmp_path / "out" / "report.html").read_text()
    assert "No gene is listed as found" in report and "No gene is listed as found" in printed
    assert "GENE0" not in report and "gene score" in report
    command("score", tmp_path / "out", folders[0], "--out", tmp_path / "scores.csv")


def test_a_tiny_study_says_that_it_is_too_small(seeded):
    ages = {"covariates": ["age"], "covariate_values": {"age": [18, 100]}}
    result = fedsurv.validate(cohorts(), plan={"epsilon": 0.1, "validation_only": ["c"]} | ages)
    assert "too small for this ε" in result.details.warnings[0]
    assert result.pooled["c_index"].isna().all() and result.tables["coefficients.csv"]["p"].isna().all()
    assert "too few patients to measure" in result.files()["report.html"]


def test_what_a_private_study_cannot_do_is_refused(tmp_path):
    (tmp_path / "genes.csv").write_text("gene\nGENE00001\n")
    with pytest.raises(fedsurv.FedsurvError, match="cannot test a published table"):
        fedsurv.validate(cohorts(), plan={"epsilon": 4}, signature=tmp_path / "genes.csv")
    expression, clinical = cohorts()["a"]
    with pytest.raises(fedsurv.FedsurvError, match="needs the unit"):
        fedsurv.train(
            {"a": (expression, clinical.rename(columns={"os_months": "os_time"}))}, plan={"epsilon": 4}
        )


def test_a_proposal_foretells_the_cost(tmp_path, command):
    hub = CoordinatorFolder.create(tmp_path / "hub", "coordinator", "127.0.0.1:443", None, None)
    for site in Federation(tmp_path / "sites", invitation=hub.invitation).folders.values():
        hub.admit(site.application)
    (tmp_path / "plan.toml").write_text("epsilon = 4.0")

    def propose(patients):
        places = (
            "--dir",
            hub.path,
            "--plan",
            tmp_path / "plan.toml",
            "--out",
            tmp_path / "p.json",
            "--overwrite",
        )
        return command("coordinator", "propose", *places, "--patients", patients, "--genes", 500)

    assert "too small for this ε" in propose(100)
    assert "into about 0.65" in propose(10_000) and "too small" not in propose(10_000)
