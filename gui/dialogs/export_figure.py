"""Provide the Export figure dialog."""

from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtGui import QPixmap
from PySide6.QtWidgets import QCheckBox, QFormLayout, QLineEdit, QPlainTextEdit, QWidget

from ..curves.groups import Overlay
from ..plots.comparison_charts import OverlayGrid
from ..plots.figure import Figure
from ..plots.mean_and_band_curves import gets_smoothed, group_curves_of
from ..widgets import STRETCH, ComboBox, Dialog, column, footer, label, row

_SIZES = {
    "One column, 3.4 in": ((3.4, 2.3), 8),
    "Text width, 5.5 in": ((5.5, 3.2), 9),
    "Two columns, 7 in": ((7.0, 3.6), 9),
    "Slide, 10 in": ((10.0, 5.0), 16),
}
_PREVIEW = 640, 440
_COLUMNS_PER_INCH = 200


class FigureDialog(Dialog):
    """Let the user set up a figure beside a preview of it.

    The figure takes its zoom, smoothing and scales from the charts.
    """

    def __init__(self, parent: QWidget, chart_grid: OverlayGrid, overlay: Overlay, cautions: list[str]) -> None:
        super().__init__(parent, "Export figure")
        self._chart_grid = chart_grid
        self._overlay = overlay
        self._metric_infos = chart_grid.metric_infos
        self.chart_box = ComboBox()
        self.width_box = ComboBox()
        self.y_title = QLineEdit()
        self.legend = QPlainTextEdit(tabChangesFocus=True)
        self.legend.setPlainText("\n".join(each.name for each in overlay.run_groups))
        self.legend.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.faint = QCheckBox("Faint lines behind the curves")
        self.chart_box.addItems([metric_info.title for metric_info in self._metric_infos])
        self.chart_box.setCurrentIndex(self._metric_infos.index(chart_grid.large_metric))
        self.width_box.addItems(list(_SIZES))
        self.width_box.setCurrentIndex(1)
        form = QFormLayout(rowWrapPolicy=QFormLayout.RowWrapPolicy.WrapAllRows)
        editors: tuple[tuple[str, QWidget], ...] = (
            ("Chart", self.chart_box),
            ("Size", self.width_box),
            ("Title of the y axis", self.y_title),
            ("Legend, a line for each curve", self.legend),
        )
        for title, editor in editors:
            editor.setAccessibleName(title)
            editor.setFixedWidth(self.fontMetrics().averageCharWidth() * 32)
            form.addRow(title, editor)
        self.preview = label(role="paper")
        self.caption = label(role="muted", wrap=True)
        self.preview.setFixedSize(*_PREVIEW)
        self.preview.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.caption.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.faint.setChecked(bool(cautions))
        side = column(self.faint, STRETCH)
        caution = label("\n".join(cautions[:2]), "caution", wrap=True)
        side.insertLayout(0, form)
        bottom, self.save_button = footer(self, "Save…", self.caption)
        self.setLayout(column(caution, row(side, self.preview, spacing=16), bottom, margin=16))
        caution.setVisible(bool(cautions))
        for signal in (
            self.chart_box.currentIndexChanged,
            self.width_box.currentIndexChanged,
            self.y_title.textChanged,
        ):
            signal.connect(self._update_preview)
        self.legend.textChanged.connect(self._update_preview)
        self.faint.toggled.connect(self._update_preview)
        self._update_preview()

    def figure(self) -> Figure:
        metric_info = self._metric_infos[self.chart_box.currentIndex()]
        (inches, points) = _SIZES[self.width_box.currentText()]
        chart = self._chart_grid.charts.get(metric_info)
        is_log = chart.log_button.isChecked() if chart else self._chart_grid.log_scale
        view = replace(self._chart_grid.view(), log=is_log, pixels=int(inches[0] * _COLUMNS_PER_INCH))
        names = dict(enumerate(self.legend.toPlainText().splitlines()))
        run_groups = [replace(each, name=names.get(n) or each.name) for n, each in enumerate(self._overlay.run_groups)]
        curves = group_curves_of(run_groups, metric_info, view, self._overlay.statistic)
        return Figure(curves, view, self.y_title.text() or metric_info.title, inches, points, self.faint.isChecked())

    def _update_preview(self) -> None:
        figure = self.figure()
        ratio = self.devicePixelRatioF()
        self.y_title.setPlaceholderText(self.chart_box.currentText())
        image = figure.as_image(2 * ratio * _PREVIEW[0] / figure.inches[0])
        fitting = Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation
        pixmap = QPixmap.fromImage(image.scaled(self.preview.size() * ratio * 0.96, *fitting))
        pixmap.setDevicePixelRatio(ratio)
        self.preview.setPixmap(pixmap)
        metric_info = self._metric_infos[self.chart_box.currentIndex()]
        smoothed = [gets_smoothed(metric_info, each.metric, figure.view) for each in figure.curves]
        which = "Each run" if all(smoothed) else "Each training reward"
        sentences = (
            [f"{which} is averaged over the preceding {figure.view.smoothing:,.0f} steps."] if any(smoothed) else []
        )
        if any(each.band for each in figure.curves):
            sentences.append(f"Lines are the {self._overlay.statistic.value} of n runs, in a 95 % bootstrap band.")
        self.caption.setText(" ".join(sentences))
