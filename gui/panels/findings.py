"""Show a run's findings: the likeliest cause in a banner, and all of them in a list."""

from collections.abc import Callable

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QBoxLayout, QFrame, QLabel, QPushButton, QSizePolicy, QWidget

from ...core.doctor.report import as_assignments
from ...core.findings.causes import causes_first
from ...core.findings.finding import Code, Finding
from ...core.launch.apply_fix import fix_method
from ...core.runs.status import State
from ..models.run_model import RunModel
from ..widgets import STRETCH, code_view, column, label, row, scrolling, set_role, text_dialog

_MIN_DETAIL_LINES = 2
_MAX_DETAIL_LINES = 6
_MAX_MESSAGE_CHARACTERS = 400
_WORTH_TRIALS = (Code.NOT_IMPROVING, Code.FORGETTING, Code.CONSTANT_ACTION)
_SYMPTOM_INDENT = 22


def fix_title(finding: Finding, run: RunModel) -> str:
    """Return the title of the button that fixes a finding, or an empty string if there is none."""
    if finding.cleared:
        return ""
    if finding.code == Code.STALLED and not (finding.fix and run.status.has_own_process):
        return "Force stop…" if run.status.has_own_process and not run.status.state.is_over else ""
    method = fix_method(finding.fix, run.config, run.status) if finding.fix else None
    return method.value if method else ""


def _advice(finding: Finding) -> str:
    return " ".join(
        filter(None, (finding.advice, f"Fix: {', '.join(as_assignments(finding.fix))}" if finding.fix else ""))
    )


def _first_line(finding: Finding) -> str:
    message = finding.message.partition("\n")[0]
    return message if len(message) <= _MAX_MESSAGE_CHARACTERS else message[:_MAX_MESSAGE_CHARACTERS] + "…"


def _selectable_label(text: str, role: str = "") -> QLabel:
    """Return a wrapping, selectable label that a long path cannot make wider than the window."""
    widget = label(text, role, wrap=True)
    widget.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    widget.setMinimumWidth(1)
    return widget


def _button(title: str, act: Callable[[], object]) -> QPushButton:
    button = QPushButton(title)
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    button.clicked.connect(lambda: act())
    return button


class FindingsBanner(QFrame):
    """Show the most severe finding that needs attention and is not dismissed, with its fix and its evidence."""

    fix_wanted = Signal(Finding)
    report_wanted = Signal()
    again_wanted = Signal()
    cure_wanted = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._shown: tuple[Finding, int, str, State] | None = None
        self._run: RunModel | None = None
        self._dismissed: set[tuple[str, str, int]] = set()
        self.message = _selectable_label("", "strong")
        self.advice = _selectable_label("", "muted")
        self.detail = code_view("Evidence")
        line = self.detail.fontMetrics().lineSpacing()
        self.detail.setMinimumHeight(line * _MIN_DETAIL_LINES)
        self.detail.setMaximumHeight(line * _MAX_DETAIL_LINES + 12)
        self.fix_button = _button("", self._request_fix)
        self.fix_button.setProperty("role", "primary")
        self.again = _button("Run again", self.again_wanted.emit)
        self.again.setToolTip("A new run with these settings, and with your code as it is now")
        self.cure = _button("Find a cure…", self.cure_wanted.emit)
        buttons = (
            self.fix_button,
            self.cure,
            self.again,
            _button("Copy report", self.report_wanted.emit),
            _button("Dismiss", self._dismiss),
        )
        text = column(self.message, self.advice, spacing=1)
        heading = row(text, *buttons, spacing=8, grow=text)
        self.setLayout(column(heading, self.detail, margin=10, spacing=4))
        self.hide()

    def show_findings(self, run: RunModel, *, is_listed: bool = False) -> None:
        """Show the first open finding, or hide the banner if the list of findings is in view."""
        if run is not self._run:
            self._run = run
            self._dismissed = set()
        open_findings = [
            each
            for cause, symptoms in causes_first(run.status.findings)
            for each in (cause, *symptoms)
            if each.needs_attention and _identity(each) not in self._dismissed
        ]
        self.setVisible(bool(open_findings) and not is_listed)
        if not open_findings:
            return
        finding = open_findings[0]
        shown = finding, len(open_findings) - 1, fix_title(finding, run), run.status.state
        if shown == self._shown:
            return
        is_new_detail = not self._shown or self._shown[0].detail != finding.detail
        self._shown = shown
        has_failed = finding.is_error and run.status.state is State.FAILED
        when = f"at step {finding.step:,}" if finding.step else "to start"
        more = f"  ({shown[1]} more under Diagnosis)" if shown[1] else ""
        set_role(self, "failure" if finding.is_error else "warning")
        self.message.setText((f"The run failed {when}. " if has_failed else "") + _first_line(finding))
        self.advice.setText(_advice(finding) + more)
        self.advice.setVisible(bool(self.advice.text()))
        self.again.setVisible(has_failed and not run.config.script)
        self.cure.setVisible(finding.code in _WORTH_TRIALS)
        self.fix_button.setText(shown[2])
        self.fix_button.setVisible(bool(shown[2]))
        self.detail.setVisible("\n" in finding.detail.strip() and (finding.is_error or finding.code == Code.STALLED))
        if is_new_detail:
            self.detail.setPlainText(finding.detail.rstrip())
            self._scroll_to_error(finding.detail)

    def _scroll_to_error(self, detail: str) -> None:
        """Scroll to the end of the first stack trace, where the error is, or else to the end of the text."""
        cursor = self.detail.textCursor()
        first = detail.split("\n\n")[0] if "most recent call last:" in detail else detail
        cursor.setPosition(min(len(first.rstrip()), self.detail.document().characterCount() - 1))
        self.detail.setTextCursor(cursor)
        QTimer.singleShot(0, self.detail, self.detail.ensureCursorVisible)

    def _request_fix(self) -> None:
        if self._shown:
            self.fix_wanted.emit(self._shown[0])

    def _dismiss(self) -> None:
        if self._shown and self._run:
            self._dismissed.add(_identity(self._shown[0]))
            self.show_findings(self._run)


def _identity(finding: Finding) -> tuple[str, str, int]:
    return finding.code, finding.severity, finding.step


class FindingsList(QWidget):
    """List all of a run's findings, each with its advice, its fix, its evidence and its symptoms."""

    fix_wanted = Signal(Finding)
    counted = Signal(int)
    """Carries the number of warnings and errors that are not cleared."""

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Findings")
        self._shown: list[tuple[Finding, str, bool]] | None = None
        self._area = scrolling(QWidget())
        self._area.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
        self.tools = row(spacing=6)
        self.setLayout(column(self._area, self.tools, spacing=6))

    def show_findings(self, run: RunModel) -> None:
        shown = [
            (each, fix_title(each, run), each is not cause)
            for cause, symptoms in causes_first(run.status.findings)
            for each in (cause, *symptoms)
        ]
        if shown == self._shown:
            return
        self._shown = shown
        position = self._area.verticalScrollBar().value()
        content = QWidget()
        placeholder = [] if shown else [_selectable_label("The doctor has found nothing wrong.", "muted")]
        entries = [self._entry(*each) for each in shown]
        content.setLayout(column(*placeholder, *entries, STRETCH, margin=6, spacing=14))
        self._area.takeWidget().deleteLater()  # one of its buttons may have caused this call
        self._area.setWidget(content)
        self._area.verticalScrollBar().setValue(position)
        self.counted.emit(sum(finding.needs_attention for finding, _, _ in shown))

    def _entry(self, finding: Finding, fix_text: str, is_symptom: bool) -> QBoxLayout:
        state = "cleared" if finding.cleared else finding.severity
        tag = label("symptom", "cleared-tag") if is_symptom else label(state, f"{state}-tag")
        heading = row(tag, label(finding.code, "strong"), STRETCH, spacing=8)
        if finding.step:
            heading.addWidget(label(f"step {finding.step:,}", "muted"))
        entry = column(heading, _selectable_label(_first_line(finding), "muted" if finding.cleared else ""), spacing=3)
        if not finding.cleared and (advice := _advice(finding)):
            entry.addWidget(_selectable_label(advice, "muted"))
        buttons = [_button(fix_text, lambda: self.fix_wanted.emit(finding))] if fix_text else []
        if finding.detail:
            evidence = f"{finding.message}\n\n{finding.detail}"
            buttons.append(_button("Evidence…", lambda: text_dialog(self.window(), finding.code, evidence).open()))
        if buttons:
            entry.addLayout(row(*buttons, STRETCH, spacing=6))
        entry.setContentsMargins(_SYMPTOM_INDENT * is_symptom, 0, 0, 0)
        return entry
