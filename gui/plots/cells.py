"""A grid of equal cells. Unlike a layout, it knows where each is before there is a widget for it."""

from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QWidget

from ..widgets import GAP

_CHARACTERS = 27
_LINES = 8


class Cells(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._count = 0
        self._widgets: dict[int, QWidget] = {}

    def clear(self, count: int) -> None:
        for widget in self._widgets.values():
            widget.hide()
        self._count, self._widgets = count, {}
        self._lay_out()

    def place(self, index: int, widget: QWidget) -> bool:
        """False if it is there already."""
        if self._widgets.get(index) is widget:
            return False
        self._widgets[index] = widget
        self._move(index, widget)
        widget.show()
        return True

    def in_view(self) -> range:
        seen, columns, pitch = self.visibleRegion().boundingRect(), self._columns(), self._pitch()
        last = 0 if seen.isEmpty() else min((seen.bottom() // pitch + 1) * columns, self._count)
        return range(seen.top() // pitch * columns, last)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._lay_out()

    def _columns(self) -> int:
        return max((self.width() + 2 * GAP) // (self.fontMetrics().averageCharWidth() * _CHARACTERS), 1)

    def _pitch(self) -> int:
        return self.fontMetrics().height() * _LINES + GAP

    def _lay_out(self) -> None:
        self.setFixedHeight(max(-(-self._count // self._columns()) * self._pitch() - GAP, 0))
        for index, widget in self._widgets.items():
            self._move(index, widget)

    def _move(self, index: int, widget: QWidget) -> None:
        (line, place), width = divmod(index, self._columns()), (self.width() + GAP) // self._columns()
        widget.setGeometry(place * width, line * self._pitch(), width - GAP, self._pitch() - GAP)
