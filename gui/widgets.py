"""Provide small widgets, layouts and dialogs that the rest of the interface is built from.

Text that may come from a user is always shown as plain text.
"""

import html
from collections.abc import Callable, Iterable

from PySide6.QtCore import QCoreApplication, QEvent, QSettings, QSize, Qt
from PySide6.QtGui import QFont, QFontDatabase, QFontMetrics, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QWheelEvent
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
    QSlider,
    QSplitter,
    QStyle,
    QTreeWidget,
    QVBoxLayout,
    QWidget,
)

from ..core.util.shorten import shortened

NEIGHBOURS = 20
"""The rows above and below a name that it must differ from, however short it is made."""

GAP = 10
STRETCH = None
"""Stands for `QBoxLayout.addStretch` among the items of `row` and `column`."""
_MAX_DIALOG_WIDTH = 1200
_SLIDER_HANDLE = 14

LayoutItem = QWidget | QBoxLayout | None


def set_role(widget: QWidget, role: str) -> None:
    """Set the `role` property, by which the style sheet selects its rules, and restyle the widget."""
    if widget.property("role") != role:
        widget.setProperty("role", role)
        widget.style().unpolish(widget)
        widget.style().polish(widget)
        QCoreApplication.sendEvent(widget, QEvent(QEvent.Type.StyleChange))  # or it keeps the old padding


def label(text: str = "", role: str = "", *, wrap: bool = False) -> QLabel:
    """Return a plain-text label with a role for the style sheet."""
    result = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    result.setProperty("role", role)
    return result


def elided_name(name: str, neighbours: Iterable[str], metrics: QFontMetrics, width: int) -> str:
    """Return a run's name, fitted to `width` by leaving out what it shares with the `neighbours`."""
    short = shortened(name, neighbours, lambda text: metrics.horizontalAdvance(text) < width)
    mode = Qt.TextElideMode.ElideLeft if "=" in short else Qt.TextElideMode.ElideMiddle  # a value must stay whole
    return metrics.elidedText(short, mode, width)


class ElidedLabel(QLabel):
    """Elide text to the width that the layout gives, so that a change of text never moves other widgets.

    Before any text is elided, the font shrinks as far as `smallest`, a fraction of its normal size.
    """

    def __init__(self, text: str = "", role: str = "", *, smallest: float = 1) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self._smallest = smallest
        self.elision = Qt.TextElideMode.ElideRight
        self._text = ""
        self.setText(text)
        self.setProperty("role", role)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def text(self) -> str:
        return self._text

    def setText(self, text: str) -> None:
        """Keep the text here, since `QLabel.setText` has the whole window laid out and painted again."""
        if text != self._text:
            self._text = text
            self.setAccessibleName(text)
            self.update()

    def clear(self) -> None:
        self.setText("")

    def minimumSizeHint(self) -> QSize:
        return QSize(0, self.fontMetrics().height())

    def fitted_font_and_text(self) -> tuple[QFont, str]:
        """Return the font and the text to paint, shrunk and elided to fit the label's width."""
        font = self.font()
        smallest = self.font().pointSizeF() * self._smallest
        while font.pointSizeF() > smallest and QFontMetrics(font).horizontalAdvance(self.text()) >= self.width():
            font.setPointSizeF(font.pointSizeF() - 0.25)
        return font, QFontMetrics(font).elidedText(self.text(), self.elision, self.width())

    def paintEvent(self, event: QPaintEvent) -> None:
        font, text = self.fitted_font_and_text()
        with QPainter(self) as painter:
            painter.setFont(font)
            painter.drawText(self.rect(), self.alignment(), text)


class Card(QFrame):
    """Group widgets in a frame that the style sheet paints as a card."""

    def __init__(self) -> None:
        super().__init__()
        self.setProperty("role", "card")


class Dialog(QDialog):
    """Show a dialog with a title, which deletes itself when it closes."""

    def __init__(self, parent: QWidget, title: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)


class ComboBox(QComboBox):
    """Offer choices like `QComboBox`, but ignore the mouse wheel and dropped files."""

    def __init__(self, *, editable: bool = False) -> None:
        super().__init__(editable=editable, insertPolicy=QComboBox.InsertPolicy.NoInsert, maxVisibleItems=16)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAcceptDrops(False)  # the dialog handles dropped files
        if line := self.lineEdit():
            line.setAcceptDrops(False)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # scrolling through a form must not change its values


class Slider(QSlider):
    """Slide horizontally, and jump to wherever the mouse presses. A click leaves the keyboard's focus where it is."""

    def __init__(self, name: str) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAccessibleName(name)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        x = round(event.position().x()) - _SLIDER_HANDLE // 2
        self.setValue(QStyle.sliderValueFromPosition(self.minimum(), self.maximum(), x, self.width() - _SLIDER_HANDLE))


def small_button(text: str, purpose: str, *, checkable: bool = False) -> QPushButton:
    """Return a compact button with a tooltip. A click leaves the keyboard's focus where it is."""
    button = QPushButton(text)
    button.setCheckable(checkable)
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    button.setToolTip(tooltip(purpose))
    button.setProperty("role", "compact")
    return button


class OfferRow(QWidget):
    """Show a sentence beside a button that carries it out. It is hidden until there is something to offer."""

    def __init__(self, button_text: str, purpose: str) -> None:
        super().__init__()
        self.text = label(role="muted", wrap=True)
        self.button = small_button(button_text, purpose)
        self.button.setAutoDefault(False)
        self.setLayout(row(self.text, self.button, grow=self.text))
        self.hide()


class SearchBox(QLineEdit):
    """Take the text of a search.

    Esc clears the box and gives up the focus, so that single-key shortcuts such as P and T work again.
    """

    def __init__(self, purpose: str) -> None:
        super().__init__(placeholderText=purpose, clearButtonEnabled=True)
        self.setAccessibleName(purpose)
        self.setAcceptDrops(False)  # the window handles dropped files

    def event(self, event: QEvent) -> bool:
        if not (isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_Escape):
            return super().event(event)
        if event.type() == QEvent.Type.KeyPress:
            self.clear()
            self.clearFocus()
        event.accept()  # accepting `ShortcutOverride` too keeps the window's Esc shortcut from firing
        return True


def row(*items: LayoutItem, margin: int = 0, spacing: int = GAP, grow: LayoutItem = None) -> QBoxLayout:
    """Return a horizontal layout of widgets, layouts and `STRETCH` items. The item `grow` takes the spare width."""
    return _fill(QHBoxLayout(), items, margin, spacing, grow)


def column(*items: LayoutItem, margin: int = 0, spacing: int = GAP, grow: LayoutItem = None) -> QBoxLayout:
    """Return a vertical layout of widgets, layouts and `STRETCH` items. The item `grow` takes the spare height."""
    return _fill(QVBoxLayout(), items, margin, spacing, grow)


def _fill(layout: QBoxLayout, items: tuple[LayoutItem, ...], margin: int, spacing: int, grow: LayoutItem) -> QBoxLayout:
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(spacing)
    for item in items:
        if item is STRETCH:
            layout.addStretch()
        elif isinstance(item, QWidget):
            layout.addWidget(item)
        else:
            layout.addLayout(item)
    if grow is not None:
        layout.setStretch(items.index(grow), 1)
    return layout


def scrolling(content: QWidget) -> QScrollArea:
    """Wrap a widget in an area that scrolls vertically."""
    area = QScrollArea(widgetResizable=True)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    area.setWidget(content)
    return area


def splitter(
    orientation: Qt.Orientation, shares: dict[QWidget, int], preferences: QSettings, key: str, handle: int = GAP
) -> QSplitter:
    """Return a splitter that saves its position in the preferences, under `key`.

    `shares` gives the widgets, and the relative sizes that they have if no valid position is saved.
    `handle` is the width of the handle in pixels.
    """
    result = QSplitter(orientation, childrenCollapsible=False, handleWidth=handle)
    for widget in shares:
        result.addWidget(widget)
    stored = str(preferences.value(key)).split()
    is_valid = len(stored) == len(shares) and all(each.isdecimal() and 0 < int(each) < 10**5 for each in stored)
    result.setSizes([100 * each for each in (map(int, stored) if is_valid else shares.values())])
    result.splitterMoved.connect(lambda: preferences.setValue(key, " ".join(map(str, result.sizes()))))
    return result


def table(name: str, headings: list[str]) -> QTreeWidget:
    """Return a flat `QTreeWidget` with these column headings, and with `name` as its accessible name."""
    result = QTreeWidget()
    result.setRootIsDecorated(False)
    result.setUniformRowHeights(True)
    result.setAccessibleName(name)
    result.setHeaderLabels(headings)
    result.header().setStretchLastSection(False)
    return result


def footer(dialog: QDialog, verb: str, remark: QLabel) -> tuple[QBoxLayout, QPushButton]:
    """Return a dialog's bottom row and its accept button.

    The row holds `remark`, Cancel, and the accept button, whose text is `verb`.
    """
    buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
    accept_button = buttons.addButton(verb, QDialogButtonBox.ButtonRole.AcceptRole)
    accept_button.setDefault(True)
    buttons.accepted.connect(dialog.accept)
    buttons.rejected.connect(dialog.reject)
    return row(remark, buttons, grow=remark), accept_button


def set_size(dialog: QDialog, characters: int, height: int) -> None:
    """Resize a dialog to a width in characters and a height in pixels.

    The width is capped, so that a wide font does not make the dialog wider than the smallest screen. The height grows
    if wrapped text needs more.
    """
    width = min(dialog.fontMetrics().averageCharWidth() * characters, _MAX_DIALOG_WIDTH)
    layout = dialog.layout()
    dialog.resize(width, max(height, layout.totalMinimumHeightForWidth(width) if layout else 0))


def confirm(window: QWidget, verb: str, text: str, on_confirm: Callable[[], object]) -> None:
    """Ask the user to confirm, and call `on_confirm` if they click the `verb` button. Cancel is the default."""
    box = message_box(window, verb, text)
    box.addButton(verb, QMessageBox.ButtonRole.DestructiveRole).clicked.connect(lambda: on_confirm())
    box.setDefaultButton(box.addButton("Cancel", QMessageBox.ButtonRole.RejectRole))
    box.open()


def code_view(name: str) -> QPlainTextEdit:
    """Return a read-only text view in a fixed-width font, with `name` as its accessible name."""
    view = QPlainTextEdit(readOnly=True)
    view.setAccessibleName(name)
    font = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
    font.setPointSizeF(view.font().pointSizeF() * 0.9)
    view.setFont(font)
    return view


def tooltip(*paragraphs: str) -> str:
    """Join the non-empty paragraphs into the text of a tooltip.

    The result is rich text, which Qt wraps. The paragraphs are escaped, so that they are not read as HTML.
    """
    return "".join(f"<p>{html.escape(paragraph)}</p>" for paragraph in paragraphs if paragraph).replace("\n", "<br>")


def message_box(parent: QWidget, title: str, text: str, details: str = "") -> QMessageBox:
    """Return a plain-text message box that deletes itself when it closes.

    The caller shows it with `open()`, which needs no nested event loop.
    """
    box = QMessageBox(parent)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.setWindowTitle(title)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    box.setText(text)
    box.setDetailedText(details)
    return box


def text_dialog(parent: QWidget, title: str, text: str) -> QDialog:
    """Return a dialog that shows code or a stack trace, with a Copy button. The caller opens it."""
    dialog = Dialog(parent, title)
    view = code_view(title)
    view.setPlainText(text)
    buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
    buttons.addButton("Copy", QDialogButtonBox.ButtonRole.AcceptRole).setDefault(True)
    buttons.accepted.connect(lambda: QApplication.clipboard().setText(text))
    buttons.clicked.connect(dialog.close)
    dialog.setLayout(column(view, buttons, margin=16))
    lines = min(max(text.count("\n") + 4, 12), 30)
    set_size(dialog, 130, view.fontMetrics().lineSpacing() * lines + 90)
    return dialog
