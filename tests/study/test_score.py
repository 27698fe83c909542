import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fedsurv
from fedsurv import FedsurvError, FedsurvWarning, Signature

STORED = Path(__file__).parents[1] / "stored" / "format-1" / "single-records" / "signature.json"


@pytest.fixture
def expression(hospitals):
    return hospitals.cohorts["hospital-1"][0]


def test_a_score_is_the_weighted_sum_of_percentile_ranks(trained, expression):
    signature = trained.signature
    ranks = expression.loc[list(signature.universe)].rank(pct=True).loc[list(signature.genes)]
    scores = fedsurv.score(signature, expression)
    assert scores["sample"].tolist() == list(expression.columns)
    np.testing.assert_allclose(scores["score"], np.array(signature.weights) @ ranks, atol=1e-12)


def test_a_patient_scores_the_same_however_she_comes(trained, expression):
    batch = fedsurv.score(trained.signature, expression)["score"][3]
    alone = expression.iloc[:, [3]]
    more_genes = pd.concat([alone, alone.rename(index="other-{}".format) + 1])
    for table in (alone, 2**alone, alone.T, alone[::-1], more_genes):
        assert fedsurv.score(trained.signature, table)["score"][0] == batch


def test_a_few_absent_genes_are_told_and_do_little_harm(trained, expression):
    whole = fedsurv.score(trained.signature, expression)["score"]
    correlations = []
    for first in range(20):  # Each gene is absent once.
        with pytest.warns(FedsurvWarning, match="lack up to 15 of the signature's 300"):
            fewer = fedsurv.score(trained.signature, expression.drop(expression.index[first::20]))
        correlations.append(np.corrcoef(fewer["score"], whole)[0, 1])
    assert np.mean(correlations) > 0.98


def test_a_gap_counts_as_an_absent_gene_for_that_patient_alone(trained, expression):
    gappy = expression.copy()
    gappy.iloc[:5, 0] = gappy.iloc[:250, 1] = np.nan
    with pytest.warns(FedsurvWarning):
        scores = fedsurv.score(trained.signature, gappy)
        without = fedsurv.score(trained.signature, expression[5:])
    assert scores["genes_absent"][:3].tolist() == [5, 250, 0]
    assert scores["score"][0] == without["score"][0]
    assert np.isnan(scores["score"][1]) and scores["withheld"][1] == "too many gaps"
    assert scores["score"][2] == fedsurv.score(trained.signature, expression)["score"][2]


def test_many_absent_genes_are_refused(trained, expression):
    with pytest.raises(FedsurvError, match="has 10% of the genes"):
        fedsurv.score(trained.signature, expression[:30])


def test_the_limit_follows_the_disturbance_and_not_the_share_of_genes(trained, expression):
    whole = fedsurv.score(trained.signature, expression)["score"]
    by_weight = trained.genes.sort_values("weight", key=abs)["gene"]
    with pytest.warns(FedsurvWarning, match="has 33% of the genes"):
        heaviest_third = fedsurv.score(trained.signature, expression.loc[by_weight[200:]])["score"]
    assert np.corrcoef(whole, heaviest_third)[0, 1] > 0.9
    with pytest.raises(FedsurvError, match="has 50% of the genes"):
        fedsurv.score(trained.signature, expression.loc[by_weight[:150]])


def test_genes_that_are_all_harmful_cannot_be_scored_among_themselves(trained, expression):
    harmful = trained.genes.nlargest(30, "weight")
    genes = {"genes": tuple(harmful["gene"]), "weights": tuple(harmful["weight"])}
    with pytest.raises(FedsurvError, match="carry 100% of its weight"):
        fedsurv.score(trained.signature.model_copy(update=genes), expression.loc[harmful["gene"]])


def test_a_stored_signature_opens_and_places_a_partial_gene_among_the_universe():
    scores, _ = Signature.load(STORED).score(list("ABCDE"), np.array([[1.0, 9, 5, 5, 3]]))
    assert scores.tolist() == [2 * 4 / 4 - 1.5 / 4]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gene,weight", "is not JSON"),
        ('{"rounds": 3}', "is not a signature"),
        (json.dumps(json.loads(STORED.read_text()) | {"format": 4}), "newer fedsurv"),
        (json.dumps(json.loads(STORED.read_text()) | {"weights": [1.0]}), "one weight for each"),
        (json.dumps(json.loads(STORED.read_text()) | {"weights": [1.0, float("nan")]}), "finite"),
    ],
)
def test_a_bad_signature_is_refused(tmp_path, text, message):
    (tmp_path / "signature.json").write_text(text)
    with pytest.raises(FedsurvError, match=message):
        Signature.load(tmp_path / "signature.json")


def test_a_signature_loads_from_a_path_given_as_text():
    assert Signature.load(str(STORED)) == Signature.load(STORED)


def test_signatures_still_compare_once_they_have_scored():
    first, second = Signature.load(STORED), Signature.load(STORED)
    for signature in (first, second):
        signature.score(list("ABCDE"), np.array([[1.0, 9, 5, 5, 3]]))
    assert first == second


def test_a_copy_with_new_weights_scores_with_them(trained, expression):
    before = fedsurv.score(trained.signature, expression)["score"]
    copy = trained.signature.model_copy(update={"weights": tuple(2 * w for w in trained.signature.weights)})
    np.testing.assert_allclose(fedsurv.score(copy, expression)["score"], 2 * before)


def test_a_stored_signature_keeps_the_fingerprint_that_sites_approved():
    assert Signature.load(STORED).fingerprint == "d45c-fe92-174f-7b9f-de3c-a6f8-819d-86a2"


def test_a_patients_risk_loads_neither_scipy_nor_a_compiler(tmp_path):
    """Together they would take a third of the command's time."""
    folder = STORED.parents[2] / "format-2" / "laboratory"
    files = [folder / "model.json", folder / "expression.csv", "--reference", folder / "reference.json"]
    options = ["--clinical", folder / "clinical.csv", "--out", tmp_path / "scores.csv"]
    command = [sys.executable, "-X", "importtime", "-m", "fedsurv", "score", *files, *options]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "pandas" in loaded and not loaded & {"scipy", "numba"}
