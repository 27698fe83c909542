"""Groups of equal size by score, and their Kaplan-Meier curves under the small-count rule."""

from dataclasses import dataclass

import numpy as np

from fedsurv_client.compute.evaluation.time_scale import FollowUp
from fedsurv_client.privacy.small_counts import Disclosure
from fedsurv_common.arrays import Flags, Floats, Integers
from fedsurv_common.statistics.kaplan_meier import survival
from fedsurv_common.wire import fedsurv_pb2 as pb


@dataclass(frozen=True)
class _Points:
    """The grid times at which one curve may be read."""

    places: list[int]
    events: int  # Up to the last of them.


def risk_groups(
    score: Floats, follow_up: FollowUp, event: Flags, count: int, disclosure: Disclosure
) -> list[pb.RiskGroup]:
    """Lowest risk first. None if one would be empty or too small."""
    groups = _split(score, count)
    if np.bincount(groups, minlength=count).min() < disclosure.smallest_count:
        return []
    grid = follow_up.grid
    members = [(follow_up.time[groups == group], event[groups == group]) for group in range(count)]
    at_risk = [len(time) - np.searchsorted(np.sort(time), grid, side="right") for time, _ in members]
    events_by = [np.searchsorted(np.sort(time[failed]), grid, side="right") for time, failed in members]
    if disclosure.applies:
        events_by = [e[r >= disclosure.smallest_count] for e, r in zip(events_by, at_risk, strict=True)]
    else:
        events_by = [e[grid <= time.max()] for e, (time, _) in zip(events_by, members, strict=True)]

    points = [_readable_points(events, disclosure) for events in events_by]
    # The cohort's events less those on the curves are a count, too.
    while disclosure.is_small(int(event.sum()) - sum(each.events for each in points)):
        fullest = max(range(count), key=lambda group: points[group].events)
        events_by[fullest] = events_by[fullest][:-1]
        points[fullest] = _readable_points(events_by[fullest], disclosure)

    return [
        pb.RiskGroup(
            patients=len(time),
            times=grid[each.places].tolist(),
            survival=disclosure.survival(survival(time, failed, grid[each.places])).tolist(),
            # With the steps, these would give the few patients censored between two points.
            at_risk=[] if disclosure.applies else remaining[each.places].tolist(),
        )
        for (time, failed), each, remaining in zip(members, points, at_risk, strict=True)
    ]


def _split(score: Floats, count: int) -> Integers:
    """By each patient's mid-rank, so that equal scores stay together."""
    ordered = np.sort(score)
    doubled_rank = np.searchsorted(ordered, score, side="left") + np.searchsorted(
        ordered, score, side="right"
    )
    return doubled_rank * count // (2 * len(score))


def _readable_points(events_by: Integers, disclosure: Disclosure) -> _Points:
    """`events_by` holds the events up to each grid time. A small last step joins the one before it."""
    if not disclosure.applies:
        return _Points(list(range(len(events_by))), int(events_by.max(initial=0)))
    if not len(events_by) or disclosure.is_small(events_by[-1]):
        return _Points([], 0)
    places, covered = [], 0
    for place, events in enumerate(events_by[:-1]):
        if events - covered >= disclosure.smallest_count and not disclosure.is_small(events_by[-1] - events):
            places.append(place)
            covered = events
    return _Points([*places, len(events_by) - 1], int(events_by[-1]))
