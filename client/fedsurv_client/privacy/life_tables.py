"""How a risk group's life table leaves a site: rounded at random, so that no count in it is small.

Both running counts, the events so far and the patients still at risk, are shifted by a secret offset and
rounded down to a multiple of the smallest count. Every number that leaves, and every difference between two,
is then 0 or at least that count. The rounding has no bias, and each cohort's steps fall at other times, so
the sum over cohorts is a fine-grained curve though no cohort's own table is.
"""

import numpy as np

from fedsurv_common.identity import derive_key
from fedsurv_common.statistics.life_table import LifeTable


def rounded_table(exact: LifeTable, smallest_count: int, key: bytes) -> LifeTable:
    """`key` is secret, and the same for the same data, so that repeats cannot average the rounding away."""

    def offset(purpose: bytes) -> int:
        return int.from_bytes(derive_key(key, purpose)) % smallest_count

    events_so_far = (np.cumsum(exact.events) + offset(b"events")) // smallest_count * smallest_count
    at_risk = (exact.at_risk + offset(b"at risk")) // smallest_count * smallest_count
    events = np.diff(events_so_far, prepend=0)
    # The exact table's length would tell how long its last patient was followed.
    length = len(np.trim_zeros(at_risk + events, "b"))
    return LifeTable(exact.times[:length], at_risk[:length], events[:length], smallest_count)
