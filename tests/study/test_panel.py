"""Panels, and studies that are restricted to an assay's genes."""

import numpy as np
import pandas as pd
import pytest
from lifelines.utils import concordance_index

import fedsurv
from benchmarks.sites import across_sites
from fedsurv import FedsurvError
from fedsurv_server.study import panel as choosing
from fedsurv_server.study.votes import AnchorVotes
from tests.evidence.studies import words
from tests.study.conftest import NO_NOISE
from tests.study.test_fit import scipy_weights
from tests.study.test_withholding import as_log_ratios

PLAN = {"panel": 20, "comparators": ["random"], "validation_only": ["hospital-3"]}


@pytest.fixture(scope="module")
def panel(hospitals):
    return fedsurv.validate(hospitals.cohorts, plan=PLAN)


def test_a_panel_needs_only_its_own_genes(hospitals, panel):
    signature, expression = panel.signature, hospitals.cohorts["hospital-3"][0]
    assert len(signature.universe) == 20 and signature.genes == signature.universe
    only = expression.loc[list(signature.universe)]
    whole = fedsurv.score(signature, expression)
    assert whole["score"].notna().all()
    pd.testing.assert_frame_equal(fedsurv.score(signature, only), whole, check_exact=True)


def test_a_panel_is_validated_as_a_laboratory_would_measure_it(hospitals, panel):
    expression, clinical = hospitals.cohorts["hospital-3"]
    scores = fedsurv.score(panel.signature, expression.loc[list(panel.signature.universe)])["score"]
    found = panel.validation.set_index(["method", "cohort"])["c_index"]["fedsurv", "hospital-3"]
    assert found == pytest.approx(concordance_index(clinical["os_months"], -scores, clinical["os_event"]))
    assert found > 0.6


def test_a_panel_is_trained_on_ranks_within_it(hospitals, monkeypatch):
    monkeypatch.setattr(choosing, "GRADIENTS_PER_PANEL_FIT", 40)
    result = fedsurv.train(hospitals.cohorts, plan={"panel": 12})
    expected = scipy_weights(hospitals.cohorts, result.signature, result.signature.genes, result.study.plan)
    np.testing.assert_allclose(result.signature.weights, expected, atol=1e-3 * abs(expected).max())


def test_a_gene_that_would_always_be_the_panels_highest_is_passed_over(hospitals):
    """It lies among a crowd of high genes, so its rank in the whole profile follows the risk."""
    cohorts = {}
    for seed, (name, (expression, clinical)) in enumerate(hospitals.cohorts.items()):
        crowd = np.random.default_rng(seed).normal(25, 1.5, (60, expression.shape[1]))
        high = pd.DataFrame(crowd, columns=expression.columns).rename(index="HIGH{}".format)
        high.loc["MARKER"] = 25 + hospitals.risks[name]
        cohorts[name] = pd.concat([expression, high]), clinical
    result = fedsurv.train(cohorts, plan={"panel": 10, "gene_ids": "as-is"})
    assert result.genes["gene"][0] == "MARKER"
    assert "MARKER" not in result.signature.genes


def test_a_panel_without_anchors_is_half_harmful_and_half_protective(hospitals):
    genes = fedsurv.train(hospitals.cohorts, plan={"panel": 12}).genes
    assert np.sign(genes.query("selected")["meta_z"]).sum() == 0


@pytest.mark.filterwarnings("ignore::fedsurv.FedsurvWarning")
def test_anchors_let_a_panel_know_a_shuffled_sample(hospitals):
    """Only a few genes have a level of their own here, and they say nothing of survival."""
    generator = np.random.default_rng(0)
    cohorts = {}
    for name, (expression, clinical) in hospitals.cohorts.items():
        level = 10 + expression[:170].sub(expression[:170].mean(axis=1), axis=0)
        steady = np.resize([4.0, 16.0], (30, 1)) + generator.normal(size=(30, 80))
        table = pd.DataFrame(steady, columns=level.columns).rename(index="STEADY{}".format)
        cohorts[name] = pd.concat([level, table]), clinical
    plan = {"panel": 50, "gene_ids": "as-is", "validation_only": ["hospital-3"]}
    result = fedsurv.train(cohorts, plan=plan)
    signature, details = result.signature, result.details
    assert len(signature.universe) == 50
    anchors = details.training.anchors
    assert len(anchors) == 10 and all(gene.startswith("STEADY") for gene in anchors)
    assert set(anchors) < set(signature.universe)
    text = words(details)
    assert "10 were anchors" in text and f"and {anchors[-1]} are the panel's anchors" in text

    good = cohorts["hospital-3"][0].loc[list(signature.universe)]
    assert fedsurv.score(signature, good)["score"].notna().all()
    shuffled = pd.DataFrame(generator.permuted(np.tile(good, 25), axis=0), good.index).add_prefix("S")
    assert fedsurv.score(signature, shuffled)["score"].isna().mean() > 0.99


def test_a_panel_from_log_ratios_claims_no_anchors(hospitals):
    ratios = {name: (as_log_ratios(table), clinical) for name, (table, clinical) in hospitals.cohorts.items()}
    assert "anchor" not in words(fedsurv.train(ratios, plan={"panel": 20}).details)


def test_a_cohort_that_is_held_out_has_no_vote_on_the_anchors():
    sums = {("a",): np.array([1, 0, -1, 1]), ("b",): np.array([-5, 0, 5, 1]), ("ratios",): np.zeros(4)}
    votes = AnchorVotes(np.array([10, 20, 30]), sums)
    assert votes.low_to_high(("a", "ratios")).tolist() == [30, 20, 10]
    assert votes.low_to_high(("a", "b")).tolist() == [10, 20, 30]
    assert not votes.low_to_high(("ratios",)).size


def test_sites_give_the_local_panel_and_the_curve_of_sizes(hospitals, panel):
    exact = across_sites("validate", hospitals.cohorts, NO_NOISE, **PLAN)
    assert exact.signature.universe == panel.signature.universe
    np.testing.assert_allclose(exact.signature.weights, panel.signature.weights, atol=1e-6)
    protected = across_sites("validate", hospitals.cohorts, **PLAN)
    assert protected.run["rounds"] == 11
    assert [point.genes for point in protected.details.training.size_curve] == [10, 20, 25, 50, 100, 300]
    assert protected.pooled["c_index"][0] > 0.58


def test_the_worked_example_is_what_score_gives(panel, tmp_path):
    *_, total = (table := panel.tables["panel.csv"]).itertuples()
    counts = table[:-1].set_index("gene")[["example_count"]].astype(int)
    assert counts["example_count"].duplicated().any()
    with pytest.warns(fedsurv.FedsurvWarning, match="whole numbers"):
        assert fedsurv.score(panel.signature, counts)["score"][0] == pytest.approx(total.example_term)


def test_the_report_says_that_it_is_a_panel(panel):
    text = words(panel.details)
    assert "a panel of 20 was chosen" in text and "panel.csv" in text and "Limiting it to 20 genes" in text
    assert "Another" not in text.partition("Patients and data")[2].partition("Training")[0]


@pytest.mark.filterwarnings("ignore::fedsurv.FedsurvWarning")
def test_a_panel_is_the_gene_score_of_a_combined_model(hospitals):
    plan = PLAN | {"covariates": ["age"], "horizon": 2.0, "time_unit": "years"}
    result = fedsurv.validate(hospitals.cohorts, plan=plan)
    c_indices = result.pooled.set_index("method")["c_index"]
    assert c_indices["combined"] > c_indices["clinical"] + 0.05
    expression, clinical = hospitals.cohorts["hospital-3"]
    assay = expression.loc[list(result.model.signature.universe)]
    assert len(assay) == 20
    risks = fedsurv.score(
        result.model, assay, reference=fedsurv.calibrate(result.model, assay), clinical=clinical
    )
    assert risks["risk"].corr(hospitals.risks["hospital-3"].reset_index(drop=True)) > 0.5


def test_a_panel_larger_than_the_universe_takes_all_of_it(hospitals):
    genes = list(hospitals.cohorts["hospital-1"][0].index[:8])
    assert fedsurv.train(
        hospitals.cohorts, plan={"panel": 50, "universe": genes}
    ).signature.universe == tuple(genes)


@pytest.mark.parametrize(
    "text", ["{genes}\nOTHER\n", "\ufeffGene\r\n{genes}\r\nOTHER", "gene,probe\n{rows}\nOTHER,1\n"]
)
def test_a_universe_is_as_if_the_cohorts_had_measured_no_more(hospitals, tmp_path, text):
    genes = list(hospitals.cohorts["hospital-1"][0].index[:60])
    listed = text.format(genes="\n".join(genes), rows="\n".join(f"{gene},1" for gene in genes))
    (tmp_path / "genes.txt").write_text(listed, encoding="utf-8", newline="")
    (tmp_path / "plan.toml").write_text('universe = "genes.txt"')
    result = fedsurv.train(hospitals.cohorts, plan=tmp_path / "plan.toml")
    narrow = {name: (table.loc[genes], clinical) for name, (table, clinical) in hospitals.cohorts.items()}
    assert result.signature == fedsurv.train(narrow).signature
    assert "not every cohort has them: OTHER." in result.run["warnings"][-1]
    assert result.study.plan.universe == (*genes, "OTHER")


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ({"panel": 3}, "'panel' should be greater"),
        ({"panel": 20, "max_genes": 10}, "chooses its own genes"),
        ({"panel": 20, "method": "paper"}, "chooses its own genes"),
        ({"panel": 20, "universe": ["GENE00001", "GENE00002"]}, "needs at least 5 genes"),
        ({"universe": ["TP53", "EGFR"]}, "Fewer than two of the 2 genes"),
        ({"universe": []}, "fewer than two genes"),
        ({"universe": "absent.txt"}, "absent.txt"),
    ],
    ids=str,
)
def test_a_mistake_is_named(hospitals, plan, message):
    with pytest.raises(FedsurvError, match=message):
        fedsurv.train(hospitals.cohorts, plan=plan)


def test_panel_csv_is_not_taken_for_a_published_table(hospitals, panel, tmp_path):
    panel.tables["panel.csv"].to_csv(tmp_path / "panel.csv", index=False)
    with pytest.raises(FedsurvError, match="weights are for ranks"):
        fedsurv.validate(hospitals.cohorts, signature=tmp_path / "panel.csv")


def test_a_panel_that_is_smaller_than_planned_says_so(hospitals, panel):
    assay = list(panel.signature.universe[:8])
    result = fedsurv.train(hospitals.cohorts, plan={"panel": 20, "universe": assay})
    assert any("The panel has 8 genes and not 20" in warning for warning in result.run["warnings"])
    assert not any("The panel has" in warning for warning in panel.run["warnings"])
