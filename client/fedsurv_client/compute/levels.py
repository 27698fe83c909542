"""Which genes are high or low in a cohort, from which a signature's landmarks follow."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fedsurv_client.compute.exact import GeneSums
from fedsurv_client.compute.ranked import RankedCohort
from fedsurv_common.arrays import Floats, Integers

_THIRD = 1 / 6  # The top and the bottom third of the ranks begin this far from the middle.


@dataclass(frozen=True)
class Levels(GeneSums):
    """Each gene's mean percentile rank, less a half. Only a vote on each leaves the site."""

    can_vote: bool

    @classmethod
    def of(cls, ranked: RankedCohort, genes: Integers) -> Self:
        among = ranked.among(genes)
        parts = np.full(len(ranked.cohort.time), 1 / len(ranked.cohort.time))
        means = among.gradients(np.arange(len(genes)), parts[None])
        return cls(
            genes=genes,
            values=means - means.mean(),
            parts=parts[None],
            asked=np.empty((1, 0)),
            spread=among.deviations,
            least_spread=among.least_spread,
            baseline=parts,
            can_vote=ranked.cohort.value_kind not in ("log-ratios", "standardised"),
        )

    def as_sum(self, values: Floats, variances: Floats) -> Floats:
        """+1, 0 or −1 for each gene, and then 1 for the cohort itself. All are 0 if it cannot vote."""
        votes = np.sign(values[0]) * (np.abs(values[0]) > _THIRD)
        return np.asarray(np.append(votes, 1.0) * self.can_vote)
