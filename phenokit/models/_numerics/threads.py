"""Spreading a model's work over threads, with results that do not depend on how many there are."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from phenokit.core.jit import cores

Item = TypeVar("Item")
Result = TypeVar("Result")

# Below this many cells, starting threads costs more than they save.
_FEWEST_CELLS = 300_000


@cache
def _libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (its BLAS has to be loaded to be found)

    return ThreadpoolController()


def serial_blas() -> Any:
    """Return a context in which BLAS uses one thread, so that its sums are always taken in one order."""
    return _libraries().limit(limits=1, user_api="blas")


def in_threads(function: Callable[[Item], Result], items: Iterable[Item], cells: int) -> Iterator[Result]:
    """Yield `function` of each item in order, on all cores if the job, which reads `cells` counts, is large.

    Only a few items are under way at a time, which bounds memory and lets Ctrl-C stop the work.
    """
    if cores() == 1 or cells < _FEWEST_CELLS:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(cores())
    waiting: deque[Future[Result]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > 2 * cores():
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
