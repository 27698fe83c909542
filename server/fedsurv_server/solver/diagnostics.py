"""A fit, and what it tells of how it came about."""

from dataclasses import dataclass

from fedsurv_common.arrays import Floats


@dataclass(frozen=True)
class PenaltyPoint:
    penalty: float
    held_out_loss: float


@dataclass(frozen=True)
class SizePoint:
    genes: int
    c_index: float  # Cross-validated.


@dataclass(frozen=True)
class Convergence:
    converged: bool
    gradient_norms: tuple[float, ...]  # Of the final model, round by round, relative to the norm at zero.
    at_noise_floor: bool = False


@dataclass(frozen=True)
class Fit:
    weights: Floats
    penalty: float
    convergence: Convergence
    # The rest is of cross-validation, if there was any.
    penalty_curve: tuple[PenaltyPoint, ...] = ()
    size_curve: tuple[SizePoint, ...] = ()
    bracketed: bool = True  # Both a larger and a smaller penalty were tried, where that could have helped.
    unfinished_folds: int = 0  # At the chosen penalty.
