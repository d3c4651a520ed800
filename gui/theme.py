"""Define the light and dark themes, and apply them to the application.

The colours of data are based on Okabe and Ito's colour-blind-safe palette.
"""

from dataclasses import asdict, dataclass
from functools import cache
from string import Template

from PySide6.QtCore import QObject, QSettings, Qt, Signal
from PySide6.QtGui import QColor, QIcon, QPainter, QPalette, QPen, QPixmap
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QApplication

from ..resources import RESOURCES

_ICON_PIXELS = (18, 36, 72)


@dataclass(frozen=True)
class Colors:
    """A theme has these colours, as hex strings. `resources/style.qss` refers to them by their field names."""

    window: str
    surface: str
    raised: str
    border: str
    selection: str
    text: str
    muted: str
    disabled: str
    accent: str
    on_accent: str
    evaluation: str
    user: str
    on_user: str
    danger: str
    checkpoint: str
    curves: tuple[str, ...]
    """The colours of compared runs: Okabe and Ito's first, then some of Paul Tol's."""

    @property
    def series(self) -> tuple[str, ...]:
        """Return the colours for the curves of a `TraceFrame`, one for each component of a value."""
        return self.accent, self.user, self.evaluation, self.checkpoint, self.danger, self.muted


LIGHT = Colors(
    window="#f1f3f6",
    surface="#ffffff",
    raised="#eef1f5",
    border="#d9dee6",
    selection="#dcebf7",
    text="#1b2330",
    muted="#5d6878",
    disabled="#a9b1bd",
    accent="#0072b2",
    on_accent="#ffffff",
    evaluation="#009e73",
    user="#e69f00",
    on_user="#1b1400",
    danger="#bf4a00",
    checkpoint="#cc79a7",
    curves=(
        "#0072b2",
        "#e69f00",
        "#009e73",
        "#cc79a7",
        "#d55e00",
        "#56b4e9",
        "#332288",
        "#999933",
        "#882255",
        "#555555",
    ),
)
DARK = Colors(
    window="#12161c",
    surface="#1b212a",
    raised="#262e3a",
    border="#303948",
    selection="#23405a",
    text="#e7ebf1",
    muted="#9aa5b5",
    disabled="#596475",
    accent="#56b4e9",
    on_accent="#07202f",
    evaluation="#2fc79b",
    user="#f0ad1f",
    on_user="#1b1400",
    danger="#ff8a50",
    checkpoint="#cc79a7",
    curves=(
        "#56b4e9",
        "#f0ad1f",
        "#2fc79b",
        "#cc79a7",
        "#ff7043",
        "#f0e442",
        "#9d8df1",
        "#99ddff",
        "#aaaa00",
        "#dddddd",
    ),
)


class Theme(QObject):
    """Apply the light or the dark theme, following the system's colour scheme until the user chooses one."""

    changed = Signal()

    def __init__(self, preferences: QSettings, parent: QObject) -> None:
        super().__init__(parent)
        self._preferences = preferences
        self.colors = self._preferred_colors()
        self._apply()
        QApplication.styleHints().colorSchemeChanged.connect(self._refresh)

    def toggle(self) -> None:
        self._preferences.setValue("theme", "light" if self.colors is DARK else "dark")
        self._refresh()

    def icon(self, name: str, *, on_accent: bool = False) -> QIcon:
        """Return the named icon from `resources/icons`, in the theme's colour for text, or for text on its accent."""
        return _icon(name, self.colors.on_accent if on_accent else self.colors.text, self.colors.disabled)

    def _preferred_colors(self) -> Colors:
        system_colors = DARK if QApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark else LIGHT
        return {"light": LIGHT, "dark": DARK}.get(str(self._preferences.value("theme")), system_colors)

    def _refresh(self) -> None:
        if self.colors is not self._preferred_colors():
            self.colors = self._preferred_colors()
            self._apply()
            self.changed.emit()

    def _apply(self) -> None:
        colors = self.colors
        role = QPalette.ColorRole
        palette = QPalette(QColor(colors.surface), QColor(colors.window))
        for color, roles in (
            (colors.text, (role.WindowText, role.Text, role.ButtonText, role.HighlightedText, role.ToolTipText)),
            (colors.surface, (role.Base, role.ToolTipBase)),
            (colors.raised, (role.AlternateBase,)),
            (colors.selection, (role.Highlight,)),
            (colors.muted, (role.PlaceholderText,)),
            (colors.accent, (role.Link, role.Accent)),
        ):
            for each in roles:
                palette.setColor(each, QColor(color))
        for each in (role.WindowText, role.Text, role.ButtonText):
            palette.setColor(QPalette.ColorGroup.Disabled, each, QColor(colors.disabled))
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.setPalette(palette)
        template = Template((RESOURCES / "style.qss").read_text(encoding="utf-8"))
        application.setStyleSheet("")  # otherwise Qt restyles each widget once for every ancestor
        application.setStyleSheet(template.substitute(asdict(colors), icons=(RESOURCES / "icons").as_posix()))


@cache
def _icon(name: str, normal: str, disabled: str) -> QIcon:
    svg = (RESOURCES / "icons" / f"{name}.svg").read_text(encoding="utf-8")
    icon = QIcon()
    for mode, color in ((QIcon.Mode.Normal, normal), (QIcon.Mode.Disabled, disabled)):
        renderer = QSvgRenderer(svg.replace("currentColor", color).encode())
        for size in _ICON_PIXELS:
            pixmap = QPixmap(size, size)
            pixmap.fill(Qt.GlobalColor.transparent)
            with QPainter(pixmap) as painter:
                renderer.render(painter)
            icon.addPixmap(pixmap, mode)
    return icon


@cache
def swatch(color: str, style: Qt.PenStyle = Qt.PenStyle.SolidLine) -> QIcon:
    """Return an icon of a short line in a curve's colour and style, for a legend."""
    pixmap = QPixmap(48, 48)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        pen = QPen(QColor(color), 12, c=Qt.PenCapStyle.FlatCap)
        if style is not Qt.PenStyle.SolidLine:
            pen.setDashPattern([1.5, 1] if style is Qt.PenStyle.DashLine else [0.8, 0.8])
        painter.setPen(pen)
        painter.drawLine(0, 24, 48, 24)
    icon = QIcon(pixmap)
    icon.addPixmap(pixmap, QIcon.Mode.Selected)
    return icon


def faded(color: str, background: str, strength: float) -> QColor:
    """Blend a colour into the background, from a `strength` of 0 (the background) to 1 (the colour).

    The result is opaque, so that a dense curve does not darken where it crosses itself.
    """
    front = QColor(color)
    back = QColor(background)
    channels = (QColor.red, QColor.green, QColor.blue)
    return QColor(*(round(channel(back) + strength * (channel(front) - channel(back))) for channel in channels))


def translucent(color: str, alpha: float) -> QColor:
    result = QColor(color)
    result.setAlphaF(alpha)
    return result
