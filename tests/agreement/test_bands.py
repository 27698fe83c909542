"""The null lists here come from NumPy's generator, and the bands from ours."""

import numpy as np
import pytest
from scipy import stats

from fedsurv_common.agreement.bands import band, depth_under, p_value
from fedsurv_common.agreement.curves import curve, random_curves
from fedsurv_common.agreement.lists import Measure, RankedLists

STUDIES = 500


@pytest.mark.parametrize(
    ("measure", "lengths"),
    [
        (Measure(), (100, 100, 100, 100)),
        (Measure("mad"), (100, 100, 100, 100)),
        (Measure(epsilon=0.5), (100, 100, 100, 100)),
        (Measure(), (10, 25, 100)),
    ],
)
def test_on_unrelated_lists_the_band_covers_and_the_test_keeps_its_level(measure, lengths):
    rng = np.random.default_rng(1)
    outside, rejected = np.zeros(100), 0
    for seed in range(STUDIES):
        lists = RankedLists.from_orders([rng.permutation(100)[:length] for length in lengths], 100)
        sra, null = curve(lists, measure, 3, seed), random_curves(lists, measure, 39, 3, seed)
        limits = band(null)
        outside += (np.float32(sra) < limits.lower) | (np.float32(sra) > limits.upper)
        rejected += p_value(sra, null) <= 0.05
    fewest, most = stats.binom.interval(0.999, STUDIES, 0.05)
    assert fewest <= rejected <= most
    assert outside.max() <= most
    assert outside[40:].mean() >= fewest


def test_the_band_is_the_outer_fortieths():
    limits = band(np.random.default_rng(0).permutation(np.arange(1.0, 1000))[:, None])
    assert (limits.lower[0], limits.upper[0]) == (25, 975)


def test_too_few_curves_make_no_band():
    with pytest.raises(ValueError, match="at least 39"):
        band(np.ones((38, 5)))


def test_the_p_value_counts_the_curve_itself():
    null = np.array([[0.0, 0], [1, -1], [-1, 9], [0, -8]])
    assert p_value(np.array([5.0, 0]), null) == 3 / 5


@pytest.mark.parametrize(
    ("values", "first", "depth"),
    [
        ([1, 1, 2, 1], 1, 2),
        ([1, 1, 1, 1], 1, 4),
        ([3, 1, 1, 3], 1, 0),
        ([3, 1, 1, 3], 2, 3),
        ([1, 3, 1, 1], 2, 0),
        ([np.nan, 1, 3, 1], 1, 2),
        ([np.nan, np.nan, 3, 1], 1, 0),
    ],
)
def test_the_depth_ends_where_the_curve_first_reaches_the_threshold(values, first, depth):
    assert depth_under(np.array(values, dtype=float), 2.0, first) == depth
