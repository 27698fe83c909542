"""Kaplan-Meier estimates of survival, and of staying under observation.

`time` and `event` run over patients. A patient censored at the time of an event is at risk of that event.
"""

from typing import Literal

import numpy as np

from fedsurv_common.arrays import Flags, Floats
from fedsurv_common.statistics.life_table import LifeTable


def survival(time: Floats, event: Flags, at: Floats) -> Floats:
    """S(t): the chance of no event up to and including each time in `at`."""
    table = LifeTable.exact(time, event)
    return _product_limit(table.times, _event_hazards(table), at, "right")


def survival_before(time: Floats, event: Flags, at: Floats) -> Floats:
    """S(t−): the chance of no event before each time in `at`."""
    table = LifeTable.exact(time, event)
    return _product_limit(table.times, _event_hazards(table), at, "left")


def still_observed(time: Floats, event: Flags, at: Floats) -> Floats:
    """G(t): the chance of no censoring up to and including each time in `at`."""
    table = LifeTable.exact(time, event)
    return _product_limit(table.times, _censoring_hazards(table), at, "right")


def still_observed_before(time: Floats, event: Flags, at: Floats) -> Floats:
    """G(t−): the chance of no censoring before each time in `at`, and so of seeing an event at that time."""
    table = LifeTable.exact(time, event)
    return _product_limit(table.times, _censoring_hazards(table), at, "left")


def _event_hazards(table: LifeTable) -> Floats:
    return table.events / table.at_risk


def _censoring_hazards(table: LifeTable) -> Floats:
    without_event = table.at_risk - table.events
    censored = without_event - np.append(table.at_risk[1:], 0)
    return np.asarray(censored / np.maximum(without_event, 1))


def _product_limit(times: Floats, hazards: Floats, at: Floats, side: Literal["left", "right"]) -> Floats:
    return np.concatenate([[1.0], np.cumprod(1 - hazards)])[np.searchsorted(times, at, side=side)]
