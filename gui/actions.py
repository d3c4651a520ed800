"""Every action, declared once: its title, keys, icon, and why it cannot apply."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu, QSizePolicy, QToolBar, QToolButton, QWidget

from ..core.config.changes import why_no_evaluation
from ..core.runs.demonstrations import Demonstration
from ..core.runs.status import Pace, State
from .live_run import PACE_TITLES, LiveRun
from .playback_commands import why_no_playback
from .run_model import RunModel
from .theme import Theme
from .widgets import tooltip


@dataclass(frozen=True)
class Situation:
    preparing: bool
    shown: RunModel | None
    live: LiveRun | None
    """The run that is shown, if this window can steer it."""
    has_checkpoint: bool
    demonstration: Demonstration | None
    """The one that is chosen."""
    checked: Mapping[str, bool]
    """The state of each switch."""


Rule = Callable[[Situation], str | None]
"""Gives the reason why an action cannot apply, if there is one."""


def not_while_starting(now: Situation) -> str | None:
    return "A run is starting…" if now.preparing else None


def _needs_shown_run(now: Situation) -> str | None:
    return None if now.shown else "No run is open."


def _needs_checkpoint(now: Situation) -> str | None:
    return (
        _needs_shown_run(now) or not_while_starting(now) or (None if now.has_checkpoint else "There is no checkpoint.")
    )


def _needs_ended_run(now: Situation) -> str | None:
    return "The run is still training." if now.shown and not now.shown.status.state.is_over else _needs_checkpoint(now)


def _needs_connection(now: Situation) -> str | None:
    if now.live:
        return None
    elsewhere = now.shown and not now.shown.status.state.is_over
    return "This run trains on another machine, or for another user." if elsewhere else "No run is training here."


def _needs_live_run(now: Situation) -> str | None:
    return _needs_connection(now) or ("The run is stopping." if now.live and now.live.stopping else None)


def _needs_own_process(now: Situation) -> str | None:
    in_thread = now.live and not now.live.model.status.has_own_process
    return "Only a run in a process of its own can be ended by force." if in_thread else _needs_connection(now)


def _while_live(is_blocked: Callable[[LiveRun], bool], reason: str) -> Rule:
    return lambda now: _needs_live_run(now) or (reason if now.live and is_blocked(now.live) else None)


_needs_model = _while_live(lambda live: live.model.status.state is State.STARTING, "The run is still starting.")
_needs_pause = _while_live(lambda live: not live.paused, "Pause first.")
_needs_agent = _while_live(lambda live: live.driving, "Hand back first.")


def _needs_evaluation(now: Situation) -> str | None:
    return _needs_agent(now) or (why_no_evaluation(now.live.model.config) if now.live else None)


def _needs_playback(now: Situation) -> str | None:
    return _needs_checkpoint(now) or (why_no_playback(now.shown) if now.shown else None)


def _needs_two_environments(now: Situation) -> str | None:
    is_single = now.shown and now.shown.config.simulator.single_instance
    return _needs_playback(now) or ("The simulator has only one instance." if is_single else None)


def _needs_demonstration(now: Situation) -> str | None:
    return _needs_shown_run(now) or (None if now.demonstration else "You have driven no episode of this run.")


def _needs_settings(now: Situation) -> str | None:
    is_script = now.shown and now.shown.config.script
    return _needs_shown_run(now) or not_while_starting(now) or ("Run the script again instead." if is_script else None)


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
_CHOSEN = "the selected checkpoint, or else the newest"
_MENUS: dict[str, tuple[Spec | None, ...]] = {
    "&File": (
        Spec(
            "new", "New run…", "Ctrl+N", "Train on any environment, with your own settings.", "plus", not_while_starting
        ),
        Spec(
            "open_file",
            "Open environment or script…",
            "Ctrl+Shift+O",
            "Train on a Python file's environment, or run a training script as it is.",
            rule=not_while_starting,
        ),
        Spec("open_model", "Open model…", "Ctrl+M", "Watch, test or continue an SB3 model.zip from elsewhere."),
        Spec("presets", "Presets", "Ctrl+G", "Show the ready-made runs.", "grid"),
        _SEPARATOR,
        Spec("open", "Open run folder…", "Ctrl+O", "Open a run from anywhere, and list it here.", "folder"),
        Spec(
            "save_chart",
            "Save chart…",
            "Ctrl+Shift+S",
            "Save the reward chart as PNG or SVG. For any other, right-click it.",
            rule=_needs_shown_run,
        ),
        Spec("reveal_run", "Show run folder", "Ctrl+R", "Show this run's files.", rule=_needs_shown_run),
        _SEPARATOR,
        Spec("quit", "Quit", "Ctrl+Q", "Close Reins."),
    ),
    "&Run": (
        Spec("pause", "Pause", "P", "Hold training where it is, or let it go on.", "pause", _needs_live_run),
        Spec("step", "Step", ".", "Take one step while paused.", "step", _needs_pause),
        Spec("stop", "Stop", "Ctrl+.", "End the run and save the model.", "stop", _needs_live_run),
        Spec(
            "force_stop",
            "Force stop…",
            "Ctrl+Shift+K",
            "End the run's processes, after saving the model if it can be reached.",
            rule=_needs_own_process,
        ),
        Spec("where", "Where is it now?", "Ctrl+I", "Show the line that each thread is at.", rule=_needs_connection),
        Spec("report", "Copy report", "Ctrl+Shift+C", "Copy a bug report, in Markdown.", rule=_needs_shown_run),
        _SEPARATOR,
        Spec("checkpoint", "Checkpoint", "Ctrl+S", "Save the model now, and keep it.", "flag", _needs_model),
        Spec(
            "settings", "Settings…", "Ctrl+,", "Change the learning rate, the budget and more.", "sliders", _needs_model
        ),
        Spec("evaluate", "Evaluate", "Ctrl+E", "Score the agent now.", "target", _needs_evaluation),
        _SEPARATOR,
        Spec("max", PACE_TITLES[Pace.MAX], "Ctrl+1", "Train as fast as possible.", "", _needs_agent, True),
        Spec(
            "real", PACE_TITLES[Pace.REAL], "Ctrl+2", "Step at the environment's own rate.", "", _needs_live_run, True
        ),
        Spec("slow", PACE_TITLES[Pace.SLOW], "Ctrl+3", "Step at a quarter of real time.", "", _needs_live_run, True),
    ),
    "&Teach": (
        Spec(
            "takeover", "Take over", "T", "Drive the training environment, or hand it back.", "keyboard", _needs_model
        ),
        Spec("learn", "Learn from me", "Ctrl+Shift+L", "Imitate you, until it does as well.", "", _needs_model, True),
        Spec("keys", "Keys…", "Ctrl+K", "Name this environment's actions, and choose their keys.", rule=_needs_agent),
        Spec("pad", "Key pad", "Ctrl+J", "A small window on top that holds the keys.", checkable=True),
        Spec("by_hand", "Play by hand…", "Ctrl+Shift+H", "Play any environment, with no training."),
        _SEPARATOR,
        Spec(
            "discard",
            "Throw away",
            "Ctrl+Backspace",
            "Stop learning from the selected episode, or else the newest; or bring it back.",
            rule=_needs_demonstration,
        ),
        Spec("export_episodes", "Export…", "Ctrl+Shift+E", "Save your episodes as .npz.", rule=_needs_demonstration),
        Spec(
            "reuse",
            "New run with these",
            "Ctrl+Shift+N",
            "Start again with these settings, and learn from your episodes at once.",
            rule=lambda now: _needs_demonstration(now) or _needs_settings(now),
        ),
    ),
    "&Checkpoints": (
        Spec("watch", "Watch", "Ctrl+Y", f"Play {_CHOSEN}.", rule=_needs_playback),
        Spec("resume", "Resume…", "Ctrl+Return", f"Let this run go on from {_CHOSEN}.", "resume", _needs_ended_run),
        Spec("branch", "Branch…", "Ctrl+B", f"Start a new run from {_CHOSEN}.", rule=_needs_checkpoint),
        Spec("test", "Test…", "Ctrl+Shift+T", f"Score {_CHOSEN} on fresh seeds.", rule=_needs_checkpoint),
        Spec(
            "compare",
            "Before and after",
            "Ctrl+Shift+Y",
            f"Play the first policy beside {_CHOSEN}.",
            rule=_needs_two_environments,
        ),
        _SEPARATOR,
        Spec("name", "Name…", "F2", f"Name {_CHOSEN}, and keep it.", rule=_needs_checkpoint),
        Spec(
            "show_python", "Load in Python…", "Ctrl+Shift+P", f"Show code that loads {_CHOSEN}.", rule=_needs_checkpoint
        ),
        Spec("reveal", "Show files", "Ctrl+Shift+R", f"Show the files of {_CHOSEN}.", rule=_needs_checkpoint),
        Spec("delete", "Delete…", "Ctrl+Delete", f"Delete {_CHOSEN}.", rule=_needs_checkpoint),
    ),
    "&View": (
        Spec(
            "present", "Present", "F11", "Show this run on a whole screen, or leave that.", "screen", _needs_shown_run
        ),
        Spec("afresh", "Start afresh", "F5", "End this run, and start a new one like it.", rule=_needs_settings),
        Spec(
            "training_view",
            "Training environment",
            "Ctrl+U",
            "Always show the environment that is training, and never play the newest policy beside it.",
            checkable=True,
        ),
        _SEPARATOR,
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
TEACHING_ACTIONS = ("discard", "export_episodes", "reuse")
ACTIONS_ON_STAGE = ("takeover", "pause", "present", "afresh", "pad", "theme", "max", "real", "slow")
CHECKPOINT_ACTIONS = tuple(spec.name for spec in _MENUS["&Checkpoints"] if spec)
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
        self.menus: dict[str, QMenu] = {}
        for title, specs in _MENUS.items():
            menu = window.menuBar().addMenu(title)
            menu.setToolTipsVisible(True)
            self.menus[title] = menu
            for spec in specs:
                if spec is _SEPARATOR:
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

    def update(self, now: Situation) -> None:
        live = now.live
        looks = {
            "pause": ("Resume", "play") if live and live.paused else None,
            "takeover": ("Hand back", "keyboard") if live and live.driving else None,
            "discard": ("Bring back", "") if now.demonstration and now.demonstration.is_discarded else None,
        }
        for name, is_checked in now.checked.items():
            self[name].setChecked(is_checked)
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
        self._pace_button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        toolbar.addWidget(self._pace_button)
        spacer, theme_button = QWidget(), self.button("theme")
        spacer.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        theme_button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonIconOnly)
        toolbar.addWidget(spacer)
        toolbar.addAction(self["present"])
        toolbar.addWidget(theme_button)
        return toolbar
