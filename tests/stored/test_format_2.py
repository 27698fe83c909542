"""Signatures of format 2, with their models and references, keep opening and scoring."""

from pathlib import Path

import pandas as pd
import pytest

import fedsurv

FOLDER = Path(__file__).parent / "format-2"
LABORATORY = FOLDER / "laboratory"


def test_a_signature_keeps_its_landmarks_and_its_bytes():
    landmarks = fedsurv.Signature.load(FOLDER / "signature.json").landmarks
    assert landmarks.usual_ranks == {"A": 5 / 6, "B": 5 / 6, "C": 1 / 6, "D": 1 / 6}
    stored = LABORATORY / "signature.json"
    assert fedsurv.Signature.load(stored).model_dump_json(indent=1) + "\n" == stored.read_text()


@pytest.mark.filterwarnings("ignore::fedsurv.FedsurvWarning")
def test_a_model_and_its_reference_give_the_same_risks_and_withhold_the_same_samples():
    scores = fedsurv.score(
        LABORATORY / "model.json",
        LABORATORY / "expression.csv",
        reference=LABORATORY / "reference.json",
        clinical=LABORATORY / "clinical.csv",
    )
    stored = pd.read_csv(LABORATORY / "scores.csv")
    assert scores["withheld"].tolist() == stored["withheld"].fillna("").tolist()
    numbers = ["score", "percentile", "risk_group", "risk", "risk_low", "risk_high"]
    pd.testing.assert_frame_equal(scores[numbers].astype(float), stored[numbers], rtol=1e-12)
