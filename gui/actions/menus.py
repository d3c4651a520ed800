"""The menus and the toolbar, made from the table of actions."""

from collections.abc import Iterable, Sequence

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu, QSizePolicy, QToolBar, QToolButton, QWidget

from ...core.runs.status import Pace
from ..models.run_controller import PACE_TITLES
from ..theme import Theme
from ..widgets import tooltip
from .rules import ActionContext, needs_live_run
from .spec import ActionSpec, Menus, Place


def action_button(action: QAction) -> QToolButton:
    button = QToolButton(toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextOnly)
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    button.setDefaultAction(action)
    return button


def menu_button(title: str, actions: Sequence[QAction]) -> QToolButton:
    button = QToolButton(popupMode=QToolButton.ToolButtonPopupMode.InstantPopup)
    menu = QMenu(button, toolTipsVisible=True)
    menu.addActions(actions)
    button.setMenu(menu)
    button.setText(title)
    button.setProperty("role", "menu")
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return button


class Actions:
    """This makes a `QAction` of each declared action, and keeps its words, state and tooltip up to date."""

    def __init__(self, window: QMainWindow, theme: Theme) -> None:
        self._window = window
        self._theme = theme
        self._actions: dict[str, QAction] = {}
        self._shown: dict[str, object] = {}
        self.specs: dict[str, ActionSpec] = {}
        self.menus: dict[str, QMenu] = {}

    def __getitem__(self, name: str) -> QAction:
        return self._actions[name]

    def build(self, menus: Menus) -> None:
        """Fill the menu bar and the toolbar."""
        for title, sections in menus.items():
            menu = self.menus[title] = self._window.menuBar().addMenu(title)
            menu.setToolTipsVisible(True)
            for section in sections:
                if not menu.isEmpty():
                    menu.addSeparator()
                menu.addActions([self._add(spec) for spec in section])
        self._pace_button = menu_button("Pace", [self[pace.value] for pace in Pace])
        self.toolbar = self._build_toolbar([section for sections in menus.values() for section in sections])

    def at(self, places: Place) -> list[QAction]:
        """Return the actions that appear in any of these places."""
        return [self[spec.name] for spec in _placed(self.specs.values(), places)]

    def update(self, now: ActionContext) -> None:
        for spec in self.specs.values():
            self._update_action(spec, now)
        pace = now.live.pace if now.live else Pace.MAX
        self._pace_button.setText(f"Pace: {PACE_TITLES[pace]}")
        if self._pace_button.icon().cacheKey() != (gauge := self._theme.icon("gauge")).cacheKey():
            self._pace_button.setIcon(gauge)
        self._pace_button.setEnabled(self["real"].isEnabled())
        self._pace_button.setToolTip(tooltip("How fast the environment steps.", needs_live_run(now) or ""))

    def _add(self, spec: ActionSpec) -> QAction:
        action = QAction(spec.title, self._window, checkable=spec.checked is not None)
        action.setAutoRepeat(spec.repeats)
        action.triggered.connect(lambda _checked=False: spec.handler())
        self.specs[spec.name] = spec
        self._actions[spec.name] = action
        return action

    def _update_action(self, spec: ActionSpec, now: ActionContext) -> None:
        action = self[spec.name]
        if spec.checked:
            action.setChecked(spec.checked())
        other = spec.alternative if spec.alternative and spec.alternative.applies(now) else None
        title = other.title.format(now=now) if other else spec.title
        icon = (other or spec).icon
        reason = spec.rule(now)
        if self._shown.get(spec.name) == (state := (reason, title, icon, self._theme.colors)):
            return  # setting a shortcut or an icon repaints, even if it is the same
        self._shown[spec.name] = state
        action.setText(title)
        action.setShortcuts([QKeySequence(key) for key in (spec.key, other and other.extra_key) if key])
        action.setEnabled(reason is None)
        shortcut = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
        action.setToolTip(tooltip(f"{spec.help} ({shortcut})", reason or ""))
        if icon:
            action.setIcon(self._theme.icon(icon))

    def _build_toolbar(self, sections: list[list[ActionSpec]]) -> QToolBar:
        toolbar = self._window.addToolBar("Controls")
        toolbar.setMovable(False)
        toolbar.toggleViewAction().setVisible(False)
        toolbar.setIconSize(QSize(18, 18))
        toolbar.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        for section in filter(None, (_placed(each, Place.TOOLBAR) for each in sections)):
            for spec in section:
                toolbar.addAction(self[spec.name])
                if spec.alternative:  # a button that changes its words must not push the next one from under the mouse
                    width = toolbar.fontMetrics().horizontalAdvance(spec.alternative.title)
                    toolbar.widgetForAction(self[spec.name]).setMinimumWidth(width + 52)
            toolbar.addSeparator()
        self._pace_button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        toolbar.addWidget(self._pace_button)
        spacer = QWidget()
        theme_button = action_button(self["theme"])
        spacer.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        theme_button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonIconOnly)
        toolbar.addWidget(spacer)
        toolbar.addAction(self["present"])
        toolbar.addWidget(theme_button)
        if overflow := toolbar.findChild(QToolButton, "qt_toolbar_ext_button"):
            overflow.setAccessibleName("More controls")
            overflow.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        return toolbar


def _placed(specs: Iterable[ActionSpec], places: Place) -> list[ActionSpec]:
    return sorted((spec for spec in specs if spec.places & places), key=lambda spec: spec.order)
