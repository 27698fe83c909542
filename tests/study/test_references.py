"""Against values that other people's software computed on real cohorts."""

import numpy as np
import pandas as pd
import pytest

import fedsurv
from fedsurv_client.compute.ranked import RankedCohort
from fedsurv_client.data.reading import read_cohort
from fedsurv_common.statistics.concordance import c_index, noether_z, patient_counts
from fedsurv_common.statistics.hinge import hinge_loss
from fedsurv_common.statistics.outcomes import Outcomes
from fedsurv_common.wire import fedsurv_pb2 as pb

PAPERS_PENALTY = 0.011456358


@pytest.fixture(scope="module")
def folders(shared):
    return sorted((shared / "data" / "breast").iterdir())


@pytest.fixture(scope="module")
def breast(folders):
    cohorts = [read_cohort(folder, gene_ids="as-is") for folder in folders]
    universe = pb.Universe(genes=sorted(set.intersection(*(set(c.expression.genes) for c in cohorts))))
    return [RankedCohort.of(cohort, universe, np.zeros(len(cohort.time), dtype=int)) for cohort in cohorts]


def test_gene_statistics_equal_survival_and_survcomp(shared, breast):
    table = pd.read_csv(shared / "expected" / "breast_gene_statistics.csv")
    for ranked in breast:
        expected = table[table["cohort"] == ranked.cohort.name]
        values = ranked.ranks[[ranked.universe.index(gene) for gene in expected["gene"]]]
        outcomes = Outcomes(ranked.cohort.time, ranked.cohort.event)
        counts = patient_counts(values, outcomes)
        concordant, discordant = counts.concordant.sum(axis=1) // 2, counts.discordant.sum(axis=1) // 2
        assert len(expected) == 98
        assert concordant.tolist() == expected["concordant"].tolist()
        assert discordant.tolist() == expected["discordant"].tolist()
        assert (outcomes.pairs - concordant - discordant).tolist() == expected["tied"].tolist()
        np.testing.assert_allclose(c_index(values, outcomes), expected["c_index"], rtol=0, atol=1e-9)
        papers = Outcomes(ranked.cohort.time, ranked.cohort.event, censored_ties=False)
        np.testing.assert_allclose(noether_z(values, papers), expected["noether_z"], rtol=0, atol=1e-9)


def test_paper_method_gives_the_authors_signature(shared, folders):
    expected = pd.read_csv(shared / "expected" / "breast_paper_signature.csv", index_col="gene")
    result = fedsurv.train(folders, plan={"method": "paper"})
    genes = result.genes[result.genes["selected"]].set_index("gene")
    assert len(genes) == 808
    assert set(genes.index) == set(expected.index)
    np.testing.assert_allclose(genes["meta_z"][expected.index], expected["meta_z"], atol=1e-8)
    grid = [point.penalty for point in result.details.training.penalty_curve]
    assert grid[30] == pytest.approx(PAPERS_PENALTY, rel=1e-7)
    assert result.signature.penalty in grid[29:32]
    assert np.corrcoef(genes["weight"][expected.index], expected["weight"])[0, 1] > 0.9995
    assert result.run["converged"]


def test_exact_hinge_reaches_the_known_minimum(shared, folders, breast):
    expected = pd.read_csv(shared / "expected" / "breast_paper_signature.csv", index_col="gene")
    signature = fedsurv.train(folders, plan={"method": "paper", "penalty": PAPERS_PENALTY}).signature
    weights, loss, pairs = signature.all_weights, 0.0, 0
    for ranked in breast:
        outcomes = Outcomes(ranked.cohort.time, ranked.cohort.event, censored_ties=False)
        loss += hinge_loss(ranked.scores(np.arange(len(weights)), weights[None]), outcomes, 0.0)[0][0]
        pairs += outcomes.pairs
    assert loss / pairs + PAPERS_PENALTY * (weights @ weights) / 2 == pytest.approx(0.2439126, abs=2e-7)
    assert np.corrcoef(signature.weights, expected["weight"][list(signature.genes)])[0, 1] >= 0.99999


def test_paper_method_gives_the_held_out_c_indices_on_ovarian(shared):
    """benchmarks/accuracy.py does the same for the two slower consortia."""
    plan = {"method": "paper", "comparators": [], "agreement": False}
    result = fedsurv.validate((shared / "data" / "ovarian").iterdir(), plan=plan)
    assert result.pooled["c_index"][0] == pytest.approx(0.556, abs=0.005)
