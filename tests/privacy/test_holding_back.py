"""The change in a cohort's counts and statistics does not give one patient's outcome away."""

import numpy as np
import pytest

from fedsurv_client.privacy.holding_back import kept_patients
from fedsurv_common.wire.codec import from_fixed_point
from tests.privacy.federation import PATIENTS, cohorts, draft, gradients, propose, universe, vectors


def correlation_with_her_status(smallest_count, occasions):
    """Of the fall in the count of events, averaged over later studies, when the first patient withdraws."""
    rng = np.random.default_rng(0)
    statuses, falls = [], []
    for _ in range(400):
        event = rng.random(40) < 0.6
        keys = [rng.bytes(8) for _ in event[1:]]
        kept = (
            kept_patients(keys, event[1:], bytes([n]), smallest_count, has_changed=True)
            for n in range(occasions)
        )
        statuses.append(event[0])
        falls.append(event.sum() - np.mean([event[1:][each].mean() * 39 for each in kept]))
    return np.corrcoef(statuses, falls)[0, 1]


def test_the_count_of_events_says_little_of_one_patient_even_over_many_studies():
    assert correlation_with_her_status(5, occasions=1) < 0.45
    assert correlation_with_her_status(5, occasions=10) < 0.55
    assert correlation_with_her_status(1, occasions=1) == pytest.approx(1)


@pytest.mark.parametrize(("patients", "events"), [(15, 10), (17, 10), (15, 15), (300, 10)])
def test_the_smallest_cohorts_keep_enough_for_a_statistic(patients, events):
    event, keys = np.arange(patients) < events, [bytes([n % 256, n // 256]) for n in range(patients)]
    for occasion in range(30):
        kept = kept_patients(keys, event, bytes([occasion]), 5, has_changed=True)
        assert 10 <= kept.sum() <= patients - 5
        assert event[kept].sum() >= 5


def test_only_a_first_study_and_its_repeats_use_every_patient(sites):
    def held_back(**plan):
        _, results = sites.run(draft("validate", agreement=False, comparators=[], **plan))
        summary = results.cohorts[0]
        return summary.patients - results.evaluations["a"].patients, summary.patients

    assert held_back() == held_back() == (0, PATIENTS)
    assert held_back(risk_groups=3) == (4, PATIENTS)
    expression, clinical = cohorts()["a"]
    sites.replace_cohort("a", expression.iloc[:, 1:], clinical.iloc[1:])
    assert held_back(seed=1) == (7, PATIENTS - 1)


def test_the_weight_in_every_sum_follows_the_estimated_count_and_not_the_true_one(sites):
    sites.run(draft())
    expression, clinical = cohorts()["a"]
    true_counts, weights = [], []
    for gone in range(1, 7):
        sites.replace_cohort("a", expression.iloc[:, gone:], clinical.iloc[gone:])
        sites.study = sites.consortium(draft(sites=["A"])).study
        questions = propose(sites.study), universe(cohorts=["a"]), gradients(vectors(), ["a"])
        summary, _, gradient = sites.ask("A", *questions, run=f"{gone:032}").answers
        true_counts.append(clinical["os_event"].iloc[gone:].sum())
        weights.append(from_fixed_point(np.frombuffer(gradient.sum, "<u8"))[-3])
        assert summary.summary.events_estimated and summary.summary.events == weights[-1]
    assert weights != true_counts
