"""Kaplan-Meier estimates of survival, and of staying under observation."""

import numpy as np

from fedsurv_common.arrays import Flags, Floats, Integers


def survival(time: Floats, event: Flags, at: Floats) -> Floats:
    """The chance of no event up to and including each time in `at`."""
    times, at_risk, events, _ = _life_table(time, event)
    return _product_limit(times, events / at_risk, at)


def still_observed(time: Floats, event: Flags, at: Floats) -> Floats:
    """The chance of no censoring up to and including each time. At one time, events come first."""
    times, at_risk, events, censored = _life_table(time, event)
    return _product_limit(times, censored / np.maximum(at_risk - events, 1), at)


def _life_table(time: Floats, event: Flags) -> tuple[Floats, Integers, Integers, Integers]:
    times, which, leaving = np.unique(time, return_inverse=True, return_counts=True)
    events = np.bincount(which[event], minlength=len(times))
    return times, np.cumsum(leaving[::-1])[::-1], events, leaving - events


def _product_limit(times: Floats, hazards: Floats, at: Floats) -> Floats:
    return np.concatenate([[1.0], np.cumprod(1 - hazards)])[np.searchsorted(times, at, side="right")]
