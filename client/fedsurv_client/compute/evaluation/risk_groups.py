"""Groups of equal size by score, and their life tables."""

import numpy as np

from fedsurv_client.compute.evaluation.time_scale import FollowUp
from fedsurv_common.arrays import Flags, Floats, Integers
from fedsurv_common.statistics.life_table import LifeTable
from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_common.wire.codec import encode_life_table


def risk_groups(
    score: Floats, follow_up: FollowUp, event: Flags, count: int
) -> tuple[list[pb.RiskGroup], tuple[LifeTable, ...]]:
    """The groups with their exact life tables, lowest risk first, and the same tables at round times.

    There are no groups if one would be empty.
    """
    groups = _split(score, count)
    if not np.bincount(groups, minlength=count).all():
        return [], ()
    members = [(follow_up.time[groups == group], event[groups == group]) for group in range(count)]
    exact = [
        pb.RiskGroup(patients=len(time), life_table=encode_life_table(LifeTable.exact(time, failed)))
        for time, failed in members
    ]
    return exact, tuple(LifeTable.on_grid(time, failed, follow_up.grid) for time, failed in members)


def _split(score: Floats, count: int) -> Integers:
    """Each patient's group, from 0. It follows her mid-rank, so that equal scores stay together."""
    ordered = np.sort(score)
    below = np.searchsorted(ordered, score, side="left")
    up_to = np.searchsorted(ordered, score, side="right")
    return (below + up_to) * count // (2 * len(score))
