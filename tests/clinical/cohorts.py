"""The patients that R simulated, as cohorts whose gene score orders them by their `place`."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.sites import temporary_sites
from fedsurv import Plan, Signature, StudyResult
from fedsurv_common.study import StudyDraft
from fedsurv_server.study.progress import Progress
from fedsurv_server.study.run import run_study

FROM_R = Path(__file__).parent / "from_r"
EXACT_POLICY = "gradient_noise = 0\nsmallest_count = 1\n"
PLAN = {"covariates": ("age", "type"), "horizon": 36, "time_unit": "months", "comparators": ()}
_LADDER = [f"STEP{number:03}" for number in range(150)]
SIGNATURE = Signature(genes=("MARKER",), weights=(1.0,), penalty=1.0, universe=("MARKER", *_LADDER))


@cache
def answers():
    return json.loads((FROM_R / "answers.json").read_text())


def patients():
    return pd.read_csv(FROM_R / "patients.csv")


def as_frames(rows):
    """The other genes take the values 1 to 150 in each patient, so the marker's rank is her place."""
    samples = pd.Index([f"P{number:04}" for number in rows.index], name="sample")
    ladders = [np.random.default_rng(number).permutation(len(_LADDER)) + 1.0 for number in rows.index]
    values = np.column_stack([rows["place"] + 0.5, ladders]).T / 10
    expression = pd.DataFrame(values, pd.Index(SIGNATURE.universe, name="gene"), samples)
    outcomes = {
        "os_months": rows["months"],
        "os_event": (rows["cause"] > 0).astype(int),
        "dss_months": rows["months"],
        "dss_event": (rows["cause"] == 1).astype(int),
    }
    variables = rows.drop(columns=["cohort", "place", "months", "cause"]).dropna(axis=1, how="all")
    return expression, pd.DataFrame(outcomes).join(variables).set_axis(samples)


def cohorts(rows=None):
    return {name: as_frames(own) for name, own in (patients() if rows is None else rows).groupby("cohort")}


def study_at(sites, **plan):
    """A study of the signature at these sites."""
    consortium = sites.consortium(StudyDraft.of("test", Plan(**PLAN | plan), SIGNATURE))
    return StudyResult(consortium.study, *run_study(consortium, "federation", Progress(), SIGNATURE))


def across_sites(frames, policy="", secrets=0, **plan):
    with temporary_sites(frames, policy, secrets) as sites:
        return study_at(sites, **plan)
