"""Life tables, and the Kaplan-Meier curve of several cohorts' tables together."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from fedsurv_common.arrays import Flags, Floats, Integers

_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class LifeTable:
    """Arrays run over ascending times. Nobody is at risk after the last."""

    times: Floats
    at_risk: Integers  # Just before each time.
    events: Integers  # Since the time before, up to and including this one.
    # The numbers at risk and the events so far were each rounded, without bias, to multiples of this.
    rounded_to: int = 1

    @classmethod
    def exact(cls, time: Floats, event: Flags) -> Self:
        """With a row for each distinct time of the patients."""
        times, which, leaving = np.unique(time, return_inverse=True, return_counts=True)
        return cls(times, np.cumsum(leaving[::-1])[::-1], np.bincount(which[event], minlength=len(times)))

    @classmethod
    def on_grid(cls, time: Floats, event: Flags, grid: Floats) -> Self:
        """With a row for each time of the grid, which starts at 0. Longer follow-up is censored at its end.

        An event moves up to the next time of the grid, and a censoring to the nearest. So a patient who is
        censored between two times is at risk for that interval half the time, as in the actuarial method.
        Times that lie on the grid give the exact Kaplan-Meier curve.
        """
        failed = event & (time <= grid[-1])
        nearest = np.searchsorted((grid[:-1] + grid[1:]) / 2, time)
        rows = np.where(failed, np.maximum(np.searchsorted(grid, time), 1), nearest)
        leaving = np.bincount(rows)
        events = np.bincount(rows[failed], minlength=len(leaving))
        return cls(grid[: len(leaving)], np.cumsum(leaving[::-1])[::-1], events)

    def at_risk_at(self, times: Floats) -> Integers:
        return np.append(self.at_risk, 0)[np.searchsorted(self.times, times)]


@dataclass(frozen=True)
class SurvivalCurve:
    """Arrays run over ascending times. `low` and `high` are the pointwise 95% interval."""

    times: Floats
    at_risk: Integers  # Just before each time.
    events: Integers  # Since the time before.
    survival: Floats
    low: Floats
    high: Floats

    def read_at(self, times: Floats) -> "SurvivalCurve":
        """At those of these ascending times that the curve reaches."""
        times = times[times <= self.times.max(initial=-1)]
        passed = np.searchsorted(self.times, times, side="right")
        survival, low, high = (np.append(1, each)[passed] for each in (self.survival, self.low, self.high))
        at_risk = self.at_risk[np.searchsorted(self.times, times)]
        events = np.diff(np.append(0, self.events.cumsum())[passed], prepend=0)
        return SurvivalCurve(times, at_risk, events, survival, low, high)


def pooled_curve(tables: Sequence[LifeTable], least_at_risk: int = 1) -> SurvivalCurve:
    """The Kaplan-Meier curve of all the tables' patients, for as long as `least_at_risk` are at risk.

    The tables must be exact, or share one grid. The interval is Greenwood's on the scale of log(−log S), as
    `survfit(conf.type = "log-log")` has it in R. Rounding to multiples of m gives a table's events so far an
    error of variance at most ⌊m² / 4⌋. With V the sum of these over the tables that still have patients, each
    arm of the interval is lengthened in quadrature by 1.96 S √V / the number at risk.
    """
    times = np.unique(np.concatenate([table.times for table in tables]))
    at_risk = np.zeros(len(times), dtype=np.int64)
    events = np.zeros(len(times), dtype=np.int64)
    rounding_variance = np.zeros(len(times))
    for table in tables:
        own_at_risk = table.at_risk_at(times)
        at_risk += own_at_risk
        events[np.searchsorted(times, table.times)] += table.events
        rounding_variance += (own_at_risk > 0) * (table.rounded_to**2 // 4)
    shown = slice(int(np.sum(at_risk >= least_at_risk)))
    at_risk = at_risk[shown]
    events = np.minimum(events[shown], at_risk)  # Rounded apart, they may cross.

    survival = np.cumprod(1 - events / at_risk)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        greenwood = np.cumsum(events / at_risk / (at_risk - events))
        power = np.exp(_Z * np.sqrt(greenwood) / -np.log(survival))
        arms = np.nan_to_num(survival ** np.array([power, 1 / power]) - survival)
    below, above = np.hypot(arms, _Z * survival * np.sqrt(rounding_variance[shown]) / at_risk)
    low, high = np.clip([survival - below, survival + above], 0, 1)
    return SurvivalCurve(times[shown], at_risk, events, survival, low, high)
