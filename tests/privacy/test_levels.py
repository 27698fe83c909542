"""What a site gives for a signature's landmarks and for a panel, and what it refuses."""

import numpy as np
import pytest

from fedsurv import simulate
from fedsurv_client.privacy.allowance import allowances
from fedsurv_client.privacy.policy import Policy
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_common.wire.codec import from_fixed_point
from tests.privacy.federation import (
    EVERYONE,
    GENES,
    OTHER_RUN,
    RUN,
    Federation,
    cohorts,
    draft,
    gene_names,
    gradients,
    universe,
    vectors,
)


def levels(genes=range(GENES), cohorts=EVERYONE):
    return pb.Question(cohorts=cohorts, levels=pb.Levels(genes=genes))


def anchor_levels(genes=range(GENES), cohorts=EVERYONE):
    return pb.Question(cohorts=cohorts, anchor_levels=pb.Levels(genes=genes))


def within_panel(size):
    question = gradients(vectors()[:, :size], genes=range(size))
    question.gradients.models.among_themselves = True
    return question


def test_only_noisy_votes_leave_and_the_patients_accounts_pay_for_them(tmp_path):
    """All genes' mean ranks crowd about the thirds' edges here, so that noise changes many votes."""
    expression, clinical = cohorts()["a"]
    noise = np.random.default_rng(0).normal(size=expression.shape)
    expression = 0 * expression + 10 + noise + np.where(np.arange(GENES) % 2, 0.45, -0.45)[:, None]
    sites = Federation(tmp_path, {"A": ["a"]}, {"a": (expression, clinical)}).begin()
    before = allowances(sites.folders["A"], Policy())["a"].read_back
    votes = from_fixed_point(sites.words("A", levels(cohorts=["a"])))

    assert set(votes) == {-1, 0, 1}
    means = expression.loc[gene_names()].rank(pct=True).mean(axis=1)
    exact = np.sign(means - means.mean()) * (abs(means - means.mean()) > 1 / 6)
    assert 0.15 < np.mean(votes[:-1] != exact) < 0.7
    assert allowances(sites.folders["A"], Policy())["a"].read_back > before


def test_votes_on_anchors_are_noisy_tenths_that_the_accounts_pay_for(tmp_path):
    expression, _ = own = cohorts()["a"]
    sites = Federation(tmp_path, {"A": ["a"]}, {"a": own}).begin(panel=20)
    before = allowances(sites.folders["A"], Policy())["a"].read_back
    votes = from_fixed_point(sites.words("A", anchor_levels(cohorts=["a"])))[:-1]

    assert set(votes) <= set(range(-5, 6))
    means = expression.loc[gene_names()].rank(pct=True).mean(axis=1)
    assert 0.15 < np.mean(votes != np.round(10 * (means - means.mean()))) < 0.9
    assert allowances(sites.folders["A"], Policy())["a"].read_back > before


@pytest.mark.parametrize("question", [levels, anchor_levels])
def test_a_run_gets_one_set_of_votes(sites, question):
    sites.begin(panel=20)
    assert sites.code("A", question()) == sites.code("A", question()) == "NONE"
    assert sites.code("A", question(range(10))) == "QUESTION_CHANGED"


def test_many_runs_get_votes_on_no_more_genes_than_were_approved(tmp_path):
    (own,) = simulate(sites=1, patients=60, genes=201, causal_genes=10, missing_genes=0).cohorts.values()
    sites = Federation(tmp_path, {"A": ["a"]}, {"a": own})
    sites.study = sites.consortium(draft(panel=20)).study

    def code(genes, run):
        every_gene = universe(sorted(own[0].index), cohorts=["a"])
        return sites.code("A", every_gene, anchor_levels(genes, ["a"]), run=run)

    assert code(range(200), RUN) == code(range(100), OTHER_RUN) == "NONE"
    assert code(range(1, 201), "3" * 32) == "AWAITING_APPROVAL"


@pytest.mark.parametrize(
    ("plan", "question", "code"),
    [
        ({}, levels(cohorts=["a"]), "OUTSIDE_PLAN"),
        ({}, levels([0]), "OUTSIDE_PLAN"),
        ({}, levels([1, 0]), "MALFORMED"),
        ({}, levels([0, GENES]), "MALFORMED"),
        ({"penalty": "search"}, levels(), "OUTSIDE_PLAN"),
        ({}, gradients(vectors(), folds=[1]), "OUTSIDE_PLAN"),
        ({}, anchor_levels(), "OUTSIDE_PLAN"),
        ({"panel": 20}, anchor_levels(cohorts=["a"]), "OUTSIDE_PLAN"),
        ({"panel": 20}, anchor_levels(range(201)), "OUTSIDE_PLAN"),
        ({}, gradients(vectors(), weighted_by_level=True), "NONE"),
        ({"penalty": "search"}, gradients(vectors(), weighted_by_level=True), "OUTSIDE_PLAN"),
        ({"level_weights": False}, gradients(vectors(), weighted_by_level=True), "OUTSIDE_PLAN"),
        ({"panel": 10}, gradients(vectors(), weighted_by_level=True), "OUTSIDE_PLAN"),
        ({}, within_panel(10), "OUTSIDE_PLAN"),
        ({"panel": 10}, within_panel(2), "OUTSIDE_PLAN"),
        ({"panel": 10}, within_panel(10), "NONE"),
    ],
)
def test_a_site_keeps_to_the_plan(sites, plan, question, code):
    assert sites.begin(**plan).code("A", question) == code


def test_coxs_gradients_are_never_weighted(sites):
    sites.set_policy("cox_gradients = true")
    sites.begin("validate", comparators=["stratified-cox"])
    codes = [
        sites.code("A", gradients(vectors(), loss=pb.COX, weighted_by_level=each)) for each in (False, True)
    ]
    assert codes == ["NONE", "OUTSIDE_PLAN"]
