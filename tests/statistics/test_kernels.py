"""Each fast kernel against a naive loop over pairs."""

from itertools import permutations
from unittest import mock

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.stats import rankdata

from fedsurv_common.statistics import concordance, hinge
from fedsurv_common.statistics.outcomes import Outcomes
from fedsurv_common.statistics.ranks import doubled_ranks


@st.composite
def cohorts(draw, largest=30):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n = draw(st.integers(3, largest))
    time = rng.integers(0, draw(st.sampled_from([2, 6, 1000])), n).astype(float)
    event = draw(st.sampled_from([rng.random(n) < 0.5, np.ones(n, bool), np.arange(n) == time.argmin()]))
    strata = rng.integers(0, draw(st.integers(1, 3)), n)
    values = rng.integers(0, draw(st.sampled_from([2, 5, 65536])), (3, n)).astype(np.uint16)
    return values, Outcomes(time, event, strata, draw(st.booleans()))


def comparable_pairs(outcomes):
    time, event, strata = outcomes.time, outcomes.event, outcomes.strata
    return [
        (i, j)
        for i, j in permutations(range(len(time)), 2)
        if event[i]
        and strata[i] == strata[j]
        and (time[i] < time[j] or (time[i] == time[j] and outcomes.censored_ties and not event[j]))
    ]


def net_concordant(row, pairs):
    return sum(np.sign(int(row[i]) - int(row[j])) for i, j in pairs)


@given(cohorts())
def test_patient_counts(cohort):
    values, outcomes = cohort
    concordant, discordant = np.zeros((2, *values.shape))
    comparable = np.zeros(len(outcomes))
    for i, j in comparable_pairs(outcomes):
        concordant[:, [i, j]] += (values[:, i] > values[:, j])[:, None]
        discordant[:, [i, j]] += (values[:, i] < values[:, j])[:, None]
        comparable[[i, j]] += 1
    counts = concordance.patient_counts(values, outcomes)
    np.testing.assert_array_equal(counts.concordant, concordant)
    np.testing.assert_array_equal(counts.discordant, discordant)
    np.testing.assert_array_equal(counts.comparable, comparable)
    assert outcomes.pairs == comparable.sum() / 2


@pytest.mark.parametrize("limit", [0, 1000], ids=["tree", "all pairs"])
@given(cohort=cohorts())
def test_c_index(limit, cohort):
    values, outcomes = cohort
    if pairs := comparable_pairs(outcomes):
        with mock.patch.object(concordance, "_ALL_PAIRS_LIMIT", limit):
            found = concordance.c_index(values, outcomes)
        np.testing.assert_allclose(found, [0.5 + net_concordant(v, pairs) / (2 * len(pairs)) for v in values])


@given(cohorts(largest=6))
def test_permutation_z_uses_the_variance_over_every_permutation(cohort):
    values, outcomes = cohort
    pairs, row, strata = comparable_pairs(outcomes), values[0], outcomes.strata
    shuffles = (list(p) for p in permutations(range(len(row))))
    spread = np.std([net_concordant(row[p], pairs) for p in shuffles if (strata[p] == strata).all()])
    expected = net_concordant(row, pairs) / spread if spread > 0 else np.nan
    np.testing.assert_allclose(concordance.permutation_z(values, outcomes)[0], expected)


@pytest.mark.parametrize("limit", [0, 1000], ids=["sweep", "all pairs"])
@pytest.mark.parametrize("h", [0.0, hinge.ROUNDING, 0.4])
@given(cohort=cohorts())
def test_hinge(limit, h, cohort):
    values, outcomes = cohort
    scores = (values % 977) * np.array([[0.0], [0.0031], [0.49]])
    losses, slopes = np.zeros(len(scores)), np.zeros(scores.shape)
    for model, s in enumerate(scores):
        for i, j in comparable_pairs(outcomes):
            shortfall = 1 - (s[i] - s[j])
            if abs(shortfall) < h:
                loss, slope = (shortfall + h) ** 2 / (4 * h), (shortfall + h) / (2 * h)
            else:
                loss, slope = max(shortfall, 0), float(shortfall > 0)
            losses[model] += loss
            slopes[model, [i, j]] += [-slope, slope]
    with mock.patch.object(hinge, "_ALL_PAIRS_LIMIT", limit):
        found_losses, found_slopes = hinge.hinge_loss(scores, outcomes, h)
    np.testing.assert_allclose(found_losses, losses, atol=1e-7)
    np.testing.assert_allclose(found_slopes, slopes, atol=1e-8)


@given(st.integers(1, 40), st.integers(1, 300), st.sampled_from([1, 3, 10**9]))
@example(20, 40_000, 10**9)
def test_ranks_equal_scipys(patients, genes, levels):
    values = np.random.default_rng(genes).integers(0, levels, (patients, genes)).astype(float)
    np.testing.assert_array_equal(doubled_ranks(values).T, 2 * rankdata(values, axis=1))
    reference = np.arange(genes) % 3 == 0
    among = values[:, None, reference][:2]
    placed = (
        2 * (among < values[:2, :50, None]).sum(axis=2) + (among == values[:2, :50, None]).sum(axis=2) + 1
    )
    np.testing.assert_array_equal(doubled_ranks(values, reference=reference).T[:2, :50], placed)
    chosen = np.arange(genes)[::-2]
    np.testing.assert_array_equal(doubled_ranks(values, chosen).T, 2 * rankdata(values[:, chosen], axis=1))
    dense = np.asfortranarray(rankdata(values, "dense", axis=1), np.uint16)
    np.testing.assert_array_equal(
        doubled_ranks(dense, None, reference), doubled_ranks(values, None, reference)
    )


def test_ranks_tell_the_last_bit_and_put_any_gap_last():
    values = np.array(
        [[np.nextafter(1, 2), 1, -np.nan, np.inf, 0.0, -0.0, -1, np.nextafter(-1, -2), -np.inf]]
    )
    assert doubled_ranks(values).ravel().tolist() == [14, 12, 18, 16, 9, 9, 6, 4, 2]
    assert doubled_ranks(values[:, 1:-2]).ravel().tolist() == [8, 12, 10, 5, 5, 2]
