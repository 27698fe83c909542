"""Times whole processes, ours and R's."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from fedsurv_common.statistics.ranks import doubled_ranks

PAPER_SIZE = {"sites": 9, "patients": 167, "genes": 12_000, "seed": 2028}
# A child starts with its parent's peak memory, so the parent must be small.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, capture_output=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    gigabytes: float


def command(*arguments, **environment):
    """The whole process, as a user starts it."""
    return process(sys.executable, "-m", "fedsurv", *arguments, **environment)


def process(*arguments, **environment):
    line = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, arguments)]
    seconds, cpu_seconds, kilobytes = subprocess.check_output(line, env=os.environ | environment).split()
    return Cost(float(seconds), float(cpu_seconds), int(kilobytes) / 1e6)


def r_seconds(work, folder, time, event, cohort, genes):
    if not shutil.which("Rscript"):
        return np.nan
    pd.DataFrame(np.column_stack([time, event, cohort, genes])).to_csv(folder / "peer.csv", index=False)
    script = Path(__file__).with_name("peers.R")
    return float(subprocess.check_output(["Rscript", script, work, folder / "peer.csv"]))


def glmnet_seconds(folder, cohorts, genes):
    """Ridge Cox by cv.glmnet on the cohorts' ranks of these genes, with each cohort as a fold."""
    common = sorted(set.intersection(*(set(cohort.expression.genes) for cohort in cohorts)))
    chosen = pd.Index(common).get_indexer(genes)
    ranks = []
    for cohort in cohorts:
        columns = pd.Index(cohort.expression.genes).get_indexer(common)
        ranks.append(doubled_ranks(cohort.expression.values, columns)[chosen] / (2 * len(common)))
    time = np.concatenate([cohort.time for cohort in cohorts]) + 0.01  # It refuses a time of zero.
    event = np.concatenate([cohort.event for cohort in cohorts])
    folds = np.repeat(np.arange(1, len(cohorts) + 1), [len(cohort.time) for cohort in cohorts])
    return r_seconds("glmnet", folder, time, event, folds, np.hstack(ranks).T)


def process_cost(pid):
    """The CPU seconds and the peak gigabytes of a running process, from Linux."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    seconds = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    kilobytes = Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]
    return seconds, int(kilobytes) / 1e6
