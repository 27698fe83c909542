"""The small-count rule, and the rounding that keeps exact counts out of released statistics."""

from dataclasses import dataclass

import numpy as np

from fedsurv_common.arrays import Floats
from fedsurv_common.statistics.outcomes import Outcomes

# An exact c-index is a fraction whose denominator, the number of pairs, tells of the events and censoring.
# Its third decimal is released only where pairs are expected to outnumber the values that it can take.
_PAIRS_FOR_THREE_DECIMALS = 2000


@dataclass(frozen=True)
class ReleasedCount:
    count: int
    at_least: bool


def released_count(count: int, total: int, smallest_count: int) -> ReleasedCount:
    """A count of `total`, as a lower bound if its complement is small. Zero is hidden among those."""
    if smallest_count > 1 and total - count < smallest_count:
        return ReleasedCount(total - smallest_count, at_least=True)
    return ReleasedCount(count, at_least=False)


@dataclass(frozen=True)
class Disclosure:
    """What one cohort may release."""

    smallest_count: int
    events: ReleasedCount
    c_index_decimals: int

    @classmethod
    def of(cls, outcomes: Outcomes, smallest_count: int) -> "Disclosure":
        events = released_count(int(outcomes.event.sum()), len(outcomes), smallest_count)
        if smallest_count > 1 and events.count < smallest_count:
            raise ValueError("the cohort has too few events to release anything")
        # From released counts alone, so that the choice itself tells nothing new.
        expected_pairs = len(outcomes) * events.count / 2 / len(outcomes.risk_orders)
        return cls(smallest_count, events, 3 if expected_pairs >= _PAIRS_FOR_THREE_DECIMALS else 2)

    @property
    def applies(self) -> bool:
        return self.smallest_count > 1

    def is_small(self, count: int) -> bool:
        return 0 < count < self.smallest_count

    def c_index(self, values: Floats) -> Floats:
        return self._round(values, self.c_index_decimals)

    def survival(self, values: Floats) -> Floats:
        return self._round(values, 2)

    def effect(self, values: Floats | float) -> Floats:
        return self._round(values, 3)

    def error(self, values: Floats | float) -> Floats:
        return self._significant(values, 2)

    def p_value(self, value: float) -> float:
        return float(self._significant(value, 2))

    def _round(self, values: Floats | float, decimals: int) -> Floats:
        return np.asarray(np.round(values, decimals) if self.applies else values)

    def _significant(self, values: Floats | float, digits: int) -> Floats:
        if not self.applies:
            return np.asarray(values)
        return np.reshape([float(f"{value:.{digits}g}") for value in np.ravel(values)], np.shape(values))
