"""No count, complement, curve step or group from 1 to 4 leaves a site."""

from dataclasses import replace

import numpy as np
import pytest

from fedsurv_client.compute import evaluation
from fedsurv_client.compute.evaluation.time_scale import shared_grid
from fedsurv_client.privacy.life_tables import rounded_table
from fedsurv_client.privacy.small_counts import release_evaluation
from fedsurv_common.plan import Plan
from fedsurv_common.statistics.life_table import LifeTable
from tests.evidence.cohorts import evaluate, ranked_cohort, request


def released(ranked, **plan):
    return evaluate(ranked, request(), Plan(**plan), smallest_count=5, secret_seed=0)


def test_no_count_in_a_life_table_is_small_even_by_subtraction():
    rng = np.random.default_rng(0)
    steps = 0
    for seed in range(100):
        ranked = ranked_cohort(seed, int(rng.integers(15, 90)), censoring=rng.choice([0, 0.1, 1, 3]))
        if ranked.cohort.event.sum() < 10:
            continue
        for group in released(ranked, risk_groups=int(rng.integers(2, 6)), time_unit="months").risk_groups:
            table = group.life_table
            assert group.patients >= 5
            assert not any(count % 5 for count in (*table.events, *table.at_risk))
            assert list(table.times) == list(shared_grid("months")[: len(table.times)])
            steps += np.count_nonzero(table.events)
    assert steps > 500


def test_the_rounding_has_no_bias_and_hides_how_many_events_a_step_holds():
    ranked = ranked_cohort(patients=60)
    exact = LifeTable.on_grid(ranked.cohort.time, ranked.cohort.event, shared_grid("months"))
    tables = [rounded_table(exact, 5, bytes([key % 256, key // 256])) for key in range(1000)]
    events = np.array([np.pad(each.events, (0, len(exact.times) - len(each.times))) for each in tables])
    assert events.cumsum(axis=1).mean(axis=0) == pytest.approx(exact.events.cumsum(), abs=0.3)
    assert np.mean([each.at_risk_at(exact.times) for each in tables], axis=0) == pytest.approx(
        exact.at_risk, abs=0.3
    )
    # An interval with one event shows as empty four times in five, and so does the last patient's follow-up.
    assert np.mean(events[:, exact.events == 1] == 0) == pytest.approx(0.8, abs=0.04)
    assert np.mean([len(each.times) == len(exact.times) for each in tables]) < 0.45


def test_a_repeat_gets_the_same_rounding_and_another_secret_another():
    def tables(secret):
        return [
            group.life_table for group in evaluate(ranked_cohort(), request(), Plan(), 5, secret).risk_groups
        ]

    assert tables(1) == tables(1) != tables(2)


def test_a_site_with_no_smallest_count_still_sends_no_patients_own_time():
    exact = evaluation.evaluate(ranked_cohort(), request(), Plan(), 1, 0)
    for group in release_evaluation(exact, 1, 0).evaluation.risk_groups:
        assert set(group.life_table.times) <= set(shared_grid("years"))


@pytest.mark.parametrize(("censored", "expected"), [(0, (35, True)), (4, (35, True)), (5, (35, False))])
def test_events_are_a_lower_bound_when_nearly_all_had_one(censored, expected):
    reply = released(ranked_cohort(patients=40, event=np.arange(40) >= censored))
    assert (reply.events, reply.events_at_least) == expected


def test_a_cohort_with_a_small_count_of_events_releases_nothing():
    with pytest.raises(ValueError, match="too few events"):
        released(ranked_cohort(patients=40, event=np.arange(40) < 4))


@pytest.mark.parametrize(
    ("missing", "expected"), [(0, (55, True)), (2, (55, True)), (7, (53, False)), (50, (0, False))]
)
def test_complete_cases_keep_the_rule(missing, expected):
    ranked = ranked_cohort(patients=60)
    ranked.cohort.covariates.loc[np.arange(60) < missing, "Age"] = np.nan
    adjusted = released(ranked, covariates=("age",)).adjustment
    assert (adjusted.patients, adjusted.patients_at_least) == expected
    assert np.isnan(adjusted.log_hazard_ratio) == (missing == 50)


@pytest.mark.parametrize("second_gaps", [[], [20, 21], [0, 1, 2, 3]])
def test_complete_cases_tell_no_more_than_table_1(second_gaps):
    ranked = ranked_cohort(patients=60)
    covariates = ranked.cohort.covariates
    covariates["size"] = np.where(np.isin(np.arange(60), second_gaps), np.nan, np.arange(60) % 11)
    covariates.loc[np.arange(60) < 7, "Age"] = np.nan
    adjusted = released(ranked, covariates=("age", "size")).adjustment
    assert (adjusted.patients, adjusted.patients_at_least) == (48, True)


def test_no_c_index_of_the_covariates_leaves_without_noise():
    adjusted = released(ranked_cohort(patients=60), covariates=("age",)).adjustment
    assert np.isfinite(adjusted.log_hazard_ratio)
    assert np.isnan([adjusted.covariates_c_index, adjusted.combined_c_index, adjusted.gain_se]).all()


def test_groups_that_would_be_small_are_withheld():
    assert not released(ranked_cohort(patients=19, censoring=0), risk_groups=4).risk_groups


@pytest.mark.parametrize(("patients", "decimals"), [(40, 2), (200, 3)])
def test_statistics_are_rounded_more_in_a_small_cohort(patients, decimals):
    ranked = ranked_cohort(patients=patients)
    exact, rounded = (
        evaluate(ranked, request(), Plan(), 1, 0).performances[0],
        released(ranked).performances[0],
    )
    assert rounded.c_index == round(exact.c_index, decimals) != exact.c_index
    assert rounded.uno_c == round(exact.uno_c, decimals)
    assert rounded.c_index_se == float(f"{exact.c_index_se:.2g}")
    assert rounded.log_hazard_ratio == round(exact.log_hazard_ratio, 3)


def test_no_released_time_is_a_patients_own():
    ranked = ranked_cohort(time_unit=None)
    time = ranked.cohort.time + np.random.default_rng(0).random(120)
    reply = released(replace(ranked, cohort=replace(ranked.cohort, time=time)))
    assert all(
        moment % 2 == 0 or moment % 5 == 0
        for moment in [reply.horizon, *reply.risk_groups[1].life_table.times]
    )
