"""Runs work that releases the GIL on several threads."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import Any, TypeVar

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

WATCH_SECONDS = 0.02


def in_threads(
    work: Callable[[Task], Outcome],
    tasks: Sequence[Task],
    threads: int,
    stop: Callable[[], None] | None = None,
    watch: Callable[[], None] = lambda: None,
) -> list[Outcome]:
    """Apply `work` to each task.

    Without `stop`, tasks must be short, and the calling thread takes its share. With it, that thread
    stays free to call `watch` and to notice Ctrl-C, and `stop` asks the running tasks to end.
    """
    outcomes: list[Any] = [None] * len(tasks)
    pending = iter(range(len(tasks)))

    def drain() -> None:
        for number in pending:
            outcomes[number] = work(tasks[number])

    helpers = [_pool().submit(drain) for _ in range(min(threads, len(tasks)) - (stop is None))]
    try:
        if stop is None:
            drain()
        while wait(helpers, WATCH_SECONDS).not_done:
            watch()
        for helper in helpers:
            helper.result()
    except BaseException:
        for _ in pending:
            pass
        if stop:
            stop()
        wait(helpers)
        raise
    return outcomes


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1024, "sqlmine")


if hasattr(os, "register_at_fork"):
    # A forked child has none of the pool's threads.
    os.register_at_fork(after_in_child=_pool.cache_clear)
