"""How large an effect to expect of each gene, judged from the distribution of all genes' z-scores.

This is empirical Bayes. A gene's z is taken to be N(0, 1 + v): chance, plus an effect of variance v. The
distribution of v over the genes is fitted by maximum likelihood on a grid, with the EM algorithm.
"""

import numpy as np

from fedsurv_common.arrays import Floats

_SMALLEST_VARIANCE = 0.01
_BIN_WIDTH = 0.02
_EM_STEPS = 500
# Genes that merely go with a prognostic one swell the bulk of the z-scores, which hides how far the true
# ones stand out. A power above 1 makes up for that.
_SHARPNESS = 1.5


def prior_variances(z_scores: Floats) -> Floats:
    """For each gene, a power of E[v | z]. Only their ratios have a meaning.

    If all genes share one v, as when signal is spread widely or absent, all get about the same. If a few
    stand out from the rest, these get far more.
    """
    sizes = np.abs(z_scores)
    doublings = np.log2(max(sizes.max() ** 2, 1) / _SMALLEST_VARIANCE)
    variances = _SMALLEST_VARIANCE * 2.0 ** np.arange(np.ceil(doublings) + 1)

    bins, counts = np.unique(np.round(sizes / _BIN_WIDTH), return_counts=True)
    likelihoods = _likelihoods(bins * _BIN_WIDTH, variances)
    shares = np.full(len(variances), 1 / len(variances))
    for _ in range(_EM_STEPS):
        shares *= (counts / (likelihoods @ shares)) @ likelihoods / len(sizes)

    posterior = _likelihoods(sizes, variances) * shares
    expected = posterior @ variances / posterior.sum(axis=1)
    return np.asarray(expected**_SHARPNESS)


def _likelihoods(z: Floats, variances: Floats) -> Floats:
    """Genes × variances, up to a constant."""
    return np.asarray(np.exp(-(z[:, None] ** 2) / (2 + 2 * variances)) / np.sqrt(1 + variances))
