"""Show what a run has printed."""

from PySide6.QtGui import QTextCursor

from ..models.run_model import LOG_LINES, RunModel
from ..widgets import Card, code_view, column


class LogView(Card):
    """Show the end of a run's log, and follow it as it grows."""

    def __init__(self) -> None:
        super().__init__()
        self.text = code_view("Log")
        self.text.setMaximumBlockCount(LOG_LINES)
        self.text.setPlaceholderText("What the run prints appears here.")
        self.setLayout(column(self.text, margin=8))

    def show_run(self, run: RunModel) -> None:
        self.text.clear()
        self.append("".join(run.log))

    def append(self, text: str) -> None:
        """Append text and scroll to its end, unless the user has scrolled away from the end."""
        bar = self.text.verticalScrollBar()
        following = bar.value() == bar.maximum()
        end = QTextCursor(self.text.document())
        end.movePosition(QTextCursor.MoveOperation.End)
        end.insertText(text)
        if following:
            bar.setValue(bar.maximum())
