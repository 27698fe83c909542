"""What a laboratory's reference can tell, even of values whose genes have no usual level."""

import numpy as np
import pytest

from fedsurv_common.likeness import Likeness, prediction_limit

GENES = [f"G{number}" for number in range(200)]


@pytest.fixture(scope="module")
def z_scores():
    """Genes share five programmes. Some are skewed to the right, and others to the left."""
    generator = np.random.default_rng(0)
    normal = generator.normal(size=(1200, 5)) @ generator.normal(size=(5, 200)) / 1.5
    normal += generator.normal(size=normal.shape)
    skewed = np.exp(normal / normal.std(axis=0) / 2) * generator.choice([-1, 1], 200)
    return (skewed - skewed.mean(axis=0)) / skewed.std(axis=0)


@pytest.fixture(scope="module")
def likeness(z_scores):
    return Likeness.of(GENES, z_scores[:200])


def test_good_z_scores_pass(likeness, z_scores):
    assert np.logical_or(*likeness.judge(GENES, z_scores[200:])).mean() < 0.015


def test_shuffled_z_scores_are_unlike_the_reference_and_not_called_reversed(likeness, z_scores):
    is_reversed, is_unlike = likeness.judge(GENES, np.random.default_rng(1).permuted(z_scores[200:], axis=1))
    assert is_unlike.mean() > 0.9 and is_reversed.mean() < 0.02


def test_reversed_z_scores_show_in_their_skew(likeness, z_scores):
    assert likeness.judge(GENES, -z_scores[200:])[0].mean() > 0.9


def test_a_reference_finds_out_whether_it_knows_shuffled_samples():
    noise = np.random.default_rng(0).normal(size=(40, 200))
    assert not Likeness.of(GENES, noise).knows_shuffled
    assert Likeness.of(GENES, noise + np.linspace(0, 5, 200)).knows_shuffled


def test_gaps_do_not_make_a_sample_unlike_the_reference():
    """The genes here are so closely correlated that a mean in a gap would stand out."""
    generator = np.random.default_rng(0)
    values = generator.normal(size=(600, 5)) @ generator.normal(size=(5, 200))
    values += generator.normal(size=values.shape) / 2
    with_gaps = np.where(generator.random((400, 200)) < 0.1, np.nan, values[200:])
    assert np.logical_or(*Likeness.of(GENES, values[:200]).judge(GENES, with_gaps)).mean() < 0.03


@pytest.mark.parametrize("size", [20, 100, 1000])
def test_a_limit_is_exceeded_as_often_as_stated_whatever_the_size_of_the_reference(size):
    references = np.random.default_rng(0).exponential(size=(2000, size))
    chances = np.exp([-prediction_limit(each, 0.01) for each in references])
    assert chances.mean() == pytest.approx(0.01, rel=0.15)
