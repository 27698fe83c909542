"""Whether a sample is like those of a laboratory's reference, or is perhaps of another tissue.

A profile is described by the reference's mean ranks and first principal components. A sample is unlike the
reference if they leave far more of it unexplained than they do of the reference's own samples.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from fedsurv_common.arrays import Flags, Floats
from fedsurv_common.settings import Settings
from fedsurv_common.statistics.ranks import doubled_ranks

_MOST_GENES = 1000
_FEWEST_GENES = 5
_MOST_SAMPLES = 1000
_MOST_COMPONENTS = 10
_POINTS_PER_COMPONENT = 5  # Of samples, and of genes.
_FOLDS = 5
_LEAST_MEASURED = 0.8  # A gene that more of the reference lacks is left out.
_VARIANCE_FLOOR = 0.05  # Of the mean variance, so that a gene which hardly varies does not decide alone.
_DEVIATIONS = 2.75  # Of the reference's own log residuals, each from a fit without that sample.
_DIGITS = 5


class Likeness(Settings):
    genes: tuple[str, ...]
    means: tuple[float, ...]  # Of each gene's percentile rank among `genes`.
    scales: tuple[float, ...]
    components: tuple[tuple[float, ...], ...] = Field(repr=False)  # Orthonormal, over the scaled genes.
    limit: float  # For the logarithm of the mean squared residual.

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        lengths = {len(each) for each in (self.genes, self.means, self.scales, *self.components)}
        if len(lengths) > 1 or min(self.scales, default=0) <= 0:
            raise ValueError("needs a mean, a positive scale and every component for each gene")
        return self

    @classmethod
    def of(cls, genes: Sequence[str], values: Floats) -> Self | None:
        """From samples × genes, with NaN for a gap. None if too few genes are measured, or none varies."""
        values = values[:: -(-len(values) // _MOST_SAMPLES)]
        usable = np.flatnonzero(np.mean(~np.isnan(values), axis=0) >= _LEAST_MEASURED)
        if len(usable) < _FEWEST_GENES:
            return None
        columns = usable[np.linspace(0, len(usable) - 1, min(len(usable), _MOST_GENES)).round().astype(int)]
        ranks = _percentiles(values[:, columns])
        ranks = np.where(np.isnan(ranks), np.nanmean(ranks, axis=0), ranks)
        if not np.ptp(ranks, axis=0).any():
            return None
        folds = np.arange(len(ranks)) % _FOLDS
        held_out = np.concatenate(
            [_log_residuals(ranks[folds == fold], *_fit(ranks[folds != fold])) for fold in range(_FOLDS)]
        )
        means, scales, components = _fit(ranks)
        return cls(
            genes=tuple(genes[column] for column in columns),
            means=means.round(_DIGITS).tolist(),
            scales=scales.tolist(),
            components=components.round(_DIGITS).tolist(),
            limit=held_out.mean() + _DEVIATIONS * held_out.std(),
        )

    def rejects(self, genes: Sequence[str], values: Floats) -> Flags:
        """For samples × genes, with NaN for a gap: which are unlike the reference."""
        column_of = {gene: column for column, gene in enumerate(genes)}
        columns = np.array([column_of.get(gene, -1) for gene in self.genes])
        ranks = _percentiles(np.where(columns >= 0, values[:, columns], np.nan))
        components = np.array(self.components).reshape(-1, len(self.genes))
        return _log_residuals(ranks, np.array(self.means), np.array(self.scales), components) > self.limit


def _percentiles(values: Floats) -> Floats:
    measured = ~np.isnan(values)
    counts = np.maximum(measured.sum(axis=1, keepdims=True), 1)
    return np.where(measured, (doubled_ranks(values).T - 1.0) / (2 * counts), np.nan)


def _fit(ranks: Floats) -> tuple[Floats, Floats, Floats]:
    """The means, the scales and the components."""
    means = ranks.mean(axis=0)
    variances = ranks.var(axis=0)
    scales = np.sqrt(variances + _VARIANCE_FLOOR * variances.mean() + np.finfo(float).eps)
    count = min(_MOST_COMPONENTS, min(ranks.shape) // _POINTS_PER_COMPONENT)
    return means, scales, np.linalg.svd((ranks - means) / scales, full_matrices=False)[2][:count]


def _log_residuals(ranks: Floats, means: Floats, scales: Floats, components: Floats) -> Floats:
    measured = ~np.isnan(ranks)
    scaled = np.where(measured, (ranks - means) / scales, 0)
    residuals = (scaled - scaled @ components.T @ components) * measured
    mean_squares = (residuals**2).sum(axis=1) / np.maximum(measured.sum(axis=1), 1)
    return np.asarray(np.log(mean_squares + np.finfo(float).eps))
