"""Runs kernels on all cores.

Plain threads over kernels that release the GIL compile several times faster than Numba's own
`parallel=True`, and leave no threads spinning against BLAS or against other sites on one machine.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def kernel(function: Function) -> Function:
    """Compile with Numba. Sums may be reordered, which lets them use vector instructions."""
    import numba  # Costs a quarter of a second, which `score` need not pay.

    compiler = numba.njit(
        cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "nsz", "contract"}
    )
    return cast(Function, compiler(function))


def in_blocks(work: Callable[[slice], Result], count: int, block: int) -> list[Result]:
    """Call `work` on consecutive slices of range(count), each at most `block` long, on all cores."""
    block = max(block, 1)
    parts = [slice(start, min(start + block, count)) for start in range(0, count, block)]
    if len(parts) <= 1:
        return [work(part) for part in parts]
    with ThreadPoolExecutor(CORES) as pool:
        return list(pool.map(work, parts))
