"""A chart as the bytes of a PNG or an SVG file."""

from typing import Any

from PySide6.QtCore import QBuffer, QPoint, QRect, QRectF
from PySide6.QtGui import QImage, QPaintDevice, QPainter
from PySide6.QtSvg import QSvgGenerator
from PySide6.QtWidgets import QLabel, QWidget

from .chart import Chart

_PNG_SCALE = 3


def chart_file(chart: Chart[Any], *, as_svg: bool) -> bytes:
    file = QBuffer()
    file.open(QBuffer.OpenModeFlag.WriteOnly)
    if as_svg:
        drawing = QSvgGenerator()
        drawing.setOutputDevice(file)
        drawing.setResolution(chart.logicalDpiX())
        drawing.setSize(chart.size())
        drawing.setViewBox(QRect(QPoint(), chart.size()))
        drawing.setTitle(chart.topic.title)
        _paint(chart, drawing)
    else:
        image = QImage(chart.size() * _PNG_SCALE, QImage.Format.Format_RGB32)
        image.setDevicePixelRatio(_PNG_SCALE)
        _paint(chart, image)
        image.save(file, "PNG")  # type: ignore[call-overload]
    return bytes(file.data().data())


def _paint(chart: Chart[Any], device: QPaintDevice) -> None:
    """The scene is drawn anew, so that its curves stay curves. Buttons and the read-out are left out."""
    canvas = chart.canvas
    with QPainter(device) as painter:
        painter.fillRect(chart.rect(), canvas.backgroundBrush())
        canvas.painting.is_exported = True
        canvas.scene().render(painter, QRectF(canvas.geometry()), canvas.sceneRect())
        canvas.painting.is_exported = False
        for words in chart.heading:
            _paint_words(painter, words)


def _paint_words(painter: QPainter, words: QLabel) -> None:
    words.render(painter, words.pos(), renderFlags=QWidget.RenderFlag.DrawChildren)
