"""Sums over the patients at risk at each event, with Efron's ties. Every Cox quantity is made of them."""

from dataclasses import dataclass

import numpy as np

from fedsurv_common.arrays import Flags, Floats, Integers
from fedsurv_common.parallel import kernel
from fedsurv_common.statistics.outcomes import Outcomes


@dataclass(frozen=True)
class RiskSets:
    """Patients by stratum, latest time first, so that a risk set is a running sum.

    Arrays passed to the methods have a row per patient in this `order`, or a row per event.
    """

    order: Integers
    event: Flags
    starts: Integers  # Where each run of one time and stratum starts, and where the last ends.
    tied_events: Integers  # In each run.
    opens_stratum: Flags  # For each run.

    @classmethod
    def of(cls, outcomes: Outcomes) -> "RiskSets":
        order = np.concatenate([stratum.patients[::-1] for stratum in outcomes.risk_orders])
        event = outcomes.event[order]
        opens_stratum = np.concatenate([np.arange(len(each.patients)) == 0 for each in outcomes.risk_orders])
        starts = np.flatnonzero(opens_stratum | (np.diff(outcomes.time[order], prepend=0) != 0))
        tied_events = np.add.reduceat(event, starts, dtype=np.int64)
        return cls(order, event, np.append(starts, len(order)), tied_events, opens_stratum[starts])

    def arrange(self, rows: Floats) -> Floats:
        """From anything × patients in the cohort's order, to patients in this order × anything."""
        return np.ascontiguousarray(rows.T[self.order], dtype=np.float64)

    def sums(self, values: Floats) -> Floats:
        """For each event, the sum of each column over the patients at risk."""
        sums = np.empty((self.tied_events.sum(), values.shape[1]))
        _sum_at_risk(values, self.event, self.starts, self.tied_events, self.opens_stratum, sums)
        return sums

    def exposures(self, values: Floats) -> Floats:
        """The transpose of `sums`: for each patient, the sum over the events that found them at risk."""
        sums = np.empty((len(self.event), values.shape[1]))
        _sum_while_at_risk(values, self.event, self.starts, self.tied_events, self.opens_stratum, sums)
        return sums


@kernel
def _sum_at_risk(
    values: Floats, event: Flags, starts: Integers, tied_events: Integers, opens_stratum: Flags, out: Floats
) -> None:
    width = values.shape[1]
    outlasting, failing = np.zeros(width), np.zeros(width)
    row = 0
    for run in range(len(tied_events)):
        carried = 0.0 if opens_stratum[run] else 1.0
        for column in range(width):
            outlasting[column] = carried * (outlasting[column] + failing[column])
            failing[column] = 0.0
        for patient in range(starts[run], starts[run + 1]):
            total = failing if event[patient] else outlasting
            for column in range(width):
                total[column] += values[patient, column]
        for tie in range(tied_events[run]):
            share = (tie + 1) / tied_events[run]
            for column in range(width):
                out[row, column] = outlasting[column] + share * failing[column]
            row += 1


@kernel
def _sum_while_at_risk(
    values: Floats, event: Flags, starts: Integers, tied_events: Integers, opens_stratum: Flags, out: Floats
) -> None:
    width = values.shape[1]
    outlasting, failing = np.zeros(width), np.zeros(width)
    row = len(values)
    carried = 0.0
    for run in range(len(tied_events) - 1, -1, -1):
        for column in range(width):
            outlasting[column] *= carried
            failing[column] = outlasting[column]
        row -= tied_events[run]
        for tie in range(tied_events[run]):
            share = (tie + 1) / tied_events[run]
            for column in range(width):
                outlasting[column] += values[row + tie, column]
                failing[column] += share * values[row + tie, column]
        for patient in range(starts[run], starts[run + 1]):
            total = failing if event[patient] else outlasting
            for column in range(width):
                out[patient, column] = total[column]
        carried = 0.0 if opens_stratum[run] else 1.0
