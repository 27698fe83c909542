"""The clinical and combined models, with their calibration, against R's survival and riskRegression.

    python -m benchmarks.risk_speed

Both fit each model to all cohorts and to all but each, and test it on that one: its c-index, slope, AUC, ten
calibration groups, and Brier scores with the others' baseline and its own. Both start from data in memory. We
also make Table 1, decision curves and the tables. R's Brier scores must equal ours.
"""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import fedsurv
from benchmarks.timing import print_table
from fedsurv.inputs import load_cohort
from fedsurv.local import local_consortium
from fedsurv_client.compute.evaluation.scorers import score
from fedsurv_client.compute.ranked import RankedCohort
from fedsurv_client.data.cohort import Cohort
from fedsurv_common.risk.coding import normal_scores
from fedsurv_common.study import Study
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.results.clinical.calibration_tables import (
    calibration_table,
    decision_curves_table,
    groups_table,
)
from fedsurv_server.study.clinical import clinical_findings

COVARIATES = ("age", "sex", "stage")
HORIZON = 60  # Months.
SCORE = pb.Scorer(method="fedsurv", positions=range(20), weights=np.linspace(-1, 1, 20))


def ours(study: Study, cohorts: list[Cohort], universe: pb.Universe) -> tuple[float, np.ndarray]:
    """The CPU seconds, and the combined model's Brier scores."""
    with local_consortium(study, cohorts, lambda message: None) as consortium:
        consortium.ask([pb.Question(cohorts=study.cohorts, universe=universe)])
        start = time.process_time()
        findings, _ = clinical_findings(consortium, dict.fromkeys(study.cohorts, SCORE), None)
        table = calibration_table(findings.assessments, study.cohorts)
        groups_table(findings.assessments)
        decision_curves_table(findings.assessments)
        seconds = time.process_time() - start
    return seconds, table.query("method == 'combined' and baseline == 'updated'")["brier"].to_numpy()[:-1]


def in_r(cohorts: list[Cohort], universe: pb.Universe) -> tuple[float, np.ndarray]:
    def rows(cohort: Cohort) -> pd.DataFrame:
        scores = score(RankedCohort.of(cohort, universe, np.zeros(len(cohort.time), dtype=int), None), SCORE)[
            0
        ]
        variables = pd.get_dummies(cohort.covariates[list(COVARIATES)], drop_first=True, dtype=float)
        cause = cohort.event + 2 * (0 if cohort.competing is None else cohort.competing)
        return variables.fillna(variables.mean()).assign(
            cohort=cohort.name, time=cohort.time, cause=cause, genes=normal_scores(scores, np.sort(scores))
        )

    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        pd.concat(map(rows, cohorts)).to_csv(file.name, index=False)
        command = ["Rscript", Path(__file__).with_suffix(".R"), file.name, str(HORIZON)]
        seconds, *briers = map(float, subprocess.check_output(command).split())
    return seconds, np.array(briers)


def compare(endpoint: str, sites: int, patients: int) -> tuple:
    plan = fedsurv.Plan(endpoint=endpoint, covariates=COVARIATES, horizon=HORIZON, time_unit="months")
    frames = fedsurv.simulate(sites, patients, 100, clinical=True, missing_genes=0).cohorts
    cohorts = [load_cohort(name, frames[name], plan) for name in sorted(frames)]
    study = Study(task="test", plan=plan, cohorts=tuple(sorted(frames)))
    universe = pb.Universe(genes=cohorts[0].expression.genes)
    our_seconds, our_briers = min((ours(study, cohorts, universe) for _ in range(5)), key=lambda run: run[0])
    r_seconds, r_briers = in_r(cohorts, universe)
    difference = float(np.abs(our_briers - r_briers).max())
    return endpoint, f"{sites} × {patients:,}", our_seconds, r_seconds, r_seconds / our_seconds, difference


if __name__ == "__main__":
    print_table(
        (
            "Endpoint",
            "Patients",
            "fedsurv, CPU s",
            "R, CPU s",
            "Times faster",
            "Largest difference in a Brier score",
        ),
        (compare(endpoint, *size) for size in ((4, 500), (10, 200)) for endpoint in ("OS", "DSS")),
    )
