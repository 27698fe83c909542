"""The schedule stays within the plan's ε, and the noise is as large as the accounts take it to be."""

import itertools

import numpy as np
import pytest
from scipy.stats import kstest, norm

from benchmarks.leaks.differential import audit
from fedsurv import FedsurvError
from fedsurv_common.differential.accounting import DELTA, UNIT, epsilon_of, rho_of, with_noise
from fedsurv_common.differential.schedule import folds_of, schedule_of
from fedsurv_common.plan import Plan
from fedsurv_common.questions import KINDS
from fedsurv_common.study import Study

AGE = {"covariates": ["age"], "covariate_values": {"age": [18, 100]}}


@pytest.mark.parametrize("epsilon", [0.1, 4.0, 100.0])
def test_an_epsilon_holds_for_the_gaussian_by_balle_and_wangs_exact_formula(epsilon):
    distance = np.sqrt(2 * rho_of(epsilon))
    tails = (
        norm.logcdf(distance / 2 - epsilon / distance),
        epsilon + norm.logcdf(-distance / 2 - epsilon / distance),
    )
    assert DELTA / 20 < np.exp(tails[0]) - np.exp(tails[1]) <= DELTA


def test_the_sampler_gives_whole_normal_numbers_of_the_stated_deviation():
    exact = np.full(5000, 2**40)
    noise = with_noise(exact, 0.125) - exact
    assert noise.dtype == np.int64 and 0.4 < np.mean(noise % 2) < 0.6
    assert kstest(noise / (2 * UNIT), "norm").pvalue > 1e-9
    assert not np.array_equal(with_noise(exact[:9], 0.125), with_noise(exact[:9], 0.125))


def test_no_schedule_spends_more_than_its_epsilon_or_tests_a_model_on_its_own_patients():
    plans = ({}, AGE, {"panel": 10}, {"validation_only": ["a"]} | AGE, {"shared_noise": False})
    for task, cohorts, keys in itertools.product(
        ("train", "validate", "test"), ("ab", "abc", "abcdefg"), plans
    ):
        study = Study(task=task, plan=Plan(epsilon=2, **keys), cohorts=tuple(cohorts))
        schedule = schedule_of(study)
        assert 1.99 < epsilon_of(schedule.largest_loss.trusting) <= 2
        for step in schedule.steps.values():
            assert 1 / (2 * step.deviation**2) <= step.rho * (1 + 1e-12)
        if not study.plan.shared_noise:
            assert schedule.largest_loss.alone == schedule.largest_loss.trusting
        assert all(cohort not in group for cohort, group in folds_of(study).items())


@pytest.mark.parametrize("colluding", [False, True])
def test_an_audit_stays_under_the_claim_and_passes_it_with_a_quarter_of_the_noise(seeded, colluding):
    whole, quarter = (audit("train", 50_000, colluding=colluding, noise=noise) for noise in (1, 0.25))
    assert 0.95 < whole.strength <= 1
    assert 1 < whole.lower_bound < whole.claimed < quarter.lower_bound


@pytest.mark.parametrize("task", ["train", "validate", "test"])
def test_a_study_has_either_the_private_question_or_the_others(task):
    def asked(**keys):
        study = Study(task=task, plan=Plan(**keys), cohorts=("a", "b"))
        return {name for name, kind in KINDS.items() if kind.groups_in(study)}

    assert asked(epsilon=4, **AGE) == {"propose", "universe", "private_sum"}
    assert "private_sum" not in asked()


@pytest.mark.parametrize(
    "keys",
    [
        {"method": "paper"},
        {"strata": "ward"},
        {"gene_coverage": 0.5},
        {"penalty": "search"},
        {"l1_ratio": 0.5},
        {"max_genes": 10},
        {"min_genes": 10},
        {"gradient_noise": 0.0},
        {"comparators": ["riester"]},
        {"signatures": ["a.csv"]},
        {"subgroups": ["sex"]},
        {"horizon": 5.0, "time_unit": "years"},
        {"covariates": ["age"]},
        {"covariate_values": {"age": [90, 18]}, "covariates": ["age"]},
        {"covariate_values": {"sex": ["male", "Male"]}, "covariates": ["sex"]},
        {"covariate_values": {"stage": [1, 2, 3]}, "covariates": ["stage"]},
    ],
    ids=str,
)
def test_a_key_that_cannot_be_honoured_is_refused_by_name(keys):
    with pytest.raises(FedsurvError, match=f"[`']{next(iter(keys))}[`']"):
        Plan.parse({"epsilon": 4} | keys, source="The plan")
