"""Exact answers, with what a mechanism must know of each patient's part in them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fedsurv_common.arrays import Flags, Floats, Integers
from fedsurv_common.wire.codec import GRADIENT_EXTRAS

_LEAST_MEAN_RANK = 0.01  # Noise must not turn a gradient round.


@dataclass(frozen=True)
class CohortSize:
    """The counts from which a cohort's weight in a sum, and its folds, follow.

    A weight shows in the sum, so these are the counts as released, which need not be the true ones.
    """

    events: int
    pairs: int
    folds: int


@dataclass(frozen=True)
class GeneSums:
    """Rows of one number per gene, each close to a weighted sum over the patients.

    With X the patients × genes matrix of standardised profiles, `values` ≈ `parts` @ X × `spread`.
    """

    genes: Integers  # Positions in the universe.
    values: Floats  # Rows × genes. NaN where a gene has no such value.
    parts: Floats  # Rows × patients.
    asked: Floats  # For each row, the weights that it was asked for at, if any.
    spread: Floats  # Each gene's standard deviation between patients, in the unit of `values`.
    least_spread: Floats  # That, but no less than a typical gene's.
    baseline: Floats  # The patients' parts when all have the same score, which follow from outcomes alone.

    def as_sum(self, values: Floats, variances: Floats) -> Floats:
        """The cohort's term of the sum. `variances` are rows × 2: those of a fresh and a lasting error."""
        raise NotImplementedError

    def exact_sum(self) -> Floats:
        return self.as_sum(self.values, np.zeros((len(self.values), 2)))


@dataclass(frozen=True)
class ZScores(GeneSums):
    weight: float

    def as_sum(self, values: Floats, variances: Floats) -> Floats:
        """A z-score with an error is scaled back to variance 1, and weighs as one from fewer events."""
        deviation = np.sqrt(1 + variances.sum())
        weights = np.isfinite(values[0]) * self.weight / deviation
        return np.array([np.nan_to_num(values[0]) / deviation * weights, weights**2])


@dataclass(frozen=True)
class CoxScores(GeneSums):
    """Each gene's Wald z, which is its Cox coefficient times the root of its information."""

    information: Floats

    def as_sum(self, values: Floats, variances: Floats) -> Floats:
        terms = np.array([values[0] * np.sqrt(self.information), np.isfinite(values[0]) * self.information])
        return np.asarray(np.nan_to_num(terms) / (1 + variances.sum()))


@dataclass(frozen=True)
class MeanRanks(GeneSums):
    """Each gene's mean percentile rank in the whole universe. They only scale gradients, and are not sent."""

    def as_sum(self, values: Floats, variances: Floats) -> Floats:
        return np.asarray(values[0].clip(_LEAST_MEAN_RANK, 1))


@dataclass(frozen=True)
class Gradients(GeneSums):
    """A row for each model that the cohort trains."""

    trained: Flags  # For each model that was asked for.
    weights: Floats  # The cohort's weight in each row.
    folds: Integers  # The fold that each row is trained without, or 0.
    mean_ranks: MeanRanks | None = None  # If the values have yet to be weighted by these.

    def weighted_by(self, mean_ranks: Floats) -> Self:
        """A gene of the middle rank keeps its values. The spreads follow, so that noise hides as much."""
        factors = 2 * mean_ranks[self.genes]
        return replace(
            self,
            values=self.values * factors,
            spread=self.spread * factors,
            least_spread=self.least_spread * factors,
            mean_ranks=None,
        )

    def exact_sum(self) -> Floats:
        if self.mean_ranks:
            return self.weighted_by(self.mean_ranks.exact_sum()).exact_sum()
        return super().exact_sum()

    def as_sum(self, values: Floats, variances: Floats) -> Floats:
        term = np.zeros((len(self.trained), len(self.genes) + GRADIENT_EXTRAS))
        lengths = variances * [self.least_spread @ self.least_spread, self.spread @ self.spread]
        term[self.trained] = np.column_stack([values, self.weights, to_four_bits(lengths)])
        return term


@dataclass(frozen=True)
class FoldResults:
    """How the candidates that were trained without one fold do on it."""

    fold: int
    values: Floats  # Candidates × 2: the mean loss and the c-index, each times `weight`.
    influence: Floats  # How far a typical patient moves each value.
    weight: float


@dataclass(frozen=True)
class HeldOutResults:
    candidates: int
    folds: tuple[FoldResults, ...]

    def exact_sum(self) -> Floats:
        term = np.zeros((self.candidates, 3))
        for each in self.folds:
            term += np.column_stack([each.values, np.full(self.candidates, each.weight)])
        return term


def to_four_bits(values: Floats) -> Floats:
    """Rounded to four significant bits, which is all that the coordinator needs of a variance."""
    mantissas, exponents = np.frexp(values)
    return np.asarray(np.ldexp(np.round(mantissas * 16) / 16, exponents))
