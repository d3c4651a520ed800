"""Keep macOS' App Nap from slowing the process down while its windows are hidden."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_USER_INITIATED_ALLOWING_IDLE_SYSTEM_SLEEP = 0x00EFFFFF


@contextmanager
def without_app_nap() -> Iterator[None]:
    """Tell macOS for the duration of a `with` block that the user has asked for the work. Elsewhere, do nothing."""
    if sys.platform != "darwin":
        yield
        return
    ctypes.CDLL("/System/Library/Frameworks/Foundation.framework/Foundation")
    runtime = ctypes.CDLL("/usr/lib/libobjc.A.dylib")
    runtime.objc_getClass.restype = runtime.sel_registerName.restype = ctypes.c_size_t

    def send(receiver: int, selector: bytes, *arguments: Any) -> Any:
        # On ARM, `objc_msgSend` must be called with the method's own signature, not as a variadic function.
        types = [ctypes.c_char_p if isinstance(each, bytes) else ctypes.c_size_t for each in (0, 0, *arguments)]
        call = ctypes.CFUNCTYPE(ctypes.c_size_t, *types)(("objc_msgSend", runtime))
        return call(receiver, runtime.sel_registerName(selector), *arguments)

    process = send(runtime.objc_getClass(b"NSProcessInfo"), b"processInfo")
    reason = send(runtime.objc_getClass(b"NSString"), b"stringWithUTF8String:", b"Training")
    options = _USER_INITIATED_ALLOWING_IDLE_SYSTEM_SLEEP
    activity = send(send(process, b"beginActivityWithOptions:reason:", options, reason), b"retain")
    try:
        yield
    finally:
        send(process, b"endActivity:", activity)
        send(activity, b"release")
