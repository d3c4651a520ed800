"""The menus and the toolbar, made from the table of actions."""

from collections.abc import Callable, Iterable, Mapping

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu, QSizePolicy, QToolBar, QToolButton, QWidget

from ...core.runs.status import Pace
from ..models.run_controller import PACE_TITLES
from ..theme import Theme
from ..widgets import tooltip
from .rules import ActionContext, needs_live_run
from .table import MENUS, SEPARATOR, SPECS

_TOOLBAR = (
    "new",
    "presets",
    None,
    "pause",
    "step",
    "stop",
    None,
    "checkpoint",
    "evaluate",
    "settings",
    None,
    "takeover",
    None,
)


class Actions:
    def __init__(self, window: QMainWindow, theme: Theme, handlers: Mapping[str, Callable[[], object]]) -> None:
        self._theme = theme
        self._actions: dict[str, QAction] = {}
        self._shown: dict[str, object] = {}
        self.menus: dict[str, QMenu] = {}
        for title, specs in MENUS.items():
            menu = window.menuBar().addMenu(title)
            menu.setToolTipsVisible(True)
            self.menus[title] = menu
            for spec in specs:
                if spec is SEPARATOR:
                    menu.addSeparator()
                    continue
                action = self._actions[spec.name] = QAction(spec.title, window, checkable=spec.checkable)
                action.setAutoRepeat(spec.name == "step")
                action.triggered.connect(lambda _checked=False, name=spec.name: handlers[name]())
                menu.addAction(action)
        self._pace_button = self.menu_button("Pace", (pace.value for pace in Pace))
        self.toolbar = self._build_toolbar(window)

    def __getitem__(self, name: str) -> QAction:
        return self._actions[name]

    def button(self, name: str) -> QToolButton:
        button = QToolButton(toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextOnly)
        button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        button.setDefaultAction(self[name])
        return button

    def menu_button(self, title: str, names: Iterable[str]) -> QToolButton:
        button = QToolButton(popupMode=QToolButton.ToolButtonPopupMode.InstantPopup)
        menu = QMenu(button, toolTipsVisible=True)
        menu.addActions([self[name] for name in names])
        button.setMenu(menu)
        button.setText(title)
        button.setProperty("role", "menu")
        button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        return button

    def update(self, now: ActionContext) -> None:
        live = now.live
        looks = {
            "pause": ("Resume", "play") if live and live.paused else None,
            "takeover": ("Hand back", "keyboard") if live and live.driving else None,
            "discard": ("Bring back", "") if now.demonstration and now.demonstration.is_discarded else None,
            "overlay": (f"Compare {now.ticked:,}", "compare") if now.ticked else None,
        }
        for name, is_checked in now.checked.items():
            self[name].setChecked(is_checked)
        for name, spec in SPECS.items():
            action, reason = self[name], spec.rule(now)
            title, icon = looks.get(name) or (spec.title, spec.icon)
            if self._shown.get(name) == (state := (reason, title, icon, self._theme.colors)):
                continue  # setting a shortcut or an icon repaints, even if it is the same
            self._shown[name] = state
            keys = [spec.key, "Esc"] if name == "takeover" and looks[name] else [spec.key]
            action.setText(title)
            action.setShortcuts([QKeySequence(key) for key in keys])
            action.setEnabled(reason is None)
            shortcut = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
            action.setToolTip(tooltip(f"{spec.help} ({shortcut})", reason or ""))
            if icon:
                action.setIcon(self._theme.icon(icon))
        pace = live.pace if live else Pace.MAX
        for each in Pace:
            self[each.value].setChecked(each is pace)
        self._pace_button.setText(f"Pace: {PACE_TITLES[pace]}")
        if self._pace_button.icon().cacheKey() != (gauge := self._theme.icon("gauge")).cacheKey():
            self._pace_button.setIcon(gauge)
        self._pace_button.setEnabled(self["real"].isEnabled())
        self._pace_button.setToolTip(tooltip("How fast the environment steps.", needs_live_run(now) or ""))

    def _build_toolbar(self, window: QMainWindow) -> QToolBar:
        toolbar = window.addToolBar("Controls")
        toolbar.setMovable(False)
        toolbar.toggleViewAction().setVisible(False)
        toolbar.setIconSize(QSize(18, 18))
        toolbar.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        for name in _TOOLBAR:
            if name:
                toolbar.addAction(self[name])
            else:
                toolbar.addSeparator()
        # A button that changes its words must not push the next one from under the mouse.
        for name, longest in (("pause", "Resume"), ("takeover", "Hand back")):
            toolbar.widgetForAction(self[name]).setMinimumWidth(toolbar.fontMetrics().horizontalAdvance(longest) + 52)
        self._pace_button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        toolbar.addWidget(self._pace_button)
        spacer, theme_button = QWidget(), self.button("theme")
        spacer.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        theme_button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonIconOnly)
        toolbar.addWidget(spacer)
        toolbar.addAction(self["present"])
        toolbar.addWidget(theme_button)
        if overflow := toolbar.findChild(QToolButton, "qt_toolbar_ext_button"):
            overflow.setAccessibleName("More controls")
            overflow.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        return toolbar
