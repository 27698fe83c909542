"""Against lifelines, scikit-survival and the definitions."""

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter, KaplanMeierFitter
from numpy.testing import assert_allclose
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.metrics import concordance_index_censored, concordance_index_ipcw
from sksurv.util import Surv

from fedsurv_common.statistics.cox import cox_loss, fit_cox, univariate_cox
from fedsurv_common.statistics.discrimination import c_index_interval, harrell_c, jackknife_error, uno_c
from fedsurv_common.statistics.estimate import Estimate
from fedsurv_common.statistics.kaplan_meier import survival
from fedsurv_common.statistics.outcomes import Outcomes
from fedsurv_common.statistics.pooling import random_effects
from tests.evidence.cohorts import survival_times

# lifelines still calls pandas in ways that pandas 3 warns of.
pytestmark = pytest.mark.filterwarnings("ignore::pandas.errors.Pandas4Warning")


def sample(seed=0, patients=150, strata=1, censoring=0.5):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(3, patients)).round(1)
    time, event = survival_times(rng, values[0] - 0.5 * values[1], censoring)
    return values, Outcomes(time, event, rng.integers(strata, size=patients))


def lifelines_fit(values, outcomes):
    table = pd.DataFrame(values.T).rename(columns=str).assign(time=outcomes.time, event=outcomes.event)
    strata = ["stratum"] if outcomes.strata.any() else None
    table = table.assign(stratum=outcomes.strata) if strata else table
    options = {"precision": 1e-12, "r_precision": 1e-15, "step_size": 1.0}
    return CoxPHFitter().fit(table, "time", "event", strata=strata, fit_options=options), table


@pytest.mark.parametrize("strata", [1, 4])
@pytest.mark.parametrize("censoring", [0, 0.5])
def test_cox_agrees_with_lifelines(strata, censoring):
    values, outcomes = sample(strata=strata, censoring=censoring)
    oracle, _ = lifelines_fit(values, outcomes)
    fit = fit_cox(values, outcomes)
    results = [(each.value, each.standard_error, each.p_value) for each in fit.coefficients]
    assert_allclose(results, oracle.summary[["coef", "se(coef)", "p"]], atol=1e-6)
    assert_allclose(cox_loss(fit.scores[None], outcomes)[0], -oracle.log_likelihood_)
    single, _ = lifelines_fit(values[:1], outcomes)
    assert_allclose(
        np.array(univariate_cox(values, outcomes))[:, 0], single.summary.iloc[0, [0, 2]], atol=1e-6
    )


def test_proportional_hazards_check_finds_crossing_hazards():
    rng = np.random.default_rng(0)
    group = np.arange(200) % 2.0
    outcomes = Outcomes(rng.weibull(np.where(group, 0.6, 2.5)), np.ones(200, bool))
    assert fit_cox(group[None], outcomes).proportional_hazards_p[0] < 1e-6


def test_cox_loss_derivative_is_that_of_the_loss():
    scores, outcomes = sample(patients=40, strata=3)
    _, derivative = cox_loss(scores, outcomes)
    nudge = 1e-5 * np.eye(40)
    for row, expected in zip(scores, derivative, strict=True):
        slopes = (cox_loss(row + nudge, outcomes)[0] - cox_loss(row - nudge, outcomes)[0]) / 2e-5
        assert_allclose(slopes, expected, atol=1e-7)


def test_cox_loss_stays_finite_for_wild_scores():
    scores, outcomes = sample(strata=3)
    assert all(np.isfinite(part).all() for part in cox_loss(1e6 * scores, outcomes))


def test_many_blocks_of_skewed_genes_agree_with_single_fits():
    rng = np.random.default_rng(1)
    _, outcomes = sample(patients=60)
    values = np.exp(3 * rng.normal(size=(1200, 60)))
    results = np.array(univariate_cox(values, outcomes)).T
    for gene in range(0, 1200, 7):
        fit = fit_cox(values[gene][None], outcomes).coefficients[0]
        assert_allclose(results[gene], [fit.value, fit.standard_error], rtol=1e-5)
    oracle = CoxPHSurvivalAnalysis(ties="efron").fit(
        values[:1].T, Surv.from_arrays(outcomes.event, outcomes.time)
    )
    assert_allclose(results[0, 0], oracle.coef_[0], rtol=1e-4)


@pytest.mark.parametrize("patients", [5, 30, 400])
def test_coefficients_without_a_peak_are_undefined(patients):
    time = np.arange(1.0, patients + 1)
    outcomes = Outcomes(time, time <= 0.7 * patients)
    values = np.array([-time, time, np.full(patients, 0.1), outcomes.event, time == 1, time == patients])
    assert np.isnan(univariate_cox(values, outcomes)).all()
    assert np.isnan([fit_cox(row[None], outcomes).coefficients[0].value for row in values]).all()


def test_no_events_define_nothing():
    values, outcomes = sample(patients=20)
    outcomes = Outcomes(outcomes.time, np.zeros(20, bool))
    assert np.isnan(univariate_cox(values, outcomes)).all()
    assert np.isnan(fit_cox(values, outcomes).coefficients[0].value)
    assert np.isnan(harrell_c(values, outcomes).c_index).all()
    assert np.isnan(uno_c(values, outcomes, 10)).all()


def test_a_category_without_events_and_a_repeated_term_spoil_only_themselves():
    values, outcomes = sample()
    spared = ~outcomes.event & (np.arange(150) % 3 == 0)
    fit = fit_cox(np.array([spared, values[0], 2 * values[0] + 1]), outcomes)
    limit = fit_cox(values[:1, ~spared], outcomes.of(~spared)).coefficients[0]
    assert np.isnan([fit.coefficients[0].value, fit.coefficients[2].value]).all()
    assert_allclose(
        [fit.coefficients[1].value, fit.coefficients[1].standard_error],
        [limit.value, limit.standard_error],
        rtol=1e-6,
    )


@pytest.mark.parametrize("censoring", [0, 1])
def test_c_indices_agree_with_scikit_survival(censoring):
    scores, outcomes = sample(censoring=censoring)
    # With tied times its Uno's c-index differs from R's, which ours follows.
    outcomes = Outcomes(outcomes.time - np.linspace(0.1, 0.9, len(outcomes)), outcomes.event)
    pairs = Surv.from_arrays(outcomes.event, outcomes.time)
    harrell = [concordance_index_censored(outcomes.event, outcomes.time, row)[0] for row in scores]
    uno = [concordance_index_ipcw(pairs, pairs, row, tau=30)[0] for row in scores]
    assert_allclose(harrell_c(scores, outcomes).c_index, harrell)
    assert_allclose(uno_c(scores, outcomes, 30), uno)


def test_paired_difference_has_the_error_of_leaving_patients_out():
    scores, outcomes = sample(patients=200, strata=2)
    scores[1] = scores[0] + 0.5 * scores[2]
    influence = harrell_c(scores, outcomes).influence
    left_out = [
        np.diff(harrell_c(scores[:2, keep], outcomes.of(keep)).c_index) for keep in ~np.eye(200, dtype=bool)
    ]
    assert jackknife_error(influence[0] - influence[1]) == pytest.approx(
        np.std(left_out) * 199**0.5, rel=0.03
    )


def test_kaplan_meier_agrees_with_lifelines():
    _, outcomes = sample()
    at = np.arange(0, 200, 2.5)
    oracle = KaplanMeierFitter().fit(outcomes.time, outcomes.event).survival_function_at_times(at)
    assert_allclose(survival(outcomes.time, outcomes.event, at), oracle, atol=1e-12)


def test_one_cohort_cannot_be_pooled_with_random_effects():
    assert np.isnan(random_effects(np.array([0.3]), np.array([0.1])).mean.interval).all()


@pytest.mark.parametrize(("patients", "censoring"), [(30, 0.3), (100, 4), (200, 1)])
def test_intervals_cover_chance_on_pure_noise(patients, censoring):
    rng = np.random.default_rng(patients)
    covered, differences = [], []
    for _ in range(20):
        outcomes = Outcomes(*survival_times(rng, np.zeros(patients), censoring))
        result = harrell_c(rng.normal(size=(101, patients)), outcomes)
        for estimate in zip(result.c_index, result.standard_errors, strict=True):
            low, high = c_index_interval(Estimate(*estimate, outcomes.event.sum() - 1))
            covered.append(low < 0.5 < high)
        errors = jackknife_error(np.diff(result.influence, axis=0))
        for estimate in zip(np.diff(result.c_index), errors, strict=True):
            differences.append(Estimate(*estimate, outcomes.event.sum() - 1).p_value > 0.05)
    assert 0.935 < np.mean(covered) < 0.97
    assert 0.93 < np.mean(differences) < 0.97
