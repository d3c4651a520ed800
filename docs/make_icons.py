"""Draws the icons of macOS and Windows from reins.svg.

Usage: .venv/bin/python docs/make_icons.py
"""

from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage, QPainter
from PySide6.QtSvg import QSvgRenderer

from sb3_reins.resources import RESOURCES

SIZE = 512
ICONS = RESOURCES / "icons"

drawn = QImage(SIZE, SIZE, QImage.Format.Format_RGBA8888)
drawn.fill(Qt.GlobalColor.transparent)
with QPainter(drawn) as painter:
    QSvgRenderer(str(ICONS / "reins.svg")).render(painter)
image = Image.frombytes("RGBA", (SIZE, SIZE), bytes(drawn.constBits()))
for suffix in ("ico", "icns"):
    image.save(ICONS / f"reins.{suffix}")
