"""Groups of equal size by score, and their Kaplan-Meier curves."""

import numpy as np

from fedsurv_client.compute.evaluation.time_scale import FollowUp
from fedsurv_common.arrays import Flags, Floats, Integers
from fedsurv_common.statistics.kaplan_meier import survival
from fedsurv_common.wire import fedsurv_pb2 as pb


def risk_groups(
    score: Floats, follow_up: FollowUp, event: Flags, count: int
) -> tuple[list[pb.RiskGroup], tuple[Integers, ...]]:
    """Lowest risk first, and each group's events up to each time of its curve. None if one would be empty."""
    groups = _split(score, count)
    if not np.bincount(groups, minlength=count).all():
        return [], ()
    curves, events_by = [], []
    for group in range(count):
        time, failed = follow_up.time[groups == group], event[groups == group]
        grid = follow_up.grid[follow_up.grid <= time.max()]
        curve = pb.RiskGroup(
            patients=len(time),
            times=grid.tolist(),
            survival=survival(time, failed, grid).tolist(),
            at_risk=(len(time) - np.searchsorted(np.sort(time), grid, side="right")).tolist(),
        )
        curves.append(curve)
        events_by.append(np.searchsorted(np.sort(time[failed]), grid, side="right"))
    return curves, tuple(events_by)


def _split(score: Floats, count: int) -> Integers:
    """By each patient's mid-rank, so that equal scores stay together."""
    ordered = np.sort(score)
    doubled_rank = np.searchsorted(ordered, score, side="left") + np.searchsorted(
        ordered, score, side="right"
    )
    return doubled_rank * count // (2 * len(score))
