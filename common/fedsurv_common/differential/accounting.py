"""The sampler and the accountant, both OpenDP's.

Privacy loss is kept as the ρ of zero-concentrated differential privacy, which adds up over releases, and is
told as the ε that it implies at `DELTA`. OpenDP is imported on first use, so no other study waits for it.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from fedsurv_common.arrays import Integers
from fedsurv_common.parallel import in_blocks

DELTA = 1e-6
UNIT = 2**20  # The longest Euclidean distance by which one patient moves a release, in whole numbers.
_VALUES_PER_BLOCK = 1000
_BISECTIONS = 40


@dataclass(frozen=True)
class Loss:
    """A patient's ρ, under each of two assumptions."""

    trusting: float = 0.0  # If the other sites add their shares of the noise, and keep them secret.
    alone: float = 0.0  # If they all collude with the coordinator.

    @property
    def epsilons(self) -> tuple[float, float]:
        """Rounded up, to two decimals."""
        return math.ceil(100 * epsilon_of(self.trusting)) / 100, math.ceil(100 * epsilon_of(self.alone)) / 100

    def at_least(self, other: "Loss") -> "Loss":
        return Loss(max(self.trusting, other.trusting), max(self.alone, other.alone))

    def __add__(self, other: "Loss") -> "Loss":
        return Loss(self.trusting + other.trusting, self.alone + other.alone)

    def __str__(self) -> str:
        trusting, alone = self.epsilons
        return f"ε = {trusting:g} if the other sites keep their secrets, and {alone:g} if they all collude"


def deviation_of(rho: float) -> float:
    """The standard deviation, in multiples of `UNIT`, of the Gaussian noise that costs this ρ."""
    return 1 / math.sqrt(2 * rho)


def with_noise(exact: Integers, rho: float) -> Integers:
    """The discrete Gaussian mechanism. Its randomness is the system's, and no seed repeats it."""
    mechanism = _gaussian(rho)
    # Each value's noise is independent, and the exact sampler takes nearly all of a private study's time.
    blocks = in_blocks(lambda part: mechanism(exact[part].astype(np.int64)), len(exact), _VALUES_PER_BLOCK)
    return np.array([value for block in blocks for value in block], dtype=np.int64)


@cache
def epsilon_of(rho: float) -> float:
    if rho <= 0:
        return 0.0
    from opendp.combinators import make_zCDP_to_approxDP

    return float(make_zCDP_to_approxDP(_gaussian(rho)).map(float(UNIT)).epsilon(DELTA))


@cache
def rho_of(epsilon: float) -> float:
    """The largest ρ whose ε is no more than this one."""
    low = 0.0
    high = epsilon
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        if epsilon_of(middle) <= epsilon:
            low = middle
        else:
            high = middle
    return low


def _gaussian(rho: float) -> Any:
    from opendp.domains import atom_domain, vector_domain
    from opendp.measurements import make_gaussian
    from opendp.metrics import l2_distance
    from opendp.mod import enable_features

    enable_features("contrib")
    whole_numbers = vector_domain(atom_domain(T="i64"))
    return make_gaussian(whole_numbers, l2_distance(T="f64"), scale=UNIT * deviation_of(rho))
