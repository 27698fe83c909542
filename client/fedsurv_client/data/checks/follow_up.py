"""How long a cohort was followed."""

import numpy as np

from fedsurv_common.arrays import Flags, Floats


def median_follow_up(time: Floats, event: Flags) -> float | None:
    """By reverse Kaplan-Meier, in which a death hides how long follow-up would have lasted.

    None if the curve never falls to a half, as when nobody is censored.
    """
    times, position, leaving = np.unique(time, return_inverse=True, return_counts=True)
    at_risk = np.cumsum(leaving[::-1])[::-1]
    still_followed = np.cumprod(1 - np.bincount(position, weights=~event) / at_risk)
    reached = times[still_followed <= 0.5 + 1e-12]
    return float(reached[0]) if len(reached) else None
