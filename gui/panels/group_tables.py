"""Fill the tables that have a row for each group of compared runs."""

from collections.abc import Sequence

from PySide6.QtGui import QIcon, QPainter
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem, QTreeWidget, QTreeWidgetItem

from ..curves.groups import CurveStyle
from ..theme import Theme, swatch
from ..widgets import NEIGHBOURS, elided_name, tooltip
from .run_list_rows import Index

_PADDING = 10

Rows = Sequence[tuple[Sequence[str], "Rows"]]
"""Each row's cells, and its child rows."""


class NameDelegate(QStyledItemDelegate):
    """Fit the names in a table's first column by leaving out what they share with the rows nearby."""

    def __init__(self, table: QTreeWidget) -> None:
        super().__init__(table)
        self._table = table

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        cell = QStyleOptionViewItem(option)
        self.initStyleOption(cell, index)
        rows = range(index.row() - NEIGHBOURS, index.row() + NEIGHBOURS)
        neighbours = (index.sibling(each, 0).data() or "" for each in rows)
        icon = 0 if cell.icon.isNull() else cell.decorationSize.width() + _PADDING
        cell.text = elided_name(cell.text, neighbours, cell.fontMetrics, cell.rect.width() - icon - _PADDING)
        self._table.style().drawControl(QStyle.ControlElement.CE_ItemViewItem, cell, painter, self._table)


def add_swatches(tree: QTreeWidget, styles: Sequence[CurveStyle], theme: Theme) -> None:
    """Give the rows a piece of their curves, or take those away if there are no `styles`."""
    for index, item in enumerate(filter(None, map(tree.topLevelItem, range(tree.topLevelItemCount())))):
        icon = swatch(styles[index].color(theme.colors), styles[index].style) if styles else QIcon()
        if item.icon(0).cacheKey() != icon.cacheKey():
            item.setIcon(0, icon)


def fill(parent: QTreeWidgetItem, rows: Rows) -> bool:
    """Update the children of `parent` to match `rows`, and return whether those direct children have changed.

    Items are edited in place, so that selected and expanded ones stay so.
    """
    has_changed = parent.childCount() != len(rows)
    while parent.childCount() > len(rows):
        parent.takeChild(parent.childCount() - 1)
    for index, (cells, children) in enumerate(rows):
        item = parent.child(index) or QTreeWidgetItem(parent)
        for column_index, text in enumerate(cells):
            if item.text(column_index) != text:
                has_changed = True
                item.setText(column_index, text)
                item.setToolTip(column_index, tooltip(text))
        fill(item, children)
    return has_changed


def fit_columns(tree: QTreeWidget) -> None:
    """Make each column as wide as its cells, within a limit that is wider for the names."""
    for index in range(tree.columnCount()):
        widest = tree.fontMetrics().averageCharWidth() * (24 if index else 32)
        tree.resizeColumnToContents(index)
        tree.setColumnWidth(index, min(tree.columnWidth(index) + 12, widest))
