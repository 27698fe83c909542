"""The change in a cohort's counts and statistics does not give one patient's outcome away."""

import numpy as np
import pytest

from benchmarks.leaks.inference import auc
from fedsurv_client.privacy.holding_back import HoldingBack
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_common.wire.codec import from_fixed_point
from tests.privacy.federation import PATIENTS, cohorts, draft, gradients, propose, universe, vectors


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


def test_half_the_clinical_noise_lasts_from_study_to_study_whoever_is_held_back(sites):
    names = [f"marker{number}" for number in range(8)]
    markers = np.random.default_rng(0).normal(size=(len(names), PATIENTS))
    sites.replace_cohort("a", clinical=cohorts()["a"][1].assign(**dict(zip(names, markers, strict=True))))
    terms = pb.ModelTerms(
        variables=[pb.CodedVariable(name=name, means=[0]) for name in names],
        gene_score=pb.Scorer(method="score", positions=[0], weights=[1]),
    )
    likelihood = pb.Likelihood(terms=terms, points=[pb.Coefficients(values=[0] * (len(names) + 1))])
    noises = []
    for seed in range(5):
        # With this much noise, the exact values hardly count.
        sites.study = sites.consortium(
            draft("validate", covariates=names, gradient_noise=100, seed=seed)
        ).study
        reply = sites.ask(
            "A", universe(), pb.Question(cohorts=["a"], likelihood=likelihood), run=f"{seed:032}"
        )
        (model,) = reply.answers[-1].expansions.models
        noises.append(np.divide(model.information, model.information_noise))
    between_studies = np.corrcoef(noises)[np.triu_indices(len(noises), 1)]
    assert between_studies.mean() == pytest.approx(0.5, abs=0.2)
