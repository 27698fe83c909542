"""Ranked lists as arrays, and what can be read from them with no random fills."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from fedsurv_common.arrays import Floats, Integers

Form = Literal["sd", "mad"]


@dataclass(frozen=True)
class Measure:
    """How the curve is defined.

    An item enters at the first depth d at which more than a fraction `epsilon` of the lists have it in their
    top d. With "sd", the curve at d is the root of the mean, over the items that have entered, of the sample
    variance of each one's ranks. With "mad", it is the mean of their ranks' median absolute deviations,
    which are not rescaled.
    """

    form: Form = "sd"
    epsilon: float = 0.0

    def quorum(self, lists: int) -> int:
        """The fewest lists that are more than a fraction epsilon of all."""
        # Rounded first, as 0.58 * 50 is 28.999999999999996.
        return min(int(round(self.epsilon * lists, 9)) + 1, lists)


@dataclass(frozen=True)
class RankedLists:
    """Lists of the items 0 to P − 1. Ranks count from 0, and depths from 1."""

    ranks: Integers  # Lists × items, each row a permutation. Ranks from a list's length on are arbitrary.
    lengths: Integers  # How many of its leading items each list really gives.

    @classmethod
    def from_orders(cls, orders: Sequence[Integers], items: int) -> Self:
        """Each order holds distinct items, best first, and may stop early."""
        ranks = np.full((len(orders), items), -1, dtype=np.int32)
        for row, order in zip(ranks, orders, strict=True):
            row[order] = np.arange(len(order))
            row[row < 0] = np.arange(len(order), items)
        return cls(ranks, np.array([len(order) for order in orders], dtype=np.int64))

    @classmethod
    def from_scores(cls, scores: Floats, seed: int) -> Self:
        """Full lists from finite scores (lists × items), highest first."""
        ranks = rank_scores(scores, draw_tie_breakers(scores.shape, seed))
        return cls(ranks, np.full(len(ranks), ranks.shape[1], dtype=np.int64))

    @property
    def items(self) -> int:
        return int(self.ranks.shape[1])

    @property
    def is_partial(self) -> bool:
        return bool((self.lengths < self.items - 1).any())

    @property
    def listed(self) -> Floats:
        """The ranks, with infinity where a list leaves the item out."""
        return np.where(self.ranks < self.lengths[:, None], self.ranks, np.inf)


def draw_tie_breakers(shape: tuple[int, ...], seed: int) -> Integers:
    """Each list's random order among ties: a shared one, such as the alphabet, would pass for agreement."""
    in_order = np.broadcast_to(np.arange(shape[-1], dtype=np.int64), shape)
    return np.random.default_rng(seed).permuted(in_order, axis=-1)


def rank_scores(scores: Floats, tie_breakers: Integers) -> Integers:
    """Ranks along the last axis, highest score first. Scores that are equal in single precision are tied."""
    # Each key holds the score's bits above its tie-breaker. One sort of them is faster than a stable argsort.
    bits = (0.0 - scores.astype(np.float32)).view(np.int32)
    keys = (bits ^ ((bits >> 31) & 0x7FFFFFFF)).astype(np.int64, order="C")
    keys <<= 32
    keys |= tie_breakers
    keys.sort(axis=-1)
    keys &= 0xFFFFFFFF
    rank_of_tie_breaker = invert(keys)
    return np.take_along_axis(rank_of_tie_breaker, np.broadcast_to(tie_breakers, keys.shape), axis=-1)


def invert(permutations: Integers) -> Integers:
    """Ranks from orders, or orders from ranks, along the last axis."""
    inverse = np.empty(permutations.shape, dtype=np.int32)
    np.put_along_axis(inverse, permutations, np.arange(permutations.shape[-1], dtype=np.int32), axis=-1)
    return inverse


def entry_depths(lists: RankedLists, measure: Measure) -> Floats:
    """The depth at which enough lists have named each item; infinity if they never do."""
    place = measure.quorum(len(lists.ranks)) - 1
    return np.partition(lists.listed, place, axis=0)[place] + 1  # type: ignore[no-any-return]


def count_entered(entries: Floats, items: int) -> Integers:
    """For each depth from 1 to `items`, how many of the entry depths are at most that."""
    return np.bincount(entries[np.isfinite(entries)].astype(np.int64) - 1, minlength=items).cumsum()


def average_overlap(lists: RankedLists) -> Floats:
    """The running mean of the share of the top d that all lists have in common; NaN past the shortest."""
    depths = np.arange(1, lists.items + 1)
    overlap = count_entered(lists.listed.max(axis=0) + 1, lists.items) / depths
    return np.where(depths <= lists.lengths.min(), overlap.cumsum() / depths, np.nan)
