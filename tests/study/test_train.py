import json

import numpy as np
import pandas as pd
import pytest

import fedsurv
from benchmarks.sites import across_sites
from fedsurv import FedsurvError
from tests.study.conftest import NO_NOISE, SEARCH


def test_the_signature_finds_the_true_risk(hospitals, trained):
    for name, (expression, _) in hospitals.cohorts.items():
        assert (
            np.corrcoef(fedsurv.score(trained.signature, expression)["score"], hospitals.risks[name])[0, 1]
            > 0.6
        )


def test_files_give_what_frames_give(hospitals, trained, tmp_path):
    result = fedsurv.train(hospitals.write(tmp_path)[::-1], tmp_path / "out")
    assert (
        result.signature == trained.signature == fedsurv.Signature.load(tmp_path / "out" / "signature.json")
    )
    run = json.loads((tmp_path / "out" / "run.json").read_text())
    assert {"rounds", "seconds", "bytes", "converged", "plan", "versions"} <= set(run)
    genes = pd.read_csv(tmp_path / "out" / "genes.csv")
    assert list(genes) == ["gene", "meta_z", "p", "q", "selected", "weight"]
    assert len(genes) == len(result.signature.universe) == 300


def test_a_rehearsal_over_flower_without_noise_equals_the_local_fit(hospitals, trained, tmp_path):
    (tmp_path / "policy.toml").write_text(NO_NOISE)
    backwards = dict(reversed(hospitals.cohorts.items()))
    result = fedsurv.train(backwards, rehearse=True, policy=tmp_path / "policy.toml")
    assert result.run["bytes"] > 0
    assert result.signature.genes == trained.signature.genes
    np.testing.assert_allclose(result.signature.weights, trained.signature.weights, rtol=0, atol=1e-6)


def test_the_order_of_the_sites_changes_nothing(hospitals, trained):
    renamed = dict(zip("cab", hospitals.cohorts.values(), strict=True))
    weights = across_sites("train", renamed, NO_NOISE).signature.weights
    np.testing.assert_allclose(weights, trained.signature.weights, rtol=0, atol=1e-6)


@pytest.mark.parametrize("count", [1, 2])
def test_under_three_cohorts_draw_their_own_folds(hospitals, count):
    cohorts = dict(list(hospitals.cohorts.items())[:count])
    local = fedsurv.train(cohorts, plan=SEARCH)
    assert len(local.details.training.penalty_curve) > 3
    np.testing.assert_allclose(
        across_sites("train", cohorts, NO_NOISE, **SEARCH).signature.weights,
        local.signature.weights,
        atol=1e-6,
    )
    assert across_sites("train", cohorts, **SEARCH).run["converged"]
    assert (
        fedsurv.train(cohorts, plan=SEARCH | {"seed": 1}).details.training.penalty_curve
        != local.details.training.penalty_curve
    )


def test_many_cohorts_share_ten_folds():
    result = across_sites("train", fedsurv.simulate(12, 25, 80).cohorts, **SEARCH)
    assert result.run["converged"] and result.run["rounds"] <= 40


def test_max_genes_caps_the_size_and_shows_its_cost(hospitals):
    result = fedsurv.train(hospitals.cohorts, plan=SEARCH | {"max_genes": 7})
    curve = {point.genes: point.c_index for point in result.details.training.size_curve}
    assert len(result.signature.genes) == 7
    assert {1, 7, 21} <= set(curve)
    assert 0.5 < curve[1] < curve[7]


def test_genes_that_a_site_lacks_can_be_kept(hospitals):
    causal = list(hospitals.effects.index)
    expression, clinical = hospitals.cohorts["hospital-1"]
    cohorts = hospitals.cohorts | {"hospital-1": (expression.drop(causal), clinical)}
    narrow = fedsurv.train(cohorts, plan={"penalty": 0.1})
    wide = fedsurv.train(cohorts, plan={"penalty": 0.1, "gene_coverage": 0.6})
    assert narrow.details.cohorts[0].genes_cost == len(causal)
    assert wide.signature.universe == narrow.signature.universe
    assert set(wide.signature.genes) - set(narrow.signature.genes) == set(causal)
    narrow_z, wide_z = (result.genes.set_index("gene")["meta_z"] for result in (narrow, wide))
    np.testing.assert_array_equal(wide_z[narrow_z.index], narrow_z)  # The common genes' ranks did not shift.
    assert np.mean(np.sign(wide_z[causal]) == np.sign(hospitals.effects)) > 0.8
    federated = across_sites("train", cohorts, NO_NOISE, penalty=0.1, gene_coverage=0.6)
    np.testing.assert_allclose(federated.signature.weights, wide.signature.weights, atol=1e-6)


def changed(cohorts, *, expression=lambda table: table, **columns):
    table, clinical = cohorts["hospital-2"]
    return cohorts | {"hospital-2": (expression(table), clinical.assign(**columns))}


@pytest.mark.parametrize(
    ("change", "plan", "message"),
    [
        ({"os_event": 0}, {}, "hospital-2 has no comparable pair"),
        ({"os_event": 1, "os_months": 5.0}, {}, "hospital-2 has no comparable pair"),
        ({"expression": lambda table: table.rename(index="other-{}".format)}, {}, "no gene in common"),
        ({}, {"penalt": 1}, "unknown key 'penalt' .did you mean 'penalty'"),
        ({}, {"penalty": -1}, "'penalty' should be"),
        ({}, {"penalty": "auto", "l1_ratio": 0.5}, "is for ridge alone"),
        ({}, {"genes": "some"}, "'genes' should be"),
        ({}, {"horizon": 5}, "a horizon needs its unit"),
        ({}, {"validation_only": ["nobody"]}, "names 'nobody'"),
        ({}, {"sites": ["nobody"]}, "names the site 'nobody'"),
        ({}, {"strata": "arm"}, "no column 'arm'"),
        ({}, {"strata": "age"}, "a few categories"),
        ({}, {"fdr": 1e-300, "min_genes": 0}, "No gene passes the screen"),
        ({}, {"penalty": 100.0, "l1_ratio": 1}, "every weight is zero"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing(hospitals, tmp_path, change, plan, message):
    with pytest.raises(FedsurvError, match=message):
        fedsurv.train(changed(hospitals.cohorts, **change), tmp_path / "out", plan=plan)
    assert not list(tmp_path.iterdir())


def test_a_patient_enrolled_twice_is_told_without_her_name(hospitals):
    cohorts = hospitals.cohorts | {"copy": hospitals.cohorts["hospital-1"]}
    (warning,) = fedsurv.train(cohorts, plan={"penalty": 1.0}).run["warnings"]
    assert "may be there twice" in warning and "H1-P" not in warning


def test_cohorts_too_small_for_folds_cannot_search():
    cohorts = fedsurv.simulate(2, 20, 50).cohorts
    with pytest.raises(FedsurvError, match="fixed `penalty`"):
        fedsurv.train(cohorts, plan=SEARCH)
    assert fedsurv.train(cohorts).run["converged"]


def test_a_result_is_replaced_only_when_asked_and_then_whole(hospitals, tmp_path):
    plan = {"penalty": 1.0, "comparators": [], "agreement": False}
    fedsurv.validate(hospitals.cohorts, tmp_path, plan=plan)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(FedsurvError, match="--overwrite"):
        fedsurv.train(hospitals.cohorts, tmp_path, plan=plan)
    assert (tmp_path / "validation.csv").exists()
    fedsurv.train(hospitals.cohorts, tmp_path, plan=plan, overwrite=True)
    assert not (tmp_path / "validation.csv").exists()
    assert (tmp_path / "notes.txt").read_text() == "mine"
