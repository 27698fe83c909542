from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from fedsurv_common.agreement.between_cohorts import genes_by_agreement
from fedsurv_common.agreement.in_study import study_agreement
from fedsurv_common.agreement.within_cohort import Curve, permuted_z
from tests.agreement.cohorts import arrays, simulate, z_scores
from tests.evidence.studies import study, undrawn


def named(z):
    return {f"site {number}": row for number, row in enumerate(z)}


def sparse_z(harmful=100, protective=100, cohorts=5):
    signal = np.zeros(4000)
    signal[:harmful], signal[4000 - protective :] = 4, -4
    return signal + np.random.default_rng(0).normal(size=(cohorts, 4000))


def html(agreement):
    return undrawn(replace(study(["A"]), agreement=agreement))["report.html"]


@pytest.mark.parametrize(("sites", "permuted"), [(2, False), (4, False), (3, True)])
def test_on_correlated_noise_agreement_is_rarely_claimed(sites, permuted):
    studies = 100
    rng = np.random.default_rng(sites)
    claims = under_band = under_random_band = 0
    for _ in range(studies):
        cohorts = [simulate(rng, patients=30, genes=200, effect=0) for _ in range(sites)]
        null_z = None
        if permuted:
            null_z = np.stack(
                [permuted_z(*arrays(cohort), 39, rng.integers(2**32)) for cohort in cohorts], axis=1
            )
        found = study_agreement(named(map(z_scores, cohorts)), 0, null_z=null_z).cohorts
        end = found.ends[0]
        assert found.is_shown or not end.depth
        claims += found.is_shown
        under_band += end.sra[-1] < end.band.lower[-1]
        under_random_band += end.sra[-1] < end.random_band.lower[-1]
    assert claims <= stats.binom.ppf(0.95, studies, 0.05)
    assert under_band <= stats.binom.ppf(0.99, studies, 0.025) < under_random_band


def test_four_cohorts_with_a_shared_signal_are_shown_to_agree():
    rng = np.random.default_rng(0)
    agreement = study_agreement(named(z_scores(simulate(rng, 120)) for _ in range(4)), 0)
    assert agreement.cohorts.p_value == 0.01
    assert "agree more than chance, and the agreement is strong" in html(agreement)


def test_the_strength_of_agreement():
    z = sparse_z(cohorts=2)
    found = study_agreement(named(z), 0).cohorts
    orders = z.argsort(axis=1)
    shared = [len(set(orders[0, end]) & set(orders[1, end])) for end in (slice(200), slice(-200, None))]
    assert found.correlation == pytest.approx(stats.spearmanr(*z).statistic, abs=1e-5)
    assert found.overlap == pytest.approx(sum(shared) / 400)


@pytest.mark.parametrize("shuffled", range(5))
def test_a_site_with_shuffled_outcomes_is_named(shuffled):
    rng = np.random.default_rng(shuffled)
    orders = [rng.permutation(120) if site == shuffled else slice(None) for site in range(5)]
    agreement = study_agreement(named(z_scores(simulate(rng, 120), order) for order in orders), 0)
    assert agreement.cohorts.disagrees_most == f"site {shuffled}"
    assert f"<strong>site {shuffled}</strong> disagrees most" in html(agreement)


@pytest.mark.parametrize("each_end", [0, 100])
def test_no_site_is_named_where_all_are_alike(each_end):
    agreement = study_agreement(named(sparse_z(each_end, each_end)), 0)
    assert agreement.cohorts.disagrees_most is None
    page = html(agreement)
    assert "No single cohort stands apart" in page and "Mean place in its list" in page


def test_a_reversed_site_is_named_although_it_hides_the_agreement():
    found = study_agreement(named(sparse_z(cohorts=3) * [[1], [-1], [1]]), 0).cohorts
    assert not found.is_shown and found.disagrees_most == "site 1"


def test_each_end_is_judged_on_its_own():
    harmful, protective = study_agreement(named(sparse_z(harmful=30, protective=0)), 0).cohorts.ends
    assert harmful.depth >= 30
    assert protective.depth == 0


def test_opposite_effects_do_not_agree():
    z = sparse_z(cohorts=2) * [[1], [-1]]
    assert [end.depth for end in study_agreement(named(z), 0).cohorts.ends] == [0, 0]


@pytest.mark.parametrize("each_end", [30, 150])
def test_the_number_of_genes_follows_the_number_that_matter(each_end):
    assert each_end <= genes_by_agreement(sparse_z(each_end, each_end), 0) <= 4 * each_end


def test_no_genes_are_chosen_without_agreement():
    assert genes_by_agreement(sparse_z(0, 0), 0) == 0
    assert genes_by_agreement(sparse_z(cohorts=1), 0) == 0


def test_the_permuted_band_decides_when_there_is_one():
    z = sparse_z()
    as_good = z * 10 + np.random.default_rng(1).normal(size=(39, 1, 4000)) * 100
    agreement = study_agreement(named(z), 0, null_z=as_good)
    assert [end.depth for end in agreement.cohorts.ends] == [0, 0]
    assert genes_by_agreement(z, 0, as_good) == 0
    assert set(agreement.table()["band"]) == {"permuted outcomes"}
    assert "not shown to agree" in html(agreement)


def test_sites_are_judged_by_the_rotated_band():
    agreement = study_agreement(named(sparse_z()), 0)
    table = agreement.table()
    assert table.groupby("end")["depth"].max().to_dict() == {"harmful": 2000, "protective": 2000}
    assert (table["band_lower"] < table["band_upper"]).all()
    assert set(table["band"]) == {"rotated cohorts"}


def test_shared_gaps_do_not_pass_for_agreement():
    z = sparse_z(0, 0)
    z[:3, :2000], z[4] = np.nan, np.nan
    agreement = study_agreement(named(z), 0)
    assert (len(agreement.cohorts.places), agreement.cohorts.genes) == (4, 2000)
    assert agreement.cohorts.ends[0].sra[-1] == pytest.approx(2000 / np.sqrt(12), rel=0.05)


@pytest.mark.parametrize(("cohorts", "words"), [(1, "nothing to compare"), (2, "at least three")])
def test_few_cohorts_name_no_site(cohorts, words):
    agreement = study_agreement(named(sparse_z(cohorts=cohorts)), 0)
    assert "disagrees most with" not in html(agreement)
    assert len(agreement.table()) == 4000 * (cohorts - 1)
    assert words in html(agreement)


def test_weights_are_a_partial_list_from_their_own_end():
    z = sparse_z()
    weights = np.where(z[0] >= np.sort(z[0])[-50], z[0], 0)
    pairs = study_agreement(named(z), 0, methods={"c": z[0], "Cox": z[1]}, weights=weights).methods
    found = {(*pair.methods, pair.end): pair.sra for pair in pairs}
    assert found["c", "fitted weights", "harmful"].tolist() == [0] * 50
    assert found["Cox", "fitted weights", "harmful"][-1] > 500
    assert ("c", "fitted weights", "protective") not in found
    assert found["c", "Cox", "protective"][50] < 100


def test_the_section_shows_every_part_and_escapes_names():
    z, name = sparse_z(cohorts=3), "<img src=x>"
    coarse = {name: Curve((10, 20), (0.1, 0.2)), "too small": Curve()}
    agreement = study_agreement(
        {name: -z[0], "b": z[1], "c": z[2]},
        0,
        methods={"c": z[0]},
        weights=z[1],
        stability=coarse,
        models=coarse,
    )
    page = html(agreement)
    assert page.count('<figure id="agreement') == 4
    assert "<img" not in page
    assert "<strong>&lt;img src=x&gt;</strong>" in page
