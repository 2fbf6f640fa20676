"""Passes Ctrl-C on to work that Python's own handler does not reach.

On Ctrl-C, DuckDB waits for the tasks that its threads are running, however long they take. One of
those may also be a whole `mine_...` call.
"""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import FrameType

_listeners: set[Callable[[], bool | None]] = set()


@dataclass(frozen=True)
class _Relay:
    """Runs a handler. If that means to stop the program, the listeners are told first."""

    handler: Callable[[int, FrameType | None], object]

    def __call__(self, number: int, frame: FrameType | None) -> None:
        try:
            self.handler(number, frame)
        except BaseException as stop:
            will_raise = [listener() for listener in list(_listeners)]
            if not (will_raise and all(will_raise) and isinstance(stop, KeyboardInterrupt)):
                raise


def relay_ctrl_c() -> None:
    """From now on, tell the listeners of each Ctrl-C. A handler that the program has set is not wrapped for good."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        _wrap_handler()


@contextmanager
def on_ctrl_c(listener: Callable[[], bool | None]) -> Iterator[None]:
    """Call `listener` if Ctrl-C comes during the block. It returns true if it will raise that itself."""
    _listeners.add(listener)
    relay = _wrap_handler()
    try:
        yield
    finally:
        _listeners.discard(listener)
        if relay is not None:
            signal.signal(signal.SIGINT, relay.handler)


def _wrap_handler() -> _Relay | None:
    handler, is_main = signal.getsignal(signal.SIGINT), threading.current_thread() is threading.main_thread()
    if not (is_main and callable(handler)) or isinstance(handler, _Relay):
        return None
    signal.signal(signal.SIGINT, relay := _Relay(handler))
    return relay
