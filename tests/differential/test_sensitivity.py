"""Searches for neighbouring cohorts that move a statistic further than the proof allows."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, target
from hypothesis import strategies as st

from benchmarks.leaks.differential import cohort_of, question_for
from fedsurv_client.compute.private import bounded, exact_statistic, ordering
from fedsurv_client.compute.private.patients import Patients
from fedsurv_common.differential.accounting import UNIT
from fedsurv_common.differential.schedule import Statistic, schedule_of
from fedsurv_common.plan import Plan
from fedsurv_common.questions import kind_of
from fedsurv_common.study import Study
from fedsurv_common.wire import fedsurv_pb2 as pb

COVARIATES = {"covariates": ["age", "ward"], "covariate_values": {"age": [20, 80], "ward": ["x", "y", "z"]}}
# The cohort lacks g5, and g2 lies outside the universe proper, as a tested signature's gene may.
UNIVERSE = pb.Universe(genes=["g1", "g2", "g3", "g4", "g5"], partial=[1])

PATIENT = st.tuples(
    st.lists(st.sampled_from([np.nan, 0, 1, 2, 3, 1e30]), min_size=4, max_size=4),
    st.sampled_from([0, 0.5, 1, 2, 2.5, 20, 99]),
    st.booleans(),
    st.sampled_from([np.nan, -5, 20, 50, 80, 999]),
    st.sampled_from([None, "x", "Y", "z", "other"]),
)
NUMBER = st.sampled_from([0, 1, -1, 1e6, -1e6, 1e-6]) | st.floats(-3, 3)


def patients_of(rows, plan):
    values, years, event, age, ward = zip(*rows, strict=True)
    cohort = cohort_of("a", values, years, event, {"age": list(age), "ward": pd.array(ward, dtype="str")})
    return Patients(cohort, plan, UNIVERSE)


def squared_distance(first, second):
    return sum(int(change) ** 2 for change in first - second)


@pytest.mark.parametrize("statistic", Statistic)
@settings(max_examples=50, deadline=None, derandomize=True, database=None)
@given(rows=st.lists(PATIENT, min_size=2, max_size=9), groups=st.integers(2, 5), data=st.data())
def test_no_patient_moves_a_statistic_past_its_bound(statistic, rows, groups, data):
    def draw(name, count):
        numbers = np.array(data.draw(st.lists(NUMBER, min_size=count, max_size=count)))
        return np.maximum(np.abs(numbers), 1e-6) if name == "term_deviations" else numbers

    plan = Plan(epsilon=4, risk_groups=groups, **COVARIATES)
    study = Study(task="validate", plan=plan, cohorts=("a", "b"))
    steps = [s for s in schedule_of(study).steps.values() if s.statistic is statistic and "a" in s.group]
    question = question_for(data.draw(st.sampled_from(steps)), study, 5, draw)
    kind_of(question).check(question, study, 5)

    whole = patients_of(rows, plan)
    kept = np.arange(len(rows)) != data.draw(st.integers(0, len(rows) - 1))
    neighbour = Patients(whole.cohort.of(kept), plan, UNIVERSE)
    moved = squared_distance(exact_statistic(whole, question), exact_statistic(neighbour, question))
    target(moved / UNIT**2)
    assert moved <= UNIT**2


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.lists(st.floats(), min_size=1, max_size=20))
def test_any_part_at_all_is_bounded(numbers):
    with np.errstate(all="ignore"):
        assert squared_distance(bounded(np.array(numbers)), 0) <= UNIT**2


def furthest_move(statistic, outcomes, size, groups=2):
    """Over every cohort of this size with these outcomes and distinct scores, and every patient in it."""
    plan = Plan(epsilon=4, risk_groups=groups)
    scores = np.arange(size, dtype=float)
    furthest = 0
    for chosen in itertools.product(outcomes, repeat=size):
        cohort = cohort_of("a", np.zeros((size, 1)), *zip(*chosen, strict=True))
        whole = statistic(scores, Patients(cohort, plan, UNIVERSE))
        for kept in ~np.eye(size, dtype=bool):
            part = Patients(cohort.of(kept), plan, UNIVERSE)
            furthest = max(furthest, squared_distance(whole, statistic(scores[kept], part)))
    return furthest**0.5 / UNIT


@pytest.mark.parametrize(("groups", "size"), [(2, 4), (2, 5), (3, 5), (3, 7), (4, 6), (5, 7)])
def test_no_small_cohort_breaks_the_bound_of_the_risk_groups(groups, size):
    assert 0.6 < furthest_move(ordering.risk_group_table, [(1, True), (9, False)], size, groups) <= 1


def test_no_small_cohort_breaks_the_bound_of_the_pairs():
    assert (
        0.6 < furthest_move(ordering.pairs_per_patient, [(1, True), (2, True), (2, False), (3, True)], 4) <= 1
    )


def test_the_pairs_need_their_scale(monkeypatch):
    """All others are ordered wrongly, and she is ordered rightly against each of them."""
    plan = Plan(epsilon=4)
    cohort = cohort_of("a", np.zeros((200, 1)), np.arange(200), [True] * 200)
    scores = np.append(999.0, np.arange(199))

    def moved():
        whole = ordering.pairs_per_patient(scores, Patients(cohort, plan, UNIVERSE))
        rest = ordering.pairs_per_patient(scores[1:], Patients(cohort.of(cohort.time > 0), plan, UNIVERSE))
        return squared_distance(whole, rest) ** 0.5 / UNIT

    assert 0.97 < moved() <= 1
    monkeypatch.setattr(ordering, "PAIRS_SCALE", 1)
    assert moved() > 1.1
