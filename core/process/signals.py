"""Turn Ctrl-C, SIGTERM and a closed terminal into a request to stop and save the run."""

import _thread
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

_SIGNALS = tuple(getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name))


@contextmanager
def on_stop_signals(stop: Callable[[], None], force_stop: Callable[[], None] | None = None) -> Iterator[None]:
    """Call `stop` on SIGINT, SIGTERM or SIGHUP for the duration of a `with` block.

    A second Ctrl-C calls `force_stop`, or ends the process if there is none. A signal that is ignored, as under
    `nohup`, stays ignored.
    """

    def handle(number: int, _frame: FrameType | None) -> None:
        if number == signal.SIGINT:
            signal.signal(number, (lambda *_: force_stop()) if force_stop else signal.SIG_DFL)
        stop()

    before = {each: signal.signal(each, handle) for each in _SIGNALS if signal.getsignal(each) != signal.SIG_IGN}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def interrupt_main_thread() -> None:
    """Raise `KeyboardInterrupt` in the main thread.

    It sends a real signal where it can, because `_thread.interrupt_main` does not interrupt a blocking call.
    """
    if hasattr(signal, "pthread_kill"):
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
    else:
        _thread.interrupt_main()
