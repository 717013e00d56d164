"""Several films at once."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Part of a draft is Python, which one thread runs at a time, so more workers would only queue.
WORKERS = min(os.cpu_count() or 1, 4)


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, and in order. It works only a little ahead, so memory stays flat."""
    with ThreadPoolExecutor(WORKERS, "film") as pool:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * WORKERS:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
