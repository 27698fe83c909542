import numpy as np
import pytest
from scipy.stats import false_discovery_control

import fedsurv
from fedsurv_common.statistics.concordance import permutation_z
from fedsurv_common.statistics.outcomes import Outcomes
from fedsurv_common.statistics.ranks import doubled_ranks
from fedsurv_server.study.screen import benjamini_hochberg


def test_q_values_equal_scipys_and_skip_undefined_genes():
    p = np.random.default_rng(0).random(200) ** 3
    q = benjamini_hochberg(np.r_[np.nan, p])
    assert np.isnan(q[0])
    np.testing.assert_allclose(q[1:], false_discovery_control(p))


@pytest.mark.parametrize("patients", [25, 60, 136])
def test_z_scores_of_noise_have_unit_deviation(patients):
    rng = np.random.default_rng(patients)
    outcomes = Outcomes(
        rng.integers(1, 60, patients).astype(float), rng.permutation(patients) < 0.2 * patients
    )
    ranks = doubled_ranks(rng.normal(size=(patients, 30_000)).round(1))
    assert permutation_z(ranks, outcomes).std() == pytest.approx(1, abs=0.02)


def test_the_screen_keeps_its_false_discovery_rate_on_noise():
    """With no true gene, the rate is the share of studies that report any. 6 of 40 has p = 0.014."""
    studies = [
        fedsurv.train(
            fedsurv.simulate(3, 60, 600, effect=0, event_share=0.2, seed=seed).cohorts,
            plan={"penalty": 10.0, "genes": 5, "gene_ids": "as-is"},
        )
        for seed in range(40)
    ]
    assert sum(study.run["significant_genes"] > 0 for study in studies) <= 5
    assert np.concatenate([study.genes["meta_z"] for study in studies]).std() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("weighting", ["events", "equal"])
def test_meta_z_is_stouffers(weighting):
    cohorts = fedsurv.simulate(2, 60, 50, missing_genes=0).cohorts
    cohorts["all died"] = fedsurv.simulate(1, 20, 50, missing_genes=0, event_share=1).cohorts["hospital-1"]
    plan = {"penalty": 1.0, "meta_weights": weighting}

    def meta_z(chosen):
        return fedsurv.train(chosen, plan=plan).genes.set_index("gene")["meta_z"].sort_index()

    weights = np.sqrt([36, 36, 20 - 5]) if weighting == "events" else np.ones(3)
    own = np.array([meta_z({name: frames}) for name, frames in cohorts.items()])
    np.testing.assert_allclose(meta_z(cohorts), weights @ own / np.linalg.norm(weights), atol=1e-9)


def test_the_plan_decides_how_many_genes_go_on(hospitals):
    def selected(**plan):
        genes = fedsurv.train(hospitals.cohorts, plan={"penalty": 1.0} | plan).genes
        assert genes["selected"].is_monotonic_decreasing
        return genes["selected"].sum(), (genes["q"] < 0.05).sum()

    kept, significant = selected(min_genes=0)
    assert 0 < kept == significant < 200
    assert selected(min_genes=200)[0] == 200
    assert selected(genes=7)[0] == 7
    assert selected(genes="all", min_genes=0)[0] == 300
    assert 5 < selected(genes="agreement", min_genes=5)[0] < 300
