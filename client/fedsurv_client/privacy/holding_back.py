"""Keeps one patient's outcome out of the difference between two studies' counts and statistics.

A first study uses every patient. Any other holds a few back, whom the site draws in secret, so two studies
that differ at all differ by several patients. The statistics stay true of those who remain.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from fedsurv_common.arrays import Flags

# Among those held back, the expected share of events is the cohort's, but within these bounds. With a rarer
# status, they would nearly always all be of the other.
_EVENT_SHARES = 0.3, 0.7


@dataclass(frozen=True)
class HoldingBack:
    patient_keys: Sequence[bytes]  # Secret, and the same for a patient in every study.
    event: Flags
    records: bytes  # A secret digest of who is in the cohort with which outcome.
    smallest_count: int

    def kept(self, occasion: bytes, *, has_changed: bool) -> Flags:
        """`occasion` draws some of those held back. If the records have changed, others are held back on
        every occasion, or the average over many would approach the whole cohort and show the change again."""
        kept = np.ones(len(self.event), dtype=bool)
        if self.smallest_count == 1:
            return kept
        drawn = self.smallest_count - 1
        if has_changed:
            spare_patients = max(len(kept) - 2 * self.smallest_count - drawn, 0)
            self._hold_back(
                kept, min(self.smallest_count, spare_patients), b"lasting", min(self.patient_keys)
            )
        self._hold_back(kept, drawn, occasion + self.records, self.records)
        return kept

    def _hold_back(self, kept: Flags, count: int, who: bytes, how_many_events: bytes) -> None:
        """Their number of events is drawn first, and varies far more than in a plain sample. Thereby a few
        patients are enough to hide whether another one had the event."""
        share = float(np.clip(self.event.mean(), *_EVENT_SHARES))
        uniform = int.from_bytes(hashlib.sha256(b"events" + how_many_events).digest()[:6]) / 2**48
        events = min(int(betaincinv(2 * share, 2 * (1 - share), uniform) * (count + 1)), count)
        # Enough events must remain for any statistic to leave.
        events = min(events, max(int(self.event[kept].sum()) - self.smallest_count, 0))
        events = max(events, count - int(np.sum(kept & ~self.event)))

        places = np.flatnonzero(kept).tolist()
        order = np.array(sorted(places, key=lambda p: hashlib.sha256(who + self.patient_keys[p]).digest()))
        kept[order[self.event[order]][:events]] = False
        kept[order[~self.event[order]][: count - events]] = False
