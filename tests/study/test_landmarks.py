"""The test of a sample's order against its genes' usual levels."""

import numpy as np
import pytest
from scipy.special import ndtr, ndtri
from scipy.stats import rankdata

from fedsurv_common.landmarks import Landmarks
from fedsurv_common.statistics.normal import normal_probabilities, normal_quantiles, normal_ranks

GENES = [f"G{number}" for number in range(50)]
LEVELS = np.linspace(0.1, 0.9, 50)
DIRECTIONS = np.resize([1.0, -1.0], 50)


def withheld(values, weights=DIRECTIONS, is_lenient=False):
    landmarks = Landmarks.from_mean_ranks(GENES, LEVELS)
    by_gene = dict(zip(GENES, weights, strict=True))
    return np.logical_or(*landmarks.judge(GENES, values, by_gene, is_lenient=is_lenient))


def test_the_normal_distribution_is_scipys():
    values = np.array([[3, 1, np.nan, 3, 9], [np.nan] * 5, [5, 4, 3, 2, 1]])
    shares = (rankdata(values, axis=1, nan_policy="omit") - 0.5) / [[4], [1], [5]]
    np.testing.assert_allclose(normal_ranks(values), ndtri(shares), atol=1e-14)
    np.testing.assert_allclose(normal_quantiles(shares[0]), ndtri(shares[0]), atol=1e-14)
    np.testing.assert_allclose(normal_probabilities(-values[0] / 2), ndtr(-values[0] / 2), atol=1e-14)


@pytest.mark.parametrize("gaps", [0, 2])
def test_under_one_shuffled_sample_in_a_hundred_passes(gaps):
    values = 10 + np.random.default_rng(0).normal(size=(20_000, 50))
    values[:, :gaps] = np.nan
    assert 0.99 < withheld(values).mean() < 0.997


def test_a_sample_of_extreme_risk_passes_although_it_hides_the_levels():
    generator = np.random.default_rng(0)
    risks = generator.choice([-2.0, 2.0], (1000, 1))
    values = 10 + LEVELS + risks * DIRECTIONS + generator.normal(size=(1000, 50)) / 2
    assert withheld(values).mean() < 0.02
    assert withheld(values, weights=np.ones(50)).mean() > 0.5
    assert withheld(40 - values).mean() > 0.98


def test_with_a_reference_a_distant_platform_gets_leeway():
    values = 10 + LEVELS + np.random.default_rng(0).normal(size=(1000, 50)) / 2
    assert withheld(values, is_lenient=True).mean() < 0.1 < withheld(values).mean()
