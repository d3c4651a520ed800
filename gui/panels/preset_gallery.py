"""Show the presets as cards that start training with one click."""

from PySide6.QtCore import QRectF, QSize, Qt, Signal
from PySide6.QtGui import QPainter, QPainterPath, QPaintEvent, QPixmap
from PySide6.QtWidgets import QGridLayout, QPushButton, QSizePolicy, QWidget

from ...core.config.presets import Preset, presets
from ...core.envs.registry import missing_extra
from ...core.util.ticks import short_number
from ..widgets import STRETCH, ElidedLabel, column, label, row, tooltip

_COLUMNS = 3
_MAX_CARD_SIZE = QSize(460, 380)


class _Thumbnail(QWidget):
    """Paint a pixmap uncropped, on a background with the colour of its top left corner."""

    def __init__(self, pixmap: QPixmap) -> None:
        super().__init__()
        self._pixmap = pixmap
        self._background = pixmap.toImage().pixelColor(1, 1)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def paintEvent(self, event: QPaintEvent) -> None:
        area = QRectF(self.rect())
        ratio = self.devicePixelRatioF()
        keep = Qt.AspectRatioMode.KeepAspectRatio
        smooth = Qt.TransformationMode.SmoothTransformation
        scaled = self._pixmap.scaled(self.size() * ratio, keep, smooth)
        scaled.setDevicePixelRatio(ratio)
        target = QRectF(area.topLeft(), scaled.deviceIndependentSize())
        target.moveCenter(area.center())
        outline = QPainterPath()
        outline.addRoundedRect(area, 5, 5)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setClipPath(outline)
            painter.fillRect(area, self._background)
            painter.drawPixmap(target.topLeft().toPoint(), scaled)


class PresetCard(QPushButton):
    """Show a preset's thumbnail, title, algorithm, budget and summary as one button."""

    def __init__(self, preset: Preset) -> None:
        super().__init__()
        self.preset = preset
        self.setProperty("role", "card")
        self.setAccessibleName(f"Train {preset.title}")
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMinimumHeight(140)
        self.setMaximumSize(_MAX_CARD_SIZE)
        facts = label(f"{preset.settings['algo'].upper()} · {short_number(preset.settings['steps'])} steps", "muted")
        summary = ElidedLabel(preset.summary, "muted")
        if advice := missing_extra(preset.settings["env"]):
            summary = ElidedLabel("Needs an extra. Click to see how to get it.", "error")
            self.setToolTip(tooltip(advice))
        caption = column(row(label(preset.title, "figure"), STRETCH, facts), summary, margin=4, spacing=2)
        self.setLayout(column(_Thumbnail(QPixmap(preset.image_path)), caption, margin=10, spacing=4))


class FeatureCard(QPushButton):
    """Show the guided preset as a compact button in the gallery's heading."""

    def __init__(self, preset: Preset) -> None:
        super().__init__()
        self.setProperty("role", "feature")
        self.setAccessibleName(preset.title)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        thumbnail = _Thumbnail(QPixmap(preset.image_path))
        caption = label(preset.summary, "muted")
        thumbnail.setFixedWidth(84)
        self.setLayout(row(thumbnail, column(label(preset.title, "figure"), caption, spacing=0), margin=9))
        self.setFixedSize(caption.sizeHint().width() + 125, 4 * self.fontMetrics().height())


class Gallery(QWidget):
    """Lay out the cards of all presets, and emit `chosen` for the one that is clicked."""

    chosen = Signal(Preset)

    def __init__(self) -> None:
        super().__init__()
        self.cards = [PresetCard(preset) for preset in presets() if not preset.guide]
        guided = next(preset for preset in presets() if preset.guide)
        self.feature = FeatureCard(guided)
        self.feature.clicked.connect(lambda: self.chosen.emit(guided))
        self._advice = label(role="muted", wrap=True)
        grid = QGridLayout()
        grid.setSpacing(16)
        for index, card in enumerate(self.cards):
            grid.addWidget(card, *divmod(index, _COLUMNS))
            card.clicked.connect(self._choose)
        content = QWidget()
        text = column(label("Watch an agent learn", "title"), self._advice, spacing=2)
        heading = row(text, self.feature, spacing=16, grow=text)
        layout = column(heading, spacing=16)
        layout.addLayout(grid, 1)
        content.setLayout(layout)
        content.setMaximumSize(_MAX_CARD_SIZE.width() * _COLUMNS, _MAX_CARD_SIZE.height() * 2 + 100)
        self.setLayout(row(content, margin=24))
        self.set_blocked(None)

    def set_blocked(self, reason: str | None) -> None:
        """Disable the cards and show `reason`, or enable them if it is None."""
        invitation = "Click a preset, or drop your own environment, script or model here."
        self._advice.setText(reason or invitation)
        for card in (*self.cards, self.feature):
            card.setEnabled(reason is None)

    def _choose(self) -> None:
        card = self.sender()
        assert isinstance(card, PresetCard)
        self.chosen.emit(card.preset)
