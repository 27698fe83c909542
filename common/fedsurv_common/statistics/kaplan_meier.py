"""Kaplan-Meier estimates of survival, and of staying under observation.

`time` and `event` run over patients. A patient censored at the time of an event is at risk of that event.
"""

from typing import Literal

import numpy as np

from fedsurv_common.arrays import Flags, Floats, Integers


def survival(time: Floats, event: Flags, at: Floats) -> Floats:
    """S(t): the chance of no event up to and including each time in `at`."""
    times, at_risk, events, _ = _life_table(time, event)
    return _product_limit(times, events / at_risk, at, "right")


def survival_before(time: Floats, event: Flags, at: Floats) -> Floats:
    """S(t−): the chance of no event before each time in `at`."""
    times, at_risk, events, _ = _life_table(time, event)
    return _product_limit(times, events / at_risk, at, "left")


def still_observed(time: Floats, event: Flags, at: Floats) -> Floats:
    """G(t): the chance of no censoring up to and including each time in `at`."""
    times, at_risk, events, censored = _life_table(time, event)
    return _product_limit(times, censored / np.maximum(at_risk - events, 1), at, "right")


def still_observed_before(time: Floats, event: Flags, at: Floats) -> Floats:
    """G(t−): the chance of no censoring before each time in `at`, and so of seeing an event at that time."""
    times, at_risk, events, censored = _life_table(time, event)
    return _product_limit(times, censored / np.maximum(at_risk - events, 1), at, "left")


def _life_table(time: Floats, event: Flags) -> tuple[Floats, Integers, Integers, Integers]:
    """The distinct times, and at each the patients at risk, the events and the censorings."""
    times, which, leaving = np.unique(time, return_inverse=True, return_counts=True)
    events = np.bincount(which[event], minlength=len(times))
    return times, np.cumsum(leaving[::-1])[::-1], events, leaving - events


def _product_limit(times: Floats, hazards: Floats, at: Floats, side: Literal["left", "right"]) -> Floats:
    return np.concatenate([[1.0], np.cumprod(1 - hazards)])[np.searchsorted(times, at, side=side)]
