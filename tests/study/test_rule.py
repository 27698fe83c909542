"""The default fit: its penalty, its prior and its cost."""

from collections import Counter

import numpy as np
import pytest
from scipy.special import ndtri

import fedsurv
from benchmarks.sites import across_sites
from fedsurv_common.plan import Plan
from fedsurv_common.study import Folds, StudyDraft, study_from_text
from fedsurv_server.study import training
from fedsurv_server.study.gene_prior import prior_variances
from fedsurv_server.study.objective import Objective
from tests.study.conftest import NO_NOISE


def prior_of_all(z, events=300):
    return prior_variances(z, events, np.arange(len(z)))


def share_of_first(prior, count):
    return prior[:count].sum() / prior.sum()


def bulk(deviation, genes=6000):
    """Evenly spaced quantiles, largest first, so that no tail is heavy by chance."""
    return deviation * ndtri(1 - (np.arange(genes) + 0.5) / genes)


@pytest.mark.parametrize("deviation", [1, 1.6, 6])
def test_the_prior_is_flat_where_all_genes_share_one_distribution(deviation):
    prior = prior_of_all(bulk(deviation))
    assert np.quantile(prior, 0.95) < 1.5 * prior.min()
    assert share_of_first(prior, 5) < 0.02


def test_the_prior_is_sharp_where_a_few_genes_stand_out_from_a_swollen_bulk():
    z = bulk(1.3)
    z[:10] = -6
    assert share_of_first(prior_of_all(z), 10) > 0.2


def test_the_same_genes_do_not_stand_out_from_a_wider_bulk():
    z = bulk(2)
    z[:10] = -6
    assert share_of_first(prior_of_all(z), 10) < 0.02


def test_with_few_events_a_large_z_is_more_likely_chance():
    z = bulk(1.1)
    z[:3] = 4.7
    assert share_of_first(prior_of_all(z, events=60), 3) < share_of_first(prior_of_all(z, events=300), 3) / 3


def test_the_prior_ignores_genes_without_a_z_score():
    z = bulk(1.2, 500)
    with_gaps = prior_variances(np.r_[z, np.full(500, np.nan)], 300, np.arange(500))
    np.testing.assert_allclose(with_gaps, prior_of_all(z))


@pytest.mark.parametrize("z", [[0.0, 0.0], [0.1], [-900.0, 0.2, 3.0], [900.0, *bulk(1)]], ids=len)
@pytest.mark.parametrize("events", [1, 1e6])
def test_the_prior_is_positive_for_any_z(z, events):
    assert (prior_of_all(np.array(z), events) > 0).all()


@pytest.mark.parametrize("meta_weights", ["events", "equal"])
def test_the_prior_is_the_same_locally_where_a_site_gives_only_a_bound_on_its_events(meta_weights):
    cohorts = fedsurv.simulate(2, 60, 200, event_share=1, causal_genes=2, causal_modules=0).cohorts
    local = fedsurv.train(cohorts, plan={"meta_weights": meta_weights})
    federated = across_sites("train", cohorts, NO_NOISE, meta_weights=meta_weights)
    np.testing.assert_allclose(federated.signature.weights, local.signature.weights, atol=1e-6)


@pytest.mark.parametrize("patients", [60, 600])
def test_the_penalty_is_twice_the_total_weighted_variance_over_the_events(patients):
    cohorts = fedsurv.simulate(3, patients, 200, effect=0, missing_genes=0).cohorts
    ranks = [expression.rank(pct=True) for expression, _ in cohorts.values()]
    variances = [((2 * each.mean(axis=1)) ** 2 * each.var(axis=1)).sum() for each in ranks]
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


def with_a_floor(simulation):
    """As an assay would measure it: the lowest half of the genes show only its noise."""
    rng = np.random.default_rng(0)
    cohorts = {}
    for name, (expression, clinical) in simulation.cohorts.items():
        is_low = expression.mean(axis=1).rank(pct=True).to_numpy()[:, None] < 0.5
        floor = rng.normal(expression.to_numpy().mean() - 3, 1, expression.shape)
        cohorts[name] = expression.mask(np.broadcast_to(is_low, expression.shape), floor), clinical
    return cohorts


@pytest.mark.parametrize("at_sites", [False, True])
def test_genes_at_the_assays_floor_get_little_weight(at_sites):
    cohorts = with_a_floor(fedsurv.simulate(3, 100, 400, causal_modules=0, causal_genes=400, missing_genes=0))
    result = across_sites("train", cohorts) if at_sites else fedsurv.train(cohorts)
    levels = sum(expression.rank(pct=True).mean(axis=1) for expression, _ in cohorts.values()) / 3
    sizes = result.genes.set_index("gene")["weight"].abs()
    assert sizes[levels < 0.3].mean() < 0.7 * sizes[levels > 0.6].mean()


def test_log_ratios_have_no_levels_to_weigh_genes_by(hospitals):
    ratios = {
        name: (expression.sub(expression.mean(axis=1), axis=0) / 2, clinical)
        for name, (expression, clinical) in hospitals.cohorts.items()
    }
    unweighted = fedsurv.train(ratios, plan={"level_weights": False})
    assert fedsurv.train(ratios).signature.weights == unweighted.signature.weights


def test_standardising_each_sample_changes_no_weight(hospitals, trained):
    standardised = {
        name: ((expression - expression.mean()) / expression.std(), clinical)
        for name, (expression, clinical) in hospitals.cohorts.items()
    }
    result = fedsurv.train(standardised)
    assert {cohort.value_kind for cohort in result.details.cohorts} == {"log-ratios"}
    assert result.signature.weights == pytest.approx(trained.signature.weights)


def test_the_penalty_follows_the_weighted_variance_of_a_few_high_genes():
    cohorts = fedsurv.simulate(3, 300, 400, effect=0, missing_genes=0).cohorts
    rng = np.random.default_rng(0)
    for expression, clinical in cohorts.values():
        level = np.quantile(expression, 0.9) + 0.3 * clinical["os_event"].to_numpy()
        expression.iloc[:20] = rng.normal(level, 0.3, (20, 300)).astype(expression.dtypes.iloc[0])
    weighted, plain = (
        fedsurv.train(cohorts, plan={"genes": 20, "level_weights": each}).signature for each in (True, False)
    )
    assert weighted.penalty / plain.penalty == pytest.approx((2 * 0.9) ** 2, rel=0.15)


def test_only_a_study_that_names_level_weights_has_them():
    """So a site that does not know them refuses the study, and an earlier approval does not cover them."""
    default, plain = (
        StudyDraft("train", Plan(**keys)).on_cohorts(["a"]) for keys in ({}, {"level_weights": False})
    )
    assert '"level_weights":true' in default.text and "level_weights" not in plain.text
    assert study_from_text(default.text).weighs_by_level
    assert not study_from_text(plain.text).weighs_by_level
    assert study_from_text(plain.text).hash == plain.hash


def test_a_fit_to_a_thousand_events_takes_two_more_rounds():
    assert fedsurv.train(fedsurv.simulate(2, 1500, 100).cohorts).run["rounds"] == 10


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
    monkeypatch.setattr(training, "GRADIENTS_PER_LARGE_FIT", 2)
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
def test_a_study_knows_beforehand_the_most_gradients_that_it_takes(hospitals, monkeypatch, task, plan, noisy):
    if Plan(**plan).penalty == "auto":
        usual = across_sites(task, hospitals.cohorts, "" if noisy else NO_NOISE, agreement=False, **plan)
        assert usual.run["rounds"] <= 9 + 2 * ("panel" in plan)
    monkeypatch.setattr(training, "EVENTS_OF_A_LARGE_FIT", 0)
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
        assert result.run["rounds"] <= 11
    else:
        assert asked <= most


def test_a_test_of_a_signature_asks_nothing_new_of_older_sites(trained):
    assert StudyDraft.of("test", Plan(), trained.signature).plan.penalty == "search"
