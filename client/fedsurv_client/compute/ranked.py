"""A cohort as a study uses it: ranked within the study's universe."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fedsurv_client.data.cohort import Cohort
from fedsurv_common.arrays import Floats, Integers
from fedsurv_common.parallel import streamed
from fedsurv_common.statistics.ranks import doubled_ranks
from fedsurv_common.wire import fedsurv_pb2 as pb

_BLOCK_VALUES = 250_000  # As floats, these stay in the processor's cache.
_FEWEST_GENES = 16
_VALUES_WORTH_THREADS = 10_000_000
# Of the ranks' variance, the share between genes. It is over 0.8 in whole profiles of expression levels, and
# at most 0.6 in the two-colour cohorts that were measured.
_SHARE_OF_CLEAR_LEVELS = 0.75


@dataclass(frozen=True)
class RankedCohort:
    cohort: Cohort
    universe: tuple[str, ...]
    columns: Integers  # Each universe gene's column in the cohort's expression, or -1 if it lacks the gene.
    ranks: Integers  # Genes × patients. Whole numbers, which `rank_unit` turns into percentiles.
    rank_unit: float
    strata: Integers  # Each patient's stratum, from 0. Pairs are formed within strata.

    @classmethod
    def of(
        cls, cohort: Cohort, universe: pb.Universe, strata: Integers, names: Sequence[str] | None = None
    ) -> Self:
        """An absent gene gets the middle rank in every patient, so that it drops out of every pair.

        `names` are the universe's names for the cohort's genes, where they differ from its own.
        """
        genes = tuple(universe.genes)
        column_of = {gene: column for column, gene in enumerate(names or cohort.expression.genes)}
        columns = np.array([column_of.get(gene, -1) for gene in genes])
        present = columns >= 0
        reference = present.copy()
        reference[list(universe.partial)] = False
        ranks = doubled_ranks(cohort.expression.values, columns[present], reference[present])
        if not present.all():
            measured = ranks
            ranks = np.full((len(genes), ranks.shape[1]), reference.sum(), dtype=ranks.dtype)
            ranks[present] = measured
        return cls(cohort, genes, columns, ranks, 0.5 / reference.sum(), strata)

    def among(self, genes: Integers) -> Self:
        """As if only these positions of the universe had been measured. They become the new universe."""
        return replace(
            self,
            universe=tuple(self.universe[gene] for gene in genes),
            columns=self.columns[genes],
            ranks=doubled_ranks(self.ranks[genes].T.astype(float)),
            rank_unit=0.5 / len(genes),
        )

    def percentiles(self, genes: Integers) -> Floats:
        """Genes × patients, for these positions in the universe."""
        return np.multiply(self.ranks[genes], self.rank_unit, dtype=np.float64)

    def scores(self, genes: Integers, weights: Floats) -> Floats:
        """Models × patients, from weights of models × genes."""
        scores = np.zeros((len(weights), self.ranks.shape[1]))
        for term in self._by_blocks(genes, lambda part, ranks: weights[:, part] @ ranks):
            scores += term
        return scores * self.rank_unit

    def gradients(self, genes: Integers, slopes: Floats) -> Floats:
        """Models × genes, from a loss's derivatives by the scores of models × patients."""
        return np.hstack(list(self._by_blocks(genes, lambda _, ranks: slopes @ ranks.T))) * self.rank_unit

    @cached_property
    def deviations(self) -> Floats:
        """Each gene's standard deviation between patients."""

        def variances(_: slice, ranks: Floats) -> Floats:
            ranks -= ranks.mean(axis=1, keepdims=True)
            return np.asarray(np.einsum("gp,gp->g", ranks, ranks) / ranks.shape[1])

        blocks = self._by_blocks(np.arange(len(self.universe)), variances)
        return np.asarray(np.sqrt(np.concatenate(list(blocks))) * self.rank_unit)

    @cached_property
    def least_spread(self) -> Floats:
        """Each gene's standard deviation, but no less than a typical gene's. 0 for an absent gene."""
        present = self.columns >= 0
        typical = np.sqrt(np.mean(self.deviations[present] ** 2))
        return np.asarray(np.maximum(self.deviations, typical) * present)

    @cached_property
    def means(self) -> Floats:
        """Each gene's mean percentile rank."""
        return np.asarray(self.ranks.mean(axis=1) * self.rank_unit)

    @cached_property
    def has_levels(self) -> bool:
        """Whether the ranks tell how high a gene is, as those of values that are centred by gene do not.

        Values that were centred by sample look like log-ratios, but keep the genes' order.
        """
        if self.cohort.value_kind not in ("log-ratios", "standardised"):
            return True
        between_genes = self.means.var()
        return bool(between_genes > _SHARE_OF_CLEAR_LEVELS * (between_genes + np.mean(self.deviations**2)))

    def blocks(self, genes: int) -> Iterator[slice]:
        """Few enough genes at a time that a large cohort is never held as floats."""
        step = max(_BLOCK_VALUES // self.ranks.shape[1], _FEWEST_GENES)
        return (slice(start, start + step) for start in range(0, genes, step))

    def _by_blocks(self, genes: Integers, work: Callable[[slice, Floats], Floats]) -> Iterator[Floats]:
        """`work` gets each block of `genes`, and those genes' ranks as floats."""

        def on_block(part: slice) -> Floats:
            return work(part, self.ranks[genes[part]].astype(float))

        is_large = len(genes) * self.ranks.shape[1] > _VALUES_WORTH_THREADS
        return (streamed if is_large else map)(on_block, self.blocks(len(genes)))
