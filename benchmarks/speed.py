"""Times every command and function, with the peers on the same data in the same run.

python -m benchmarks.speed [kernels|studies|masking|scaling|starting|features]...

R's survival and glmnet are timed if Rscript is on the PATH.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from lifelines.utils import concordance_index
from sksurv.metrics import concordance_index_censored

import fedsurv
from benchmarks.sites import across_sites
from benchmarks.timing import best_seconds, print_table
from fedsurv.inputs import load_cohort
from fedsurv.local import local_consortium
from fedsurv_common.masking import Masks
from fedsurv_common.parallel import CORES
from fedsurv_common.statistics.concordance import c_index, permutation_z
from fedsurv_common.statistics.outcomes import Outcomes
from fedsurv_common.statistics.ranks import doubled_ranks
from fedsurv_common.study import StudyDraft
from fedsurv_server.exchange.rounds import run
from fedsurv_server.study.training import Screened
from fedsurv_server.study.universe import meet

PAPER_SIZE = {"sites": 9, "patients": 167, "genes": 12_000, "seed": 2027}
_PEER_GENES = 300
# A child starts with its parent's peak memory, so the parent must be small.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float


def command(*arguments, **environment):
    """The whole process, as a user starts it."""
    line = [sys.executable, "-S", "-c", _LAUNCHER, sys.executable, "-m", "fedsurv", *map(str, arguments)]
    seconds, kilobytes = subprocess.check_output(line, env=os.environ | environment).split()
    return Cost(float(seconds), int(kilobytes) / 1e6)


def r_seconds(work, folder, time, event, cohort, genes):
    if not shutil.which("Rscript"):
        return np.nan
    pd.DataFrame(np.column_stack([time, event, cohort, genes])).to_csv(folder / "peer.csv", index=False)
    script = Path(__file__).with_name("peers.R")
    return float(subprocess.check_output(["Rscript", script, work, folder / "peer.csv"]))


def kernels(folder):
    ((expression, clinical),) = fedsurv.simulate(1, 450, 12_000, missing_genes=0, seed=2027).cohorts.values()
    ranks = doubled_ranks(expression.to_numpy().T)
    times, event = clinical["os_months"].to_numpy(), clinical["os_event"].to_numpy() == 1
    outcomes, some, scale = (
        Outcomes(times, event),
        ranks[:_PEER_GENES].astype(float),
        len(ranks) / _PEER_GENES,
    )
    ours = best_seconds(lambda: permutation_z(ranks, outcomes), 5)
    both = best_seconds(lambda: (permutation_z(ranks, outcomes), c_index(ranks, outcomes)), 5)
    peers = {
        "R survival": r_seconds("concordance", folder, times, event, 0 * times, some.T),
        "lifelines": best_seconds(lambda: [concordance_index(times, row, event) for row in some], 1),
        "scikit-survival": best_seconds(
            lambda: [concordance_index_censored(event, times, row) for row in some], 1
        ),
    }
    rows = [
        ["z (the screen), 12,000 genes × 450", ours, peer, round(s * scale, 1), f"{s * scale / ours:.0f}"]
        for peer, s in peers.items()
    ]
    fastest = min((peer for peer in peers if peers[peer] > 0), key=peers.get)
    rows.append(
        [
            "c-index and z, in two calls",
            both,
            fastest,
            round(peers[fastest] * scale, 1),
            f"{peers[fastest] * scale / both:.0f}",
        ]
    )

    plan = fedsurv.Plan(genes=500, penalty="search")
    cohorts = [
        load_cohort(name, frames, plan) for name, frames in fedsurv.simulate(**PAPER_SIZE).cohorts.items()
    ]
    study = StudyDraft("train", plan).on_cohorts(cohort.name for cohort in cohorts)
    with local_consortium(study, cohorts, lambda line: None) as consortium:
        screened = Screened.of(consortium, run(consortium, meet(study)))
        screen = screened.screen(study.training)
        ours = best_seconds(
            lambda: run(consortium, screened.fit(study.training, screen, plan, published=True))
        )
    columns = [pd.Index(c.expression.genes).get_indexer(screened.universe.genes) for c in cohorts]
    x = np.hstack(
        [
            doubled_ranks(c.expression.values, k)[screen.selected] / (2 * len(k))
            for c, k in zip(cohorts, columns, strict=True)
        ]
    )
    outcome = [np.concatenate([getattr(cohort, name) for cohort in cohorts]) for name in ("time", "event")]
    glmnet = r_seconds("glmnet", folder, outcome[0] + 0.01, outcome[1], np.arange(1, 10).repeat(167), x.T)
    rows.append(
        [
            "Penalty and fit, 9 cohorts, 1,503 × 500",
            ours,
            "R cv.glmnet",
            round(glmnet, 1),
            f"{glmnet / ours:.0f}",
        ]
    )
    print_table(["Work", "Seconds", "Peer", "Its seconds", "Times faster"], rows)


def studies(folder):
    cohorts = fedsurv.simulate(**PAPER_SIZE).write(folder)
    command(
        "validate", *fedsurv.simulate(3, 60, 200).write(folder / "warm"), "--out", folder / "warm" / "out"
    )

    def rows():
        yield ["`check`, nine cohorts", command("check", *cohorts).seconds, "", ""]
        for task in ("train", "validate"):
            for mode in ([], ["--rehearse"]):
                cost = command(task, *cohorts, *mode, "--out", folder / "out", "--overwrite")
                run = json.loads((folder / "out" / "run.json").read_text())
                yield [
                    f"`{' '.join([task, *mode])}`",
                    cost.seconds,
                    run["rounds"],
                    f"{run['bytes'] / 9e6:.0f}" if mode else "",
                ]
        yield [
            "`score`, 167 patients",
            command("score", folder / "out", cohorts[0], "--out", folder / "s.csv").seconds,
            "",
            "",
        ]

    print_table(
        ["Nine cohorts, 1,503 × 12,000, whole process", "Seconds", "Rounds", "MB per site, both ways"], rows()
    )


def masking(folder):
    """The sites' own time in masks, against the rounds of the same study over Flower."""
    cohorts = {path.name: path for path in fedsurv.simulate(**PAPER_SIZE).write(folder)}
    spent, apply = [], Masks.apply

    def timed(*arguments):
        start = time.thread_time()
        apply(*arguments)
        spent.append(time.thread_time() - start)

    rows = []
    for task in ("train", "validate"):
        spent.clear()
        with mock.patch.object(Masks, "apply", timed):
            across_sites(task, cohorts)
        marks = []
        progress = fedsurv.Progress(step=lambda line, marks=marks: marks.append((time.perf_counter(), line)))
        getattr(fedsurv, task)(cohorts, rehearse=True, progress=progress)
        fitting = [end - start for (start, line), (end, _) in pairwise(marks) if line.endswith("fitting")]
        masks = sum(spent) / CORES
        rows.append([task, sum(fitting), masks, f"{masks / (sum(fitting) - masks):.1%}"])
    print_table(
        ["Nine sites over Flower", "Seconds in fitting rounds", "In masks, all rounds", "Masks add"], rows
    )


def scaling(folder):
    base, rows, first = {"sites": 4, "patients": 200, "genes": 5000}, [], None
    for grown in (None, *base):
        size = {key: value * (10 if key == grown else 1) for key, value in base.items()}
        cohorts = fedsurv.simulate(**size, missing_genes=0, seed=2027).write(folder / str(grown))
        for _ in range(1 if grown else 2):
            cost = command("train", *cohorts, "--out", folder / "out", "--overwrite")
        first = first or cost
        name = f"Ten times the {grown}" if grown else "4 sites × 200 patients × 5,000 genes"
        rows.append(
            [
                name,
                cost.seconds,
                cost.gigabytes,
                cost.seconds / first.seconds,
                cost.gigabytes / first.gigabytes,
            ]
        )
    print_table(["`train`, whole process", "Seconds", "GB", "Times the time", "Times the memory"], rows)


def starting(folder):
    simulation = fedsurv.simulate(3, 100, 12_000, missing_genes=0, seed=2027)
    cohorts = simulation.write(folder)
    simulation.cohorts["hospital-1"][0].iloc[:, :1].to_csv(folder / "patient.tsv", sep="\t")
    rows = []
    for task in ("validate", "train"):
        arguments = task, *cohorts, "--out", folder / "out", "--overwrite"
        cold, warm = (command(*arguments, NUMBA_CACHE_DIR=str(folder / task)).seconds for _ in range(2))
        rows.append([f"The first `{task}` after installing, beyond a later one", cold - warm])
    score = "score", folder / "out", folder / "patient.tsv", "--out", folder / "s.csv", "--overwrite"
    rows.append(["`score`, one patient", min(command(*score).seconds for _ in range(5))])
    rows.append(["`--help`", min(command("--help").seconds for _ in range(5))])
    print_table(["Whole process", "Seconds"], rows)


def features(folder):
    for benchmark, *options in (["reading", "--large"], ["cox"], ["agreement"], ["rounds"]):
        subprocess.run([sys.executable, "-m", f"benchmarks.{benchmark}", *options], check=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (kernels, studies, masking, scaling, starting, features)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))
