import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedsurv_common.identity import SiteKeys
from fedsurv_common.masking import Masks
from fedsurv_common.refusals import Refused
from fedsurv_common.wire.codec import STEP, from_fixed_point, term_of_sum
from tests.privacy.federation import (
    GENES,
    OTHER_RUN,
    Federation,
    draft,
    gene_names,
    gradients,
    screen,
    universe,
    vectors,
)


def masked(parts, question=b"question"):
    keys = {str(number): SiteKeys(bytes([number]) * 32).masking for number in range(len(parts))}
    public = {name: key.public_key().public_bytes_raw() for name, key in keys.items()}
    words = np.array([term_of_sum(part, len(parts), "a") for part in parts])
    for own, (name, key) in zip(words, keys.items(), strict=True):
        Masks(name, key, public).apply(own, keys, question)
    return words


def looks_random(words):
    """Each bit of a word is set half the time, and bytes are uniform, both within five standard errors."""
    octets = words.view(np.uint8)
    shares = np.unpackbits(octets).reshape(-1, 64).mean(axis=0)
    counts = np.bincount(octets, minlength=256)
    chi_squared = np.sum((counts - counts.mean()) ** 2) / counts.mean()
    return np.abs(shares - 0.5).max() < 2.5 / len(words) ** 0.5 and abs(chi_squared - 255) < 5 * 510**0.5


@given(st.lists(st.lists(st.floats(-1e5, 1e5), min_size=3, max_size=3), min_size=1, max_size=6))
def test_a_masked_sum_is_exactly_the_sum_of_its_parts_rounded_to_the_step(rows):
    parts = np.array(rows)
    total = masked(parts).sum(axis=0)
    assert total[-1] == 0
    assert total[:-1].view(np.int64).tolist() == [sum(round(x / STEP) for x in column) for column in parts.T]


def test_each_part_costs_a_sum_at_most_half_a_step():
    parts = np.random.default_rng(0).normal(size=(9, 1000))
    errors = from_fixed_point(masked(parts).sum(axis=0)) - parts.sum(axis=0)
    assert np.abs(errors).max() <= 9 * STEP / 2


def test_a_long_mask_never_repeats_and_still_cancels():
    words = masked(np.zeros((3, 100_001)))
    assert all(looks_random(own) and len(np.unique(own)) == len(own) for own in words)
    assert not words.sum(axis=0).any()


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 2.0**26 / 9, -(2.0**26) / 9, 1e300])
def test_a_value_that_could_overflow_is_an_error(value):
    with pytest.raises(Refused, match="overflow"):
        term_of_sum(np.array([0.0, value]), 9, "a")


def test_the_largest_values_allowed_do_not_overflow():
    largest = np.nextafter(2.0**26 / 9, 0) * np.array([1, -1])
    assert from_fixed_point(masked([largest] * 9).sum(axis=0)) == pytest.approx(9 * largest, rel=1e-15)


def test_a_reply_and_any_partial_sum_look_random_but_the_whole_sum_does_not(sites):
    sites.begin()
    a, b, c = (sites.words(site, gradients(vectors(100))) for site in "ABC")
    assert all(looks_random(words) for words in (a, b, c, a + b, a + c, b + c))
    assert (a + b)[-1] != 0
    assert (a + b + c)[-1] == 0
    assert not looks_random(a + b + c)


def test_the_sum_of_masked_z_scores_is_that_of_each_cohorts_own(sites):
    sites.begin()
    total = sum(sites.words(site, screen()) for site in "ABC")
    sites.study = sites.consortium(draft("validate")).study
    own = sum(sites.words(site, universe(), screen([site.lower()]), run=OTHER_RUN) for site in "ABC")
    assert np.array_equal(total, own)


def test_masks_cancel_when_a_site_holds_two_cohorts(tmp_path):
    sites = Federation(tmp_path, {"A": ["a", "c"], "B": ["b"]}).begin()
    answers = [answer for site in "AB" for answer in sites.ask(site, gradients(vectors(100))).answers]
    parts = [np.frombuffer(answer.sum, dtype="<u8") for answer in answers]
    assert len(parts) == 3 and all(map(looks_random, parts))
    assert sum(parts)[-1] == 0


def test_a_mask_is_used_again_only_for_the_same_value(sites):
    """A sum's last word is zero, so in a reply it is the bare mask."""
    sites.begin(penalty="search")
    weights = vectors()
    first = sites.words("A", gradients(weights))
    sites.restart()
    assert np.array_equal(sites.words("A", screen(), gradients(weights)), first)

    masks = [
        first[-1],
        sites.words("A", gradients(np.nextafter(weights, 9)))[-1],
        sites.words("A", gradients(weights, folds=[2]))[-1],
        sites.words("A", universe(), gradients(weights), run=OTHER_RUN)[-1],
    ]
    assert len(set(masks)) == len(masks)


def test_sums_fail_if_sites_were_given_different_universes(sites):
    sites.study = sites.consortium(draft()).study
    question = gradients(vectors()[:, : GENES - 1])
    genes = {"A": gene_names()[1:], "B": gene_names(), "C": gene_names()}
    assert sum(sites.words(site, universe(genes[site]), question) for site in genes)[-1] != 0
