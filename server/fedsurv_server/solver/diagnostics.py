"""What a fit tells of how it came about."""

from dataclasses import dataclass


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
