"""Keeps one patient's outcome out of the difference between two studies' counts and statistics.

A first study uses every patient. Any other holds a few back, whom the site draws in secret, so two studies
that differ at all differ by several patients. The statistics stay true of those who remain.
"""

import hashlib
from collections.abc import Sequence

import numpy as np

from fedsurv_common.arrays import Flags


def kept_patients(
    patient_keys: Sequence[bytes], event: Flags, occasion: bytes, smallest_count: int, *, has_changed: bool
) -> Flags:
    """`occasion` draws some of those held back. If the records have changed, others are held back on every
    occasion, or the average over many would approach the whole cohort and show the change again."""
    drawn = max(smallest_count - 1, 0)
    lasting = max(smallest_count - 2, 0) if has_changed else 0
    lasting = min(lasting, max(len(event) - 2 * smallest_count - drawn, 0))
    kept = np.ones(len(event), dtype=bool)
    for count, purpose in ((lasting, b"lasting"), (drawn, occasion)):
        order = sorted(
            np.flatnonzero(kept).tolist(), key=lambda p: hashlib.sha256(purpose + patient_keys[p]).digest()
        )
        # Enough events must remain for any statistic to leave.
        spare_events = int(event[kept].sum()) - smallest_count
        eligible = ~event[order] | (np.cumsum(event[order]) <= spare_events)
        kept[np.array(order)[eligible][:count]] = False
    return kept
