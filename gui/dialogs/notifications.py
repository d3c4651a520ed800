"""Provide the Notifications dialog."""

from functools import partial

from PySide6.QtWidgets import QCheckBox, QLineEdit, QPushButton, QWidget

from ...core.errors import BadInput
from ...core.supervisor.notifications import Notification, NotificationSettings, command_words, send_notification
from ..widgets import Dialog, column, footer, label, row, set_role, set_size
from ..workers.background import Background

_TEST_NOTIFICATION = Notification("finished", "A test", "", 0, "This is how Reins will tell you.")
_HELP = (
    "No shell runs it. It gets the event as JSON on its input, and in the variables REINS_EVENT, REINS_NAME, "
    "REINS_FOLDER, REINS_STEPS and REINS_MESSAGE."
)


class NotificationsDialog(Dialog):
    """Let the user choose and test how they are notified when a run finishes, fails or stalls."""

    def __init__(self, parent: QWidget, background: Background, settings: NotificationSettings) -> None:
        super().__init__(parent, "Notifications")
        self._background = background
        self.desktop = QCheckBox("Show a notification on the desktop")
        self.command = QLineEdit(settings.command)
        self.desktop.setChecked(settings.desktop)
        self.command.setPlaceholderText("A command to run, such as ~/bin/tell-me")
        self.command.setAccessibleName("Command")
        self.try_button = QPushButton("Try it", autoDefault=False)
        self.message_label = label(wrap=True)
        bottom, self.save_button = footer(self, "Save", self.message_label)
        heading = label("When a run finishes, fails or stalls, with this window open or not:", "strong")
        parts = heading, self.desktop, row(self.command, self.try_button), label(_HELP, "muted", wrap=True), bottom
        self.setLayout(column(*parts, margin=16))
        set_size(self, 90, self.fontMetrics().height() * 14)
        self.command.textChanged.connect(self._validate)
        self.try_button.clicked.connect(self._send_test)
        self.finished.connect(lambda: background.forget("alert"))

    def settings(self) -> NotificationSettings:
        return NotificationSettings(self.desktop.isChecked(), self.command.text().strip())

    def _validate(self) -> None:
        try:
            command_words(self.command.text())
            self._show_message("")
        except BadInput as problem:
            self._show_error(problem)
        self.save_button.setEnabled(not self.message_label.text())

    def _send_test(self) -> None:
        settings = self.settings()

        def on_sent(is_shown: bool) -> None:
            ran = "The command ran. " if settings.command else ""
            self._show_message(ran + ("No desktop answered." if settings.desktop and not is_shown else "Done."))

        self._show_message("Trying…")
        self._background.run(
            "alert", partial(send_notification, _TEST_NOTIFICATION, settings), on_sent, self._show_error
        )

    def _show_error(self, problem: BaseException) -> None:
        self._show_message(str(problem), "error")

    def _show_message(self, text: str, role: str = "muted") -> None:
        self.message_label.setText(text)
        set_role(self.message_label, role)
