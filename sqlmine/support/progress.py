"""A status line on the terminal, shown once a call has run for a second."""

import sys
import threading
import time
from types import TracebackType
from typing import Self

QUIET_SECONDS = 1.0


class Progress:
    """Holds what a call is doing now. Does nothing unless standard error is a terminal."""

    def __init__(self) -> None:
        self._status: str = "starting"
        self._finished = threading.Event()
        self._painter: threading.Thread | None = None
        self.is_cancelled = False

    def show(self, status: str) -> None:
        """Set the text of the line.

        Each step of a call passes here, so this is also where a cancelled one ends.
        """
        if self.is_cancelled:
            raise KeyboardInterrupt
        self._status = status

    def __enter__(self) -> Self:
        if on_terminal():
            self._painter = threading.Thread(target=self._paint, daemon=True)
            self._painter.start()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._finished.set()
        if self._painter:
            self._painter.join()
        while isinstance(error, SystemError):
            # This is how Ctrl-C comes out of a kernel that was building its result.
            if isinstance(error := error.__cause__, KeyboardInterrupt):
                raise error from None

    def _paint(self) -> None:
        started = time.monotonic()
        if self._finished.wait(QUIET_SECONDS):
            return
        from rich.console import Console
        from rich.text import Text

        with Console(stderr=True).status("") as line:
            while not self._finished.wait(0.1):
                line.update(Text(f"sqlmine: {self._status} ({time.monotonic() - started:.0f} s)"))


def on_terminal() -> bool:
    """Whether standard error is a terminal."""
    return sys.stderr is not None and sys.stderr.isatty()
