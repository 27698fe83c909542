"""Names for the array types in signatures, and how an array lies in memory."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]


def is_stored_by_columns(matrix: NDArray[Any]) -> bool:
    """As Fortran order, though also for a view that skips rows or columns."""
    return matrix.strides[0] < matrix.strides[1]
