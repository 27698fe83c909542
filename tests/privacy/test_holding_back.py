"""The change in a cohort's counts and statistics does not give one patient's outcome away."""

import secrets

import numpy as np
import pytest

from benchmarks.leaks.inference import auc
from benchmarks.sites import note_gap
from fedsurv_client.privacy import small_counts
from fedsurv_client.privacy.holding_back import HoldingBack
from fedsurv_client.privacy.life_tables import rounded_table
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_common.wire.codec import from_fixed_point
from tests.privacy.federation import (
    PATIENTS,
    cohorts,
    draft,
    evaluate,
    gradients,
    propose,
    universe,
    vectors,
    with_one_outcome_changed,
)


def auc_of_her_status(smallest_count, event_rate=0.6, versions=1):
    """From the fall in the count of events when she withdraws, averaged over all that later studies show."""
    rng = np.random.default_rng(0)
    has_died, falls = np.arange(600) % 2 == 0, []
    for status in has_died:
        others = rng.random(100) < event_rate
        keys = [rng.bytes(8) for _ in others]
        counts = [
            others[HoldingBack(keys, others, rng.bytes(8), smallest_count).kept(b"", has_changed=True)].mean()
            for _ in range(versions)
        ]
        falls.append(others.sum() + status - np.mean(counts) * len(others))
    return auc(np.round(falls, 6), has_died)


def test_the_count_of_events_says_little_of_one_patient_even_over_many_studies():
    assert auc_of_her_status(5) < 0.67
    assert auc_of_her_status(5, event_rate=0.15) < 0.67
    assert auc_of_her_status(5, versions=5) < 0.7
    assert auc_of_her_status(1) == 1


@pytest.mark.parametrize(("patients", "events"), [(15, 10), (17, 10), (15, 15), (300, 10)])
def test_the_smallest_cohorts_keep_enough_for_a_statistic(patients, events):
    event, keys = np.arange(patients) < events, [bytes([n % 256, n // 256]) for n in range(patients)]
    for occasion in range(30):
        kept = HoldingBack(keys, event, bytes([occasion]), 5).kept(b"", has_changed=True)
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
    assert held_back(seed=1) == (9, PATIENTS - 1)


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


def answer_in_a_new_run(sites, question, **plan):
    sites.study = sites.consortium(draft("validate", **plan)).study
    return sites.ask("A", universe(), question, run=secrets.token_hex(16)).answers[-1]


def held_back_from(sites, question):
    return PATIENTS - answer_in_a_new_run(sites, question).evaluation.patients


def test_another_score_under_the_same_plan_is_no_repeat(sites):
    assert [held_back_from(sites, evaluate(weight=each)) for each in (1, -1, 1)] == [0, 4, 0]


def test_nor_is_the_same_question_once_a_clinical_value_has_changed(sites):
    for first_grade, held_back in ((1, 0), (2, 4)):
        grades = [first_grade] + [1] * (PATIENTS - 1)
        sites.replace_cohort("a", clinical=cohorts()["a"][1].assign(grade=grades))
        assert held_back_from(sites, evaluate()) == held_back


def test_after_a_gap_in_the_accounts_no_study_counts_as_the_first(sites):
    note_gap(sites.folders["A"].path)
    assert held_back_from(sites, evaluate()) == 9


def test_life_tables_are_rounded_alike_only_for_the_same_data(sites, monkeypatch):
    """Under the same offsets, a step that moved between two studies would be the changed patient's."""

    def keys_of_the_offsets(**plan):
        keys = set()

        def note_key(table, smallest_count, key):
            keys.add(key)
            return rounded_table(table, smallest_count, key)

        monkeypatch.setattr(small_counts, "rounded_table", note_key)
        answer_in_a_new_run(sites, evaluate(), **plan)
        return keys

    first = keys_of_the_offsets()
    assert len(first) == 2 and keys_of_the_offsets(seed=1) == first
    sites.replace_cohort("a", clinical=with_one_outcome_changed("a"))
    assert keys_of_the_offsets().isdisjoint(first)


def test_later_studies_repeat_the_clinical_noise_but_only_for_the_same_patients_and_data(sites):
    rng = np.random.default_rng(0)
    markers = {f"marker{number}": rng.normal(size=PATIENTS) for number in range(8)}
    terms = pb.ModelTerms(
        variables=[pb.CodedVariable(name=name, means=[0]) for name in markers],
        gene_score=pb.Scorer(method="score", positions=[0], weights=[1]),
    )
    likelihood = pb.Likelihood(terms=terms, points=[pb.Coefficients(values=[0] * (len(markers) + 1))])
    question = pb.Question(cohorts=["a"], likelihood=likelihood)

    def noise_in_study(seed):
        # With this much noise, the exact values hardly count.
        answer = answer_in_a_new_run(sites, question, covariates=list(markers), gradient_noise=100, seed=seed)
        (model,) = answer.expansions.models
        return np.divide(model.information, model.information_noise)

    noises = []
    for clinical in (cohorts()["a"][1], with_one_outcome_changed("a")):
        sites.replace_cohort("a", clinical=clinical.assign(**markers))
        noises += [noise_in_study(seed) for seed in range(3)]
    correlations = np.corrcoef(noises)
    assert correlations[[1, 3, 3], [2, 4, 5]] == pytest.approx(1)
    assert correlations[0, 1] < 0.5  # The first study held nobody back.
    assert correlations[:3, 3:].mean() == pytest.approx(0, abs=0.25)


def test_later_studies_all_get_one_table_of_characteristics_so_that_none_can_be_averaged(sites):
    wards = [f"ward {number % 6}" for number in range(PATIENTS)]
    sites.replace_cohort("a", clinical=cohorts()["a"][1].assign(ward=wards))
    question = pb.Question(cohorts=["a"], describe=pb.Describe())
    first, *later = (
        answer_in_a_new_run(sites, question, covariates=["ward"], seed=seed).characteristics
        for seed in range(4)
    )
    assert (first.patients, later[0].patients) == (PATIENTS, PATIENTS - 4)
    assert later[0] == later[1] == later[2]
