"""Runs kernels on all cores.

Plain threads over kernels that release the GIL compile several times faster than Numba's own
`parallel=True`, and leave no threads spinning against BLAS or against other sites on one machine.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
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


def share_cores(peers: int) -> None:
    """From now on this thread takes only its share, as one of so many that work side by side."""
    _thread.cores = max(CORES // peers, 1)


def in_blocks(work: Callable[[slice], Result], count: int, block: int) -> list[Result]:
    """Call `work` on consecutive slices of range(count), each at most `block` long, on all cores."""
    block = max(block, 1)
    return on_all_cores(work, [slice(start, min(start + block, count)) for start in range(0, count, block)])


def on_all_cores(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Nested calls share the cores: each takes only those that the calls around it leave free."""
    return list(_in_order(work, items, most_workers=len(items), most_pending=len(items)))


def streamed(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """As `on_all_cores`, for items that are too large to hold all at once."""
    return _in_order(work, items, most_workers=CORES, most_pending=2 * CORES)


def _in_order(
    work: Callable[[Item], Result], items: Iterable[Item], most_workers: int, most_pending: int
) -> Iterator[Result]:
    cores = getattr(_thread, "cores", CORES)
    if (workers := min(cores, most_workers)) <= 1:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(workers, initializer=setattr, initargs=(_thread, "cores", cores // workers))
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            try:
                pending.append(pool.submit(work, item))
            except RuntimeError as error:  # Python's only sign that a new thread's stack did not fit.
                raise MemoryError(str(error)) from error
            if len(pending) > most_pending:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
    finally:
        pool.shutdown(cancel_futures=True)
