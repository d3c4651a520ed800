"""Build the menus and the toolbar from the table of actions."""

from collections.abc import Iterable, Sequence

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu, QSizePolicy, QToolBar, QToolButton, QWidget

from ...core.runs.status import Pace
from ..models.run_controller import PACE_TITLES
from ..theme import Theme
from ..widgets import set_role, tooltip
from .disable_rules import ActionContext, needs_live_run
from .spec import ActionSpec, Menus, Place

_ICON_AND_PADDING = 48


def menu_button(title: str, actions: Sequence[QAction], *, is_framed: bool = False) -> QToolButton:
    """Return a tool button that opens a menu of the actions."""
    button = QToolButton(popupMode=QToolButton.ToolButtonPopupMode.InstantPopup)
    menu = QMenu(button, toolTipsVisible=True)
    menu.addActions(actions)
    button.setMenu(menu)
    button.setText(title)
    button.setProperty("role", "framed-menu" if is_framed else "menu")
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return button


class Actions:
    """Create a `QAction` for each `ActionSpec`, and keep its text, state and tooltip up to date."""

    def __init__(self, window: QMainWindow, theme: Theme) -> None:
        self._window = window
        self._theme = theme
        self._actions: dict[str, QAction] = {}
        self._applied_states: dict[str, object] = {}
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
        return [self[spec.name] for spec in _specs_at(self.specs.values(), places)]

    def buttons(self, place: Place, *, with_icons: bool = False) -> list[QToolButton]:
        """Return a new tool button for each action that appears in this place."""
        styles = Qt.ToolButtonStyle
        style = styles.ToolButtonTextBesideIcon if with_icons else styles.ToolButtonTextOnly
        buttons = []
        for spec in _specs_at(self.specs.values(), place):
            button = QToolButton(toolButtonStyle=styles.ToolButtonIconOnly if spec.icon_only else style)
            button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            button.setDefaultAction(self[spec.name])
            button.setProperty("role", "framed")
            buttons.append(button)
        return buttons

    def update(self, context: ActionContext) -> None:
        """Update every action and the pace button to match the context."""
        for spec in self.specs.values():
            self._update_action(spec, context)
        pace = context.live.pace if context.live else Pace.MAX
        self._pace_button.setText(f"Pace: {PACE_TITLES[pace]}")
        if self._pace_button.icon().cacheKey() != (pace_icon := self._theme.icon("gauge")).cacheKey():
            self._pace_button.setIcon(pace_icon)
        self._pace_button.setEnabled(self["real"].isEnabled())
        self._pace_button.setToolTip(tooltip("How fast the environment steps.", needs_live_run(context) or ""))

    def _add(self, spec: ActionSpec) -> QAction:
        action = QAction(spec.title, self._window, checkable=spec.checked is not None)
        action.setAutoRepeat(spec.repeats)
        action.triggered.connect(lambda _checked=False: spec.handler())
        self.specs[spec.name] = spec
        self._actions[spec.name] = action
        return action

    def _update_action(self, spec: ActionSpec, context: ActionContext) -> None:
        action = self[spec.name]
        if spec.checked:
            action.setChecked(spec.checked())
        alternative = next((each for each in spec.alternatives if each.applies(context)), None)
        title = alternative.title.format(context=context) if alternative else spec.title
        icon = (alternative or spec).icon
        reason = spec.rule(context)
        help_text = (alternative and alternative.help) or spec.help
        if self._applied_states.get(spec.name) == (state := (reason, title, icon, help_text, self._theme.colors)):
            return  # setting a shortcut or an icon repaints, even if it is the same
        self._applied_states[spec.name] = state
        action.setText(title)
        action.setShortcuts([QKeySequence(key) for key in (spec.key, alternative and alternative.extra_key) if key])
        action.setEnabled(reason is None)
        shortcut = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
        action.setToolTip(tooltip(f"{help_text} ({shortcut})", reason or ""))
        if icon:
            action.setIcon(self._theme.icon(icon, on_accent=spec.is_primary))
            action.setIconVisibleInMenu(not spec.is_primary)

    def _build_toolbar(self, sections: list[list[ActionSpec]]) -> QToolBar:
        toolbar = self._window.addToolBar("Controls")
        toolbar.setMovable(False)
        toolbar.toggleViewAction().setVisible(False)
        toolbar.setIconSize(QSize(18, 18))
        toolbar.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        for section in filter(None, (_specs_at(each, Place.TOOLBAR) for each in sections)):
            for spec in section:
                toolbar.addAction(self[spec.name])
                button = toolbar.widgetForAction(self[spec.name])
                if spec.is_primary:
                    set_role(button, "primary")
                if spec.alternatives:  # a change of title must not move the next button from under the mouse
                    titles = (each.title.removesuffix("…") for each in spec.alternatives)
                    button.setMinimumWidth(max(map(button.fontMetrics().horizontalAdvance, titles)) + _ICON_AND_PADDING)
            toolbar.addSeparator()
        self._pace_button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        toolbar.addWidget(self._pace_button)
        spacer = QWidget()
        spacer.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        toolbar.addWidget(spacer)
        for spec in _specs_at(self.specs.values(), Place.TOOLBAR_END):
            toolbar.addAction(self[spec.name])
            if spec.icon_only and isinstance(end := toolbar.widgetForAction(self[spec.name]), QToolButton):
                end.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonIconOnly)
        if overflow := toolbar.findChild(QToolButton, "qt_toolbar_ext_button"):
            overflow.setAccessibleName("More controls")
            overflow.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        return toolbar


def _specs_at(specs: Iterable[ActionSpec], places: Place) -> list[ActionSpec]:
    """Return the specs that appear in any of these places, sorted by their `order`."""
    return sorted((spec for spec in specs if spec.places & places), key=lambda spec: spec.order)
