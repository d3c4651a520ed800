"""Chooses what the view shows of a run: its newest policy at play in another process, or its training environment."""

from PySide6.QtCore import QObject, QSettings, QSize, QTimer, Signal

from ...core.config.changes import LIVE_KEYS
from ...core.config.run_config import RunConfig, Settings
from ...core.envs.frames import ImageFrame, TextFrame
from ...core.envs.registry import is_light
from ...core.playback.messages import PlaybackUpdate, PlayerKind, PlayerState, PlayRequest, ViewSize
from ...core.protocol.commands import Pause, Resume
from ...core.protocol.link import PolicyCopy
from ...core.runs.status import Pace
from ..workers.playback_worker import PlaybackWorker
from .run_controller import RunController
from .run_model import RunModel
from .workspace import Workspace

PREFERENCE = "view/training_environment"
_ENCORE_MS = 300_000  # how long the last policy plays on after its run, when there is no audience


def can_play_beside(config: RunConfig) -> bool:
    """Only where a second environment is made anyway, or is known to be harmless."""
    is_second_made = config.eval.every > 0 or is_light(config.eval_source[0])
    return is_second_made and not (config.script or config.simulator.single_instance)


class LiveView(QObject):
    episode_played = Signal(PlayerState)
    """By the newest policy, to its end."""

    def __init__(self, workspace: Workspace, preferences: QSettings) -> None:
        super().__init__(workspace)
        self._workspace = workspace
        self._preferences = preferences
        self.prefers_training = str(preferences.value(PREFERENCE)).lower() == "true"
        self._is_seen = True
        self._is_presenting = False
        self._run: RunModel | None = None
        self._live: RunController | None = None
        self._player: PlaybackWorker | None = None
        self._player_settings: Settings = {}
        self._cast: PlayRequest | None = None
        self._room = QSize()
        self._has_failed = self._is_playing = self._has_policy = False
        self._encore = QTimer(self, singleShot=True, interval=_ENCORE_MS)
        self._encore.timeout.connect(self._end_encore)
        workspace.changed.connect(self.refresh)
        workspace.policy_copied.connect(self._pass_on)

    def set_seen(self, is_seen: bool, *, is_presenting: bool) -> None:
        self._is_seen = is_seen
        self._is_presenting = is_presenting
        self.refresh()

    def toggle_preference(self) -> None:
        self.prefers_training = not self.prefers_training
        self._preferences.setValue(PREFERENCE, self.prefers_training)
        self._workspace.changed.emit()

    def refresh(self) -> None:
        workspace = self._workspace
        run = workspace.shown
        live = workspace.near
        if run is not self._run or (live and live is not self._live):
            self._turn_to(run)
        self._live = live
        if workspace.local and workspace.local is not live:
            workspace.local.set_watched(False)
        if run is None or self.prefers_training or not (live or self._cast):
            self._dismiss()
        elif live and not (self._cast or self._has_failed) and isinstance(run.frame, ImageFrame | TextFrame):
            self._start(run, live)
        is_hands_on = live and _is_hands_on(live)
        self._play(bool(self._cast and self._is_seen and not is_hands_on))
        if run and (is_hands_on or not self._cast):
            run.set_take(None)
        if live:
            live.set_watched(self._is_seen, frames=not live.model.take, policy=bool(self._cast))
        if live or self._is_presenting or not self._cast:
            self._encore.stop()
        elif not self._encore.isActive():
            self._encore.start()

    def _turn_to(self, run: RunModel | None) -> None:
        if self._run:
            self._run.frame_changed.disconnect(self._notice_frame)
            self._run.set_take(None)
        self._play(False)
        self._run = run
        self._cast = None
        self._has_failed = False
        if run:
            run.frame_changed.connect(self._notice_frame)

    def _start(self, run: RunModel, live: RunController) -> None:
        """A stage takes seconds to start, so one for the same settings is used again."""
        settings = {key: value for key, value in run.config.to_settings().items() if key not in LIVE_KEYS}
        if settings != self._player_settings:
            self._dismiss()
        if not can_play_beside(run.config):
            self._has_failed = True
            return
        if self._player is None:
            self._player = PlaybackWorker(run.config, self._workspace)
            self._player_settings = settings
            self._player.updated.connect(self._show)
            self._player.failed.connect(self._give_up)
            self._player.start()
            self._room = QSize()
        self._cast = PlayRequest((PlayerKind.NEWEST,), run.config.eval.seed)
        self._has_policy = False
        if live.policy:
            self._pass_on(live.policy)

    def _play(self, is_playing: bool) -> None:
        if self._player and is_playing != self._is_playing:
            self._player.send(Resume() if is_playing else Pause())
            if is_playing and self._has_policy:
                self._restart()
        self._is_playing = is_playing

    def _restart(self) -> None:
        """A new episode, on a new seed."""
        if self._player and self._cast:
            self._cast = PlayRequest(self._cast.player_specs, self._cast.seed + 1)
            self._player.send(self._cast)

    def _pass_on(self, policy: PolicyCopy) -> None:
        if self._player and self._cast and self._live and policy is self._live.policy:
            self._player.send(policy)
            if not self._has_policy:
                self._has_policy = True
                self._restart()

    def _notice_frame(self) -> None:
        if not (self._cast or self._has_failed or self.prefers_training):
            self.refresh()

    def _show(self, scene: PlaybackUpdate) -> None:
        if self._run and self._is_playing and scene.cast == self._cast:
            is_first = self._run.take is None
            self._run.set_take(take := scene.takes[0])
            if self._player and self._run.room.isValid() and self._run.room != self._room:
                self._room = self._run.room
                self._player.send(ViewSize(self._room.width(), self._room.height()))
            if is_first:
                self.refresh()
            if take.is_over:
                self.episode_played.emit(take)

    def _give_up(self, error: BaseException) -> None:
        self._workspace.noticed.emit(
            f"The policy cannot be played, so the view shows the training environment: {error}"
        )
        self._dismiss()
        self._has_failed = True
        self.refresh()

    def _end_encore(self) -> None:
        self._dismiss()
        self.refresh()
        self._workspace.changed.emit()

    def _dismiss(self) -> None:
        if self._player:
            self._player.dismiss()
        self._player = None
        self._cast = None
        self._is_playing = False
        self._player_settings = {}


def _is_hands_on(live: RunController) -> bool:
    """A guide pauses the run only to wait for the visitor."""
    return live.driving or live.pace is not Pace.MAX or (live.paused and not live.model.config.teach.guided)
