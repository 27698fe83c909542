"""How large a weight to expect of each gene, judged from the distribution of all genes' meta-z.

This is a search for the number of genes that needs no folds. If K of the G genes share a signal of a fixed
size, each has an effect of variance τ² = signal / K, and a gene's meta-z is

    N(0, σ² + τ²) with probability K / G,   and N(0, σ²) otherwise.

Genes that merely go with a prognostic one swell the bulk of the z-scores, so σ² is fitted, and may exceed 1.
That is an empirical null: Efron, Large-Scale Simultaneous Hypothesis Testing (JASA, 2004). Every K then
counts by its likelihood. The signal grows with the events, so with few of them no gene can stand out much.
"""

from dataclasses import dataclass, replace

import numpy as np

from fedsurv_common.arrays import Floats, Integers

# The sum of all genes' squared effects, on the scale of z, for each event.
_SIGNAL_PER_EVENT = 0.3
_FEWEST_GENES = 20
# Beside what the search finds, this share of the signal is spread evenly, so that no gene is shut out.
_EVEN_SHARE = 0.5
_BIN_WIDTH = 0.02
_SCORING_STEPS = 15


def prior_variances(meta_z: Floats, events: float, selected: Integers) -> Floats:
    """For each `selected` position, the expected variance of that gene's effect, given all of `meta_z`.

    `events` are those that the z-scores rest on. A gene whose z is NaN is ignored, and must not be selected.
    If signal is spread widely or absent, all genes get about the same. If a few stand out from the bulk,
    these get far more.
    """
    sizes = np.abs(meta_z[np.isfinite(meta_z)])
    bins, genes_in_bin = np.unique(np.round(sizes / _BIN_WIDTH), return_counts=True)
    squares = (bins * _BIN_WIDTH) ** 2
    signal = _SIGNAL_PER_EVENT * events

    gene_counts = _gene_counts(len(sizes))[:, None]
    mixtures = _Mixtures(
        shares=gene_counts / len(sizes),
        effect_variances=signal / gene_counts,
        null_variances=np.full(gene_counts.shape, max(np.mean(sizes**2), 1)),
    )
    for _ in range(_SCORING_STEPS):
        mixtures = mixtures.with_better_null(squares, genes_in_bin)

    log_likelihoods = np.logaddexp(*mixtures.log_densities(squares)) @ genes_in_bin
    likelihoods = np.exp(log_likelihoods - log_likelihoods.max())
    by_count = mixtures.chances_of_effect(meta_z[selected] ** 2) * mixtures.effect_variances
    found = np.average(by_count, axis=0, weights=likelihoods)
    return np.asarray(found + _EVEN_SHARE * signal / len(selected))


def _gene_counts(genes: int) -> Floats:
    """20, 40, 80 and so on, and last all genes. They are equally likely beforehand."""
    doublings = max(np.ceil(np.log2(genes / _FEWEST_GENES)), 0)
    return np.asarray(np.minimum(_FEWEST_GENES * 2.0 ** np.arange(doublings + 1), genes))


@dataclass(frozen=True)
class _Mixtures:
    """A model of the z-scores for each K. The fields are columns, and results are models × `squares` of z."""

    shares: Floats  # K / G
    effect_variances: Floats  # τ²
    null_variances: Floats  # σ²

    def log_densities(self, squares: Floats) -> tuple[Floats, Floats]:
        """Of having no effect and this z, and of having one and this z, up to a constant."""

        def log_density(shares: Floats, variances: Floats) -> Floats:
            with np.errstate(divide="ignore"):  # If all genes have an effect, the share of the others is 0.
                return np.asarray(np.log(shares) - (np.log(variances) + squares / variances) / 2)

        return (
            log_density(1 - self.shares, self.null_variances),
            log_density(self.shares, self.null_variances + self.effect_variances),
        )

    def chances_of_effect(self, squares: Floats) -> Floats:
        without, with_effect = self.log_densities(squares)
        return np.asarray(np.exp(with_effect - np.logaddexp(without, with_effect)))

    def with_better_null(self, squares: Floats, genes_in_bin: Integers) -> "_Mixtures":
        """A step of EM for σ², by Fisher scoring: a mean of z² − τ², each weighted by 1 / its variance."""
        chances = self.chances_of_effect(squares)
        without = genes_in_bin * (1 - chances) / self.null_variances**2
        with_effect = genes_in_bin * chances / (self.null_variances + self.effect_variances) ** 2
        excess = without * squares + with_effect * (squares - self.effect_variances)
        estimates = excess.sum(axis=1, keepdims=True) / (without + with_effect).sum(axis=1, keepdims=True)
        return replace(self, null_variances=np.maximum(estimates, 1))
