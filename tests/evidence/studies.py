"""Results of small simulated studies, and their reports as text."""

import html
import re
from unittest import mock

import numpy as np
import pandas as pd

from fedsurv_common.plan import Plan
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.exchange.traffic import Release, Traffic
from fedsurv_server.results.drawing import Drawing
from fedsurv_server.results.evidence import tables
from fedsurv_server.results.records import (
    CohortSummary,
    Convergence,
    PenaltyPoint,
    Results,
    SizePoint,
    Training,
)
from fedsurv_server.results.report import page
from tests.evidence.cohorts import UNIVERSE, evaluate, ranked_cohort, request

COMPARATORS = (
    pb.Scorer(method="riester", form="STANDARDISED", positions=[0, 1], weights=[1, 0.1]),
    pb.Scorer(method="noise", form="VALUES", names=["G33", "G34", "absent"], weights=[1, 1, 1]),
)


def render(results):
    return page.render(results, tables(results))


def undrawn(results):
    """The report's files with empty pictures, which takes a fraction of the time."""
    with mock.patch.object(page, "draw", return_value=Drawing("", b"", "")):
        return render(results)


def words(results):
    text = re.sub(
        "<style>.*?</style>|<nav.*?</nav>|<[^>]*>", " ", undrawn(results)["report.html"], flags=re.DOTALL
    )
    return " ".join(html.unescape(text).split())


def training(names=UNIVERSE):
    z = np.linspace(6, -3, len(names))
    genes = pd.DataFrame({"gene": names, "meta_z": z, "p": np.exp(-(z**2) / 2), "q": np.exp(-(z**2) / 3)})
    return Training(
        genes=genes.assign(selected=z > -2, weight=np.where(z > -2, z / 10, 0)),
        significant_genes=9,
        penalty=0.1,
        convergence=Convergence(True, (1, 0.3, 0.02, 0.001)),
        penalty_curve=(PenaltyPoint(0.01, 0.9), PenaltyPoint(1, 0.95), PenaltyPoint(0.1, 0.85)),
        size_curve=(SizePoint(5, 0.6), SizePoint(20, 0.65)),
    )


def study(names=("A", "B", "C", "D"), mode="local", plan=None, genes=UNIVERSE, **cohort):
    plan = plan or Plan(covariates=("age", "grade", "stage"))
    asked = request(*COMPARATORS, random_signatures=True)
    evaluations = {
        name: evaluate(
            ranked_cohort(seed, 60 + 50 * seed, **cohort), asked, plan, 1 if mode == "local" else 5, seed
        )
        for seed, name in enumerate(names)
    }
    left_out = {"no survival time": 7, "duplicate": None}
    cohorts = tuple(
        CohortSummary(
            name, e.patients, e.events, e.events_at_least, 40, "log-intensities", "months", left_out, 3
        )
        for name, e in evaluations.items()
    )
    traffic = Traffic(31, 12.5, 4_200_000, (Release("Gradients and losses", 120, True, True, 2_000_000),))
    fitted = training(genes)
    weights = dict(fitted.genes[fitted.genes.selected][["gene", "weight"]].to_numpy())
    return Results(plan, mode, cohorts, len(genes), weights, traffic, fitted, evaluations)
