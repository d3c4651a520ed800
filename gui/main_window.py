"""Build the main window, and connect its panels and actions to the workspace."""

import traceback
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QByteArray, QEvent, QSettings, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QMainWindow, QMenu, QMessageBox

from ..core.config.presets import Preset
from ..core.errors import BadInput, CommandFailed
from ..core.launch.prepare_job import prepare_run
from ..core.remote.askpass import Question
from ..core.util.data_folder import error_log_file, home
from ..core.util.error_log import LOG
from .action_table import action_table
from .actions.connect import ask_for_machine, ask_question
from .actions.disable_rules import ActionContext, not_while_starting
from .actions.menus import Actions
from .actions.open import OpenActions
from .actions.playback import PlaybackActions
from .actions.quit import QuitHandler
from .actions.run_list import RunListActions
from .actions.spec import Place
from .dialogs.file_pickers import dropped_paths
from .dialogs.find_project import ask_for_project
from .models.connections import Answer
from .models.live_view_source import LiveView
from .models.tutorial import Tutorial
from .models.workspace import Workspace
from .page_stack import Pages
from .panels.run_list import RunList
from .theme import Theme
from .widgets import ElidedLabel, message_box, splitter, text_dialog
from .windows.window_manager import WindowManager

_GEOMETRY_KEY = "window/geometry"
_NOTICE_MS = 12_000
_PREFERRED_SIZE = QSize(1440, 860)
_TITLE_BAR_HEIGHT = 40


class MainWindow(QMainWindow):
    """Show the run list beside the gallery, a run or a comparison, with menus, a toolbar and a status bar."""

    uncaught_error = Signal(object)
    """Carries an uncaught exception. It may be emitted from any thread."""

    def __init__(self) -> None:
        super().__init__()
        preferences = self._preferences = QSettings(str(home() / "window.ini"), QSettings.Format.IniFormat, self)
        self.theme = Theme(preferences, self)
        self.workspace = Workspace(preferences, self)
        self.quit_handler = QuitHandler(self, self.workspace)
        self.playback = PlaybackActions(self, self.workspace, self.theme)
        self.open_actions = OpenActions(self, self.workspace, self.playback, preferences)
        self.view = LiveView(self.workspace, preferences)
        self.tutorial = Tutorial(self.workspace, self.view)
        self.windows = WindowManager(self, self.workspace, self.theme, preferences, self.view, self.tutorial)
        self.run_list = RunList(self.workspace, self.theme, preferences)
        self.controls = Actions(self, self.theme)
        self.pages = Pages(self.workspace, self.theme, preferences, self.controls, self.tutorial)
        run_list_actions = RunListActions(self, self.workspace, self.run_list)
        self.controls.build(
            action_table(
                self,
                self.workspace,
                self.theme,
                self.pages,
                self.view,
                self.windows,
                self.open_actions,
                self.playback,
                run_list_actions,
            )
        )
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
        """Add the submenus, and put actions in the run list, the presenter and the key pad."""
        self.windows.actions = self.controls.at(Place.PRESENTER)
        self.windows.env_actions = self.controls.at(Place.ENV_PANEL)
        displays = QMenu("Present on", self)
        displays.aboutToShow.connect(partial(self.windows.list_displays, displays))
        self.controls.menus["&View"].insertMenu(self.controls["afresh"], displays)
        recent = QMenu("Open recent", self)
        recent.aboutToShow.connect(partial(self.open_actions.list_recent, recent))
        self.controls.menus["&File"].insertMenu(self.controls["save_chart"], recent)
        self.run_list.view.addActions(self.controls.at(Place.RUN_LIST))
        self._tick_buttons = self.controls.buttons(Place.TICK_BUTTON, with_icons=True)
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
        self.workspace.stacks_received.connect(self._show_stacks)
        self.workspace.failed.connect(self.show_error)
        self.workspace.project_missing.connect(partial(ask_for_project, self, self.workspace.background))
        self.workspace.connection_failed.connect(partial(ask_for_machine, self, self.workspace))
        self.workspace.connections.asked.connect(self._ask_question)
        self.uncaught_error.connect(self._show_uncaught_error)
        for signal in (self.pages.choice_changed, self.run_list.choice_changed):
            signal.connect(self._update_actions)
        for signal in (self.workspace.changed, self.workspace.catalog.listed, self.theme.changed):
            signal.connect(self._refresh)

    def show_restored(self) -> None:
        """Show the window with its saved geometry.

        Without one, it is maximised on a small screen, where the title bar would push the status bar out of sight.
        """
        geometry = self._preferences.value(_GEOMETRY_KEY)
        is_restored = isinstance(geometry, QByteArray) and self.restoreGeometry(geometry)
        if not is_restored and self.height() + _TITLE_BAR_HEIGHT > self.screen().availableSize().height():
            self.showMaximized()
        else:
            self.show()

    def activate_and_open(self, paths: Sequence[Path]) -> None:
        """Raise and activate the window, and open the paths that a second launch has handed over."""
        self.setWindowState(self.windowState() & ~Qt.WindowState.WindowMinimized)
        self.raise_()
        self.activateWindow()
        self.open_actions.open_after_dialog(paths)

    def show_error(self, attempt: str, error: BaseException) -> None:
        """Show an error in a message box, where `attempt` says what failed.

        An unexpected error, which is any but `BadInput` and `CommandFailed`, is also logged, and shown with its
        traceback.
        """
        text = f"{attempt}.\n\n{getattr(error, 'problem', error)}"
        details = ""
        if not isinstance(error, BadInput | CommandFailed):
            LOG.error(attempt, exc_info=error)
            text += f"\n\nThis is kept in {error_log_file()}"
            details = "".join(traceback.format_exception(error))
        self.notice.clear()
        message_box(self.windows.front_window, attempt, text, details).open()

    def closeEvent(self, event: QCloseEvent) -> None:
        if self.quit_handler.may_close():
            self._preferences.setValue(_GEOMETRY_KEY, self.saveGeometry())
            self.windows.close()
            self.workspace.shut_down()
        else:
            event.ignore()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if dropped_paths(event):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        self.open_actions.open_all(dropped_paths(event))

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.WindowStateChange:
            self.windows.refresh()

    def _refresh(self) -> None:
        workspace = self.workspace
        shown = self.workspace.shown
        if workspace.preparing:
            self.setFocus()  # otherwise Qt moves the focus from the disabled gallery to the next widget
        self.pages.gallery.set_blocked(not_while_starting(self._update_actions()))
        self.pages.refresh()
        if shown:
            name = workspace.catalog.runs.get(shown.folder.path, shown.folder).name
            self.setWindowTitle(f"{name}{shown.folder.machine and ' on '}{shown.folder.machine} – Reins")
        else:
            self.setWindowTitle("Reins")
        for button in self._tick_buttons:
            button.setVisible(bool(workspace.comparison.ticked))

    def _update_actions(self) -> ActionContext:
        """Update every action from the window's current state, and return that state."""
        workspace = self.workspace
        comparison = workspace.comparison
        context = ActionContext(
            workspace.preparing,
            workspace.shown,
            workspace.live,
            self.pages.checkpoint is not None,
            self.pages.demonstration,
            self.run_list.chosen,
            len(self.run_list.rows.runs),
            len(comparison.ticked),
            len(comparison.paths),
            self.windows.is_presenting,
            self.run_list.chosen_machine,
        )
        self.controls.update(context)
        return context

    def _show_uncaught_error(self, error: BaseException) -> None:
        # Show one box at a time: an error in a paint event would otherwise open a box on every repaint.
        if self.windows.front_window.findChild(QMessageBox) is None:
            self.show_error("Reins ran into an error of its own", error)
        else:
            LOG.error("Reins ran into an error of its own", exc_info=error)

    def _ask_question(self, machine: str, question: Question, answer: Answer) -> None:
        ask_question(self.windows.front_window, machine, question, answer)

    def _show_notice(self, text: str) -> None:
        self.notice.setText(text)
        self._notice_timer.start()

    def _show_stacks(self, text: str) -> None:
        self.notice.clear()
        text_dialog(self, "Where is it now?", text).open()

    def _train_preset(self, preset: Preset) -> None:
        self.workspace.train(partial(prepare_run, preset.settings))
