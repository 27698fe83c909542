"""Sites without noise give what R gives on the pooled rows. from_r/make.R made the answers."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import fedsurv
from fedsurv_common.risk.baseline import absolute_risk
from fedsurv_common.risk.coding import normal_scores
from fedsurv_common.statistics.subdistribution import Fates, PartialLikelihood, fit_slope
from tests.clinical.cohorts import EXACT_POLICY, PLAN, SIGNATURE, across_sites, answers, cohorts, patients

each_model = pytest.mark.parametrize(
    ("endpoint", "method"), [(e, m) for e in ("OS", "DSS") for m in ("clinical", "combined")]
)


def close(value):
    return pytest.approx(value, abs=1e-6)


@cache
def study(endpoint):
    return across_sites(cohorts(), EXACT_POLICY, endpoint=endpoint, subgroups=("type",))


def rows(endpoint, table, **wanted):
    found = study(endpoint).tables[table]
    return found[(found[list(wanted)] == pd.Series(wanted)).all(axis=1)]


@each_model
def test_coefficients_and_baseline(endpoint, method):
    expected = answers()[endpoint][method]
    table = rows(endpoint, "coefficients.csv", method=method)
    assert table["log_hazard_ratio"].tolist() == close(expected["coefficients"])
    assert table["log_hazard_ratio_se"].tolist() == close(expected["standard_errors"])
    model = study(endpoint).model
    baseline = getattr(model, method).baseline
    assert baseline.log_hazard == close(expected["log_baseline"])
    assert baseline.between_cohorts == close(expected["between_cohorts"])
    assert model.competing_deaths == (endpoint == "DSS")


@each_model
def test_held_out_discrimination(endpoint, method):
    table = rows(endpoint, "validation.csv", method=method).set_index("cohort")
    for cohort, expected in answers()[endpoint][method]["held_out"].items():
        assert table.loc[cohort, "c_index"] == close(expected["c_index"])
        assert table.loc[cohort, "c_index_se"] == close(expected["c_index_se"])


@each_model
@pytest.mark.parametrize("baseline", ["transported", "updated"])
def test_held_out_calibration(endpoint, method, baseline):
    table = rows(endpoint, "calibration.csv", method=method, baseline=baseline).set_index("cohort")
    for cohort, expected in answers()[endpoint][method]["held_out"].items():
        for column in ("observed", "observed_se", "null_brier", "auc", "slope", "slope_se"):
            assert table.loc[cohort, column] == close(expected[column]), (cohort, column)
        for column in ("expected", "brier"):
            assert table.loc[cohort, column] == close(expected[column][baseline]), (cohort, column)


@each_model
def test_net_benefit(endpoint, method):
    expected = answers()[endpoint][method]["held_out"]
    sizes = patients().groupby("cohort").size()
    mean = np.average([expected[cohort]["net_benefit_at_30"] for cohort in sizes.index], weights=sizes)
    assert rows(endpoint, "decision_curves.csv", method=method, threshold=0.3)["net_benefit"].item() == close(
        mean
    )


def test_the_gain_is_the_paired_difference():
    held_out = {method: answers()["OS"][method]["held_out"] for method in ("clinical", "combined")}
    sizes = patients().groupby("cohort").size()
    gains = [
        held_out["combined"][name]["c_index"] - held_out["clinical"][name]["c_index"] for name in sizes.index
    ]
    assert rows("OS", "validation.csv", method="combined")["gain"].tolist() == close(gains)
    assert rows("OS", "pooled.csv", method="combined")["gain"].item() == close(
        np.average(gains, weights=sizes)
    )


def test_subgroups_and_their_interaction():
    table = study("OS").tables["subgroups.csv"].set_index(["cohort", "level"])
    for expected in answers()["subgroups"]:
        row = table.loc[expected["cohort"], expected["level"]]
        assert row["c_index"] == close(expected["c_index"])
        assert row["log_hazard_ratio"] == close(expected["log_hazard_ratio"])
    assert table["interaction_p"].dropna().item() == close(answers()["interaction_p"])


def test_table_1():
    follow_up = rows("OS", "table1.csv", characteristic="follow-up").set_index("cohort")["median"]
    assert follow_up.drop("overall").to_dict() == answers()["follow_up"]
    everyone = patients()
    age = rows("OS", "table1.csv", characteristic="age", cohort="overall").set_index("level")
    assert age.loc["", ["mean", "sd"]].tolist() == close([everyone["age"].mean(), everyone["age"].std()])
    assert age.loc["(missing)", "n"] == everyone["age"].isna().sum()
    types = rows("OS", "table1.csv", characteristic="type", cohort="overall").set_index("level")["n"]
    assert types.to_dict() == everyone["type"].fillna("(missing)").value_counts().to_dict()


def test_fine_and_grays_own_code_agrees():
    own = patients().query("cohort == 'a'")
    time = own["months"].to_numpy() + np.arange(1, len(own) + 1) / 1000
    fates = Fates(time, (own["cause"] == 1).to_numpy(), (own["cause"] == 2).to_numpy())
    genes = normal_scores(own["place"].to_numpy(float), np.sort(own["place"]))
    coefficient = fit_slope(genes, fates).coefficient.value
    assert coefficient == close(answers()["crr"]["coefficient"])
    baseline = PartialLikelihood(genes[:, None], coefficient * genes, fates).baseline(36)
    assert absolute_risk(baseline.logarithm) == close(answers()["crr"]["risk_at_zero"])


def test_a_local_run_equals_sites_without_noise():
    local = fedsurv.validate(
        cohorts(), signature=SIGNATURE, plan=PLAN | {"endpoint": "DSS", "subgroups": ["type"]}
    )
    for name in ("coefficients.csv", "calibration.csv", "table1.csv", "subgroups.csv"):
        pd.testing.assert_frame_equal(local.tables[name], study("DSS").tables[name])


def test_an_exact_study_takes_at_most_ten_more_rounds():
    plain = across_sites(cohorts(), EXACT_POLICY, covariates=(), horizon=None)
    assert 0 < study("DSS").run["rounds"] - plain.run["rounds"] <= 10
