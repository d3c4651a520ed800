"""Lay out the Episodes tab, and keep its parts on the same episodes and the same step."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QHideEvent, QKeyEvent, QShowEvent
from PySide6.QtWidgets import QCheckBox, QGridLayout, QSizePolicy, QWidget

from ....core.analysis.export import episode_rows, save_rows
from ....core.config.run_config import RunConfig
from ....core.playback.messages import CorrectionStart
from ....core.remote.channels import ConnectionLost
from ....core.remote.machines import on_machine
from ....core.runs.episode import RecordedEpisode
from ....core.runs.recordings import Recording, list_recordings
from ...dialogs.file_pickers import pick_target
from ...models.episode_loader import EpisodeLoader
from ...models.loaded_episode import LoadedEpisode
from ...models.run_model import RunModel
from ...models.workspace import Workspace
from ...theme import Theme
from ...widgets import Card, column, row, small_button, tooltip
from .charts import EpisodeCharts
from .chooser import EpisodeChooser
from .frame_card import FrameCard
from .map_card import MapCard, axes_of
from .step_table import StepTable
from .timeline import Timeline

_LISTING_MS = 1500
_FRAMES_MS = 100
_SERVER_LINGERS_MS = 120_000
_DRIVE_HELP = "Take the keys at this step, and show the agent what to do. (D)"
_WHY_NO_DRIVING = "To drive, choose a step before the end, in an episode that repeats up to there."


class EpisodesTab(QWidget):
    """Show a run's episodes step by step. It does nothing, and starts no process, until it is seen."""

    drive_wanted = Signal(RunConfig, CorrectionStart)

    def __init__(self, workspace: Workspace, theme: Theme) -> None:
        super().__init__(focusPolicy=Qt.FocusPolicy.StrongFocus)
        self.setAccessibleName("Episodes")
        self._workspace = workspace
        self.loader: EpisodeLoader | None = None
        self.shown: list[LoadedEpisode] = []
        self._awaited_step: int | None = None
        self.chooser = EpisodeChooser()
        self.cards = FrameCard(theme), FrameCard(theme)
        self.step_table = StepTable()
        self.map_card = MapCard(theme)
        self.charts = EpisodeCharts(theme)
        self.timeline = Timeline(theme)
        self.add_up = QCheckBox("Add up")
        self.add_up.setChecked(True)
        self.add_up.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.add_up.setToolTip(tooltip("Draw what each term has paid so far, and not what it pays at each step."))
        self.surprise_button = small_button(
            "Biggest surprise", "Jump to the step whose outcome the critic expected least: the largest TD error. (S)"
        )
        self.drive_button = small_button("Drive from here", _DRIVE_HELP)
        self.export_button = small_button("Export…", "Save this episode's steps as CSV.")
        self._listing_timer = QTimer(self, interval=_LISTING_MS)
        self._frames_timer = QTimer(self, singleShot=True, interval=_FRAMES_MS)
        self._linger_timer = QTimer(self, singleShot=True, interval=_SERVER_LINGERS_MS)
        for tool in (self.surprise_button, self.drive_button, self.export_button, self.add_up):
            self.timeline.tools.addWidget(tool)
        self._details = QWidget()
        self._details.setLayout(row(self.step_table, self.map_card, spacing=8))
        self._chart_card = Card()
        self._chart_card.setLayout(column(self.charts, margin=8))
        body = QWidget()
        self._grid = QGridLayout(body)
        self._grid.setSpacing(8)
        self._grid.setContentsMargins(0, 0, 0, 0)
        for part in (*self.cards, self._details, self.step_table, self.map_card, self._chart_card):
            part.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)  # only the shares count
        self.setLayout(column(self.chooser, body, self.timeline, spacing=6, grow=body))
        self._lay_out(is_side_by_side=False)
        self._connect()

    def _lay_out(self, *, is_side_by_side: bool) -> None:
        """Give one frame the whole height. Two share the upper half, and take the map's place."""
        self._is_side_by_side = is_side_by_side
        first, second = self.cards
        grid = self._grid
        grid.addWidget(first, 0, 0, 1 if is_side_by_side else 2, 1)
        grid.addWidget(second, 0, 1)
        grid.addWidget(self._details, *((0, 2) if is_side_by_side else (0, 1, 1, 2)))
        grid.addWidget(self._chart_card, *((1, 0, 1, 3) if is_side_by_side else (1, 1, 1, 2)))
        for index in range(3):
            grid.setColumnStretch(index, 3 if index or is_side_by_side else 4)
            grid.setRowStretch(index, index < 2)
        for card in self.cards:
            card.set_tall(not is_side_by_side)

    def _connect(self) -> None:
        self.chooser.chosen.connect(self._choose)
        self.chooser.seed_box.returnPressed.connect(self.setFocus, Qt.ConnectionType.QueuedConnection)
        self.chooser.newest_button.clicked.connect(self._play_newest)
        self.map_card.load_button.clicked.connect(self._load_policy)
        self.charts.scrubbed.connect(self.timeline.go_to)
        self.timeline.slider.valueChanged.connect(self._show_position)
        self.add_up.toggled.connect(self.charts.set_adding_up)
        self.surprise_button.clicked.connect(self._jump_to_surprise)
        self.drive_button.clicked.connect(self._drive)
        self.export_button.clicked.connect(self._export)
        self._listing_timer.timeout.connect(self._list_if_live)
        self._frames_timer.timeout.connect(self._show_position)
        self._linger_timer.timeout.connect(self.stop_server)
        self._workspace.connections.changed.connect(self._catch_up_with_machine)

    def show_run(self, run: RunModel) -> None:
        """Show a run. If it is the same one, as after a resume, the choice of episode stays."""
        if self.loader and self.loader.run.folder == run.folder:
            before = self.loader.run.status
            self.loader.run = run
            if before.state.is_over and run.status != before:  # it was resumed, perhaps with edited code
                self.stop_server()
                self.loader.show(self.shown if self.isVisible() else [])
                self.show_episodes()
        else:
            if self.loader:
                self.loader.stop_server()
                self.loader.deleteLater()
            loader = self.loader = EpisodeLoader(self._workspace, run, self)
            loader.changed.connect(self.show_episodes)
            loader.frame_added.connect(self._on_frame_added)
            loader.map_answered.connect(self.map_card.show_answer)
            self.map_card.requested.connect(loader.request_map)
            self.shown = []
            self._awaited_step = None
            self.chooser.reset()
            self.map_card.forget()
            self.timeline.go_to(0)
            self.show_episodes()
        self.list_episodes()

    def list_episodes(self) -> None:
        if self.loader and self.isVisible():
            folder = self.loader.run.folder
            work = partial(on_machine(folder.machine, list_recordings), folder)
            self._workspace.background.run(self, work, partial(self._on_listed, self.loader), self._on_failure)

    def stop_server(self) -> None:
        if self.loader:
            self.loader.stop_server()
            self.map_card.forget()

    def showEvent(self, event: QShowEvent) -> None:
        self._linger_timer.stop()
        self._listing_timer.start()
        self.list_episodes()
        if self.loader:
            self.loader.show(self.shown)
        self.show_episodes()

    def hideEvent(self, event: QHideEvent) -> None:
        self._listing_timer.stop()
        self._linger_timer.start()
        self.timeline.pause()
        if self.loader:
            self.loader.show([])

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = event.keyCombination().key()
        if key == Qt.Key.Key_D and not self.drive_button.isEnabled():
            self._workspace.noticed.emit(_WHY_NO_DRIVING)
        elif button := {Qt.Key.Key_S: self.surprise_button, Qt.Key.Key_D: self.drive_button}.get(key):
            button.click()
        elif move := {Qt.Key.Key_Up: 1, Qt.Key.Key_Down: -1}.get(key):
            self.chooser.slider.setValue(self.chooser.slider.value() + move)
        elif not self.timeline.handle_key(event):
            super().keyPressEvent(event)

    def show_episodes(self) -> None:
        """Bring every part up to date with what is known of the chosen episodes."""
        if not self.loader:
            return
        run = self.loader.run
        machine = run.folder.machine
        is_out_of_reach = self._workspace.connections.stale(machine)
        why_none = f"The episodes are shown once {machine} answers." if is_out_of_reach else _why_no_episodes(run)
        if self._is_side_by_side != (len(self.shown) > 1):
            self._lay_out(is_side_by_side=len(self.shown) > 1)
        for index, card in enumerate(self.cards):
            loaded = self.shown[index] if index < len(self.shown) else None
            card.setVisible(not index or bool(loaded))
            card.show_episode(loaded, why_none, run.demonstrations)
        episodes = [each.episode for each in self.shown if each.episode] if self._first else []
        is_loading = bool(self.shown and self.shown[0].is_waiting and not episodes)
        if not is_loading:  # the charts would flash between two steps of the training slider
            self.charts.show_episodes(episodes, run.series)
            self.step_table.show_episodes(episodes)
            self._show_map()
        if episodes:
            self.timeline.set_episode(max(map(len, episodes)), episodes[0].context.steps_per_second)
        elif not self.shown:
            self.timeline.set_episode(0, 1)
        self.timeline.setEnabled(bool(episodes) or is_loading)
        self.export_button.setEnabled(bool(episodes))
        self.surprise_button.setEnabled(bool(episodes) and episodes[0].biggest_surprise is not None)
        self.chooser.newest_button.setEnabled(bool(self.shown) and not self.loader.why_no_server)
        self._show_position()

    @property
    def _first(self) -> RecordedEpisode | None:
        return self.shown[0].episode if self.shown else None

    def _show_map(self) -> None:
        assert self.loader is not None
        has_map = len(self.shown) == 1 and self._first and axes_of(self._first) and not self.loader.why_no_server
        self.map_card.setVisible(bool(has_map))
        if has_map:
            has_no_pickle = isinstance(self.shown[0].policy, Recording) and not self.loader.run.config.script
            self.map_card.show_episode(self.shown[0], may_load=has_no_pickle or self.chooser.has_asked_to_play)
        else:
            self.map_card.forget()

    def _show_position(self) -> None:
        position = self.timeline.position
        for part in (*self.cards, self.charts, self.step_table):
            part.show_position(position)
        if self.isVisible():
            self.map_card.show_position(position)
        can_drive = bool(self.shown) and self.shown[0].can_start_at(position)
        if can_drive != self.drive_button.isEnabled():
            self.drive_button.setEnabled(can_drive)
            self.drive_button.setToolTip(tooltip(_DRIVE_HELP, "" if can_drive else _WHY_NO_DRIVING))

    def _on_frame_added(self) -> None:
        if not self._frames_timer.isActive():
            self._frames_timer.start()

    def _list_if_live(self) -> None:
        if self._workspace.live and not self._workspace.background.is_busy(self):
            self.list_episodes()

    def _catch_up_with_machine(self) -> None:
        """Try again whatever has failed while the run's machine did not answer."""
        loader = self.loader
        if loader and (machine := loader.run.folder.machine) and not self._workspace.connections.stale(machine):
            self.list_episodes()
            if self.shown and (loader.failure or any(each.problem for each in self.shown)):
                loader.show([])  # which forgets the failures
                self.map_card.forget()
                self._choose()

    def _on_failure(self, error: BaseException) -> None:
        if not isinstance(error, ConnectionLost):  # they are listed again once the machine answers
            self._workspace.failed.emit("The episodes cannot be listed", error)

    def _on_listed(self, loader: EpisodeLoader, recordings: list[Recording]) -> None:
        if loader is not self.loader:
            return
        checkpoints = loader.run.checkpoints
        self.chooser.offer(recordings, checkpoints, keeps_place=bool(self.shown))
        if self._awaited_step is not None and any(each.step >= self._awaited_step for each in checkpoints):
            self._awaited_step = None
            self.chooser.show_newest_beside()
        elif recordings and not self.shown:
            self._choose()
        elif not self.shown:
            self.show_episodes()

    def _load_policy(self) -> None:
        self.chooser.has_asked_to_play = True
        self._choose()

    def _choose(self) -> None:
        if self.loader:
            self.loader.failure = ""  # its cause may have been mended
            self.shown = self.chooser.episodes(self.loader)
            self.loader.show(self.shown if self.isVisible() else [])
            self.show_episodes()

    def _play_newest(self) -> None:
        assert self.loader is not None
        run = self.loader.run
        live = self._workspace.live
        if live:
            self._awaited_step = run.status.steps
            live.save_checkpoint()
        else:
            self.chooser.show_newest_beside()
        corrected_at = [each.first_step for each in run.demonstrations if each.corrected_seed is not None]
        if (not live or live.paused) and max(corrected_at, default=-1) >= run.status.steps:
            self._workspace.noticed.emit("This policy has not learned from your correction yet. Resume the run first.")

    def _jump_to_surprise(self) -> None:
        if self._first and (step := self._first.biggest_surprise) is not None:
            self.timeline.go_to(step)

    def _drive(self) -> None:
        if self._first and self.loader and self.loader.config:
            self.timeline.pause()
            self.drive_wanted.emit(self.loader.config, CorrectionStart(self._first, self.timeline.position))

    def _export(self) -> None:
        if not (self.loader and (episode := self._first)):
            return

        def write(path: Path) -> None:
            work = partial(save_rows, path, episode_rows(episode))
            self._workspace.do("The episode cannot be exported", work, f"Saved {path}")

        name = f"{self.loader.run.folder.name}_{episode.info.id}"
        pick_target(self.window(), "Export this episode", name, {"csv": "Table"}, write)


def _why_no_episodes(run: RunModel) -> str:
    """Return what the tab says while it has no episode to show."""
    config = run.config
    if not config.record.enabled:
        reason = "This run records no episodes, since record.enabled is off."
    elif not run.status.state.is_over and (config.eval.every or config.script):
        reason = "Each evaluation keeps its worst, median and best episode. None has ended yet."
    else:
        reason = "This run has no recorded episodes."
    return reason + ("\n\nTo watch a checkpoint, choose its training step and click Seed." if run.checkpoints else "")
