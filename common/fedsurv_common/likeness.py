"""Whether a sample is like those of a laboratory's reference, and not of another tissue, or shuffled.

A sample is unlike the reference if its ranks lie at too great a Mahalanobis distance from the reference's.
That distance knows which genes vary together, so it also judges log-ratios and z-scores, whose genes have no
usual level. Reversing such a sample leaves the distance as it was, but not the skew of each gene's ranks.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, sqrt
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from fedsurv_common.arrays import Flags, Floats
from fedsurv_common.settings import Settings
from fedsurv_common.statistics.normal import normal_ranks
from fedsurv_common.statistics.ranks import doubled_ranks

_MOST_GENES = 1000
_FEWEST_GENES = 5
_MOST_SAMPLES = 1000
_MOST_COMPONENTS = 30
_FOLDS = 5
_LEAST_MEASURED = 0.8  # A gene that more of the reference lacks is left out.
_VARIANCE_FLOOR = 0.05  # Of the mean variance, so that a gene which hardly varies does not decide alone.
_RIDGE = 0.2  # Added to the correlation matrix's diagonal, times 1 + genes ÷ samples.
_GAP_SWEEPS = 20
# The shares of good samples that each test may withhold. Together they stay under 1%.
_MOST_UNLIKE = 0.007
_MOST_REVERSED = 0.002
_SHUFFLES = 1000
_NEARLY_ALL = 0.995
_DIGITS = 5
_TINY = float(np.finfo(float).eps)


class Skew(Settings):
    """Weights whose sum over a sample is about +1 in the reference, and changes sign if it is reversed."""

    linear: tuple[float, ...]  # On the Legendre polynomial of degree 1 of each gene's percentile rank,
    cubic: tuple[float, ...]  # and on that of degree 3.
    limit: float = Field(le=0)


class Likeness(Settings):
    genes: tuple[str, ...]
    normal_ranks: bool = False  # Whether the next three describe normal scores, or else percentile ranks.
    means: tuple[float, ...]
    scales: tuple[float, ...]
    # Orthogonal, over the scaled genes. Each one's squared length is the share of it that is discounted.
    components: tuple[tuple[float, ...], ...] = Field(repr=False)
    limit: float  # For the logarithm of the squared distance per gene.
    skew: Skew | None = Field(default=None, repr=False)
    knows_shuffled: bool = False  # Whether nearly all its own samples exceed the limit once shuffled.

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        rows = [self.genes, self.means, self.scales, *self.components]
        rows += [self.skew.linear, self.skew.cubic] if self.skew else []
        if len(set(map(len, rows))) > 1 or min(self.scales, default=0) <= 0:
            raise ValueError("needs a mean, a positive scale and every component and weight for each gene")
        return self

    @classmethod
    def of(cls, genes: Sequence[str], values: Floats) -> Self | None:
        """From samples × genes, with NaN for a gap. None if too few genes are measured, or none varies."""
        values = values[:: ceil(len(values) / _MOST_SAMPLES)]
        usable = np.flatnonzero(np.mean(~np.isnan(values), axis=0) >= _LEAST_MEASURED)
        if len(usable) < _FEWEST_GENES:
            return None
        columns = usable[np.linspace(0, len(usable) - 1, min(len(usable), _MOST_GENES)).round().astype(int)]
        ranks = normal_ranks(values[:, columns])
        if (np.nanmin(ranks, axis=0) == np.nanmax(ranks, axis=0)).all():
            return None
        filled = np.where(np.isnan(ranks), np.nanmean(ranks, axis=0), ranks)
        terms = _odd_terms(values[:, columns])

        distances = np.empty(len(values))
        skews = np.empty(len(values))
        for fold in range(_FOLDS):
            is_held_out = np.arange(len(values)) % _FOLDS == fold
            distances[is_held_out] = _Cloud.of(filled[~is_held_out]).log_distances(ranks[is_held_out])
            skews[is_held_out] = terms[is_held_out] @ _skew_weights(terms[~is_held_out])

        cloud = _Cloud.of(filled)
        limit = prediction_limit(distances, _MOST_UNLIKE)
        generator = np.random.default_rng(0)
        shuffled = generator.permuted(generator.choice(ranks, _SHUFFLES), axis=1)
        linear, cubic = map(tuple, _skew_weights(terms).reshape(2, -1).round(_DIGITS + 2))
        return cls(
            genes=tuple(genes[column] for column in columns),
            normal_ranks=True,
            means=cloud.means.round(_DIGITS).tolist(),
            scales=cloud.scales.tolist(),
            components=cloud.components.round(_DIGITS).tolist(),
            limit=limit,
            knows_shuffled=bool(np.mean(cloud.log_distances(shuffled) > limit) >= _NEARLY_ALL),
            skew=Skew(linear=linear, cubic=cubic, limit=min(-prediction_limit(-skews, _MOST_REVERSED), 0)),
        )

    def judge(self, genes: Sequence[str], values: Floats) -> tuple[Flags, Flags]:
        """For samples × genes, with NaN for a gap: which are reversed, and which otherwise unlike these."""
        column_of = {gene: column for column, gene in enumerate(genes)}
        columns = np.array([column_of.get(gene, -1) for gene in self.genes])
        values = np.where(columns >= 0, values[:, columns], np.nan)
        is_far = self._are_far(values)
        if self.skew is None:
            return np.zeros(len(values), dtype=bool), is_far
        is_skewed = _odd_terms(values) @ np.array(self.skew.linear + self.skew.cubic) < self.skew.limit
        # Shuffling upsets the skew too. A sample is called reversed only if turning it back would mend it.
        is_reversed = is_skewed.copy()
        is_reversed[is_skewed] = ~self._are_far(-values[is_skewed])
        return is_reversed, (is_far | is_skewed) & ~is_reversed

    def _are_far(self, values: Floats) -> Flags:
        components = np.array(self.components).reshape(-1, len(self.genes))
        cloud = _Cloud(np.array(self.means), np.array(self.scales), components)
        ranks = normal_ranks(values) if self.normal_ranks else _percentiles(values)
        return cloud.log_distances(ranks) > self.limit


def prediction_limit(observed: Floats, share: float) -> float:
    """What one more value will exceed with this probability, if the largest √n fall off exponentially.

    It allows for the error in the tail's start and scale, and so is wider for fewer values.
    """
    in_tail = ceil(sqrt(len(observed)))
    start, *tail = np.sort(observed)[-in_tail - 1 :]
    beyond_start = (in_tail + 1) / (len(observed) + 1)
    return float(start + np.sum(tail - start) * ((beyond_start / share) ** (1 / in_tail) - 1))


@dataclass(frozen=True)
class _Cloud:
    """A normal distribution of ranks. Its precision matrix, over the scaled genes, is I − CᵀC."""

    means: Floats
    scales: Floats
    components: Floats  # C, of components × genes.

    @classmethod
    def of(cls, ranks: Floats) -> Self:
        samples, genes = ranks.shape
        means = ranks.mean(axis=0)
        variances = ranks.var(axis=0)
        scales = np.sqrt(variances + _VARIANCE_FLOOR * variances.mean() + _TINY)
        _, sizes, directions = np.linalg.svd((ranks - means) / scales, full_matrices=False)
        eigenvalues = sizes[:_MOST_COMPONENTS] ** 2 / samples
        discounts = eigenvalues / (eigenvalues + _RIDGE * (1 + genes / samples))
        return cls(means, scales, directions[:_MOST_COMPONENTS] * np.sqrt(discounts)[:, None])

    def log_distances(self, ranks: Floats) -> Floats:
        """The logarithm of each sample's squared distance, per gene that it has."""
        gaps = np.isnan(ranks)
        scaled = np.where(gaps, 0, (ranks - self.means) / self.scales)
        incomplete = gaps.any(axis=1)
        scaled[incomplete] = self._with_likeliest_values(scaled[incomplete], gaps[incomplete])
        squares = (scaled**2).sum(axis=1) - ((scaled @ self.components.T) ** 2).sum(axis=1)
        measured = np.maximum((~gaps).sum(axis=1), 1)
        return np.asarray(np.log(np.maximum(squares / measured, _TINY)))

    def _with_likeliest_values(self, scaled: Floats, gaps: Flags) -> Floats:
        """A gap that was left at the mean would itself seem to break the genes' correlation."""
        for _ in range(_GAP_SWEEPS):
            scaled = np.where(gaps, scaled @ self.components.T @ self.components, scaled)
        return scaled


def _percentiles(values: Floats) -> Floats:
    measured = ~np.isnan(values)
    counts = np.maximum(measured.sum(axis=1, keepdims=True), 1)
    return np.where(measured, (doubled_ranks(values).T - 1.0) / (2 * counts), np.nan)


def _odd_terms(values: Floats) -> Floats:
    """Samples × 2 genes: the orthonormal Legendre polynomials of degree 1 and 3 of the ranks. 0 for a gap."""
    centred = np.nan_to_num(2 * _percentiles(values) - 1)
    return np.hstack([sqrt(3) * centred, sqrt(7) / 2 * centred * (5 * centred**2 - 3)])


def _skew_weights(terms: Floats) -> Floats:
    """The ridge regression that gives +1 for these samples, and so −1 for their reversals."""
    samples, count = terms.shape
    return np.asarray(terms.T @ np.linalg.solve(terms @ terms.T + count * np.eye(samples), np.ones(samples)))
