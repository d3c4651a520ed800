"""Export a chart as PNG or SVG."""

from typing import Any

from PySide6.QtCore import QBuffer, QPoint, QRect, QRectF
from PySide6.QtGui import QImage, QPaintDevice, QPainter
from PySide6.QtSvg import QSvgGenerator
from PySide6.QtWidgets import QWidget

from .chart import Chart

_PNG_SCALE = 3


def chart_file(chart: Chart[Any], *, as_svg: bool) -> bytes:
    """Return the chart as the bytes of an SVG or a PNG file."""
    file = QBuffer()
    file.open(QBuffer.OpenModeFlag.WriteOnly)
    if as_svg:
        drawing = QSvgGenerator()
        drawing.setOutputDevice(file)
        drawing.setResolution(chart.logicalDpiX())
        drawing.setSize(chart.size())
        drawing.setViewBox(QRect(QPoint(), chart.size()))
        drawing.setTitle(chart.metric_info.title)
        _paint(chart, drawing)
    else:
        image = QImage(chart.size() * _PNG_SCALE, QImage.Format.Format_RGB32)
        image.setDevicePixelRatio(_PNG_SCALE)
        _paint(chart, image)
        image.save(file, "PNG")  # type: ignore[call-overload]
    return bytes(file.data().data())


def _paint(chart: Chart[Any], device: QPaintDevice) -> None:
    """Paint the chart's scene and heading, without its buttons and read-out.

    The scene is painted again with `QGraphicsScene.render`, so that curves stay vector graphics in an SVG.
    """
    canvas = chart.canvas
    with QPainter(device) as painter:
        painter.fillRect(chart.rect(), canvas.backgroundBrush())
        canvas.shapes_item.is_exported = True
        canvas.scene().render(painter, QRectF(canvas.geometry()), canvas.sceneRect())
        canvas.shapes_item.is_exported = False
        for label in chart.heading:
            label.render(painter, label.pos(), renderFlags=QWidget.RenderFlag.DrawChildren)
