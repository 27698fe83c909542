"""Studies with clinical variables, as a statistician runs them."""

import io
from functools import cache

import numpy as np
import pandas as pd
import pytest

import fedsurv
from benchmarks.sites import temporary_sites
from fedsurv import FedsurvError
from fedsurv_common.conditions import Condition
from fedsurv_common.risk.coding import encode
from fedsurv_common.version import VERSION
from tests.clinical.cohorts import PLAN, SIGNATURE, across_sites, answers, cohorts, patients, study_at
from tests.evidence.studies import undrawn, words


def local(rows=None, signature=SIGNATURE, frames=None, **plan):
    return fedsurv.validate(frames or cohorts(rows), signature=signature, plan=PLAN | plan)


@cache
def protected():
    return across_sites(cohorts(), endpoint="DSS", subgroups=("type", "age >= 60"), include=("age < 80",))


def test_a_protected_study_is_near_the_exact_one_and_allows_for_its_noise():
    result = across_sites(cohorts())
    exact = answers()["OS"]["combined"]
    table = result.tables["coefficients.csv"].query("method == 'combined'")
    errors = np.array(exact["standard_errors"])
    distances = np.abs(table["log_hazard_ratio"] - exact["coefficients"]) / table["log_hazard_ratio_se"]
    assert 0.01 < distances.max() < 2
    assert np.mean(table["log_hazard_ratio_se"] / errors) > 1.02
    assert result.run["rounds"] <= 4 + 6
    assert not result.details.warnings
    assert [each.noised for each in result.details.traffic.releases[-3:]] == [False, True, True]


def test_a_model_from_sites_does_not_extrapolate_to_values_that_they_pulled_in():
    def term_of_an_old_patient(model):
        age = model.variables[0]
        years = pd.Series([age.means[0] + 6 * age.deviation])
        return encode([age], {"age": years}, np.zeros(1))[0, 0] / age.deviation

    assert term_of_an_old_patient(protected().model) == pytest.approx(3)
    assert term_of_an_old_patient(local().model) == pytest.approx(6)


def test_a_model_that_is_tested_in_turn_keeps_genes_that_the_others_found_useless():
    """Otherwise it would have them only where they did well by luck, and no gain could be negative."""
    cohorts = fedsurv.simulate(2, 100, 200, effect=0, clinical=True, seed=3).cohorts
    result = fedsurv.validate(cohorts, plan={"covariates": ["sex"], "comparators": [], "agreement": False})
    assert result.model.combined == result.model.clinical
    assert (result.validation["gain"].dropna() < 0).all()


def test_each_cohort_is_fitted_with_a_score_that_it_did_not_train():
    """On genes of pure noise, a score that the patients had trained would get a huge coefficient."""
    simulation = fedsurv.simulate(4, 80, 300, effect=0, clinical=True)
    result = fedsurv.validate(
        simulation.cohorts, plan={"covariates": ["stage"], "comparators": [], "agreement": False}
    )
    genes = result.tables["coefficients.csv"].iloc[-1]
    assert genes["variable"] == "gene score" and abs(genes["log_hazard_ratio"]) < 0.3
    assert "It was not shown to add to stage." in words(result.details)


def test_a_cohort_for_validation_only_changes_no_model():
    rows = patients()
    rows.loc[rows["cohort"] == "c", ["months", "age"]] += 20
    assert local(rows, validation_only=["c"]).model == local(validation_only=["c"]).model


def test_a_signature_is_never_turned_round():
    result = local(signature=SIGNATURE.model_copy(update={"weights": (-1.0,)}))
    assert result.tables["coefficients.csv"]["log_hazard_ratio"].iloc[-1] < -0.2
    assert result.model.combined == result.model.clinical
    assert result.pooled["gain"].dropna().item() == 0
    assert any("leaves the genes out" in warning for warning in result.details.warnings)


def test_a_cohort_with_no_variable_tests_no_clinical_model():
    result = local(covariates=["type"])
    tested = result.validation.groupby("method")["cohort"].agg(list)
    assert tested["clinical"] == ["a", "b", "c"] and tested["combined"] == ["a", "b", "c", "d"]
    assert result.validation.query("method == 'combined'")["n"].sum() == len(patients())
    assert "d lacks type" in words(result.details)


def test_a_horizon_alone_gives_risks_from_the_genes():
    result = local(covariates=[])
    assert result.pooled["method"].tolist() == ["fedsurv"]
    assert result.model.terms == ("gene score",) and result.model.combined.baseline.cohorts == 4
    assert set(result.tables["calibration.csv"]["method"]) == {"combined"}
    assert "The model uses the gene score alone" in words(result.details)


def test_no_risk_comes_from_a_cohort_that_cannot_tell_other_deaths():
    frames = cohorts()
    frames["b"] = frames["b"][0], frames["b"][1].drop(columns=["os_months", "os_event"])
    result = local(frames=frames, endpoint="DSS")
    assert result.model.combined.baseline.cohorts == 3
    assert "b" not in set(result.tables["calibration.csv"]["cohort"])
    assert any(warning.startswith("No absolute risk for b") for warning in result.details.warnings)


def test_awkward_variables_are_told_of_and_do_not_stop_the_study():
    rows = patients().assign(twice=lambda rows: 2 * rows["age"], centre=lambda rows: rows["cohort"] + "x")
    rows["spared"] = np.where((rows["cause"] == 0) & (rows.index % 3 == 0), "yes", "no")
    rows["type"] = rows["type"].mask(rows["cohort"] == "b", rows["type"].str[0])
    result = local(rows, covariates=["age", "twice", "centre", "spared", "type"])
    told = " ".join(result.details.warnings)
    for part in (
        "'twice' has no coefficient",
        "'centre: ax' has no",
        "did not converge",
        "b shares no value of 'type'",
    ):
        assert part in told
    assert result.pooled["c_index"].notna().all()


def test_a_number_in_another_unit_is_told_of():
    rows = patients()
    rows["size"] = (15 + rows.index % 20) / np.where(rows["cohort"] == "b", 10, 1)
    (warning,) = local(rows, covariates=["size"]).details.warnings
    assert warning.startswith("'size' has a mean of 2.") and "in b and" in warning


def test_a_locked_model_is_tested_as_it_is(tmp_path):
    frames = cohorts()
    newcomer = {"c": frames.pop("c")}
    plan = PLAN | {"endpoint": "DSS", "include": ["age < 80"]}
    (tmp_path / "locked").write_text(fedsurv.validate(frames, signature=SIGNATURE, plan=plan).model.to_json())
    tested = fedsurv.validate(newcomer, signature=tmp_path / "locked")
    held_out = fedsurv.validate(
        frames | newcomer, signature=SIGNATURE, plan=plan | {"validation_only": ["c"]}
    )
    pd.testing.assert_frame_equal(
        *(
            each.tables["calibration.csv"].query("cohort == 'c'").reset_index(drop=True)
            for each in (tested, held_out)
        )
    )
    assert tested.model == fedsurv.RiskModel.load(tmp_path / "locked")
    assert "nothing was fitted to these cohorts" in words(tested.details)
    with pytest.raises(FedsurvError, match="`horizon` differs from the model's, which is 36"):
        fedsurv.validate(newcomer, signature=tested.model, plan={"horizon": 5, "time_unit": "months"})


@pytest.mark.parametrize(
    "table",
    [
        "gene,weight\nMARKER,2\nSTEP001,-0.1\nABSENT,1\n",
        "gene,good_prognosis_centroid\nMARKER,-2\nSTEP001,0.1\nSTEP002,0.2\n",
    ],
)
def test_a_published_table_is_tested_by_its_own_formula(tmp_path, table):
    (path := tmp_path / "theirs.csv").write_text(table)
    result = local(signature=path, gene_ids="as-is")
    as_rival = local(signatures=[str(path)], covariates=[], horizon=None).validation.query(
        "method == 'theirs'"
    )
    assert result.validation.query("method == 'fedsurv'")["c_index"].tolist() == as_rival["c_index"].tolist()
    assert result.pooled["gain"].dropna().item() > 0
    assert result.signature is None and result.model is None
    text = words(result.details)
    assert "published signature theirs" in text
    assert not any(part in text for part in ("percentile rank", "signature.json", "model.json", "universe"))


def test_sites_of_the_first_release_still_adjust():
    with temporary_sites(cohorts()) as sites:
        sites.versions = {"b": "0.1.0"}
        result = study_at(sites)
    assert result.model is None and len(result.tables["adjusted.csv"]) == 4
    assert any("b must upgrade" in warning for warning in result.details.warnings)


def test_include_is_counted_in_the_flow():
    rows = patients().query("cohort != 'd'")
    flow = (
        local(rows, include=["AGE >= 50", "type not in Mixed"]).tables["flow.csv"].groupby("step")["n"].sum()
    )
    old = rows["age"] >= 50
    kept = old & rows["type"].isin(["ductal", "lobular"])
    assert flow.to_dict() == {
        "analysed": kept.sum(),
        "not known to meet AGE >= 50": (~old).sum(),
        "not known to meet type not in Mixed": (old & ~kept).sum(),
    }


def test_at_sites_include_leaves_out_no_small_count_of_patients():
    left_out = protected().tables["flow.csv"].query("step != 'analysed'")["n"].to_numpy()
    truly = (~(patients()["age"] < 80)).groupby(patients()["cohort"]).sum().to_numpy()
    assert (truly % 5).any()
    assert left_out.tolist() == (np.ceil(truly / 5) * 5).tolist()


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("aeg > 3", "no such column"),
        ("os_months > 3", "is an outcome"),
        ("type > 3", "holds text"),
        ("age = old", "must give numbers"),
        ("age > 500", "no patient is left"),
        ("age > 3 and age < 9", "one condition in each entry"),
        ("age > __import__('os')", "needs a number"),
        ("age", "one condition in each entry"),
    ],
)
def test_a_bad_condition_is_named(condition, message):
    with pytest.raises(FedsurvError, match=message):
        local(patients().query("cohort == 'a'"), include=[condition])


def test_conditions_are_read_as_people_write_them():
    assert Condition.parse("tumour size<=20") == Condition("tumour size", "<=", ("20",))
    assert Condition.parse("stage in [1, 2]").values == ("1", "2")
    assert Condition.parse("histology == 'Carcinoma in situ'").values == ("Carcinoma in situ",)


def test_the_report_has_all_that_a_paper_needs():
    text = words(protected().details)
    assert "The c-index of the genes alone has no such noise" in text
    gain = protected().pooled["gain"].dropna().item()
    for part in (
        "It added to age and type.",
        f"adding the genes changed that by {gain:+.3f}",
        "age < 80",
        "Fine and Gray's model",
        "Subdistribution hazard ratios",
        "The risk at 36 months",
        "Interaction",
        "Errors in opposite directions cancel",
        f"against {protected().pooled['c_index'][0]:.3f} among all tested patients",
        f"Made by fedsurv {VERSION}",
        "TRIPOD+AI",
    ):
        assert part in text
    assert "with clinical" not in text and "nan" not in text.split()


def test_the_added_value_follows_the_verdict_on_the_same_cohorts():
    hospitals = fedsurv.simulate(sites=3, patients=80, genes=100, missing_genes=0, seed=1)
    plan = {"covariates": ["age"], "validation_only": ["hospital-3"], "comparators": [], "agreement": False}
    text = words(fedsurv.validate(hospitals.cohorts, plan=plan).details)
    assert "cohorts that it never saw. On the same patients" in text
    assert text.index("held out in turn") < text.index(" to age.") < text.index("kept for validation only")


def test_an_existing_signature_is_not_said_never_to_have_seen_the_cohorts():
    assert "that it never saw" not in words(protected().details)


def test_the_checklists_have_every_item():
    items = pd.read_csv(io.StringIO(undrawn(protected().details)["checklist.csv"]), dtype=str).fillna("")
    numbers = items["item"].str.rstrip("abcdefg").astype(int).groupby(items["guideline"]).agg(set)
    assert numbers.to_dict() == {"TRIPOD+AI": set(range(1, 28)), "REMARK": set(range(1, 21))}
    assert ((items["sections"] != "") | (items["authors_write"] != "")).all()
    assert (
        items.set_index(["guideline", "item"]).loc[("TRIPOD+AI", "23a"), "sections"]
        == "validation models risk subgroups"
    )
