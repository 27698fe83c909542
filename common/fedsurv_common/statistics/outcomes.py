"""Survival outcomes, arranged so that comparable pairs never have to be listed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedsurv_common.arrays import Flags, Floats, Integers


@dataclass(frozen=True)
class RiskOrder:
    """One stratum, sorted by time, with events ahead of censorings at the same time.

    The patient at position `events[e]` is known to fail before all from position `outlived_from[e]` on.
    Both arrays ascend.
    """

    patients: Integers
    events: Integers
    outlived_from: Integers

    @cached_property
    def later(self) -> Integers:
        """For each event, how many patients are known to outlive it."""
        return len(self.patients) - self.outlived_from

    @cached_property
    def earlier(self) -> Integers:
        """For each position, how many events are known to precede it."""
        return np.searchsorted(self.outlived_from, np.arange(len(self.patients)), side="right")

    @cached_property
    def balance(self) -> Floats:
        """For each position, how many it is known to fail before, less how many it is known to outlive."""
        balance = -self.earlier.astype(float)
        balance[self.events] += self.later
        return balance


@dataclass(frozen=True)
class Outcomes:
    """A pair is comparable when, within a stratum, one had the event before the other's time.

    With `censored_ties`, an event also counts as before a censoring at the same time.
    """

    time: Floats
    event: Flags
    strata: Integers | None = None
    censored_ties: bool = True

    def __len__(self) -> int:
        return len(self.time)

    @cached_property
    def risk_orders(self) -> tuple[RiskOrder, ...]:
        strata = np.zeros(len(self), dtype=int) if self.strata is None else self.strata
        order = np.lexsort((~self.event, self.time, strata))
        return tuple(map(self._risk_order, np.split(order, np.flatnonzero(np.diff(strata[order])) + 1)))

    @cached_property
    def pairs(self) -> int:
        return sum(int(stratum.later.sum()) for stratum in self.risk_orders)

    def of(self, patients: Integers | Flags) -> "Outcomes":
        strata = None if self.strata is None else self.strata[patients]
        return Outcomes(self.time[patients], self.event[patients], strata, self.censored_ties)

    def _risk_order(self, patients: Integers) -> RiskOrder:
        event = self.event[patients]
        moment = 2 * np.unique(self.time[patients], return_inverse=True)[1] + (~event & self.censored_ties)
        events = np.flatnonzero(event)
        return RiskOrder(patients, events, np.searchsorted(moment, moment[events], side="right"))
