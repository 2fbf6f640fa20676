"""Runs work that releases the GIL on several threads."""

from collections.abc import Callable, Iterable, Sized
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")


def in_threads(
    work: Callable[[Task], Outcome],
    tasks: Iterable[Task],
    threads: int,
    stop: Callable[[], None] | None = None,
) -> list[Outcome]:
    """Apply `work` to each task. On Ctrl-C or an error, `stop` asks the running ones to end.

    The pool lives for one call, so a forked child never inherits dead threads.
    """
    if isinstance(tasks, Sized) and len(tasks) <= 1 and stop is None:
        return [work(task) for task in tasks]
    with ThreadPoolExecutor(threads, "sqlmine") as pool:
        try:
            return list(pool.map(work, tasks))
        except BaseException:
            if stop:
                stop()
            pool.shutdown(cancel_futures=True)
            raise
