"""Every action, declared once: its title, keys, icon, and why it cannot apply."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu, QSizePolicy, QToolBar, QToolButton, QWidget

from ..core.runs.status import Pace, State
from .live_run import PACE_TITLES, LiveRun
from .theme import Theme
from .widgets import tooltip


@dataclass(frozen=True)
class Situation:
    training: bool
    """This window has a run under way, shown or not."""
    showing_run: bool
    live: LiveRun | None
    """The run under way, if it is the one shown."""


Rule = Callable[[Situation], str | None]
"""Gives the reason why an action cannot apply, if there is one."""


def no_second_run(now: Situation) -> str | None:
    return "A run is training in this window. Stop it first." if now.training else None


def _needs_shown_run(now: Situation) -> str | None:
    return None if now.showing_run else "No run is open."


def _needs_live_run(now: Situation) -> str | None:
    if now.live is None:
        return "Select the run that is training." if now.training else "No run is training in this window."
    return "The run is stopping." if now.live.stopping else None


def _while_live(is_blocked: Callable[[LiveRun], bool], reason: str) -> Rule:
    return lambda now: _needs_live_run(now) or (reason if now.live and is_blocked(now.live) else None)


_needs_model = _while_live(lambda live: live.model.status.state is State.STARTING, "The run is still starting.")
_needs_pause = _while_live(lambda live: not live.paused, "Pause first.")
_needs_agent = _while_live(lambda live: live.driving, "Hand back first.")


@dataclass(frozen=True)
class Spec:
    name: str
    title: str
    key: str
    help: str
    icon: str = ""
    rule: Rule = lambda _: None
    checkable: bool = False


_SEPARATOR = None
_MENUS: dict[str, tuple[Spec | None, ...]] = {
    "&File": (
        Spec("new", "New run…", "Ctrl+N", "Train on any environment, with your own settings.", "plus", no_second_run),
        Spec("presets", "Presets", "Ctrl+G", "Show the ready-made runs.", "grid"),
        _SEPARATOR,
        Spec("open", "Open run folder…", "Ctrl+O", "Open a run from anywhere, and list it here.", "folder"),
        Spec("reveal", "Show run folder", "Ctrl+R", "Show this run's files.", rule=_needs_shown_run),
        _SEPARATOR,
        Spec("quit", "Quit", "Ctrl+Q", "Close Reins."),
    ),
    "&Run": (
        Spec("pause", "Pause", "P", "Hold training where it is, or let it go on.", "pause", _needs_live_run),
        Spec("step", "Step", ".", "Take one step while paused.", "step", _needs_pause),
        Spec("stop", "Stop", "Ctrl+.", "End the run and save the model.", "stop", _needs_live_run),
        _SEPARATOR,
        Spec("checkpoint", "Checkpoint", "Ctrl+S", "Save the model now, and keep it.", "flag", _needs_model),
        Spec("evaluate", "Evaluate", "Ctrl+E", "Score the agent now.", "target", _needs_agent),
        _SEPARATOR,
        Spec(
            "takeover", "Take over", "T", "Drive the training environment, or hand it back.", "keyboard", _needs_model
        ),
        _SEPARATOR,
        Spec("max", PACE_TITLES[Pace.MAX], "Ctrl+1", "Train as fast as possible.", "", _needs_agent, True),
        Spec(
            "real", PACE_TITLES[Pace.REAL], "Ctrl+2", "Step at the environment's own rate.", "", _needs_live_run, True
        ),
        Spec("slow", PACE_TITLES[Pace.SLOW], "Ctrl+3", "Step at a quarter of real time.", "", _needs_live_run, True),
    ),
    "&View": (
        Spec("by_time", "Time on x", "Ctrl+T", "Plot against time, not steps.", "", _needs_shown_run, True),
        Spec("log_scale", "Log scale", "Ctrl+L", "Give every chart a logarithmic y axis.", "", _needs_shown_run, True),
        Spec("smoother", "More smoothing", "Ctrl+Up", "Lengthen the running mean.", rule=_needs_shown_run),
        Spec("rougher", "Less smoothing", "Ctrl+Down", "Shorten the running mean.", rule=_needs_shown_run),
        Spec(
            "reset_zoom",
            "Reset zoom",
            "Ctrl+0",
            "Show the whole run. Scroll on a chart to zoom (with Ctrl on the small ones), and drag to pan.",
            "fit",
            _needs_shown_run,
        ),
        _SEPARATOR,
        Spec("theme", "Switch theme", "Ctrl+D", "Change between light and dark.", "contrast"),
    ),
    "&Help": (Spec("about", "About Reins", "F1", "Show the version, and where runs are kept."),),
}
_SPECS = {spec.name: spec for specs in _MENUS.values() for spec in specs if spec}
_TOOLBAR = ("new", "presets", None, "pause", "step", "stop", None, "checkpoint", "evaluate", None, "takeover", None)


class Actions:
    def __init__(self, window: QMainWindow, theme: Theme, handlers: Mapping[str, Callable[[], object]]) -> None:
        self._theme = theme
        self._actions: dict[str, QAction] = {}
        for title, specs in _MENUS.items():
            menu = window.menuBar().addMenu(title)
            menu.setToolTipsVisible(True)
            for spec in specs:
                if spec is _SEPARATOR:
                    menu.addSeparator()
                    continue
                action = self._actions[spec.name] = QAction(spec.title, window, checkable=spec.checkable)
                action.setAutoRepeat(spec.name == "step")
                action.triggered.connect(lambda _checked=False, name=spec.name: handlers[name]())
                menu.addAction(action)
        self._pace_button = QToolButton(popupMode=QToolButton.ToolButtonPopupMode.InstantPopup)
        self.toolbar = self._build_toolbar(window)

    def __getitem__(self, name: str) -> QAction:
        return self._actions[name]

    def button(self, name: str) -> QToolButton:
        button = QToolButton(toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextOnly)
        button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        button.setDefaultAction(self[name])
        return button

    def update(self, now: Situation) -> None:
        live = now.live
        looks = {
            "pause": ("Resume", "play") if live and live.paused else None,
            "takeover": ("Hand back", "keyboard") if live and live.driving else None,
        }
        for name, spec in _SPECS.items():
            action, reason = self[name], spec.rule(now)
            title, icon = looks.get(name) or (spec.title, spec.icon)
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
        self._pace_button.setIcon(self._theme.icon("gauge"))
        self._pace_button.setEnabled(self["real"].isEnabled())
        self._pace_button.setToolTip(tooltip("How fast the environment steps.", _needs_live_run(now) or ""))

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
        menu = QMenu(self._pace_button, toolTipsVisible=True)
        menu.addActions([self[pace.value] for pace in Pace])
        self._pace_button.setMenu(menu)
        self._pace_button.setProperty("role", "menu")
        self._pace_button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self._pace_button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        toolbar.addWidget(self._pace_button)
        spacer, theme_button = QWidget(), self.button("theme")
        spacer.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        theme_button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonIconOnly)
        toolbar.addWidget(spacer)
        toolbar.addWidget(theme_button)
        return toolbar
