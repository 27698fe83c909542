"""The default fit: its penalty, its prior and its cost."""

from collections import Counter

import numpy as np
import pytest

import fedsurv
from benchmarks.sites import across_sites
from fedsurv_common.plan import Plan
from fedsurv_common.study import Folds, StudyDraft
from fedsurv_server.study import training
from fedsurv_server.study.objective import Objective
from fedsurv_server.study.prior import prior_variances
from tests.study.conftest import NO_NOISE


def test_the_prior_is_flat_where_all_genes_share_one_distribution():
    prior = prior_variances(np.random.default_rng(0).normal(0, 1.6, 10_000))
    assert np.quantile(prior, 0.99) < 2 * np.quantile(prior, 0.01)  # One step of its grid.


def test_the_prior_is_sharp_where_a_few_genes_stand_out():
    z = np.random.default_rng(0).normal(size=10_000)
    z[:10] = -6
    z[-1] = np.nan
    prior = prior_variances(z)
    assert prior[:10].sum() > prior[10:-1].sum()
    assert np.isnan(prior[-1])


@pytest.mark.parametrize("z", [[0.0, 0.0], [0.1], [-90.0, 0.2, 3.0]], ids=str)
def test_the_prior_is_positive_for_any_z(z):
    assert (prior_variances(np.array(z)) > 0).all()


@pytest.mark.parametrize("patients", [60, 600])
def test_the_penalty_is_twice_the_total_variance_over_the_events(patients):
    cohorts = fedsurv.simulate(3, patients, 200, effect=0, missing_genes=0).cohorts
    variances = [expression.rank(pct=True).var(axis=1).sum() for expression, _ in cohorts.values()]
    events = sum(clinical["os_event"].sum() for _, clinical in cohorts.values())
    assert fedsurv.train(cohorts).signature.penalty == pytest.approx(2 * np.mean(variances) / events, rel=0.3)


def test_a_few_strong_genes_are_not_diluted():
    simulation = fedsurv.simulate(3, 200, 2000, causal_genes=5, causal_modules=0, missing_genes=0)
    expression, risk = simulation.cohorts["hospital-3"][0], simulation.risks["hospital-3"]

    def correlation(**plan):
        signature = fedsurv.train(
            simulation.cohorts, plan=plan | {"sites": ["hospital-1", "hospital-2"]}
        ).signature
        return np.corrcoef(fedsurv.score(signature, expression)["score"], risk)[0, 1]

    assert correlation() > correlation(penalty="search") + 0.1


def test_noise_changes_neither_the_method_nor_the_scores_much(hospitals, trained):
    noisy = across_sites("train", hospitals.cohorts)
    assert noisy.run["rounds"] == trained.run["rounds"] == 8
    assert noisy.signature.penalty == pytest.approx(trained.signature.penalty, rel=0.3)
    expression = hospitals.cohorts["hospital-1"][0]
    scores = [fedsurv.score(each.signature, expression)["score"] for each in (noisy, trained)]
    assert 0.95 < np.corrcoef(*scores)[0, 1] < 0.99999


def test_a_fit_that_stops_far_from_its_minimum_says_so(monkeypatch):
    cohorts = fedsurv.simulate(2, 1500, 100, effect=2).cohorts
    assert fedsurv.train(cohorts).run["converged"]
    monkeypatch.setattr(training, "GRADIENTS_PER_FIT", 2)
    assert "did not converge" in fedsurv.train(cohorts).run["warnings"][-1]


@pytest.mark.parametrize(
    ("task", "plan"),
    [
        ("train", {}),
        ("validate", {}),
        ("validate", {"max_genes": 7, "validation_only": ["hospital-3"]}),
        ("validate", {"panel": 25}),
        ("train", {"penalty": 0.01}),
        ("train", {"l1_ratio": 1.0}),
    ],
    ids=str,
)
@pytest.mark.parametrize("noisy", [True, False])
def test_a_study_knows_beforehand_how_many_gradients_it_takes(hospitals, monkeypatch, task, plan, noisy):
    asked, gradients = Counter(), Objective.gradients

    def counted(objective, folds, weights):
        for cohort in objective.cohorts:
            asked[cohort] += Folds(objective.cohorts).trained_by(cohort, folds).sum()
        return gradients(objective, folds, weights)

    monkeypatch.setattr(Objective, "gradients", counted)
    result = across_sites(task, hospitals.cohorts, "" if noisy else NO_NOISE, agreement=False, **plan)
    most = Counter({cohort: result.study.most_gradients(cohort, noisy=noisy) for cohort in hospitals.cohorts})
    if result.study.plan.penalty == "auto":
        assert asked == most
        assert result.run["rounds"] <= 9 + 2 * ("panel" in plan)
    else:
        assert asked <= most


def test_a_test_of_a_signature_asks_nothing_new_of_older_sites(trained):
    assert StudyDraft.of("test", Plan(), trained.signature).plan.penalty == "search"
