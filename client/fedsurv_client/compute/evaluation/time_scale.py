"""A cohort's times in the study's unit, with a horizon and a grid that give away no patient's own time."""

from dataclasses import dataclass
from math import floor, log10, nan

import numpy as np

from fedsurv_client.data.cohort import DAYS_IN, Cohort
from fedsurv_common.arrays import Floats
from fedsurv_common.plan import Plan, TimeUnit

_SHARE_BEYOND_HORIZON = 0.2
_LEAST_HORIZON_STEPS = 4
_LEAST_GRID_STEPS = 10
_FIRST_SHARED_STEP: dict[TimeUnit, float] = {"days": 5, "weeks": 2, "months": 3, "years": 0.25}
_LONGEST_FOLLOW_UP_DAYS = 100 * 365.25


def in_study_unit(cohort: Cohort, plan: Plan) -> tuple[Floats, TimeUnit | None]:
    """The times and their unit: the plan's, or else years. With no stated unit, they stay as written."""
    if cohort.time_unit is None:
        return cohort.time, None
    unit = plan.time_unit or "years"
    # Rounded, or 60 months might fall a hair short of a horizon of 5 years.
    return np.round(cohort.time * (DAYS_IN[cohort.time_unit] / DAYS_IN[unit]), 10), unit


@dataclass(frozen=True)
class FollowUp:
    time: Floats
    unit: TimeUnit | None  # None if the cohort does not say: then times stay as they are written.
    horizon: float  # NaN if the plan's cannot be put in the cohort's unit.
    grid: Floats  # Round times from 0: those that all cohorts share, or with no unit, the cohort's own.

    @classmethod
    def of(cls, cohort: Cohort, plan: Plan, smallest_count: int) -> "FollowUp":
        time, unit = in_study_unit(cohort, plan)
        longest_first = np.sort(time)[::-1]
        if plan.horizon is None:
            outlasting = max(smallest_count, round(_SHARE_BEYOND_HORIZON * len(time)))
            horizon = float(_round_times(longest_first[outlasting - 1], _LEAST_HORIZON_STEPS)[-1])
        else:
            horizon = nan if unit is None else plan.horizon
        grid = (
            shared_grid(unit) if unit else _round_times(longest_first[smallest_count - 1], _LEAST_GRID_STEPS)
        )
        return cls(time, unit, horizon, grid)


def shared_grid(unit: TimeUnit) -> Floats:
    """Round times from 0, the same in every cohort. The step doubles after 20 steps, and then every 10."""
    first = _FIRST_SHARED_STEP[unit]
    steps = first * np.concatenate([np.ones(20), np.repeat(2.0 ** np.arange(1, 10), 10)])
    grid: Floats = np.concatenate([[0], np.cumsum(steps)])
    return grid[grid * DAYS_IN[unit] <= _LONGEST_FOLLOW_UP_DAYS]


def _round_times(end: float, least_steps: int) -> Floats:
    """From 0 up to `end`, in steps of 1, 2 or 5 times a power of ten."""
    if end <= 0:
        return np.zeros(1)
    decade = floor(log10(end / least_steps))
    step = max(digit * 10.0**decade for digit in (0.5, 1, 2, 5) if digit * 10.0**decade <= end / least_steps)
    return np.round(step * np.arange(floor(end / step) + 1), 1 - decade)
