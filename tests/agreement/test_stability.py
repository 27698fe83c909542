from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedsurv_common.agreement import within_cohort
from fedsurv_common.agreement.within_cohort import Curve, gene_stability, model_agreement, permuted_z
from tests.agreement.cohorts import arrays, simulate, z_scores


def test_a_strong_signal_is_more_stable_than_noise():
    rng = np.random.default_rng(0)
    strong, noise = (gene_stability(*arrays(simulate(rng, 300, effect=effect)), seed=1) for effect in (2, 0))
    assert strong.depths == noise.depths == (10, 20, 50, 100)
    assert all(2 * ours < theirs for ours, theirs in zip(strong.values, noise.values, strict=True))
    assert all(value == round(value, 2) for value in strong.values)


def test_the_same_secret_gives_the_same_curve():
    cohort = simulate(np.random.default_rng(0), 20)
    assert gene_stability(*arrays(cohort), 2**200) == gene_stability(*arrays(cohort), 2**200)


def test_a_subset_of_the_genes_estimates_the_same_curve(monkeypatch):
    cohort = simulate(np.random.default_rng(0), 200, genes=2000)
    whole = gene_stability(*arrays(cohort), 1)
    monkeypatch.setattr(within_cohort, "_VALUES_PER_RESAMPLE", 200 * 400)
    subset = gene_stability(*arrays(cohort), 1)
    assert subset.depths == whole.depths[2:]
    assert subset.values == pytest.approx(whole.values[2:], abs=0.021)


def test_too_little_to_compare_gives_an_empty_curve():
    assert gene_stability(*arrays(simulate(np.random.default_rng(0), genes=10)), 0) == Curve()
    scores = np.array([np.arange(30.0), np.ones(30), np.full(30, np.nan)])
    assert model_agreement(scores, 5, 0) == Curve()


def test_models_that_order_patients_alike_agree():
    score = np.random.default_rng(0).normal(size=2000)
    assert set(model_agreement(np.array([score, 1e6 + 3 * score]), 5, 0).values) == {0}
    assert model_agreement(np.array([score, score[::-1]]), 5, 0).values[-1] == pytest.approx(0.29, abs=0.011)


@given(st.integers(15, 120), st.integers(2, 6), st.integers(1, 11), st.integers(0, 1000))
def test_no_step_of_the_patients_curve_rests_on_a_small_group(patients, models, smallest, seed):
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=patients) + rng.normal(size=(models, patients))
    depths = model_agreement(scores, smallest, seed).depths
    best = (-scores).argsort(axis=1).argsort(axis=1).min(axis=0)
    steps = np.diff([0, *((best < depth).sum() for depth in depths)])
    assert depths[-1] == patients
    assert (np.diff([0, *depths]) >= smallest).all()
    assert ((steps == 0) | (steps >= smallest)).all()


@pytest.mark.parametrize("patients", [60, 1000])
def test_permuted_z_is_standard_noise_whatever_the_signal(patients):
    cohort = simulate(np.random.default_rng(0), patients, effect=2)
    z = permuted_z(*arrays(cohort), 200, 0)
    assert z_scores(cohort).std() > 1.5
    assert z.shape == (200, 300)
    assert z.std() == pytest.approx(1, abs=0.05)


def test_outcomes_stay_within_their_strata():
    cohort = simulate(np.random.default_rng(0), 60, strata=np.arange(60) % 2)
    event = cohort.strata == 0
    ranks = cohort.ranks.copy()
    ranks[0, event] = 1  # This gene varies only in the stratum that has no events.
    z = permuted_z(*arrays(replace(cohort, cohort=replace(cohort.cohort, event=event), ranks=ranks)), 39, 0)
    assert np.isnan(z[:, 0]).all()
    assert np.isfinite(z[:, 1:]).all()
