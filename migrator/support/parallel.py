"""Ordered, bounded work on threads. `bz2` and `hashlib` release the GIL, so they use every core."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from threading import Semaphore, Thread
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Future

T = TypeVar("T")
R = TypeVar("R")


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


# One limit for all open DBs: bzip2 calls that share a core evict each other from its cache.
FREE_CORE = Semaphore(cores())


def in_background(work: Callable[[], R]) -> "Future[R]":
    """Starts at once, and never keeps the process from ending."""
    from concurrent.futures import Future

    future = Future[R]()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    Thread(target=run, daemon=True).start()
    return future


def ordered_map(
    work: Callable[[T], R], items: Iterable[T], threads: int, ahead: int = 4
) -> Iterator[R]:
    """Like `map`. A thread works at most `ahead` items in advance, and stopping cancels those."""
    if threads <= 1:
        yield from map(work, items)
        return
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(threads)
    running: deque[Future[R]] = deque()
    try:
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > ahead * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
