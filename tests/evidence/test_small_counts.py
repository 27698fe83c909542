"""No count, complement, curve step or group from 1 to 4 leaves a site."""

from dataclasses import replace

import numpy as np
import pytest

from fedsurv_common.plan import Plan
from tests.evidence.cohorts import evaluate, our_scores, ranked_cohort, request


def released(ranked, **plan):
    return evaluate(ranked, request(), Plan(**plan), smallest_count=5, secret_seed=0)


def test_no_count_on_a_curve_is_small_even_by_subtraction():
    rng = np.random.default_rng(0)
    points = 0
    for seed in range(300):
        ranked = ranked_cohort(seed, int(rng.integers(15, 90)), censoring=rng.choice([0, 0.1, 1, 3]))
        time, event = ranked.cohort.time, ranked.cohort.event
        if event.sum() < 10:
            continue
        reply = released(ranked, risk_groups=int(rng.integers(2, 6)), time_unit="months")
        if not reply.risk_groups:
            continue
        sizes = [group.patients for group in reply.risk_groups]
        members = np.split(np.argsort(our_scores(ranked)), np.cumsum(sizes)[:-1])
        counts, covered = [*sizes, reply.patients - reply.events], 0
        for group, patients in zip(reply.risk_groups, members, strict=True):
            assert not group.at_risk
            assert all(share == round(share, 2) for share in group.survival)
            if group.times:
                events_by = [np.sum(event[patients] & (time[patients] <= t)) for t in group.times]
                counts += [*np.diff(events_by, prepend=0), np.sum(time[patients] > group.times[-1])]
                covered += events_by[-1]
                points += len(group.times)
        assert not {*counts, event.sum() - covered} & {1, 2, 3, 4}
    assert points > 500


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
    assert all(moment % 2 == 0 or moment % 5 == 0 for moment in [reply.horizon, *reply.risk_groups[1].times])
