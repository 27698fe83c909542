"""`calibrate` and `score` with a locked model."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtri
from typer.testing import CliRunner

import fedsurv
from benchmarks.risk import simulated_study
from fedsurv import FedsurvError, FedsurvWarning, Reference, RiskModel
from fedsurv.cli import app
from fedsurv_common.risk.baseline import Baseline, absolute_risk
from fedsurv_common.risk.coding import Variable, normal_scores
from fedsurv_common.risk.model import Equation
from fedsurv_common.risk.patient import risk_with_interval
from fedsurv_common.statistics.subdistribution import Fates, PartialLikelihood
from tests.clinical.cohorts import PLAN, SIGNATURE, answers, cohorts

pytestmark = pytest.mark.filterwarnings("ignore::fedsurv.FedsurvWarning")


@cache
def laboratory():
    """The model of the other cohorts, and cohort c."""
    frames = cohorts()
    own = frames.pop("c")
    return fedsurv.validate(frames, signature=SIGNATURE, plan=PLAN | {"endpoint": "DSS"}).model, *own


@cache
def reference(outcomes=True):
    model, expression, clinical = laboratory()
    return fedsurv.calibrate(model, (expression, clinical if outcomes else clinical[["age", "type"]]))


def risks(clinical=None, model=None, samples=slice(None), outcomes=True):
    locked, expression, table = laboratory()
    table = table if clinical is None else clinical
    return fedsurv.score(
        model or locked, expression.iloc[:, samples], reference=reference(outcomes), clinical=table
    )


@pytest.mark.parametrize(("outcomes", "baseline"), [(True, "updated"), (False, "transported")])
def test_the_risks_are_those_of_r(outcomes, baseline):
    expected = answers()["DSS"]["combined"]["held_out"]["c"]["expected"][baseline]
    table = risks(outcomes=outcomes)
    # R's consortium mean of `type`, which moves the baseline of the cohort that lacks it, includes cohort c.
    assert table["risk"].mean() == pytest.approx(expected, abs=1e-6 if outcomes else 1e-3)
    assert ((table["risk_low"] < table["risk"]) & (table["risk"] < table["risk_high"])).all()


def test_the_documented_formula_gives_her_risk():
    model, _, clinical = laboratory()
    stored = json.loads(model.to_json())
    row = risks(outcomes=False).set_index("sample").join(clinical).dropna(subset=["age", "type"]).iloc[0]
    age, kind = stored["variables"]
    terms = [
        row["age"],
        *(row["type"] == level for level in kind["levels"][1:]),
        ndtri(row["percentile"] / 100),
    ]
    total = np.dot(stored["combined"]["coefficients"], np.subtract(terms, [*age["means"], *kind["means"], 0]))
    assert row["risk"] == pytest.approx(
        1 - np.exp(-np.exp(stored["combined"]["baseline"]["log_hazard"] + total))
    )
    assert row["risk_group"] == 1 + (total > stored["cut_offs"][0])


def test_she_gets_the_same_result_alone():
    clinical = laboratory()[2][["age", "type"]]
    batch = risks(clinical)
    for row in (
        0,
        1,
        *np.flatnonzero(clinical["age"].isna())[:1],
        *np.flatnonzero(clinical["type"].isna())[:1],
    ):
        alone = risks(clinical.iloc[[row]], samples=[row])
        pd.testing.assert_frame_equal(alone, batch.iloc[[row]].reset_index(drop=True), check_exact=True)


def test_another_patients_stray_word_changes_nothing():
    clinical = laboratory()[2][["age", "type"]].iloc[:3].assign(age=["61,5", "ask the ward", "70 years"])
    batch = risks(clinical, samples=[0, 1, 2])
    alone = pd.concat([risks(clinical.iloc[[row]], samples=[row]) for row in range(3)], ignore_index=True)
    pd.testing.assert_frame_equal(alone, batch, check_exact=True)
    assert batch["note"].str.contains("age").tolist() == [False, True, False]


def _alone_and_together(variable, cells):
    """With this variable in place of the model's first."""
    model, expression, clinical = laboratory()
    changed = model.model_copy(update={"variables": (variable, model.variables[1])})
    own = reference().model_copy(update={"model": changed.fingerprint})
    table = pd.DataFrame({variable.name: cells, "type": "ductal"}, clinical.index[: len(cells)])

    def scored(rows):
        return fedsurv.score(changed, expression.iloc[:, rows], reference=own, clinical=table.iloc[rows])

    batch = scored(list(range(len(cells))))
    alone = pd.concat([scored([row]) for row in range(len(cells))], ignore_index=True)
    pd.testing.assert_frame_equal(alone, batch)
    return batch


@pytest.mark.parametrize("others", [(50, 61, 70), (18000, 22000, 25000)])
def test_each_age_is_read_in_its_own_unit(others):
    age = laboratory()[0].variables[0]
    batch = _alone_and_together(age, [58 * 365.25, 58, *others])
    in_years = risks(laboratory()[2][["type"]].assign(age=58, type="ductal"), samples=[0, 1])
    assert batch["risk"][:2].tolist() == pytest.approx(in_years["risk"].tolist())


@pytest.mark.parametrize(
    ("variable", "plain", "ambiguous", "reason"),
    [
        (Variable(name="size", means=[25], deviation=12), [20, 25, 30], [99, 999, -1], "may be a code"),
        (Variable(name="weight", means=[75], deviation=15), [60, 99], [999], "may be a code"),
        (Variable(name="age", means=[60], deviation=12), ["99", ">89", "999"], ["9999"], "may be a code"),
        (Variable(name="grade", means=[2], deviation=1), ["G2"], ["low", "high"], "can stand for several"),
        (Variable(name="er", levels=["Negative", "Positive"], means=[0.5]), ["+"], ["-"], "may be negative"),
        (Variable(name="stage", levels=["A", "B"], means=[0.5]), ["A", "B"], [], ""),
    ],
)
def test_an_ambiguous_value_gets_no_risk_whoever_is_beside_her(variable, plain, ambiguous, reason):
    batch = _alone_and_together(variable, plain + ambiguous)
    assert batch["risk"].notna().tolist() == [True] * len(plain) + [False] * len(ambiguous)
    assert "no usable" not in batch["note"][0]
    assert all(note.startswith(f"{variable.name} {reason}") for note in batch["note"][len(plain) :])


def test_the_risk_groups_are_about_equal():
    assert 0.35 < (risks()["risk_group"] == 1).mean() < 0.65


def test_what_is_unknown_widens_her_interval():
    def width(table):
        return (np.log(-np.log1p(-table["risk_high"])) - np.log(-np.log1p(-table["risk_low"]))).mean()

    clinical = laboratory()[2][["age", "type"]].assign(age=60)
    without_age = risks(clinical.drop(columns="age"))
    assert width(without_age) > 1.02 * width(risks(clinical))
    assert without_age["note"].str.startswith("no usable age").all()
    assert width(risks(outcomes=False)) > 1.5 * width(risks())


def test_a_patient_outside_the_model_gets_a_reason_and_no_risk():
    model, expression, clinical = laboratory()
    adults = model.model_copy(update={"include": ("age >= 18",)})
    own = reference().model_copy(update={"model": adults.fingerprint})
    variables = pd.DataFrame({"age": [60, 9], "type": "ductal"}, clinical.index[:2])
    table = fedsurv.score(adults, expression.iloc[:, :3], reference=own, clinical=variables)
    assert table["note"].tolist() == ["", "not known to meet age >= 18", "not in the clinical table"]
    assert table["risk"].notna().tolist() == table["risk_group"].notna().tolist() == [True, False, False]


def test_a_number_in_another_unit_gets_no_risk():
    model, expression, clinical = laboratory()
    age, kind = model.variables
    by_size = model.model_copy(update={"variables": (age.model_copy(update={"name": "size"}), kind)})
    own = reference().model_copy(update={"model": by_size.fingerprint})
    variables = pd.DataFrame({"size": [60, 6000], "type": "ductal"}, clinical.index[:2])
    table = fedsurv.score(by_size, expression.iloc[:, :2], reference=own, clinical=variables)
    assert table["note"].tolist() == ["", "size is far outside what the model has seen"]


def test_an_unusual_number_gets_a_risk_and_a_caution():
    variables = pd.DataFrame(
        {"age": [60, 6, 6], "type": ["ductal", "ductal", None]}, laboratory()[2].index[:3]
    )
    table = risks(variables, samples=[0, 1, 2])
    caution = "unusual age: check it, as the model knows few such patients"
    assert table["note"].tolist() == [
        "",
        caution,
        f"no usable type: the reference's mean stands in; {caution}",
    ]
    assert table["risk"].notna().all()


def test_calibrate_takes_a_file_of_profiles_and_a_clinical_file(tmp_path, monkeypatch):
    model, expression, clinical = laboratory()
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.json").write_text(model.to_json())
    expression.to_csv("profiles.csv")
    clinical.to_csv("patients.csv")
    CliRunner().invoke(app, ["calibrate", "model.json", "profiles.csv", "--clinical", "patients.csv"])
    for found in (
        Reference.load("reference.json"),
        fedsurv.calibrate(model, expression, clinical="patients.csv"),
    ):
        assert found.means == pytest.approx(reference().means)
        assert found.baseline.log_hazard == pytest.approx(reference().baseline.log_hazard)


def test_calibrate_says_why_too_few_profiles_remain(tmp_path):
    model, expression, _ = laboratory()
    (tmp_path / "model.json").write_text(model.to_json())
    expression.iloc[:, :15].join(expression.iloc[:, 15:30] * 0).to_csv(tmp_path / "profiles.csv")
    files = [str(tmp_path / name) for name in ("model.json", "profiles.csv", "reference.json")]
    result = CliRunner().invoke(app, ["calibrate", *files[:2], "--out", files[2]])
    assert "at least 20" in str(result.exception) and "constant or failed assay" in result.output


def test_with_no_reference_there_is_no_risk():
    model, expression, clinical = laboratory()
    with pytest.warns(FedsurvWarning, match="fedsurv calibrate"):
        table = fedsurv.score(model, expression, clinical=clinical)
    assert not {"risk", "percentile", "risk_group"} & set(table)


def test_a_reference_needs_only_profiles():
    model, expression, _ = laboratory()
    for source in (model, SIGNATURE):
        bare = fedsurv.calibrate(source, expression)
        assert bare.baseline is None
        assert fedsurv.score(SIGNATURE, expression, reference=bare)["percentile"].mean() == pytest.approx(50)


def test_mistakes_are_named(tmp_path):
    model, expression, clinical = laboratory()
    with pytest.raises(FedsurvError, match="at least 20"):
        fedsurv.calibrate(model, expression.iloc[:, :19])
    with pytest.raises(FedsurvError, match="made for another model"):
        risks(model=model.model_copy(update={"cut_offs": (1.0,)}))
    with pytest.raises(FedsurvError, match="needs each patient's age, type"):
        fedsurv.score(model, expression, reference=reference())
    with pytest.raises(FedsurvError, match="uses no clinical variables"):
        fedsurv.score(SIGNATURE, expression, clinical=clinical)

    stored = json.loads(model.to_json())
    for changed, message in (
        (stored | {"format": 2}, "newer fedsurv"),
        (stored | {"variables": stored["variables"][:1]}, "one value for each"),
        (json.loads(reference().to_json()), "no model.json"),
        ([], "no model.json"),
    ):
        (tmp_path / "file").write_text(json.dumps(changed))
        with pytest.raises(FedsurvError, match=message):
            RiskModel.load(tmp_path / "file")


def test_files_keep_every_digit(tmp_path):
    for kind, value in ((RiskModel, laboratory()[0]), (Reference, reference())):
        (tmp_path / "file").write_text(value.to_json())
        assert kind.load(tmp_path / "file") == value


def test_protected_risks_match_a_known_truth():
    found = simulated_study(0, "DSS")
    assert 0.9 < found["oe_ratio"] < 1.1 and 0.85 < found["slope"] < 1.15
    assert 0.85 < found["true over predicted, updated"] < 1.15


def _one_study(rng, own_baseline):
    """Whether the intervals of three patients hold their true risks, in a sixth hospital after five."""
    effects, levels = np.array([0.5, 0.8]), rng.normal(-1, 0.3, 6)
    hospitals = []
    for level in levels:
        truth = rng.normal(size=(120, 2))
        death, censoring = rng.exponential(np.exp(-level - truth @ effects)), rng.uniform(0.3, 3, 120)
        terms = np.column_stack([truth[:, 0], normal_scores(truth[:, 1], np.sort(truth[:, 1]))])
        hospitals.append(
            (terms, Fates(np.minimum(death, censoring), death < censoring, death < 0), truth[:, 1])
        )
    coefficients = effects.copy()
    for _ in range(3):
        parts = [PartialLikelihood(terms, terms @ coefficients, fates) for terms, fates, _ in hospitals]
        covariance = np.linalg.inv(sum(part.information for part in parts[:5]))
        coefficients = coefficients + covariance @ sum(part.gradient for part in parts[:5])
    baselines = [part.baseline(1.0) for part in (parts[5:] if own_baseline else parts[:5])]
    baseline = Baseline.pooled(
        np.array([each.logarithm for each in baselines]),
        np.sqrt([each.variance for each in baselines]),
        np.array([each.slope for each in baselines]),
    )
    model = RiskModel(
        endpoint="OS",
        variables=[Variable(name="x", means=[0], deviation=1)],
        combined=Equation(coefficients=coefficients, covariance=covariance),
        cut_offs=[],
        signature=SIGNATURE,
    )
    scores = Reference(signature="", means=[0, 0], scores=hospitals[-1][2])
    new = rng.normal(size=(3, 2))
    terms = np.column_stack([new[:, 0], normal_scores(new[:, 1], np.array(scores.scores))])
    _, low, high = risk_with_interval(terms, model, scores, baseline)
    true_risks = absolute_risk(levels[-1] + new @ effects)
    return (low < true_risks) & (true_risks < high)


@pytest.mark.parametrize("own_baseline", [True, False])
def test_the_interval_covers_as_it_says(own_baseline):
    """The patients of one study share its errors, so coverage shows only over many studies."""
    rng = np.random.default_rng(0)
    assert 0.91 < np.mean([_one_study(rng, own_baseline) for _ in range(120)]) < 0.995
