"""A site that trains alone sends its gradients unmasked, so here its noise can be seen."""

from functools import cached_property

import numpy as np
import pytest

from fedsurv_client.compute.exact import Gradients
from fedsurv_client.privacy.accounts import Accounts
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_common.wire.codec import GRADIENT_EXTRAS, from_fixed_point
from tests.privacy.federation import (
    GENES,
    Federation,
    cohorts,
    draft,
    gradients,
    held_out,
    screen,
    universe,
    vectors,
)

NO_MORE_NOISE = {"gradient_noise": None}


class Alone:
    def __init__(self, root, site="A", frames=None):
        self.site, self.frames, self.runs = site, frames, 0
        self.sites = Federation(root, {site: ["a"]}, frames)

    def sum(self, question, policy="", **plan):
        """In a new run, on a restarted site."""
        self.sites.set_policy(policy)
        self.sites.restart()
        self.sites.study, self.runs = self.sites.consortium(draft(**plan)).study, self.runs + 1
        words = self.sites.words(self.site, universe(cohorts=["a"]), question, run=f"{self.runs:032}")
        return from_fixed_point(words)

    def noise(self, weights, **plan):
        """Against a twin of this site without noise, since this one would remember having had none."""
        question = gradients(weights, ["a"])
        difference = self.sum(question, **plan) - self.twin.sum(
            question, "gradient_noise = 0", **plan | NO_MORE_NOISE
        )
        return difference.reshape(len(weights), -1)[:, :-GRADIENT_EXTRAS]

    @cached_property
    def twin(self):
        return Alone(self.sites.root / "twin", self.site, self.frames)


@pytest.fixture
def alone(tmp_path):
    return Alone(tmp_path / "first")


def correlation(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


def test_a_vector_gets_the_same_noise_whichever_request_carries_it(alone):
    weights = vectors(3)
    noise = alone.noise(weights)
    assert np.abs(noise).min() > 0
    assert alone.noise(weights[::-1], seed=1)[::-1] == pytest.approx(noise, abs=1e-9)
    assert alone.noise(weights[1:2])[0] == pytest.approx(noise[1], abs=1e-9)


def test_near_vectors_get_different_noise(alone):
    noise = alone.noise(vectors() + 1e-9 * vectors(20, seed=1))
    assert abs(correlation(noise[:10], noise[10:])) < 0.2


def test_plans_that_weigh_a_cohort_differently_get_noise_that_does_not_cancel(alone):
    by_events, by_pairs = (alone.noise(vectors(10), cohort_weights=each) for each in ("events", "pairs"))
    assert abs(correlation(by_events, by_pairs)) < 0.5


def test_the_gradients_of_folds_have_more_noise_than_the_final_fits(alone):
    def noise_in(fold):
        question = gradients(1e-6 * vectors(10), ["a"], folds=[fold] * 10)  # These need only the least.
        difference = alone.sum(question, penalty="search") - alone.twin.sum(
            question, "gradient_noise = 0", penalty="search"
        )
        return difference.reshape(10, -1)[:, :-GRADIENT_EXTRAS].std()

    alone.sum(screen(["a"]), penalty="search")  # Or the accounts would call for more than the least.
    assert noise_in(1) > 1.5 * noise_in(0) > 0


def test_the_stated_variance_is_that_of_the_noise(alone):
    stated = alone.sum(gradients(vectors(20), ["a"])).reshape(20, -1)[:, -2:].sum()
    assert np.sum(alone.noise(vectors(20)) ** 2) == pytest.approx(stated, rel=0.3)


def test_a_genes_own_cox_information_stays_at_the_site(sites):
    sites.begin("validate", sites=["A", "B"])
    question = pb.Question(cohorts=["a"], cox_screen=pb.CoxScreen())
    information = from_fixed_point(sites.words("A", question)).reshape(2, -1)[1]
    assert len(set(information)) == 1


def test_noise_differs_by_site_and_by_data(alone, tmp_path):
    expression, clinical = cohorts()["a"]
    changed = expression.copy()
    changed.iloc[0, 0] += 1
    others = Alone(tmp_path / "site", "B"), Alone(tmp_path / "data", frames={"a": (changed, clinical)})
    noise = alone.noise(vectors(20))
    for other in others:
        assert abs(correlation(noise, other.noise(vectors(20)))) < 3.5 / GENES**0.5


def test_a_plan_may_raise_the_noise_but_cannot_cancel_one_level_with_another(alone):
    usual, raised = alone.noise(vectors(20)), alone.noise(vectors(20), gradient_noise=4)
    assert raised.std() > 2 * usual.std()
    assert abs(correlation(usual, raised)) < 3.5 / GENES**0.5


def test_held_out_losses_and_c_indices_have_noise_that_repeats(alone):
    question = held_out([1, 1, 2, 2], ["a"])
    noisy, exact = (alone.sum(question, each, penalty="search") for each in ("", "gradient_noise = 0"))
    assert np.array_equal(alone.sum(question, penalty="search"), noisy)
    assert (noisy != exact).reshape(2, 3).tolist() == [[True, True, False]] * 2


def test_a_gene_that_is_highest_in_all_but_one_patient_gets_a_typical_genes_noise(tmp_path):
    expression, clinical = cohorts()["a"]
    expression = expression.sort_index()
    expression.iloc[0] = expression.max() + 1
    expression.iloc[0, 0] = expression.iloc[1:, 0].nlargest(2).mean()
    deviations = Alone(tmp_path / "site", frames={"a": (expression, clinical)}).noise(vectors(20)).std(axis=0)
    assert deviations[0] > 0.5 * np.median(deviations)


def entries(alone, weights, policy="", **options):
    term = alone.sum(gradients(weights, ["a"], **options), policy)
    return term.reshape(len(weights), -1)[:, :-GRADIENT_EXTRAS]


def percentiles():
    return cohorts()["a"][0].sort_index().rank(pct=True)


def test_without_noise_a_weighted_gradient_is_the_plain_one_times_twice_the_mean_rank(alone):
    plain, weighted = (
        entries(alone, vectors(2), "gradient_noise = 0", weighted_by_level=each) for each in (False, True)
    )
    np.testing.assert_allclose(weighted, plain * 2 * percentiles().mean(axis=1).to_numpy(), atol=1e-9)


def test_a_weighted_gradient_shares_no_noise_with_the_plain_one(alone):
    """Otherwise their ratio would give the factors exactly."""
    weights = 1e-6 * vectors(20)
    plain, weighted = (entries(alone, weights, weighted_by_level=each) for each in (False, True))
    assert abs(correlation(plain - plain.mean(axis=0), weighted - weighted.mean(axis=0))) < 0.15


def test_the_noise_on_a_weighted_gradient_grows_with_each_genes_factor(alone):
    weights = 1e-6 * vectors(24)
    alone.sum(screen(["a"]))  # Or the accounts would call for more than the least.
    plain, weighted = (entries(alone, weights, weighted_by_level=each).std(axis=0) for each in (False, True))
    is_high = percentiles().mean(axis=1) > 0.7
    assert np.mean(weighted[is_high] / plain[is_high]) > 1.4


def test_the_mean_ranks_behind_a_weighted_gradient_have_noise_and_are_charged(alone, monkeypatch):
    """Very many gradients would show the factors, so the test takes them from inside the site."""
    used, charged = [], []
    weighted_by, charge = Gradients.weighted_by, Accounts.charge
    monkeypatch.setattr(Gradients, "weighted_by", lambda *each: used.append(each[1]) or weighted_by(*each))
    monkeypatch.setattr(Accounts, "charge", lambda *each: charged.append(each[2]) or charge(*each))
    for seed in range(2):
        entries(alone, vectors(seed=seed), weighted_by_level=True)

    assert np.array_equal(*used)  # A second run cannot average the noise away.
    errors = (used[0] - percentiles().mean(axis=1)) / percentiles().std(axis=1)
    assert errors.std() > 0.35
    assert [np.ptp(parts) == 0 for parts in charged] == [True, False, False]
