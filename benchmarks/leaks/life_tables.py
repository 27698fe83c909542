"""What a life table tells of a patient's risk group, to someone who knows her cohort and when she died.

The groups are drawn at random, so that nothing but the table can tell them apart. An AUC of 0.5 is a guess.
"""

import numpy as np

from benchmarks.leaks.inference import auc
from benchmarks.sites import real_cohorts
from benchmarks.timing import print_table
from fedsurv_client.compute.evaluation.time_scale import FollowUp
from fedsurv_client.data.reading import read_cohort
from fedsurv_client.privacy.life_tables import rounded_table
from fedsurv_common.plan import Plan
from fedsurv_common.statistics.life_table import LifeTable

_DRAWS = 40


def guesses(cohort, smallest_count, rng):
    """For each patient with an event: her group, and its interval's events in one group less the other's."""
    follow_up = FollowUp.of(cohort, Plan(), smallest_count)
    is_high = rng.permutation(len(cohort.time)) < len(cohort.time) / 2
    surplus = np.zeros(len(follow_up.grid))
    for sign, members in ((-1, ~is_high), (1, is_high)):
        exact = LifeTable.on_grid(follow_up.time[members], cohort.event[members], follow_up.grid)
        events = rounded_table(exact, smallest_count, rng.bytes(32)).events
        surplus[: len(events)] += sign * events
    rows = np.maximum(np.searchsorted(follow_up.grid, follow_up.time[cohort.event]), 1)
    return np.array([is_high[cohort.event], surplus[rows]])


def row(consortium):
    cohorts = [read_cohort(path) for path in real_cohorts(consortium).values()]
    rng = np.random.default_rng(0)
    cells = []
    for smallest_count in (1, 5, 10):
        is_high, surplus = np.hstack([guesses(cohort, smallest_count, rng) for cohort in cohorts * _DRAWS])
        cells.append(f"{auc(surplus, is_high == 1):.2f}")
    return consortium, *cells


def main():
    print_table(["AUC", "Exact counts", "Smallest count 5", "10"], map(row, ("glioma", "breast")))
