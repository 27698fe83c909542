"""`score` gives no score to a sample that cannot be right."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import fedsurv
from benchmarks.sites import across_sites
from fedsurv import FedsurvWarning
from fedsurv.cli import app

FAULTS = {
    "genes out of order": lambda values: np.random.default_rng(0).permuted(values, axis=0),
    "reversed scale": lambda values: 40 - values,
    "constant or failed assay": lambda values: values * (np.arange(len(values)) < 20)[:, None],
    "too many gaps": lambda values: np.where((np.arange(len(values)) < 20)[:, None], values, np.nan),
}


@pytest.fixture(scope="module")
def expression():
    """Of a hospital that took no part in training, on its own platform."""
    return fedsurv.simulate(4, 80, 300, missing_genes=0, seed=1).cohorts["hospital-4"][0]


def as_log_ratios(expression):
    return expression.sub(expression.median(axis=1), axis=0) / 2


@pytest.mark.parametrize("reason", FAULTS)
def test_bad_samples_are_withheld_and_do_not_stop_the_others(trained, expression, reason):
    good = fedsurv.score(trained.signature, expression)
    assert good["score"].notna().all() and set(good["withheld"]) == {""}
    mixed = expression.copy()
    mixed.iloc[:, :40] = FAULTS[reason](expression.iloc[:, :40].to_numpy())
    with pytest.warns(FedsurvWarning) as notes:
        scores = fedsurv.score(trained.signature, mixed)
    assert any(f"No score for 40 of the 80 samples: {reason}" in str(note.message) for note in notes)
    assert set(scores["withheld"][:40]) == {reason} and scores["score"][:40].isna().all()
    pd.testing.assert_frame_equal(scores[40:], good[40:])


@pytest.mark.filterwarnings("ignore::fedsurv.FedsurvWarning")
def test_a_constant_or_empty_sample_is_withheld_alone_too(trained, expression):
    for value, reason in ((7.0, "constant or failed assay"), (np.nan, "too many gaps")):
        table = expression.iloc[:, :2].assign(failed=value)
        assert fedsurv.score(trained.signature, table)["withheld"].tolist() == ["", "", reason]
    assert fedsurv.score(trained.signature, expression.iloc[:, :1] * 0)["score"].isna().all()


@pytest.mark.filterwarnings("ignore::fedsurv.FedsurvWarning")
@pytest.mark.parametrize("working_genes", [0, 20])
def test_a_failed_assay_with_a_far_value_does_not_stop_the_others(trained, expression, working_genes):
    """A saturated sample gives all genes one mean and one spread, as standardising them would."""
    batch = expression.iloc[:, :12].copy()
    good = fedsurv.score(trained.signature, batch)
    batch.iloc[working_genes:, 0] = 65535
    scores = fedsurv.score(trained.signature, batch)
    assert scores["withheld"][0] == "constant or failed assay"
    pd.testing.assert_frame_equal(scores[1:], good[1:])


def test_ct_values_score_once_their_scale_is_stated(trained, expression, tmp_path):
    (tmp_path / "signature.json").write_text(trained.signature.model_dump_json())
    (38 - expression).to_csv(tmp_path / "ct.csv")
    command = [
        "score",
        str(tmp_path),
        str(tmp_path / "ct.csv"),
        "--out",
        str(tmp_path / "out.csv"),
        "--overwrite",
    ]
    assert "0 of 80 samples scored" in CliRunner().invoke(app, command).output
    assert CliRunner().invoke(app, [*command, "--scale", "ct"]).exit_code == 0
    expected = fedsurv.score(trained.signature, expression)["score"]
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out.csv")["score"], expected, atol=1e-3)


def test_log_ratios_keep_scoring_but_centred_ct_values_do_not(trained, expression):
    with pytest.warns(FedsurvWarning):
        assert fedsurv.score(trained.signature, as_log_ratios(expression))["score"].notna().all()
        delta_ct = (expression.median() - expression) / 2
        assert set(fedsurv.score(trained.signature, delta_ct)["withheld"]) == {"reversed scale"}


@pytest.mark.filterwarnings("ignore::fedsurv.FedsurvWarning")
def test_unlogged_ratios_score_as_their_logarithms_do(trained, expression):
    log_ratios = expression.sub(expression.mean(axis=1), axis=0) / 2
    log_ratios -= log_ratios.median()
    logged = fedsurv.score(trained.signature, log_ratios)
    assert logged["score"].notna().all()
    pd.testing.assert_frame_equal(fedsurv.score(trained.signature, 2**log_ratios), logged)
    # Further from 1, they might as well be low levels that were shuffled.
    reasons = set(fedsurv.score(trained.signature, 1.25 * 2**log_ratios)["withheld"])
    assert "unlogged ratios, or genes out of order" in reasons and "genes out of order" not in reasons


@pytest.mark.filterwarnings("ignore::fedsurv.FedsurvWarning")
@pytest.mark.parametrize(
    ("value", "scale", "reason"),
    [
        (-999, None, "a code such as -999"),
        (-999, "ct", "a code such as -999"),
        (np.inf, None, "infinite values"),
    ],
)
def test_a_value_that_is_no_measurement_stops_only_its_sample(trained, expression, value, scale, reason):
    batch = (38 - expression if scale else expression).iloc[:, :12].copy()
    batch.loc["not in the signature"] = batch.mean()
    good = fedsurv.score(trained.signature, batch, scale=scale)
    batch.loc[trained.signature.genes[0], batch.columns[0]] = value
    batch.iloc[-1, 1] = value
    scores = fedsurv.score(trained.signature, batch, scale=scale)
    assert scores["withheld"][0] == reason and np.isnan(scores["score"][0])
    pd.testing.assert_frame_equal(scores[1:], good[1:])
    pd.testing.assert_frame_equal(
        fedsurv.score(trained.signature, batch.iloc[:, :1], scale=scale), scores[:1]
    )
    if value == -999:
        assert fedsurv.score(trained.signature, batch, scale=scale, gap_values=[-999])["score"].notna().all()


def test_a_signature_without_landmarks_keeps_the_checks_that_it_allows(trained, expression):
    first_release = trained.signature.model_copy(update={"format": 1, "landmarks": None})
    with pytest.warns(FedsurvWarning) as notes:
        scores = fedsurv.score(first_release, (35 - expression).assign(failed=40.0).iloc[:, ::-1])
    assert scores["withheld"].tolist() == ["constant or failed assay"] + [""] * 80
    assert "cannot check their direction" in str(notes[-1].message)


@pytest.mark.filterwarnings("ignore::fedsurv.FedsurvWarning")
def test_a_reference_knows_a_sample_of_another_tissue(trained, tmp_path):
    laboratory = fedsurv.simulate(1, 300, 300, missing_genes=0, seed=1).cohorts["hospital-1"][0]
    (tmp_path / "reference.json").write_text(
        fedsurv.calibrate(trained.signature, laboratory.iloc[:, :100]).to_json()
    )
    # Tissues share most genes' levels, and differ sharply in some.
    changes = np.random.default_rng(0).normal(0, 3, (300, 1)) * (np.arange(300) % 5 == 0)[:, None]
    later = laboratory.iloc[:, 100:].copy()
    later.iloc[:, :50] += changes
    later.iloc[:6, 50:60] = np.nan
    assert set(fedsurv.score(trained.signature, later)["withheld"]) == {""}
    scores = fedsurv.score(trained.signature, later, reference=tmp_path / "reference.json")
    assert set(scores["withheld"][:50]) == {"unlike the reference"} and scores["percentile"][:50].isna().all()
    assert scores["score"][50:].count() >= 148
    alone = fedsurv.score(trained.signature, later.iloc[:, [0]], reference=tmp_path / "reference.json")
    assert alone["withheld"][0] == "unlike the reference"


def test_cohorts_of_log_ratios_do_not_vote(hospitals):
    ratios = {name: (as_log_ratios(table), clinical) for name, (table, clinical) in hospitals.cohorts.items()}
    assert fedsurv.train(ratios).signature.landmarks is None
    one = {"hospital-1": hospitals.cohorts["hospital-1"]}
    assert fedsurv.train(ratios | one).signature.landmarks == fedsurv.train(one).signature.landmarks


def test_sites_find_about_the_landmarks_of_a_local_run(hospitals, trained):
    exact, noisy = trained.signature.landmarks, across_sites("train", hospitals.cohorts).signature.landmarks
    differences = (pd.Series(exact.levels) - pd.Series(noisy.levels)).abs()
    assert len(differences) == 300 and 0 < differences.mean() < 0.05 and differences.max() < 0.34
