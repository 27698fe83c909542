import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from fedsurv.agreement import agree
from fedsurv_common.agreement.curves import curve, random_curves
from fedsurv_common.agreement.lists import Measure, RankedLists
from fedsurv_common.agreement.pairs import pairwise_agreement


def by_definition(ranks, form, epsilon):
    """The mean disagreement over S_d, one depth at a time, before any square root."""
    spread = ranks.var(axis=0, ddof=1) if form == "sd" else stats.median_abs_deviation(ranks, axis=0)
    sets = ((ranks < depth).mean(axis=0) > epsilon for depth in range(1, ranks.shape[1] + 1))
    return np.array([spread[chosen].mean() if chosen.any() else np.nan for chosen in sets])


def every_completion(orders, items):
    tails = [itertools.permutations(set(range(items)) - set(order)) for order in orders]
    for chosen in itertools.product(*tails):
        yield np.argsort([[*order, *tail] for order, tail in zip(orders, chosen, strict=True)], axis=1)


def test_the_published_small_example():
    result = agree([list("ABCDE"), list("ACDBE"), list("BAECD")])
    expected = [1.154701, 1.105542, 1.095445, 1.095445, 1.095445]
    np.testing.assert_allclose(result.curve["sra"], expected, atol=5e-7)
    assert dict(result.items[["item", "enters_at"]].to_numpy()) == {"A": 1, "B": 1, "C": 2, "D": 3, "E": 3}
    assert result.curve["items"].tolist() == [2, 3, 5, 5, 5]


@pytest.mark.parametrize(
    ("reference", "column", "options"),
    [
        ("sd", "sra", {}),
        ("mad", "sra", {"form": "mad"}),
        ("sd_epsilon_half", "sra", {"epsilon": 0.5}),
        ("average_overlap", "average_overlap", {}),
    ],
)
def test_golub_matches_superranker(shared, reference, column, options):
    expected = pd.read_csv(shared / "expected/golub_agreement.csv")[reference]
    result = agree(shared / "expected/golub_lists.csv", curves=39, **options)
    np.testing.assert_allclose(result.curve[column], expected, rtol=0, atol=1e-9)


def test_golub_top_50_matches_superranker_within_monte_carlo_error(shared):
    expected = pd.read_csv(shared / "expected/golub_agreement.csv")["top50_sd"].to_numpy()
    orders = pd.read_csv(shared / "expected/golub_lists.csv").to_numpy().T[:, :50] - 1
    lists = RankedLists.from_orders(orders, 3051)
    variances = np.array([curve(lists, Measure(), fills=50, seed=seed) ** 2 for seed in range(80)])
    error = variances.std(axis=0, ddof=1) * np.sqrt(50 / 4000 + 50 / 2000)  # Ours, and the reference's.
    assert (np.abs(variances.mean(axis=0) - expected**2) < 4 * error).all()


@given(
    st.integers(2, 8),
    st.integers(2, 40),
    st.sampled_from(["sd", "mad"]),
    st.sampled_from([0, 0.2, 0.25, 0.5, 0.99]),
    st.integers(0, 1000),
)
def test_full_lists_follow_the_definition(count, items, form, epsilon, seed):
    lists = RankedLists.from_scores(np.random.default_rng(seed).normal(size=(count, items)), seed)
    expected = by_definition(lists.ranks, form, epsilon) ** (0.5 if form == "sd" else 1)
    np.testing.assert_allclose(curve(lists, Measure(form, epsilon)), expected, atol=1e-12)


@pytest.mark.parametrize(("form", "epsilon"), [("sd", 0), ("mad", 0), ("sd", 0.5)])
def test_unequal_partial_lists_average_over_every_completion(form, epsilon):
    orders = [[0, 1, 2], [0], [3, 0]]
    mean = np.mean([by_definition(ranks, form, epsilon) for ranks in every_completion(orders, 5)], axis=0)
    found = curve(RankedLists.from_orders(orders, 5), Measure(form, epsilon), fills=100_000)
    np.testing.assert_allclose(found, mean ** (0.5 if form == "sd" else 1), rtol=0.01)


def test_random_lists_take_every_order_equally_often():
    orders = list(itertools.permutations(range(4)))
    values = [by_definition(np.array([range(4), order]), "sd", 0)[-1] for order in orders]
    expected = np.unique(np.round(np.sqrt(values), 3), return_counts=True)[1]
    null = random_curves(RankedLists.from_orders([range(4)] * 2, 4), Measure(), 120_000)
    assert stats.chisquare(np.unique(null[:, -1].round(3), return_counts=True)[1], 5000 * expected)[1] > 0.001


def test_epsilon_is_not_lost_to_rounding():
    assert Measure(epsilon=0.58).quorum(50) == 30


def test_scores_are_ranked_highest_first():
    scores = np.array([[0.5, -np.pi, 1e30, -1e-30, 0.0, -7.0]])
    assert RankedLists.from_scores(scores, 0).ranks.tolist() == [[1, 4, 0, 3, 2, 5]]


def test_tied_scores_do_not_pass_for_agreement():
    tied = RankedLists.from_scores(np.zeros((4, 3000)), 0)
    assert curve(tied, Measure())[-1] == pytest.approx(3000 / np.sqrt(12), rel=0.02)


def test_pairs_of_full_lists_have_the_value_of_their_own_curve():
    lists = RankedLists.from_scores(np.random.default_rng(0).normal(size=(3, 200)), 0)
    pair = RankedLists(lists.ranks[1:], lists.lengths[1:])
    for depth in (1, 17, 200):
        assert pairwise_agreement(lists, depth)[1, 2] == pytest.approx(curve(pair, Measure())[depth - 1])


def test_pairs_of_partial_lists_average_over_every_completion():
    orders = [[0, 1, 2], [3, 0]]
    mean = np.mean([by_definition(ranks, "sd", 0) for ranks in every_completion(orders, 6)], axis=0)
    assert pairwise_agreement(RankedLists.from_orders(orders, 6), 2)[0, 1] == pytest.approx(mean[1] ** 0.5)
