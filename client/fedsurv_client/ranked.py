"""A cohort as a study uses it: ranked within the study's universe."""

from dataclasses import dataclass

import numpy as np

from fedsurv_client.cohort import Cohort
from fedsurv_common.arrays import Floats, Integers


@dataclass(frozen=True)
class RankedCohort:
    cohort: Cohort
    universe: tuple[str, ...]
    columns: Integers  # Each universe gene's column in the cohort's expression, or -1 if it lacks the gene.
    ranks: Integers  # Genes × patients. Whole numbers, which `rank_unit` turns into percentiles.
    rank_unit: float
    strata: Integers  # Each patient's stratum, from 0. Pairs are formed within strata.

    def percentiles(self, genes: Integers) -> Floats:
        """Genes × patients, for these positions in the universe."""
        return np.multiply(self.ranks[genes], self.rank_unit, dtype=np.float64)
