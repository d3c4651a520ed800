"""Manage the presenter and the key pad, which show the main window's run and take the user's keys."""

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QSettings, Qt
from PySide6.QtGui import QAction, QGuiApplication, QScreen
from PySide6.QtWidgets import QMenu, QWidget

from ...core.launch.prepare_job import prepare_run
from ...core.runs.folder import RunFolder
from ..models.live_view_source import LiveView
from ..models.tutorial import Tutorial
from ..models.workspace import Workspace
from ..theme import Theme
from .key_capture_window import KeyCaptureWindow

if TYPE_CHECKING:
    from .presenter import Presenter

_DISPLAY = "presenter/display"


class WindowManager(QObject):
    """Create the presenter and the key pad on first use, and keep them in step with the workspace.

    `actions` are the main window's actions that work in those windows too, and `env_actions` those of the view.
    """

    def __init__(
        self,
        window: QWidget,
        workspace: Workspace,
        theme: Theme,
        preferences: QSettings,
        view: LiveView,
        tutorial: Tutorial,
    ) -> None:
        super().__init__(window)
        self._window = window
        self._workspace = workspace
        self._theme = theme
        self._preferences = preferences
        self._view = view
        self._tutorial = tutorial
        self.actions: Iterable[QAction] = ()
        self.env_actions: Iterable[QAction] = ()
        self.presenter: Presenter | None = None
        self.pad: KeyCaptureWindow | None = None
        self._run_to_restart: RunFolder | None = None
        workspace.changed.connect(self.refresh)
        workspace.progressed.connect(self._show_pad)

    @property
    def open_windows(self) -> list[QWidget]:
        """Return those of the presenter and the key pad that are open."""
        return [each for each in (self.presenter, self.pad) if each and each.isVisible()]

    @property
    def front_window(self) -> QWidget:
        """Return the window over which a dialog must open to be seen."""
        return next((each for each in self.open_windows if each.isActiveWindow()), self._window)

    @property
    def is_presenting(self) -> bool:
        return self.presenter in self.open_windows

    def toggle_presenter(self) -> None:
        if self.presenter is None:
            from .presenter import Presenter

            self.presenter = Presenter(self._theme)
            self.presenter.addActions(list(self.actions))
            self.presenter.env.offer(*self.env_actions)
            self.presenter.env.display.keys_changed.connect(self._workspace.hold_keys)
            self.presenter.closed.connect(self._window.activateWindow)
            self.presenter.closed.connect(self._workspace.changed, Qt.ConnectionType.QueuedConnection)  # once hidden
            self.presenter.show_tutorial(self._tutorial.text)
            self._tutorial.text_changed.connect(self.presenter.show_tutorial)
        if self.is_presenting:
            self.presenter.close()
        else:
            self.presenter.present_on(self._presenter_screen())
        self.refresh()

    def toggle_pad(self) -> None:
        if self.pad is None:
            self.pad = KeyCaptureWindow(self._theme)
            self.pad.addActions(list(self.actions))
            self.pad.display.keys_changed.connect(self._workspace.hold_keys)
            self.pad.display.focus_changed.connect(self._show_pad)
            self.pad.hidden.connect(self._workspace.changed)
        self.pad.setVisible(not self.pad.isVisible())
        if self.pad.isVisible():
            self.pad.activateWindow()
            self.pad.display.setFocus()
        self._workspace.changed.emit()

    def list_displays(self, menu: QMenu) -> None:
        """Fill `menu` with the screens on which the presenter can open."""
        menu.clear()
        for number, screen in enumerate(QGuiApplication.screens(), start=1):
            size = screen.size() * screen.devicePixelRatio()
            action = menu.addAction(f"&{number}  {screen.name().replace('&', '&&')}, {size.width()}×{size.height()}")
            action.setCheckable(True)
            action.setChecked(screen is self._presenter_screen())
            action.triggered.connect(partial(self._choose_display, screen.name()))

    def start_afresh(self) -> None:
        """Stop the shown run, and start a new one with the same settings once it has ended."""
        if run := self._workspace.shown:
            self._run_to_restart = run.folder
            if self._workspace.live and not self._workspace.live.stopping:
                self._workspace.live.stop()
            self.refresh()

    def refresh(self) -> None:
        """Update the windows and the live view, and start the run that `start_afresh` is waiting for."""
        workspace = self._workspace
        run = workspace.shown
        live = workspace.live
        if self._run_to_restart and not live:
            wanted = self._run_to_restart
            self._run_to_restart = None
            if run and run.folder == wanted:
                tutorial_settings = {"teach.enabled": True} if run.config.teach.guided else {}
                workspace.train(
                    partial(prepare_run, run.config.to_settings() | tutorial_settings), machine=run.folder.machine
                )
        if self.presenter:
            self.presenter.show_run(run, workspace.interactive)
        self._show_pad()
        is_visible = bool(self.open_windows) or not self._window.isMinimized()
        self._view.set_visible(is_visible, is_presenting=self.is_presenting)

    def close(self) -> None:
        for each in filter(None, (self.presenter, self.pad)):
            each.blockSignals(True)
            each.close()
            each.deleteLater()
        self.presenter = self.pad = None

    def _choose_display(self, name: str, _is_checked: bool = True) -> None:
        self._preferences.setValue(_DISPLAY, name)
        if self.presenter and self.presenter.isVisible():
            self.presenter.present_on(self._presenter_screen())

    def _presenter_screen(self) -> QScreen:
        chosen = (each for each in QGuiApplication.screens() if each.name() == self._preferences.value(_DISPLAY))
        return next(chosen, self._window.screen())

    def _show_pad(self) -> None:
        if self.pad and self.pad.isVisible():
            live = self._workspace.interactive
            self.pad.show_state(live.model if live else None, driving=bool(live and live.driving))
