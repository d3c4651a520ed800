"""Provide the dialog that edits the labels of runs."""

from collections.abc import Sequence
from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QColorDialog, QLineEdit, QPlainTextEdit, QWidget

from ...core.runs.labels import Labels, parse_tags
from ...core.runs.listing import ListedRun
from ...core.util.formatting import counted
from ..theme import LIGHT, swatch
from ..widgets import ComboBox, Dialog, column, footer, label, set_size
from .setting_field import Field, form

_COLOR_NAMES = ("Blue", "Orange", "Green", "Pink", "Vermilion", "Sky", "Indigo", "Olive", "Wine", "Grey")


class LabelsDialog(Dialog):
    """Edit the name, tags, note and colour of one run, or the tags and colour of several."""

    def __init__(self, parent: QWidget, runs: Sequence[ListedRun]) -> None:
        self._is_one = len(runs) == 1
        super().__init__(parent, "Name, tags and note" if self._is_one else f"Tags of {counted(len(runs), 'run')}")
        first = runs[0].labels
        self._shared_tags = [tag for tag in first.tags if all(tag in run.labels.tags for run in runs)]
        self.name = QLineEdit(runs[0].name, placeholderText=runs[0].own_name)
        self.tags = QLineEdit(", ".join(self._shared_tags))
        self.note = QPlainTextEdit(tabChangesFocus=True)
        self.color = ComboBox()
        self.note.setPlainText(first.note)
        self.color.addItem("Automatic", "")
        for name, color in zip(_COLOR_NAMES, LIGHT.curves, strict=True):
            self.color.addItem(swatch(color), name, color)
        if len({run.labels.color for run in runs}) == 1:
            self._select_color(first.color)
        else:
            self.color.insertItem(0, "As they are", None)
            self.color.setCurrentIndex(0)
        page, grid = form(label_characters=8, editor_characters=32)
        for title, editor, help in (
            ("Name", self.name, "Its folder keeps its own name."),
            ("Tags", self.tags, "With commas between them."),
            ("Note", self.note, "The list's search finds it."),
        ):
            Field(grid, title, editor, help).set_visible(self._is_one or editor is self.tags)
        Field(grid, "Colour", self.color, "Of its curve, among other runs.").add_button("Any colour", self._pick_color)
        bottom, self.save_button = footer(self, "Save", label())
        self.setLayout(column(page, bottom, margin=16))
        set_size(self, 82, self.fontMetrics().height() * (19 if self._is_one else 9))
        self.name.selectAll()

    def labels_of(self, run: ListedRun) -> Labels:
        """Return a run's labels with the edits applied, keeping any tags that the other runs do not all share."""
        own_tags = (tag for tag in run.labels.tags if tag not in self._shared_tags)
        color = self.color.currentData()
        tags = parse_tags(",".join([self.tags.text(), *own_tags]))
        labels = replace(run.labels, tags=tags, color=run.labels.color if color is None else color)
        if not self._is_one:
            return labels
        name = " ".join(self.name.text().split())
        return replace(labels, name="" if name == run.own_name else name, note=self.note.toPlainText().strip())

    def _pick_color(self) -> None:
        picker = QColorDialog(QColor(self.color.currentData() or LIGHT.accent), self)
        picker.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        picker.colorSelected.connect(lambda color: self._select_color(color.name()))
        picker.open()

    def _select_color(self, color: str) -> None:
        if self.color.findData(color) < 0:
            self.color.addItem(swatch(color), color, color)
        self.color.setCurrentIndex(self.color.findData(color))
