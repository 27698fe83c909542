"""Against what R's survival and metafor gave on simulated data. from_r/make.R made the answers."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fedsurv_common.statistics.cox import fit_cox
from fedsurv_common.statistics.discrimination import harrell_c, uno_c
from fedsurv_common.statistics.kaplan_meier import survival
from fedsurv_common.statistics.life_table import LifeTable, pooled_curve
from fedsurv_common.statistics.outcomes import Outcomes
from fedsurv_common.statistics.pooling import prediction_interval, random_effects, weighted_mean

ANSWERS = json.loads((Path(__file__).parent / "from_r" / "answers.json").read_text())
each_cohort = pytest.mark.parametrize("case", ANSWERS["survival"])
each_meta_analysis = pytest.mark.parametrize("case", ANSWERS["pooling"])


def outcomes_of(case):
    return Outcomes(np.array(case["time"], float), np.array(case["event"], bool), np.array(case["stratum"]))


@each_cohort
def test_cox_model_and_its_test_of_proportional_hazards(case):
    fit = fit_cox(np.array(case["terms"]), outcomes_of(case))
    assert_allclose([each.value for each in fit.coefficients], case["coefficients"], atol=1e-7)
    assert_allclose([each.standard_error for each in fit.coefficients], case["standard_errors"], atol=1e-7)
    assert_allclose(fit.proportional_hazards_p, case["proportional_hazards_p"], atol=1e-7)


@each_cohort
def test_c_indices(case):
    score = np.array(case["terms"])[-1:]
    harrell = harrell_c(score, outcomes_of(case))
    assert_allclose([*harrell.c_index, *harrell.standard_errors], [case["c_index"], case["c_index_se"]])
    assert_allclose([uno_c(score, outcomes_of(case), at)[0] for at in case["horizons"]], case["uno_c"])


@each_cohort
def test_kaplan_meier(case):
    outcomes = outcomes_of(case)
    assert_allclose(survival(outcomes.time, outcomes.event, case["curve"]["time"]), case["curve"]["surv"])


@each_cohort
def test_the_curve_of_several_life_tables_is_that_of_their_patients_together(case):
    outcomes = outcomes_of(case)
    parts = [outcomes.of(outcomes.strata == stratum) for stratum in set(case["stratum"])]
    tables = [[LifeTable.exact(part.time, part.event) for part in parts]]
    if not np.any(outcomes.time % 1):
        tables.append([LifeTable.on_grid(part.time, part.event, np.arange(0, 50, 0.5)) for part in parts])
    for curve in map(pooled_curve, tables):
        at = np.searchsorted(curve.times, case["curve"]["time"], side="right") - 1
        expected = [case["curve"][name] for name in ("surv", "lower", "upper")]
        assert_allclose([curve.survival[at], curve.low[at], curve.high[at]], expected)


@each_meta_analysis
def test_pooling(case):
    values, errors = np.array(case["values"]), np.array(case["standard_errors"])
    random = random_effects(values, errors)
    assert_allclose(weighted_mean(values, errors, errors**-2).interval, case["fixed"], atol=1e-8)
    assert_allclose([*random.mean.interval, random.mean.p_value], [*case["random"], case["p"]], atol=1e-6)
    assert_allclose(
        [random.tau_squared, random.i_squared], [case["tau_squared"], case["i_squared"]], atol=1e-4
    )
    expected = case["prediction"] if len(values) > 2 else [np.nan, np.nan]
    assert_allclose(prediction_interval(values, errors), expected, atol=1e-6)
