"""The two statistics that compare patients. Each patient's score depends on her and the question alone."""

import numpy as np

from fedsurv_client.compute.private.patients import Patients
from fedsurv_common.arrays import Floats, Integers
from fedsurv_common.differential.accounting import UNIT
from fedsurv_common.differential.scales import PAIRS_SCALE, PERIODS, risk_groups_scale


def pairs_per_patient(scores: Floats, patients: Patients) -> Integers:
    """Harrell's concordant and discordant pairs over the number of patients. A tied pair is half of each.

    With one more than n patients, the two change by (a, b) / (n + 1) − (C, D) / (n (n + 1)), for her pairs
    (a, b) and the others' (C, D). The first term is at most 1 long, and the second at most ½. Neither has a
    negative number, so their difference is at most √1.25 long.
    """
    time = patients.cohort.time
    event = patients.cohort.event
    counts_as_later = ~event & patients.plan.censored_ties
    halves = [0, 0]
    for earlier in np.flatnonzero(event):
        later = scores[(time > time[earlier]) | ((time == time[earlier]) & counts_as_later)]
        lead = int(np.count_nonzero(later < scores[earlier]) - np.count_nonzero(later > scores[earlier]))
        halves[0] += len(later) + lead
        halves[1] += len(later) - lead
    return np.array([count * int(PAIRS_SCALE * UNIT) // (2 * max(len(time), 1)) for count in halves])


def risk_group_table(scores: Floats, patients: Patients) -> Integers:
    """A life table for each of m equal groups by score, the lowest first.

    A new patient adds 1 to a cell, and pushes at most one other patient over each boundary, away from her
    own group. That group loses at most two, and each other gains at most one and loses at most one; an outer
    group loses none. So the squares of the changes add up to at most 2m + 1, and to 3 if m is 2.
    """
    groups = patients.plan.risk_groups
    in_order = patients.cells[np.lexsort((patients.cells, patients.lots, scores))]
    boundaries = np.arange(1, groups) * len(in_order) // groups
    tables = [np.bincount(cells, minlength=2 * PERIODS) for cells in np.split(in_order, boundaries)]
    return np.concatenate(tables) * int(risk_groups_scale(groups) * UNIT)
