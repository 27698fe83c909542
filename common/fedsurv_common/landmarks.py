"""Whether a sample's genes lie in a plausible order, judged by the level at which each usually lies.

Each sample is judged alone. docs/scoring.md gives the test, and the rates at which samples are withheld.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from fedsurv_common.arrays import Flags, Floats
from fedsurv_common.settings import Settings
from fedsurv_common.statistics.normal import normal_ranks

_FEWEST_LANDMARKS = 4
_DIGITS = 3
# A sample of very high or low risk agrees less with the usual levels, but shuffling does not make one.
_WEIGHT_OF_RISK = 0.1
# The evidence that a sample needs, by its number of landmarks, with straight lines in between. One shuffled
# sample in 170 reaches 2.6. Good samples cannot be asked for as much on fewer landmarks, and can for more on
# many, even from the most distant platforms.
_LIMITS = {5: -1.4, 10: -0.5, 25: 1.35, 50: 2.6, 170: 2.6, 300: 3.5}
# Taken off the limit where a laboratory's reference, which knows its platform better, catches the rest.
_LEEWAY = 1.0
_REVERSED_BEYOND_CHANCE = -3.5  # A z-score.
_CLEARLY_REVERSED = -0.5  # A correlation.
# Log-ratios have a median nearer to 0 than this, and quartiles closer together than this.
_CENTRED_MEDIAN = 1.5
_CENTRED_QUARTILES = 2.5
# Unlogged ratios must have the logarithm of their median nearer to 0, since low levels are positive too.
_MEDIAN_OF_RATIOS = 0.3


class Landmarks(Settings):
    """Each landmark gene's usual percentile rank in the training cohorts.

    A signature of format 2 instead lists the genes of the top and the bottom third.
    """

    high: tuple[str, ...] = ()
    low: tuple[str, ...] = ()
    levels: dict[str, Annotated[float, Field(ge=0, le=1)]] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _are_distinct(self) -> Self:
        if len(self.usual_ranks) < len(self.high) + len(self.low) + len(self.levels):
            raise ValueError("repeats a gene")
        return self

    @model_serializer(mode="wrap")
    def _without_empty_keys(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """So a signature of format 2 keeps its bytes, and the fingerprint by which references know it."""
        return {key: value for key, value in serialise(self).items() if value}

    @classmethod
    def from_mean_ranks(cls, genes: Sequence[str], mean_ranks: Floats) -> Self | None:
        """From each gene's mean percentile rank. None if they are all the same."""
        levels = np.clip(mean_ranks, 0, 1).round(_DIGITS)
        return cls(levels=dict(zip(genes, levels.tolist(), strict=True))) if np.ptp(levels) else None

    @property
    def usual_ranks(self) -> dict[str, float]:
        return dict.fromkeys(self.high, 5 / 6) | dict.fromkeys(self.low, 1 / 6) | self.levels

    def judge(
        self, genes: Sequence[str], values: Floats, weights: Mapping[str, float], *, is_lenient: bool
    ) -> tuple[Flags, Flags]:
        """For samples × genes, with NaN for a gap: which samples are reversed, and which in no such order.

        `weights` are the signature's. Be lenient only if a reference knows shuffled samples too.
        Ratios, logged or not, say nothing of a gene's level, so they can only be found reversed.
        """
        usual_ranks = self.usual_ranks
        columns = [column for column, gene in enumerate(genes) if gene in usual_ranks]
        if len(columns) < _FEWEST_LANDMARKS:
            nothing = np.zeros(len(values), dtype=bool)
            return nothing, nothing
        levels = np.array([usual_ranks[genes[column]] for column in columns])
        directions = np.sign([weights.get(genes[column], 0.0) for column in columns])
        order = _Order.of(normal_ranks(values[:, columns]), levels, directions)

        limit = np.interp(order.landmarks, list(_LIMITS), list(_LIMITS.values())) - is_lenient * _LEEWAY
        evidence = order.z_of_levels + _WEIGHT_OF_RISK * order.z_of_risk**2
        is_suspect = (evidence < limit) | (order.z_of_levels < np.minimum(limit, 0))
        is_beyond_chance = order.z_of_levels < _REVERSED_BEYOND_CHANCE
        is_clear = order.correlation < _CLEARLY_REVERSED
        suspects = np.flatnonzero(is_suspect & ~(is_beyond_chance & is_clear))
        is_suspect[suspects] = ~(
            _are_centred(values[suspects]) | may_be_ratios(values[suspects], _MEDIAN_OF_RATIOS)
        )
        is_reversed = is_beyond_chance | is_clear
        return is_suspect & is_reversed, is_suspect & ~is_reversed


@dataclass(frozen=True)
class _Order:
    """How each sample's ranks go with the landmarks that it has. NaN where that is undefined.

    Under shuffling, the two z-scores are uncorrelated, with a mean of 0 and a variance of 1.
    """

    landmarks: Floats  # How many it has.
    correlation: Floats  # With their usual levels.
    z_of_levels: Floats
    z_of_risk: Floats  # For what the signs of the weights add to the levels.

    @classmethod
    def of(cls, ranks: Floats, levels: Floats, directions: Floats) -> Self:
        measured = (~np.isnan(ranks)).astype(float)
        ranks = np.where(measured, ranks, 0)
        landmarks = measured.sum(axis=1)
        count = np.where(landmarks >= _FEWEST_LANDMARKS, landmarks, np.nan)

        def among_genes(first: Floats, second: Floats) -> Floats:
            """The sum of products about the means."""
            return np.asarray(measured @ (first * second) - (measured @ first) * (measured @ second) / count)

        def with_ranks(other: Floats) -> Floats:
            return np.asarray(ranks @ other - ranks.sum(axis=1) * (measured @ other) / count)

        rank_squares = _positive(np.einsum("sg,sg->s", ranks, ranks) - ranks.sum(axis=1) ** 2 / count)
        level_squares = _positive(among_genes(levels, levels))
        correlation = with_ranks(levels) / np.sqrt(rank_squares * level_squares)

        slope = among_genes(directions, levels) / level_squares
        risk_squares = _positive(among_genes(directions, directions) - slope**2 * level_squares)
        risk_products = with_ranks(directions) - slope * with_ranks(levels)
        with_risk = np.nan_to_num(risk_products / np.sqrt(rank_squares * risk_squares))
        root = np.sqrt(count - 1)
        return cls(landmarks, correlation, correlation * root, with_risk * root)


def _positive(sums_of_squares: Floats) -> Floats:
    """NaN for those that are zero but for rounding."""
    return np.where(sums_of_squares > 1e-9, sums_of_squares, np.nan)


def may_be_ratios(values: Floats, furthest_median: float = _CENTRED_MEDIAN) -> Flags:
    """Which samples are positive throughout, with logarithms that are centred as log-ratios are."""
    are_ratios: Flags = np.fmin.reduce(values, axis=1) > 0
    are_ratios[are_ratios] = _are_centred(np.log2(values[are_ratios]), furthest_median)
    return are_ratios


def _are_centred(values: Floats, furthest_median: float = _CENTRED_MEDIAN) -> Flags:
    last = (~np.isnan(values)).sum(axis=1, keepdims=True) - 1
    places = (last * np.array([0.05, 0.25, 0.5, 0.75, 0.95])).round().astype(int)
    low, first, median, third, high = np.take_along_axis(np.sort(values, axis=1), places, axis=1).T
    is_narrow = (np.abs(median) < furthest_median) & (third - first < _CENTRED_QUARTILES)
    return np.asarray((low < 0) & (high > 0) & is_narrow)
