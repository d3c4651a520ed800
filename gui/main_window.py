"""The main window: it lays the panels out and connects them to the workspace."""

import traceback
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QByteArray, QEvent, QSettings, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QMainWindow, QMenu, QMessageBox

from ..core.config.presets import Preset
from ..core.desktop.error_log import log_error
from ..core.desktop.shortcut import change_shortcuts
from ..core.errors import BadInput, CommandFailed
from ..core.launch.prepare import prepare_run
from ..core.runs.status import Pace
from ..core.util.home import home
from ..core.version import __version__
from .actions import teaching as teach
from .actions.checkpoints import CheckpointActions, change_settings
from .actions.findings import ask_before_forcing, copy_report
from .actions.menus import Actions
from .actions.open import OpenActions
from .actions.playback import PlaybackActions
from .actions.quit import QuitHandler
from .actions.rules import ActionContext, not_while_starting
from .actions.run_list import RunListActions
from .actions.table import PRESENTER_ACTIONS, ROW_ACTIONS
from .dialogs.file_pickers import dropped_paths, pick_folder
from .dialogs.keymap_editor import edit_keys
from .models.live_view import LiveView
from .models.run_controller import RunController
from .models.tutorial import Tutorial
from .models.workspace import Workspace
from .pages import Pages
from .panels.run_list import RunList
from .theme import Theme
from .widgets import ElidedLabel, message_box, splitter, text_dialog
from .windows.manager import WindowManager

_GEOMETRY = "window/geometry"
_NOTICE_MS = 12_000
_PREFERRED_SIZE = QSize(1440, 860)
_ROOM_FOR_A_TITLE_BAR = 40


class MainWindow(QMainWindow):
    erred = Signal(object)
    """An exception that nothing has caught, on any thread."""

    def __init__(self) -> None:
        super().__init__()
        preferences = self._preferences = QSettings(str(home() / "window.ini"), QSettings.Format.IniFormat, self)
        self.theme = Theme(preferences, self)
        self.workspace = Workspace(preferences, self)
        self.quitting = QuitHandler(self, self.workspace)
        self.playback = PlaybackActions(self, self.workspace, self.theme)
        self.opening = OpenActions(self, self.workspace, self.playback, preferences)
        self.view = LiveView(self.workspace, preferences)
        self.guide = Tutorial(self.workspace, self.view)
        self.presenting = WindowManager(self, self.workspace, self.theme, preferences, self.view, self.guide)
        self.run_list = RunList(self.workspace, self.theme, preferences)
        self.controls = Actions(self, self.theme, self._handlers())
        self.pages = Pages(self.workspace, self.theme, preferences, self.controls, self.guide)
        self.setCentralWidget(
            splitter(Qt.Orientation.Horizontal, {self.run_list: 2, self.pages: 10}, preferences, "runs/split", 3)
        )
        self._place_actions()
        self.notice = ElidedLabel()
        self._connect()
        self.setAcceptDrops(True)
        self.resize(self.screen().availableSize().boundedTo(_PREFERRED_SIZE))
        self.setFocus()
        self._refresh()

    def _place_actions(self) -> None:
        self.presenting.actions = [self.controls[name] for name in PRESENTER_ACTIONS]
        displays = QMenu("Present on", self)
        displays.aboutToShow.connect(partial(self.presenting.list_displays, displays))
        self.controls.menus["&View"].insertMenu(self.controls["afresh"], displays)
        recent = QMenu("Open recent", self)
        recent.aboutToShow.connect(partial(self.opening.list_recent, recent))
        self.controls.menus["&File"].insertMenu(self.controls["save_chart"], recent)
        self.run_list.view.addActions([self.controls[name] for name in ROW_ACTIONS])
        self._tick_buttons = [self.controls.button(name) for name in ("overlay", "untick")]
        self._tick_buttons[0].setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        for button in self._tick_buttons:
            self.run_list.tools.addWidget(button)
        self.run_list.tools.insertStretch(1)

    def _connect(self) -> None:
        self._notice_timer = QTimer(self, singleShot=True, interval=_NOTICE_MS)
        self.statusBar().setSizeGripEnabled(False)
        self.statusBar().setContentsMargins(10, 1, 10, 1)
        self.statusBar().addPermanentWidget(self.notice, 1)

        self._notice_timer.timeout.connect(self.notice.clear)
        self.pages.gallery.chosen.connect(self._train_preset)
        self.pages.checkpoint_clicked.connect(self.playback.watch)
        self.workspace.noticed.connect(self._show_notice)
        self.workspace.located.connect(self._show_stacks)
        self.workspace.failed.connect(self.show_error)
        self.erred.connect(self._show_own_error)
        for signal in (self.pages.choice_changed, self.run_list.choice_changed):
            signal.connect(self._update_actions)
        for signal in (self.workspace.changed, self.workspace.library.listed, self.theme.changed):
            signal.connect(self._refresh)

    def show_whole(self) -> None:
        """As it was left. On a small screen, the title bar would push the status bar out of sight."""
        place = self._preferences.value(_GEOMETRY)
        is_restored = isinstance(place, QByteArray) and self.restoreGeometry(place)
        if not is_restored and self.height() + _ROOM_FOR_A_TITLE_BAR > self.screen().availableSize().height():
            self.showMaximized()
        else:
            self.show()

    def come_forward(self, paths: Sequence[Path]) -> None:
        self.setWindowState(self.windowState() & ~Qt.WindowState.WindowMinimized)
        self.raise_()
        self.activateWindow()
        self.opening.open_in_turn(paths)

    def show_error(self, attempt: str, error: BaseException) -> None:
        text, details = f"{attempt}.\n\n{getattr(error, 'problem', error)}", ""
        if not isinstance(error, BadInput | CommandFailed):
            text, details = f"{text}\n\nThis is kept in {log_error(error)}", "".join(traceback.format_exception(error))
        self.notice.clear()
        message_box(self.presenting.front_window, attempt, text, details).open()

    def closeEvent(self, event: QCloseEvent) -> None:
        if self.quitting.may_close():
            self._preferences.setValue(_GEOMETRY, self.saveGeometry())
            self.presenting.close()
            self.workspace.shut_down()
        else:
            event.ignore()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if dropped_paths(event):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        if paths := dropped_paths(event):
            self.opening.open_all(paths)

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.WindowStateChange:
            self.presenting.refresh()

    def _handlers(self) -> dict[str, Callable[[], object]]:
        workspace, listed = self.workspace, RunListActions(self, self.workspace, self.run_list)

        def steer(method: Callable[[RunController], None]) -> Callable[[], None]:
            return lambda: method(self.workspace.live) if self.workspace.live else None

        def on_checkpoint(method: Callable[[CheckpointActions], None]) -> Callable[[], None]:
            return partial(self._act_on_checkpoint, method)

        return {
            "new": self.opening.new_run,
            "batch": self.opening.new_batch,
            "find": listed.find,
            "overlay": lambda: workspace.compare(workspace.comparison.ticked),
            "tick_all": listed.tick_all,
            "untick": listed.untick,
            "label": listed.edit_labels,
            "stop_chosen": listed.stop_chosen,
            "trash": listed.trash,
            "points": listed.export_points,
            "scores": listed.export_scores,
            "figure": lambda: listed.export_figure(self.pages.compare_page.board),
            "notifications": listed.edit_notifications,
            "open_file": self.opening.ask_for_file,
            "presets": partial(self.workspace.show, None),
            "open": self._ask_for_folder,
            "reveal_run": listed.reveal,
            "quit": self.close,
            "pause": steer(RunController.toggle_pause),
            "step": steer(RunController.single_step),
            "stop": steer(RunController.stop),
            "force_stop": steer(partial(ask_before_forcing, self)),
            "where": steer(RunController.ask_where),
            "report": partial(copy_report, self.workspace),
            "settings": steer(partial(change_settings, self)),
            "resume": on_checkpoint(CheckpointActions.resume),
            "branch": on_checkpoint(CheckpointActions.branch),
            "test": on_checkpoint(CheckpointActions.test),
            "name": on_checkpoint(CheckpointActions.name),
            "show_python": on_checkpoint(CheckpointActions.show_python),
            "reveal": on_checkpoint(CheckpointActions.reveal),
            "delete": on_checkpoint(CheckpointActions.delete),
            "checkpoint": steer(RunController.save_checkpoint),
            "evaluate": steer(RunController.evaluate),
            "watch": lambda: self.playback.watch(self.pages.checkpoint),
            "compare": lambda: self.playback.watch(self.pages.checkpoint, beside_the_first=True),
            "open_model": self.playback.ask_for_model,
            "by_hand": self.playback.play_by_hand,
            "takeover": steer(lambda live: teach.toggle_takeover(self.presenting.front_window, workspace, live)),
            "learn": steer(lambda live: live.change({"teach.enabled": not live.model.config.teach.enabled})),
            "keys": steer(self._edit_keys),
            "discard": lambda: teach.toggle_discarded(workspace, self.pages.demonstration),
            "export_episodes": partial(teach.export_demonstrations, self, workspace),
            "reuse": partial(teach.start_from_demonstrations, workspace),
            "pad": self.presenting.toggle_pad,
            "present": self.presenting.toggle_presenter,
            "afresh": self.presenting.start_afresh,
            "training_view": self.view.toggle_preference,
            "save_chart": lambda: self.pages.save_chart(self.pages.board.chart(self.pages.board.large_topic)),
            **{pace.value: steer(partial(RunController.set_pace, pace=pace)) for pace in Pace},
            "by_time": lambda: self.pages.board.set_by_time(not self.pages.board.by_time),
            "log_scale": lambda: self.pages.board.set_log_scale(not self.pages.board.log_scale),
            "smoother": lambda: self.pages.board.change_smoothing(1),
            "rougher": lambda: self.pages.board.change_smoothing(-1),
            "reset_zoom": lambda: self.pages.board.reset_zoom(),
            "zoom_in": lambda: self.pages.board.move_view(0.5, 0),
            "zoom_out": lambda: self.pages.board.move_view(2, 0),
            "pan_left": lambda: self.pages.board.move_view(1, -0.25),
            "pan_right": lambda: self.pages.board.move_view(1, 0.25),
            "filter": lambda: self.pages.board.filter.setFocus(),
            "theme": self.theme.toggle,
            "shortcut": self._offer_shortcuts,
            "about": self._show_about,
        }

    def _act_on_checkpoint(self, method: Callable[[CheckpointActions], None]) -> None:
        run, checkpoint = self.workspace.shown, self.pages.checkpoint
        if run and checkpoint:
            method(CheckpointActions(self, self.workspace, run, checkpoint))

    def _refresh(self) -> None:
        workspace, shown = self.workspace, self.workspace.shown
        if workspace.preparing:
            self.setFocus()  # or it would wander from the disabled gallery to whatever comes next
        self.pages.gallery.set_blocked(not_while_starting(self._update_actions()))
        self.pages.refresh()
        listed = shown and workspace.library.runs.get(shown.folder.path)
        self.setWindowTitle(f"{(listed or shown.folder).name} – Reins" if shown else "Reins")
        for button in self._tick_buttons:
            button.setVisible(bool(workspace.comparison.ticked))

    def _update_actions(self) -> ActionContext:
        workspace = self.workspace
        pad = self.presenting.pad
        checked = {
            "learn": not workspace.shown or workspace.shown.config.teach.enabled,
            "pad": bool(pad and pad.isVisible()),
            "training_view": self.view.prefers_training,
        }
        comparison, listed = workspace.comparison, len(self.run_list.rows.runs)
        if workspace.shown or comparison.paths:
            checked |= {"by_time": self.pages.board.by_time, "log_scale": self.pages.board.log_scale}
        now = ActionContext(
            workspace.preparing,
            workspace.shown,
            workspace.live,
            self.pages.checkpoint is not None,
            self.pages.demonstration,
            self.run_list.chosen,
            listed,
            len(comparison.ticked),
            len(comparison.paths),
            checked,
            self.presenting.is_presenting,
        )
        self.controls.update(now)
        return now

    def _show_own_error(self, error: BaseException) -> None:
        if self.presenting.front_window.findChild(QMessageBox) is None:  # or one in painting would open a box a frame
            self.show_error("Reins ran into an error of its own", error)
        else:
            log_error(error)

    def _show_notice(self, text: str) -> None:
        self.notice.setText(text)
        self._notice_timer.start()

    def _show_stacks(self, text: str) -> None:
        self.notice.clear()
        text_dialog(self, "Where is it now?", text).open()

    def _train_preset(self, preset: Preset) -> None:
        self.workspace.train(partial(prepare_run, preset.settings))

    def _edit_keys(self, live: RunController) -> None:
        if live.model.keymap:
            edit_keys(self, self.workspace, live.model.keymap, "Save", live.model.set_keymap)

    def _ask_for_folder(self) -> None:
        pick_folder(self, "Open runs or logs", self.opening.open)

    def _offer_shortcuts(self) -> None:
        def change(*, remove: bool) -> None:
            failed = partial(self.show_error, "The shortcuts cannot be changed")
            self.workspace.background.do(partial(change_shortcuts, remove=remove), self._show_notice, failed)

        box, role = (
            message_box(self, "Shortcuts", "Put Reins in the application menu and on the desktop?"),
            QMessageBox.ButtonRole,
        )
        box.addButton("Add", role.AcceptRole).clicked.connect(lambda: change(remove=False))
        box.addButton("Remove", role.DestructiveRole).clicked.connect(lambda: change(remove=True))
        box.addButton("Cancel", role.RejectRole)
        box.open()

    def _show_about(self) -> None:
        text = f"Reins {__version__} trains Stable-Baselines3 agents and keeps you in control."
        message_box(self, "About Reins", f"{text}\n\nRuns, preferences and reins.log are kept in {home()}").open()
