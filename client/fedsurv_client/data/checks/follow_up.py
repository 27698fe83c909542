"""How long a cohort was followed."""

import numpy as np

from fedsurv_common.arrays import Flags, Floats
from fedsurv_common.statistics.kaplan_meier import survival


def median_follow_up(time: Floats, event: Flags) -> float | None:
    """By reverse Kaplan-Meier, in which a death hides how long follow-up would have lasted.

    None if the curve never falls to a half, as when nobody is censored.
    """
    times = np.unique(time)
    still_followed = survival(time, ~event, times)
    reached = times[still_followed <= 0.5 + 1e-12]
    return float(reached[0]) if len(reached) else None
