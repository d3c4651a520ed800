"""Small building blocks. Text that may come from a user is always shown as plain text."""

import html
from collections.abc import Callable

from PySide6.QtCore import QEvent, QSettings, QSize, Qt
from PySide6.QtGui import QFont, QFontDatabase, QFontMetrics, QKeyEvent, QPainter, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import (
    QApplication,
    QBoxLayout,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QMessageBox,
    QPlainTextEdit,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QSplitter,
    QTreeWidget,
    QVBoxLayout,
    QWidget,
)

GAP = 10
STRETCH = None
_WIDEST_DIALOG = 1200

Part = QWidget | QBoxLayout | None


def set_role(widget: QWidget, role: str) -> None:
    """The style sheet picks its rules by role."""
    if widget.property("role") != role:
        widget.setProperty("role", role)
        widget.style().unpolish(widget)
        widget.style().polish(widget)


def label(text: str = "", role: str = "", *, wrap: bool = False) -> QLabel:
    result = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    result.setProperty("role", role)
    return result


class ElidedLabel(QLabel):
    """Takes the width that it is given, so that changing text never moves its neighbours.

    Before any text is left out, the letters shrink as far as `smallest`, a share of their size.
    """

    def __init__(self, text: str = "", role: str = "", *, smallest: float = 1) -> None:
        super().__init__(text, textFormat=Qt.TextFormat.PlainText)
        self._smallest = smallest
        self.setProperty("role", role)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def minimumSizeHint(self) -> QSize:
        return QSize(0, self.fontMetrics().height())

    def fitted(self) -> tuple[QFont, str]:
        """What is painted."""
        font = self.font()
        smallest = self.font().pointSizeF() * self._smallest
        while font.pointSizeF() > smallest and QFontMetrics(font).horizontalAdvance(self.text()) >= self.width():
            font.setPointSizeF(font.pointSizeF() - 0.25)
        return font, QFontMetrics(font).elidedText(self.text(), Qt.TextElideMode.ElideRight, self.width())

    def paintEvent(self, event: QPaintEvent) -> None:
        font, text = self.fitted()
        with QPainter(self) as painter:
            painter.setFont(font)
            painter.drawText(self.rect(), self.alignment(), text)


class Card(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.setProperty("role", "card")


class ComboBox(QComboBox):
    def __init__(self, *, editable: bool = False) -> None:
        super().__init__(editable=editable, insertPolicy=QComboBox.InsertPolicy.NoInsert, maxVisibleItems=16)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAcceptDrops(False)  # a dropped file is for the dialog
        if line := self.lineEdit():
            line.setAcceptDrops(False)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # scrolling through a form must not change it


class SearchBox(QLineEdit):
    """Esc empties and leaves it, so that P and T are keys again."""

    def __init__(self, purpose: str) -> None:
        super().__init__(placeholderText=purpose, clearButtonEnabled=True)
        self.setAccessibleName(purpose)
        self.setAcceptDrops(False)  # a dropped file is for the window

    def event(self, event: QEvent) -> bool:
        if not (isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_Escape):
            return super().event(event)
        if event.type() == QEvent.Type.KeyPress:
            self.clear()
            self.clearFocus()
        event.accept()  # also ahead of the window's own Esc
        return True


def row(*parts: Part, margin: int = 0, spacing: int = GAP) -> QBoxLayout:
    return _fill(QHBoxLayout(), parts, margin, spacing)


def column(*parts: Part, margin: int = 0, spacing: int = GAP) -> QBoxLayout:
    return _fill(QVBoxLayout(), parts, margin, spacing)


def _fill(layout: QBoxLayout, parts: tuple[Part, ...], margin: int, spacing: int) -> QBoxLayout:
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(spacing)
    for part in parts:
        if part is STRETCH:
            layout.addStretch()
        elif isinstance(part, QWidget):
            layout.addWidget(part)
        else:
            layout.addLayout(part)
    return layout


def scrolling(content: QWidget) -> QScrollArea:
    area = QScrollArea(widgetResizable=True)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    area.setWidget(content)
    return area


def splitter(
    orientation: Qt.Orientation, shares: dict[QWidget, int], preferences: QSettings, key: str, handle: int = GAP
) -> QSplitter:
    """It remembers where the person has dragged it to."""
    result = QSplitter(orientation, childrenCollapsible=False, handleWidth=handle)
    for widget in shares:
        result.addWidget(widget)
    stored = str(preferences.value(key)).split()
    is_sound = len(stored) == len(shares) and all(each.isdecimal() and 0 < int(each) < 10**5 for each in stored)
    result.setSizes([100 * each for each in (map(int, stored) if is_sound else shares.values())])
    result.splitterMoved.connect(lambda: preferences.setValue(key, " ".join(map(str, result.sizes()))))
    return result


def table(name: str, headings: list[str]) -> QTreeWidget:
    result = QTreeWidget()
    result.setRootIsDecorated(False)
    result.setUniformRowHeights(True)
    result.setAccessibleName(name)
    result.setHeaderLabels(headings)
    result.header().setStretchLastSection(False)
    return result


def footer(dialog: QDialog, verb: str, remark: QLabel) -> tuple[QBoxLayout, QPushButton]:
    """A remark, Cancel, and the button that accepts."""
    buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
    go = buttons.addButton(verb, QDialogButtonBox.ButtonRole.AcceptRole)
    go.setDefault(True)
    buttons.accepted.connect(dialog.accept)
    buttons.rejected.connect(dialog.reject)
    layout = row(remark, buttons)
    layout.setStretch(0, 1)
    return layout, go


def set_size(dialog: QDialog, characters: int, height: int) -> None:
    """A wide font makes it no wider than the smallest screen, and wrapped text makes it as tall as that needs."""
    width = min(dialog.fontMetrics().averageCharWidth() * characters, _WIDEST_DIALOG)
    layout = dialog.layout()
    dialog.resize(width, max(height, layout.totalMinimumHeightForWidth(width) if layout else 0))


def confirm(window: QWidget, verb: str, text: str, act: Callable[[], object]) -> None:
    box = message_box(window, verb, text)
    box.addButton(verb, QMessageBox.ButtonRole.DestructiveRole).clicked.connect(lambda: act())
    box.setDefaultButton(box.addButton("Cancel", QMessageBox.ButtonRole.RejectRole))
    box.open()


def code_view(name: str) -> QPlainTextEdit:
    view = QPlainTextEdit(readOnly=True)
    view.setAccessibleName(name)
    font = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
    font.setPointSizeF(view.font().pointSizeF() * 0.9)
    view.setFont(font)
    return view


def tooltip(*paragraphs: str) -> str:
    """Rich text wraps; escaping keeps it text."""
    return "".join(f"<p>{html.escape(paragraph)}</p>" for paragraph in paragraphs if paragraph).replace("\n", "<br>")


def message_box(parent: QWidget, title: str, text: str, details: str = "") -> QMessageBox:
    """Not yet open. `open()` shows it without a nested event loop."""
    box = QMessageBox(parent)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.setWindowTitle(title)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    box.setText(text)
    box.setDetailedText(details)
    return box


def text_dialog(parent: QWidget, title: str, text: str) -> QDialog:
    """Code or a stack, to read and copy. Not yet open."""
    dialog = QDialog(parent)
    view = code_view(title)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setWindowTitle(title)
    view.setPlainText(text)
    buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
    buttons.addButton("Copy", QDialogButtonBox.ButtonRole.AcceptRole).setDefault(True)
    buttons.accepted.connect(lambda: QApplication.clipboard().setText(text))
    buttons.clicked.connect(dialog.close)
    dialog.setLayout(column(view, buttons, margin=16))
    lines = min(max(text.count("\n") + 4, 12), 30)
    set_size(dialog, 130, view.fontMetrics().lineSpacing() * lines + 90)
    return dialog
