"""What the solver needs of a loss."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias, TypeVar

from fedsurv_common.arrays import Floats, Integers

Result = TypeVar("Result")
# A computation that pauses for each round of evaluations. The solver passes on whatever the loss yields and
# is sent, without looking at it, so that its caller can advance many fits in the same rounds.
Rounds: TypeAlias = Generator[Any, Any, Result]


@dataclass(frozen=True)
class Gradients:
    """Of the loss without its penalty, for several weight vectors."""

    values: Floats  # Weight vectors × genes.
    fresh_noise: Floats  # The expected length of the noise that differs from one weight vector to the next.
    noise: Floats  # The expected length of all the noise.


@dataclass(frozen=True)
class HeldOut:
    """For each candidate, the means over the folds that it was not trained on."""

    losses: Floats
    c_indices: Floats


class Loss(Protocol):
    @property
    def name(self) -> str:
        """Whose loss it is, for messages."""

    @property
    def dimension(self) -> int:
        """The number of weights."""

    @property
    def folds(self) -> int:
        """For cross-validation. 0 if the data is too small to split."""

    @property
    def has_corners(self) -> bool:
        """The loss is not differentiable everywhere, so its gradient need not vanish at the minimum."""

    @property
    def has_selection_bias(self) -> bool:
        """The held-out patients helped to pick many genes by chance, so overfitting looks good."""

    def gradients(self, folds: Integers, weights: Floats) -> Rounds[Gradients]:
        """For each row of `weights`, on the data without that row's fold. Fold 0 leaves nothing out."""

    def held_out(self, weights: Floats) -> Rounds[HeldOut]:
        """For weights of folds × candidates × genes."""
