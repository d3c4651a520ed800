"""Tell a user who has no terminal why the window could not open."""

import html
import sys

from ...core.desktop.notify import notify_desktop
from ...core.desktop.os_scripts import applescript
from ...core.util.external_programs import output_of

_TITLE = "Reins cannot start"
_TIMEOUT_SECONDS = 3600
_QT_BOX_SCRIPT = (
    "import sys; from PySide6.QtWidgets import QApplication, QMessageBox; from PySide6.QtCore import Qt;"
    "app = QApplication([]); box = QMessageBox(); box.setTextFormat(Qt.TextFormat.PlainText);"
    "box.setWindowTitle(sys.argv[1]); box.setText(sys.argv[2]); box.exec()"
)


def show_failure(text: str) -> None:
    """Show the text in a Qt message box, or else in a dialog of the system, or else in a notification.

    The Qt box runs in another process, because Qt may be what is broken, and it aborts instead of raising.
    """
    if output_of([sys.executable, "-P", "-c", _QT_BOX_SCRIPT, _TITLE, text], _TIMEOUT_SECONDS) is not None:
        return
    if sys.platform == "win32":
        import ctypes

        ctypes.windll.user32.MessageBoxW(None, text, _TITLE, 0x10)
    elif sys.platform == "darwin":
        applescript("display alert (item 1 of argv) message (item 2 of argv)", [_TITLE, text], _TIMEOUT_SECONDS)
    else:
        dialog_commands = (
            ["zenity", "--error", "--no-markup", f"--title={_TITLE}", f"--text={text}"],
            ["kdialog", "--title", _TITLE, "--error", f"<pre>{html.escape(text)}</pre>"],
            ["xmessage", "-center", f"{_TITLE}: {text}"],
        )
        if all(output_of(command, _TIMEOUT_SECONDS) is None for command in dialog_commands):
            notify_desktop(_TITLE, text)
