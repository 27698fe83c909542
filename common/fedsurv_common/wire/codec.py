"""Arrays inside messages."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fedsurv_common.arrays import Floats, Integers
from fedsurv_common.refusals import Refused
from fedsurv_common.statistics.life_table import LifeTable
from fedsurv_common.wire import fedsurv_pb2 as pb

PROTOCOL = 1
STEP = 2.0**-36  # Sums travel in fixed point, as whole multiples of this.
GRADIENT_EXTRAS = 3  # After each gradient: its weight, and the variances of its fresh and its lasting noise.

FixedPoint = NDArray[np.uint64]  # Two's complement, so that sums and masks wrap around.


def term_of_sum(values: Floats, members: int, cohort: str) -> FixedPoint:
    """One member's part of a sum, and a closing zero. Whole numbers add up alike in any order."""
    if not max(-values.min(), values.max()) < 2.0**62 * STEP / members:
        raise Refused(
            pb.SUM_OVERFLOW,
            f"In {cohort}, a value is not finite, or could overflow the sum. Use a larger `penalty`.",
        )
    words = np.zeros(values.size + 1, dtype="<i8")
    np.rint(values.ravel() * (1 / STEP), out=words[:-1], casting="unsafe")
    return words.view("<u8")


def from_fixed_point(words: FixedPoint) -> Floats:
    """The values of a sum of `term_of_sum` parts, without the closing zero."""
    return np.asarray(words[:-1].view("<i8") * STEP)


@dataclass(frozen=True)
class Models:
    """Weight vectors over the same genes, each with the fold that it is trained without."""

    loss: pb.Loss
    genes: Integers
    folds: Integers
    weights: Floats
    among_themselves: bool = False  # The genes are ranked only among themselves, as in a panel.
    weighted_by_level: bool = False  # A cohort's gradient counts for more in the genes that are high in it.

    def encode(self) -> pb.Models:
        weights = self.weights.astype("<f8", copy=False).tobytes()
        return pb.Models(
            loss=self.loss,
            genes=self.genes.tolist(),
            folds=self.folds.tolist(),
            weights=weights,
            among_themselves=self.among_themselves,
            weighted_by_level=self.weighted_by_level,
        )

    @classmethod
    def decode(cls, message: pb.Models) -> Self:
        """Raises ValueError unless the shapes fit."""
        genes = np.array(message.genes, dtype=np.int64)
        folds = np.array(message.folds, dtype=np.int64)
        weights = np.frombuffer(message.weights, dtype="<f8").reshape(len(folds), len(genes))
        return cls(message.loss, genes, folds, weights, message.among_themselves, message.weighted_by_level)


def encode_life_table(table: LifeTable) -> pb.LifeTable:
    return pb.LifeTable(
        times=table.times.tolist(),
        at_risk=table.at_risk.tolist(),
        events=table.events.tolist(),
        rounded_to=table.rounded_to,
    )


def decode_life_table(message: pb.LifeTable) -> LifeTable:
    at_risk = np.array(message.at_risk, dtype=np.int64)
    events = np.array(message.events, dtype=np.int64)
    return LifeTable(np.array(message.times), at_risk, events, message.rounded_to)
