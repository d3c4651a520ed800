"""Turn Ctrl-C, SIGTERM and a closed terminal into a request to stop and save the run."""

import _thread
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from types import FrameType
from typing import Any

_SIGNALS = tuple(getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name))
_installed: list[tuple[signal.Signals, Any, Any]] = []
"""Each signal that Reins handles at the moment, with its handler and the one before."""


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

    with _handling([each for each in _SIGNALS if signal.getsignal(each) != signal.SIG_IGN], handle):
        yield


@contextmanager
def instead_of_termination(stop: Callable[[], None]) -> Iterator[None]:
    """Call `stop` on SIGTERM or SIGHUP in a script's `learn()`, unless the script handles that signal itself."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    unhandled = [each for each in _SIGNALS[1:] if is_main_thread and signal.getsignal(each) == signal.SIG_DFL]
    with _handling(unhandled, lambda *_: stop()):
        yield


@contextmanager
def _handling(numbers: list[signal.Signals], handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    """Install a handler for the block, in this process alone. A handler that the user's code sets meanwhile stays."""
    _restore_handlers_in_forks()
    installed = [(number, handler, signal.signal(number, handler)) for number in numbers]
    _installed.extend(installed)
    try:
        yield
    finally:
        if threading.current_thread() is threading.main_thread():
            _restore(installed)
            _installed[:] = [each for each in _installed if each not in installed]


def _restore(installed: list[tuple[signal.Signals, Any, Any]]) -> None:
    for number, ours, before in reversed(installed):
        # The first Ctrl-C replaces our handler with another of ours.
        if number == signal.SIGINT or signal.getsignal(number) is ours:
            signal.signal(number, before)


@cache
def _restore_handlers_in_forks() -> None:
    """Give a forked child the handlers that it would have without Reins, or `Pool.terminate` could not end it.

    The signals are blocked meanwhile, since Python forgets one that reaches a handler just after the fork.
    """
    masks: dict[int, Any] = {}

    def block() -> None:
        masks[threading.get_ident()] = signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)

    def unblock() -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, masks.pop(threading.get_ident()))

    def restore_and_unblock() -> None:
        _restore(_installed)
        _installed.clear()
        unblock()

    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=block, after_in_parent=unblock, after_in_child=restore_and_unblock)


def interrupt_main_thread() -> None:
    """Raise `KeyboardInterrupt` in the main thread.

    It sends a real signal where it can, because `_thread.interrupt_main` does not interrupt a blocking call.
    """
    if hasattr(signal, "pthread_kill"):
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
    else:
        _thread.interrupt_main()
