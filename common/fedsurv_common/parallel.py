"""Runs kernels on all cores.

Plain threads over kernels that release the GIL compile several times faster than Numba's own
`parallel=True`, and leave no threads spinning against BLAS or against other sites on one machine.
"""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

_thread = threading.local()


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
    return on_all_cores(work, [slice(start, min(start + block, count)) for start in range(0, count, block)])


def on_all_cores(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Nested calls share the cores: each takes only those that the calls around it leave free."""
    cores = getattr(_thread, "cores", CORES)
    if (workers := min(cores, len(items))) <= 1:
        return [work(item) for item in items]
    pool = ThreadPoolExecutor(workers, initializer=setattr, initargs=(_thread, "cores", cores // workers))
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)
