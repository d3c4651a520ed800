"""Keep a simulator's connection open by calling one of its methods whenever it is not being stepped."""

import threading
import time
from collections.abc import Callable

from ..errors import BadSetting, did_you_mean
from .inspect_wrappers import Env, find_attribute
from .legacy_gym.wrapper import innermost

_INTERVAL_SECONDS = 0.1


def keepalive_method(env: Env, name: str) -> Callable[[], object]:
    """Return the environment's method `name`, or raise `BadSetting` if it has none."""
    method: Callable[[], object] = find_attribute(env, name)
    if not callable(method):
        hint = did_you_mean(name, dir(innermost(env)))
        raise BadSetting("simulator.keepalive", f"{type(innermost(env)).__name__} has no method {name}.{hint}")
    return method


class Keepalive:
    """Call `method` on a background thread whenever the environment has not been stepped for a moment.

    Make every other call to the environment inside `with keepalive:`, so that two calls never overlap.
    """

    def __init__(self, method: Callable[[], object]) -> None:
        self._method = method
        self._lock = threading.RLock()
        self._last_contact = time.monotonic()
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._keep_alive, name="keepalive", daemon=True)
        self._thread.start()

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def note_step(self) -> None:
        self._last_contact = time.monotonic()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()

    def _keep_alive(self) -> None:
        while not self._stopped.wait(_INTERVAL_SECONDS):
            with self._lock:
                if time.monotonic() - self._last_contact >= _INTERVAL_SECONDS:
                    self._method()
