"""Paint an environment's frames, and capture the user's keys."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import (
    QColor,
    QFocusEvent,
    QFontDatabase,
    QFontMetricsF,
    QImage,
    QKeyEvent,
    QKeySequence,
    QPainter,
    QPaintEvent,
    QPen,
)
from PySide6.QtWidgets import QSizePolicy, QWidget

from ...core.envs.frames import Frame, ImageFrame, TextFrame, TraceFrame
from ...core.util.formatting import format_value
from ..curves.downsampling import Floats
from ..theme import DARK, Theme, translucent

_CENTRED = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
_REPEAT_GAP_MS = 15
_PRESCALE_BELOW = 0.6
_MAX_TEXT_ZOOM = 2.5
_MIN_TEXT_POINTS = 5
_GLARING = 170
_DIMMED_OPACITY = 0.62


class EnvView(QWidget):
    """Paint an image, text or trace frame, and report which of the wanted keys are held.

    Keys arrive only while this widget has Qt's focus, so typing anywhere else drives nothing.
    """

    keys_changed = Signal(object)
    """Carries a `tuple[str, ...]` of the keys that are down, oldest first."""
    focus_changed = Signal()

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        self.frame: Frame | None = None
        self.placeholder = ""
        self.overlay = ""
        self.dims_bright_frames = False
        """Whether a mostly white picture is dimmed in the dark theme, where it would glare on a whole screen."""
        self._wanted_keys: frozenset[str] = frozenset()
        self._held: tuple[str, ...] = ()
        # X11 repeats a held key as a release and a press with the same timestamp. On a busy machine Qt does not mark
        # the pair with `isAutoRepeat`, so a release waits briefly for a matching press.
        self._pending_releases: dict[str, int] = {}
        self._release_timer = QTimer(self, singleShot=True, interval=_REPEAT_GAP_MS)
        self._release_timer.timeout.connect(self._apply_releases)
        self.setAccessibleName("The environment")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMinimumSize(200, 40)

    def show_frame(self, frame: Frame | None) -> None:
        self.frame = frame
        self.update()

    def show_messages(self, *, placeholder: str, overlay: str) -> None:
        """Set the `placeholder` that shows while there is no frame, and the `overlay` that is painted on top."""
        if (placeholder, overlay) != (self.placeholder, self.overlay):
            self.placeholder = placeholder
            self.overlay = overlay
            self.update()

    def listen_for(self, keys: frozenset[str]) -> None:
        """Set the keys to capture. If they differ from the current ones, all held keys are released."""
        if keys != self._wanted_keys:
            self._wanted_keys = keys
            self._set_held(())
            self.update()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = QKeySequence(event.key()).toString()
        if self._pending_releases.get(key) == event.timestamp():
            del self._pending_releases[key]
        self._apply_releases()
        if key not in self._wanted_keys:
            super().keyPressEvent(event)
        elif key not in self._held:  # a repeat counts too: the key may have gone down before the focus came
            self._set_held((*self._held, key))

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        if not event.isAutoRepeat():
            self._pending_releases[QKeySequence(event.key()).toString()] = event.timestamp()
            self._release_timer.start()

    def focusInEvent(self, event: QFocusEvent) -> None:
        self.focus_changed.emit()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self._set_held(())  # the key releases would go to another widget
        self.focus_changed.emit()

    def _apply_releases(self) -> None:
        released = self._pending_releases
        self._pending_releases = {}
        self._set_held(tuple(key for key in self._held if key not in released))

    def _set_held(self, keys: tuple[str, ...]) -> None:
        if keys != self._held:
            self._held = keys
            self.keys_changed.emit(keys)

    def paintEvent(self, event: QPaintEvent) -> None:
        area = QRectF(self.rect())
        with QPainter(self) as painter:
            if isinstance(self.frame, ImageFrame):
                area = self._paint_frame(painter, self.frame)
            elif isinstance(self.frame, TextFrame):
                self._paint_text(painter, self.frame.text)
            elif isinstance(self.frame, TraceFrame):
                self._paint_traces(painter, self.frame)
            else:
                painter.setPen(QColor(self._theme.colors.muted))
                painter.drawText(area.adjusted(20, 0, -20, 0), _CENTRED, self.placeholder)
            if self._wanted_keys:
                painter.setPen(QPen(QColor(self._theme.colors.user), 4, j=Qt.PenJoinStyle.MiterJoin))
                painter.drawRect(area.adjusted(2, 2, -2, -2))
            if self.overlay:
                self._paint_overlay(painter, area)

    def _paint_frame(self, painter: QPainter, frame: ImageFrame) -> QRectF:
        height, width, _ = frame.pixels.shape
        image = QImage(frame.pixels.data, width, height, 3 * width, QImage.Format.Format_RGB888)
        target = self.rect()
        target.setSize(image.size().scaled(self.size(), Qt.AspectRatioMode.KeepAspectRatio))
        target.moveCenter(self.rect().center())
        pixels = target.size() * self.devicePixelRatioF()
        if pixels.width() < _PRESCALE_BELOW * width:  # `SmoothPixmapTransform` alone would break thin lines up
            image = image.scaled(pixels, mode=Qt.TransformationMode.SmoothTransformation)
        # Enlarged pixel art stays crisp.
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, target.width() < 1.5 * width or width > 300)
        is_dimmed = (
            self.dims_bright_frames and self._theme.colors is DARK and frame.pixels[::16, ::16].mean() > _GLARING
        )
        painter.setOpacity(_DIMMED_OPACITY if is_dimmed else 1)
        painter.drawImage(target, image)
        painter.setOpacity(1)
        painter.setPen(QColor(self._theme.colors.disabled))  # or a white scene has no edge in the light theme
        painter.drawRect(target.adjusted(0, 0, -1, -1))
        return QRectF(target)

    def _paint_text(self, painter: QPainter, text: str) -> None:
        font = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
        size = QFontMetricsF(font).size(0, text)
        zoom = min((self.width() - 16) / size.width(), (self.height() - 8) / size.height(), _MAX_TEXT_ZOOM)
        font.setPointSizeF(max(font.pointSizeF() * zoom * 0.95, _MIN_TEXT_POINTS))
        area = QRectF(QPointF(), QFontMetricsF(font).size(0, text))
        area.moveTopLeft(
            QPointF(max((self.width() - area.width()) / 2, 0), max((self.height() - area.height()) / 2, 0))
        )
        painter.save()
        painter.setFont(font)
        painter.setPen(QColor(self._theme.colors.text))
        painter.drawText(area, Qt.AlignmentFlag.AlignLeft | Qt.TextFlag.TextDontClip, text)
        painter.restore()

    def _paint_traces(self, painter: QPainter, traces: TraceFrame) -> None:
        strips = {"Observation": traces.observations, "Action": traces.actions, "Reward": traces.rewards}
        line = self.fontMetrics().height()
        shown = list(strips.items())[: max(self.height() // (2 * line + 8), 1)]
        height = self.height() / len(shown)
        for index, (title, values) in enumerate(shown):
            strip = QRectF(8, index * height + 4, self.width() - 16, height - 8)
            if len(values):
                self._paint_curves(painter, strip.adjusted(0, line + 2, 0, 0), values)
            painter.setPen(QColor(self._theme.colors.text))
            painter.drawText(strip, Qt.AlignmentFlag.AlignLeft, title)
            painter.drawText(strip, Qt.AlignmentFlag.AlignRight, "  ".join(map(format_value, values[-1:].ravel()[:3])))

    def _paint_curves(self, painter: QPainter, area: QRectF, values: Floats) -> None:
        painter.fillRect(area, QColor(self._theme.colors.raised))
        x = np.linspace(area.left(), area.right(), len(values))
        for curve, color in zip(values.T, self._theme.colors.series, strict=False):
            finite = curve[np.isfinite(curve)]
            if len(finite) > 1:
                # Each curve has a scale of its own: observations differ by orders of magnitude.
                share = (curve - finite.min()) / np.ptp(finite) if np.ptp(finite) else curve * 0 + 0.5
                painter.setPen(QColor(color))
                from pyqtgraph import arrayToQPath  # imported late, to keep the launch fast

                painter.drawPath(arrayToQPath(x, area.bottom() - 3 - share * (area.height() - 6), connect="finite"))

    def _paint_overlay(self, painter: QPainter, area: QRectF) -> None:
        font = self.font()
        font.setBold(True)
        font.setPointSizeF(font.pointSizeF() * (4.5 if self.overlay.isdigit() else 1.4))
        painter.setFont(font)
        box = painter.boundingRect(area, _CENTRED, self.overlay).adjusted(-22, -6, 22, 6)
        box.moveTop(area.top() + 14)  # what matters in a frame is usually in the middle or below
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(translucent("#10141a", 0.78))
        painter.drawRoundedRect(box, 10, 10)
        painter.setPen(QColor("white"))
        painter.drawText(box, _CENTRED, self.overlay)
