"""A banner for what went wrong, with the traceback where there is one."""

from PySide6.QtWidgets import QApplication, QFrame, QPushButton

from ...core.runs.status import Finding
from ..widgets import code_view, column, label, row, set_role

_DETAIL_LINES = 9
_LONGEST_MESSAGE = 300


class FindingsBanner(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self._findings: tuple[Finding, ...] = ()
        self.message = label(role="strong", wrap=True)
        self.detail = code_view("Traceback")
        self.detail.setFixedHeight(self.detail.fontMetrics().lineSpacing() * _DETAIL_LINES + 12)
        copy, dismiss = QPushButton("Copy"), QPushButton("Dismiss")
        heading = row(self.message, copy, dismiss)
        heading.setStretch(0, 1)
        self.setLayout(column(heading, self.detail, margin=10, spacing=4))
        copy.clicked.connect(self._copy)
        dismiss.clicked.connect(self.hide)
        self.hide()

    def show_findings(self, findings: tuple[Finding, ...]) -> None:
        findings = tuple(finding for finding in findings if not finding.cleared)
        if findings == self._findings:
            return
        self._findings = findings
        errors = [finding for finding in findings if finding.severity == "error"]
        set_role(self, "failure" if errors else "warning")
        self.message.setText("\n".join(map(_sentence, errors or findings)))
        self.detail.setPlainText("".join(finding.detail for finding in errors).rstrip())
        self.detail.setVisible(any(finding.detail for finding in errors))
        self.setVisible(bool(findings))
        self.detail.moveCursor(self.detail.textCursor().MoveOperation.End)

    def _copy(self) -> None:
        QApplication.clipboard().setText("\n".join(f"{each.message}\n{each.detail}" for each in self._findings))


def _sentence(finding: Finding) -> str:
    message = finding.message.partition("\n")[0]
    message = message if len(message) <= _LONGEST_MESSAGE else message[:_LONGEST_MESSAGE] + "…"
    return f"The run failed at step {finding.step:,}. {message}" if finding.severity == "error" else message
