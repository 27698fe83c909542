"""Whether a sample's genes lie in a plausible order, judged by genes that are usually high or low.

Each sample is judged alone. docs/scoring.md gives the rates at which good and bad ones are withheld.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import model_validator

from fedsurv_common.arrays import Flags, Floats
from fedsurv_common.settings import Settings
from fedsurv_common.statistics.ranks import doubled_ranks

_FEWEST_LANDMARKS = 4
# With m landmarks, a shuffled sample's correlation has a standard deviation of 1/√m. A sample passes if it
# lies this many of those above zero.
_STANDARD_ERRORS = 3.5
# That cannot be asked of a few landmarks. Good samples from the most distant platforms reach only this,
_DISTANT_PLATFORM = 0.25
# and others scatter about a typical value by chance, again in units of 1/√m.
_TYPICAL = 0.55
_SCATTER = 1.75
_CLEARLY_REVERSED = -0.5
# Log-ratios have a median nearer to 0 than this, and quartiles closer together than this.
_CENTRED_MEDIAN = 1.5
_CENTRED_QUARTILES = 2.5


class Landmarks(Settings):
    """Genes that lay in the top or the bottom third of the ranks in most training cohorts."""

    high: tuple[str, ...]
    low: tuple[str, ...]

    @model_validator(mode="after")
    def _are_distinct(self) -> Self:
        if len({*self.high, *self.low}) < len(self.high) + len(self.low):
            raise ValueError("repeats a gene")
        return self

    def judge(self, genes: Sequence[str], values: Floats) -> tuple[Flags, Flags]:
        """For samples × genes, with NaN for a gap: which samples are reversed, and which in no such order.

        Log-ratios say nothing of a gene's level, so they can only be found reversed.
        """
        column_of = {gene: column for column, gene in enumerate(genes)}
        high = [column_of[gene] for gene in self.high if gene in column_of]
        low = [column_of[gene] for gene in self.low if gene in column_of]
        if not (high and low):
            nothing = np.zeros(len(values), dtype=bool)
            return nothing, nothing
        levels = values[:, high + low]
        measured = (~np.isnan(levels)).sum(axis=1)
        correlation = _rank_correlation(levels, np.arange(levels.shape[1]) < len(high))
        correlation[measured < _FEWEST_LANDMARKS] = np.nan
        error = np.maximum(measured, 1) ** -0.5

        least = np.minimum(
            _STANDARD_ERRORS * error, np.minimum(_DISTANT_PLATFORM, _TYPICAL - _SCATTER * error)
        )
        suspect = correlation < least
        beyond_chance = -_STANDARD_ERRORS * error
        is_reversed = correlation < np.maximum(beyond_chance, _CLEARLY_REVERSED)
        for sample in np.flatnonzero(suspect):
            if _is_centred(values[sample]):
                suspect[sample] = correlation[sample] < min(beyond_chance[sample], _CLEARLY_REVERSED)
        return suspect & is_reversed, suspect & ~is_reversed


def _rank_correlation(levels: Floats, is_high: Flags) -> Floats:
    """Of each sample's ranks with being a high landmark, over those that it has. NaN if undefined."""
    measured = ~np.isnan(levels)
    count = np.maximum(measured.sum(axis=1, keepdims=True), 1)

    def centred(rows: Floats) -> Floats:
        return np.asarray((rows - (rows * measured).sum(axis=1, keepdims=True) / count) * measured)

    ranks = centred(doubled_ranks(levels).T.astype(float))
    expected = centred(is_high.astype(float))
    lengths = np.linalg.norm(ranks, axis=1) * np.linalg.norm(expected, axis=1)
    return np.asarray((ranks * expected).sum(axis=1) / np.where(lengths > 0, lengths, np.nan))


def _is_centred(sample: Floats) -> bool:
    low, first, median, third, high = np.nanquantile(sample, [0.05, 0.25, 0.5, 0.75, 0.95])
    return bool(low < 0 < high and abs(median) < _CENTRED_MEDIAN and third - first < _CENTRED_QUARTILES)
