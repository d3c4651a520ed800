"""Shows why the window could not open, to a person who has no terminal."""

import html
import sys

from ...core.desktop.notify import notify_desktop
from ...core.desktop.os_scripts import applescript
from ...core.util.external_programs import output_of

_TITLE = "Reins cannot start"
_SECONDS = 3600
_QT_BOX = (
    "import sys; from PySide6.QtWidgets import QApplication, QMessageBox; from PySide6.QtCore import Qt;"
    "app = QApplication([]); box = QMessageBox(); box.setTextFormat(Qt.TextFormat.PlainText);"
    "box.setWindowTitle(sys.argv[1]); box.setText(sys.argv[2]); box.exec()"
)


def show_failure(text: str) -> None:
    """In another process: Qt may be what is broken, and it aborts where it could raise."""
    if output_of([sys.executable, "-P", "-c", _QT_BOX, _TITLE, text], _SECONDS) is not None:
        return
    if sys.platform == "win32":
        import ctypes

        ctypes.windll.user32.MessageBoxW(None, text, _TITLE, 0x10)
    elif sys.platform == "darwin":
        applescript("display alert (item 1 of argv) message (item 2 of argv)", [_TITLE, text], _SECONDS)
    else:
        boxes = (
            ["zenity", "--error", "--no-markup", f"--title={_TITLE}", f"--text={text}"],
            ["kdialog", "--title", _TITLE, "--error", f"<pre>{html.escape(text)}</pre>"],
            ["xmessage", "-center", f"{_TITLE}: {text}"],
        )
        if all(output_of(command, _SECONDS) is None for command in boxes):
            notify_desktop(_TITLE, text)
