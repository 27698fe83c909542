"""Which genes are high or low in a cohort, for a signature's landmarks and for weighting gradients."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fedsurv_client.compute.exact import GeneSums, MeanRanks
from fedsurv_client.compute.ranked import RankedCohort
from fedsurv_common.arrays import Floats, Integers
from fedsurv_common.plan import Plan
from fedsurv_common.questions.level_votes import vote_steps


@dataclass(frozen=True)
class Levels(GeneSums):
    """Each gene's mean percentile rank, less a half. Only a vote on each leaves the site."""

    can_vote: bool
    steps: int  # A vote counts in steps of 1 / this.

    @classmethod
    def of(cls, ranked: RankedCohort, genes: Integers, plan: Plan) -> Self:
        among = ranked.among(genes)
        fields = _fields_of_a_mean(among)
        means = among.gradients(np.arange(len(genes)), fields["parts"])
        return cls(
            **fields,
            genes=genes,
            values=means - means.mean(),
            can_vote=ranked.has_levels,
            steps=vote_steps(plan),
        )

    def as_sum(self, values: Floats, variances: Floats) -> Floats:
        """A whole number for each gene, and then 1 for the cohort itself. All are 0 if it cannot vote."""
        furthest = self.steps // 2
        votes = np.clip(np.round(values[0] * self.steps), -furthest, furthest)
        return np.asarray(np.append(votes, 1.0) * self.can_vote)


def mean_ranks_of(ranked: RankedCohort) -> MeanRanks:
    return MeanRanks(
        **_fields_of_a_mean(ranked), genes=np.arange(len(ranked.universe)), values=ranked.means[None]
    )


def _fields_of_a_mean(ranked: RankedCohort) -> dict[str, np.ndarray]:
    """Every patient has the same part in it, whatever her outcome."""
    parts = np.full(len(ranked.cohort.time), 1 / len(ranked.cohort.time))
    return {
        "parts": parts[None],
        "asked": np.empty((1, 0)),
        "spread": ranked.deviations,
        "least_spread": ranked.least_spread,
        "baseline": parts,
    }
