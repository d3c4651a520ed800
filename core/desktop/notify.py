"""Show a desktop notification from a process that has no window. Its text is passed as data, never as code."""

import html
import os
import sys
from contextlib import suppress

from .os_scripts import applescript, powershell

_TIMEOUT_SECONDS = 5
_POWERSHELL = (
    "Add-Type -AssemblyName System.Windows.Forms, System.Drawing;"
    "$tray = New-Object System.Windows.Forms.NotifyIcon -Property "
    "@{Icon=[System.Drawing.SystemIcons]::Information; Visible=$true};"
    "$tray.ShowBalloonTip(8000, $env:REINS_TITLE, $env:REINS_TEXT, 'None'); Start-Sleep 3; $tray.Dispose()"
)


def notify_desktop(title: str, text: str) -> bool:
    """Show a notification, and return False if that fails or there is no desktop."""
    if sys.platform == "darwin":
        return applescript(
            "display notification (item 2 of argv) with title (item 1 of argv)", [title, text], _TIMEOUT_SECONDS
        )
    if sys.platform == "win32":
        return powershell(_POWERSHELL, {"REINS_TITLE": title, "REINS_TEXT": text}, 3 * _TIMEOUT_SECONDS)
    with suppress(OSError, KeyError, ValueError, RuntimeError):
        return "DBUS_SESSION_BUS_ADDRESS" in os.environ and _notify_over_dbus(title, text)
    return False


def _notify_over_dbus(title: str, text: str) -> bool:
    from jeepney import DBusAddress, MessageType, new_method_call
    from jeepney.io.blocking import open_dbus_connection

    name = "org.freedesktop.Notifications"
    service = DBusAddress("/org/freedesktop/Notifications", bus_name=name, interface=name)
    # A desktop may read the text as markup.
    arguments: tuple[object, ...] = ("Reins", 0, "reins", title, html.escape(text, quote=False), [], {}, -1)
    with open_dbus_connection() as bus:
        reply = bus.send_and_get_reply(
            new_method_call(service, "Notify", "susssasa{sv}i", arguments), timeout=_TIMEOUT_SECONDS
        )
    return bool(reply.header.message_type is MessageType.method_return)
