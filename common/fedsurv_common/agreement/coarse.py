"""The only form in which agreement measured at a site leaves it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Curve:
    """Rank agreement at a few depths. Empty if there was too little to compare.

    A value is the curve divided by the length of the lists, to two decimals: 0 for identical
    lists, and about 0.29 for unrelated ones.
    """

    depths: tuple[int, ...] = ()
    values: tuple[float, ...] = ()
