"""Makes sure that Ctrl-C ends a command.

Python cannot raise an exception out of a callback from C, and Numba runs such callbacks while it loads a
kernel. A signal that arrives then would only be printed, and the study would go on.
"""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_PAUSE_SECONDS = 0.02  # For the callback to return.
_SIGNAL_STATUS = 128  # A handler that ends the process exits with this plus the signal's number.


@contextmanager
def repeating_lost_signals() -> Iterator[None]:
    usual_hook = sys.unraisablehook

    def repeat(lost: "sys.UnraisableHookArgs") -> None:
        match lost.exc_value:
            case KeyboardInterrupt():
                _raise_soon(signal.SIGINT)
            case SystemExit(code=int(status)) if status > _SIGNAL_STATUS:
                _raise_soon(status - _SIGNAL_STATUS)
            case _:
                usual_hook(lost)

    sys.unraisablehook = repeat
    try:
        yield
    finally:
        sys.unraisablehook = usual_hook


def _raise_soon(number: int) -> None:
    threading.Timer(_PAUSE_SECONDS, os.kill, [os.getpid(), number]).start()
