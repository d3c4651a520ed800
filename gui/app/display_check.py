"""Check whether a window can open.

This module does not import Qt, which aborts the process when it cannot open one.
"""

import ctypes
import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from ...core.errors import install_advice

_INSTALL_COMMANDS = {
    "apt-get": (
        "sudo apt-get install libegl1 libgl1 libglib2.0-0 libdbus-1-3 libfontconfig1 libx11-xcb1 libxkbcommon-x11-0 "
        "libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxcb-shape0 libxcb-randr0 libxcb-image0 libxcb-render-util0"
    ),
    "dnf": (
        "sudo dnf install mesa-libEGL mesa-libGL glib2 dbus-libs fontconfig libX11-xcb libxkbcommon-x11 "
        "xcb-util-cursor xcb-util-wm xcb-util-keysyms"
    ),
    "pacman": (
        "sudo pacman -S libglvnd glib2 dbus fontconfig libxkbcommon-x11 xcb-util-cursor xcb-util-wm xcb-util-keysyms"
    ),
}
_TERMINAL_ADVICE = (
    "To train without a window:  reins train --preset cartpole   (in a checkout:  python3 start train ...)"
)
_NO_DISPLAY_ADVICE = f"Run Reins from a desktop, or connect with:  ssh -X HOST\n{_TERMINAL_ADVICE}"


def why_no_window() -> str | None:
    """Return what prevents a window from opening and how to fix it, or None if nothing does.

    The display and the system's libraries are checked only on Linux.
    """
    qt = importlib.util.find_spec("PySide6")
    if qt is None or qt.origin is None:
        advice = f"{install_advice('PySide6-Essentials')} pyqtgraph"
        return f"Qt is not installed, and some systems have no wheel of it. {advice}\n{_TERMINAL_ADVICE}"
    if not sys.platform.startswith("linux"):
        return None
    platform = os.environ.get("QT_QPA_PLATFORM", "")
    display = os.environ.get("DISPLAY")
    uses_x11 = platform == "xcb" or not (platform or os.environ.get("WAYLAND_DISPLAY"))
    if uses_x11 and not display:
        return f"there is no display to open a window on.\n{_NO_DISPLAY_ADVICE}"
    library = Path(qt.origin).parent / "Qt" / ("plugins/platforms/libqxcb.so" if uses_x11 else "lib/libQt6Gui.so.6")
    if missing := missing_libraries(library):
        command = next((line for tool, line in _INSTALL_COMMANDS.items() if shutil.which(tool)), None)
        advice = f"Install them with:\n  {command}" if command else "Install them with your package manager."
        return f"Qt needs system libraries that are missing: {', '.join(missing)}.\n{advice}"
    if uses_x11 and not _can_connect_to_x11():
        return f"the display {display} does not answer.\n{_NO_DISPLAY_ADVICE}"
    return None


def missing_libraries(library: Path) -> list[str]:
    """Return the shared libraries that `library` needs and that `ldd` does not find."""
    # A Qt that the system or conda installed keeps its libraries elsewhere, and comes with their dependencies.
    if not library.exists() or not shutil.which("ldd"):
        return []
    listing = subprocess.run(["ldd", str(library)], capture_output=True, text=True, errors="replace", check=False)
    return sorted(set(re.findall(r"(\S+) => not found", listing.stdout)))


def _can_connect_to_x11() -> bool:
    """Return whether the X server accepts a connection from `xcb_connect`."""
    try:
        xcb = ctypes.CDLL("libxcb.so.1")
    except OSError:
        return True  # it cannot be checked without libxcb
    xcb.xcb_connect.restype = ctypes.c_void_p
    connection = ctypes.c_void_p(xcb.xcb_connect(None, None))
    failed = xcb.xcb_connection_has_error(connection)
    xcb.xcb_disconnect(connection)
    return not failed
