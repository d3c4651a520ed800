"""Take the user's keys in a small window that stays on top, while they watch a simulator's own window."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QGuiApplication, QHideEvent, QMouseEvent
from PySide6.QtWidgets import QWidget

from ...core.runs.status import State
from ..models.run_model import RunModel
from ..panels.env_panel import show_driver
from ..panels.env_view import EnvView
from ..panels.key_legend import KeyLegend
from ..theme import Theme
from ..widgets import column, label, row


class KeyCaptureWindow(QWidget):
    """Show who is driving and with which keys, and capture those keys during a takeover.

    It has no parent, so that it stays visible when the main window is minimised.
    """

    hidden = Signal()

    def __init__(self, theme: Theme) -> None:
        super().__init__(None, Qt.WindowType.Window | Qt.WindowType.WindowStaysOnTopHint)
        self.setWindowTitle("Key pad")
        self.setAttribute(Qt.WidgetAttribute.WA_QuitOnClose, False)
        self.badge = label("AGENT", "agent")
        self.display = EnvView(theme)
        self.legend = KeyLegend()
        hint = label("To keep this on top, right-click its title bar. Wayland leaves that to you.", "muted", wrap=True)
        self.setLayout(column(row(self.badge, self.display), self.legend, hint, margin=10, spacing=8))
        hint.setVisible(QGuiApplication.platformName().startswith("wayland"))
        self.resize(self.fontMetrics().averageCharWidth() * 52, 1)
        self.setFocusProxy(self.display)
        self.display.keys_changed.connect(self.legend.highlight)

    def show_state(self, run: RunModel | None, *, driving: bool) -> None:
        keymap = run.keymap if run else None
        show_driver(self.badge, driving=driving)
        self.legend.show_keymap(keymap)
        self.display.listen_for(keymap.keys if keymap and driving else frozenset())
        if not run:
            text = "No run is training here"
        elif not self.display.hasFocus():
            text = "Click here for the keys"
        elif run.status.state is State.PAUSED:
            text = "Paused. P resumes"
        elif driving:
            text = f"Starting in {run.status.countdown}" if run.status.countdown else "T hands back"
        else:
            text = "Press T to take over"
        self.display.show_messages(placeholder=text, overlay="")

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.display.setFocus()

    def hideEvent(self, event: QHideEvent) -> None:
        self.hidden.emit()
