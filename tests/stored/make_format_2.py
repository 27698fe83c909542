"""Wrote format-2/laboratory at commit c759259: a panel's signature, its model, a reference and their scores.

python -m tests.stored.make_format_2
"""

from pathlib import Path

import numpy as np

import fedsurv

FOLDER = Path(__file__).parent / "format-2" / "laboratory"


def main():
    cohorts = fedsurv.simulate(4, 80, 300, missing_genes=0, seed=1).cohorts
    expression, clinical = cohorts.pop("hospital-4")
    plan = {"panel": 20, "covariates": ["age"], "horizon": 2.0, "time_unit": "years"}
    model = fedsurv.validate(cohorts, plan=plan).model
    assay = expression.loc[list(model.signature.universe)].round(3)
    reference = fedsurv.calibrate(model, (assay.iloc[:, :60], clinical[:60]))

    patients = assay.iloc[:, 60:72].copy()
    patients.iloc[:, 0] = np.random.default_rng(0).permutation(patients.iloc[:, 0])
    patients.iloc[:, 1] = 40 - patients.iloc[:, 1]
    patients.iloc[::4, 2] = patients.iloc[::4, 2].to_numpy()[::-1]

    FOLDER.mkdir()
    (FOLDER / "signature.json").write_text(model.signature.model_dump_json(indent=1) + "\n")
    (FOLDER / "model.json").write_text(model.to_json())
    (FOLDER / "reference.json").write_text(reference.to_json())
    patients.to_csv(FOLDER / "expression.csv")
    clinical[60:72][["age"]].to_csv(FOLDER / "clinical.csv")
    scores = fedsurv.score(
        model, FOLDER / "expression.csv", reference=reference, clinical=FOLDER / "clinical.csv"
    )
    scores.to_csv(FOLDER / "scores.csv", index=False)


if __name__ == "__main__":
    main()
