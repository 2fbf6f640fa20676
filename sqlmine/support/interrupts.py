"""Passes Ctrl-C on to work that Python's own handler does not reach.

On Ctrl-C, DuckDB waits for the tasks that its threads are running, however long they take. One of
those may also be a whole `mine_...` call.
"""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

_listeners: set[Callable[[], bool | None]] = set()


def relay_ctrl_c() -> bool:
    """Tell the listeners of each Ctrl-C, before raising it as usual. Returns whether this is new.

    A handler that the program has set is left alone.
    """
    is_main = threading.current_thread() is threading.main_thread()
    if is_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _relay)
        return True
    return False


@contextmanager
def on_ctrl_c(listener: Callable[[], bool | None]) -> Iterator[None]:
    """Call `listener` if Ctrl-C comes during the block. It returns true if it will raise that itself."""
    _listeners.add(listener)
    is_new = relay_ctrl_c()
    try:
        yield
    finally:
        _listeners.discard(listener)
        if is_new:
            signal.signal(signal.SIGINT, signal.default_int_handler)


def _relay(number: int, frame: FrameType | None) -> None:
    will_raise = [listener() for listener in list(_listeners)]
    if not (will_raise and all(will_raise)):
        raise KeyboardInterrupt
