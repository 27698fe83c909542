"""The fitted weights, against SciPy's L-BFGS-B on an explicit list of pairs."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize, root

import fedsurv
from benchmarks.sites import across_sites
from fedsurv_server.solver import fitting
from fedsurv_server.study import training
from fedsurv_server.study.gene_prior import prior_variances
from tests.study.conftest import SEARCH, pair_differences


def scipy_weights(cohorts, signature, genes, plan):
    pairs = [
        pair_differences(frames, signature, genes, censored_ties=plan.censored_ties, strata=plan.strata)
        for frames in cohorts.values()
    ]
    events = [min(clinical["os_event"].sum(), len(clinical) - 5) for _, clinical in cohorts.values()]
    shares = np.array(events if plan.cohort_weights == "events" else [len(p) for p in pairs], dtype=float)
    per_pair = np.concatenate(
        [np.full(len(p), a / len(p)) for p, a in zip(pairs, shares / shares.sum(), strict=True)]
    )
    x, ridge, lasso = (
        np.vstack(pairs),
        signature.penalty * (1 - plan.l1_ratio),
        signature.penalty * plan.l1_ratio,
    )

    def objective(halves):
        """Weights as a positive minus a negative half, which makes the L1 penalty smooth."""
        w = halves[: len(genes)] - halves[len(genes) :]
        short = 1 - x @ w
        loss = np.where(abs(short) < 0.05, (short + 0.05) ** 2 / 0.2, np.maximum(short, 0))
        gradient = ridge * w - (per_pair * np.clip((short + 0.05) / 0.1, 0, 1)) @ x
        return per_pair @ loss + ridge * w @ w / 2 + lasso * halves.sum(), np.r_[gradient, -gradient] + lasso

    options = {"ftol": 0, "gtol": 1e-11, "maxiter": 5000}
    bounds = [(0, None)] * 2 * len(genes)
    halves = minimize(
        objective, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds, options=options
    ).x
    return halves[: len(genes)] - halves[len(genes) :]


@pytest.mark.parametrize(
    "plan",
    [
        {"penalty": "search"},
        {"penalty": 0.002},
        {"penalty": 0.05, "cohort_weights": "pairs", "censored_ties": False},
        {"penalty": 0.05, "strata": "sex"},
        {"l1_ratio": 0.5},
        {"penalty": 0.01, "l1_ratio": 1.0},
    ],
    ids=str,
)
def test_weights_equal_scipys(hospitals, plan):
    result = fedsurv.train(hospitals.cohorts, plan={"genes": 40} | plan)
    genes = result.genes[result.genes["selected"]]
    expected = scipy_weights(hospitals.cohorts, result.signature, genes["gene"], result.study.plan)
    assert result.run["converged"]
    np.testing.assert_allclose(genes["weight"], expected, atol=1e-4 * abs(expected).max())
    assert (genes["weight"] == 0).tolist() == (expected == 0).tolist()
    assert (expected == 0).any() == ("l1_ratio" in plan)


def scipy_root(cohorts, signature, genes, prior):
    """Of the estimating equation in docs/method.md, by Powell's method."""
    events = {name: clinical["os_event"].sum() for name, (_, clinical) in cohorts.items()}
    terms = [
        (
            events[name] / sum(events.values()) * 2 * frames[0].rank(pct=True).mean(axis=1)[genes].to_numpy(),
            pair_differences(frames, signature, genes),
        )
        for name, frames in cohorts.items()
    ]

    def equation(w):
        pulls = [factors * (np.clip((1.05 - x @ w) / 0.1, 0, 1) @ x) / len(x) for factors, x in terms]
        return w - prior * sum(pulls) / signature.penalty

    solution = root(equation, np.zeros(len(genes)))
    assert solution.success
    return solution.x


@pytest.mark.parametrize(("gradients", "least_correlation"), [(6, 0.99), (40, 0.999999)])
def test_the_default_nears_scipys_root_under_its_prior(hospitals, monkeypatch, gradients, least_correlation):
    monkeypatch.setattr(training, "GRADIENTS_PER_FIT", gradients)
    result = fedsurv.train(hospitals.cohorts, plan={"genes": 100})
    genes = result.genes.query("selected")
    events = sum(clinical["os_event"].sum() for _, clinical in hospitals.cohorts.values())
    selected = np.flatnonzero(result.genes["selected"])
    prior = prior_variances(result.genes["meta_z"].to_numpy(), events, selected)
    prior /= prior.mean()
    expected = scipy_root(hospitals.cohorts, result.signature, genes["gene"], prior)
    assert np.corrcoef(genes["weight"], expected)[0, 1] > least_correlation
    assert np.linalg.norm(genes["weight"]) == pytest.approx(np.linalg.norm(expected), rel=0.1)


def test_the_search_brackets_the_best_penalty(hospitals):
    trained = fedsurv.train(hospitals.cohorts, plan=SEARCH)
    curve = trained.details.training.penalty_curve
    losses = {point.penalty: point.held_out_loss for point in curve}
    assert min(losses) < trained.signature.penalty < max(losses)
    assert losses[trained.signature.penalty] <= 1.01 * min(losses.values())


def test_held_out_loss_is_that_of_models_trained_without_each_cohort(hospitals):
    cohorts = hospitals.cohorts
    point = fedsurv.train(cohorts, plan=SEARCH | {"genes": "all"}).details.training.penalty_curve[-2]
    losses, events = [], []
    for name, frames in cohorts.items():
        others = {other: each for other, each in cohorts.items() if other != name}
        model = fedsurv.train(others, plan={"genes": "all", "penalty": point.penalty}).signature
        losses.append(np.maximum(1 - pair_differences(frames, model, model.genes) @ model.weights, 0).mean())
        events.append(frames[1]["os_event"].sum())
    assert point.held_out_loss == pytest.approx(np.average(losses, weights=events), abs=0.003)


def test_not_converging_is_reported(hospitals, monkeypatch):
    monkeypatch.setattr(fitting, "_PUBLISHED", replace(fitting._PUBLISHED, most_rounds=2))
    result = fedsurv.train(hospitals.cohorts, plan={"penalty": 0.01})
    assert result.run["converged"] is False
    assert "did not converge" in result.run["warnings"][-1]


def noisy_and_exact(hospitals, **plan):
    """Both signatures' scores, at the penalty that the noisy study chose."""
    noisy = across_sites("train", hospitals.cohorts, **SEARCH, **plan)
    exact = fedsurv.train(hospitals.cohorts, plan=plan | {"penalty": noisy.signature.penalty})
    assert noisy.run["rounds"] <= 40
    assert noisy.run["converged"] and noisy.run["at_noise_floor"]
    expression = hospitals.cohorts["hospital-1"][0]
    return noisy.signature, [fedsurv.score(each.signature, expression)["score"] for each in (noisy, exact)]


def test_noise_changes_the_scores_but_little(hospitals):
    _, scores = noisy_and_exact(hospitals)
    assert 0.99 < np.corrcoef(*scores)[0, 1] < 0.99999


@pytest.mark.parametrize("plan", [{"l1_ratio": 0.5}, {"max_genes": 10}], ids=str)
def test_a_sparse_signature_stays_sparse_and_right_under_noise(hospitals, plan):
    """Noise swaps genes of one module for each other, so the two are judged against the truth."""
    signature, scores = noisy_and_exact(hospitals, **plan)
    noisy, exact = (np.corrcoef(each, hospitals.risks["hospital-1"])[0, 1] for each in scores)
    assert len(signature.genes) < 100
    assert noisy > exact - 0.05
