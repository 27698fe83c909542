"""A site that trains alone sends its gradients unmasked, so here its noise can be seen."""

import numpy as np
import pytest

from fedsurv_common.wire.codec import GRADIENT_EXTRAS, from_fixed_point
from tests.privacy.federation import (
    GENES,
    Federation,
    cohorts,
    draft,
    gradients,
    held_out,
    universe,
    vectors,
)


class Alone:
    def __init__(self, root, site="A", frames=None):
        self.site, self.sites, self.runs = site, Federation(root, {site: ["a"]}, frames), 0

    def sum(self, question, policy="", **plan):
        """In a new run, on a restarted site."""
        self.sites.set_policy(policy)
        self.sites.restart()
        self.sites.study, self.runs = self.sites.consortium(draft(**plan)).study, self.runs + 1
        words = self.sites.words(self.site, universe(cohorts=["a"]), question, run=f"{self.runs:032}")
        return from_fixed_point(words)

    def noise(self, weights, genes=None, **plan):
        question = gradients(weights, ["a"], genes=genes)
        difference = self.sum(question, **plan) - self.sum(question, "gradient_noise = 0")
        return difference.reshape(len(weights), -1)[:, :-GRADIENT_EXTRAS]


@pytest.fixture
def alone(tmp_path):
    return Alone(tmp_path / "first")


def correlation(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


def test_a_vector_gets_the_same_noise_whichever_request_carries_it(alone):
    weights = vectors(3)
    weights[2, 10:] = 0
    noise = alone.noise(weights)
    assert np.abs(noise).min() > 0
    assert alone.noise(weights[::-1], seed=1)[::-1] == pytest.approx(noise, abs=1e-9)
    assert alone.noise(weights[1:2])[0] == pytest.approx(noise[1], abs=1e-9)
    assert alone.noise(weights[2:, :10], genes=range(10))[0] == pytest.approx(noise[2, :10], abs=1e-9)


def test_near_vectors_get_different_noise_which_does_not_average_away(alone):
    noise = alone.noise(vectors() + 1e-9 * vectors(400, seed=1))
    assert len(np.unique(noise[:, 0])) == len(noise)
    luck = noise.std(axis=0).mean() / len(noise) ** 0.5
    assert noise.mean(axis=0).std() > 5 * luck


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
