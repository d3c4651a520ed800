"""The real program on a virtual X display, with a real keyboard and mouse."""

import ctypes
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

AVAILABLE = bool(shutil.which("Xvfb") and shutil.which("xdotool"))


class Desktop:
    def __init__(self, environment, process):
        self.environment = environment
        self.process = process

    def do(self, *words):
        return subprocess.check_output(["xdotool", *map(str, words)], env=self.environment, text=True, timeout=60)

    def focus(self, title):
        """Give the window the focus, since there is no window manager to do it."""
        window = self.do("search", "--sync", "--onlyvisible", "--name", title).split()[-1]
        self.do("windowfocus", "--sync", window)
        time.sleep(0.5)

    def click_preset(self, index):
        """Click where a preset's card is on a screen of 1280×720."""
        self.do("mousemove", 400 + 340 * (index % 3), 260 + 250 * (index // 3), "click", 1)

    def click_feature(self):
        self.do("mousemove", 1100, 135, "click", 1)

    def wait_for(self, condition, seconds=150, poll=0.05):
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            assert self.process.poll() is None, "Reins has ended"
            assert time.monotonic() < deadline, "waited in vain"
            time.sleep(poll)
        return result


def status_of(run):
    return json.loads((run / "status.json").read_text())


@contextmanager
def virtual_display(size="1280x720"):
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", f"{size}x24", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            yield {"DISPLAY": f":{server.stdout.readline().strip()}", "QT_QPA_PLATFORM": "xcb"}
        finally:
            server.terminate()


@contextmanager
def reins_on_a_desktop(*arguments, errors=None, size="1280x720"):
    with virtual_display(size) as display:
        environment = os.environ | display
        with subprocess.Popen(
            [sys.executable, "-P", "-m", "sb3_reins", *arguments], env=environment, stderr=errors
        ) as process:
            try:
                desktop = Desktop(environment, process)
                desktop.focus("Reins")
                yield desktop
            finally:
                process.kill()


@contextmanager
def held_key(display, name):
    """Yield a function that holds the key for some seconds. xdotool itself would take milliseconds to start."""
    xlib = ctypes.CDLL("libX11.so.6")
    xtest = ctypes.CDLL("libXtst.so.6")
    xlib.XOpenDisplay.restype = ctypes.c_void_p
    connection = ctypes.c_void_p(xlib.XOpenDisplay(display.encode()))
    code = xlib.XKeysymToKeycode(connection, xlib.XStringToKeysym(name.encode())) & 0xFF

    def hold(seconds):
        for is_down in (True, False):
            xtest.XTestFakeKeyEvent(connection, code, is_down, 0)
            xlib.XFlush(connection)
            time.sleep(seconds * is_down)

    yield hold
    xlib.XCloseDisplay(connection)
