"""Choose what the view shows: a policy that is played in another process, or the training environment."""

from functools import partial

from PySide6.QtCore import QObject, QSettings, QSize, QTimer, Signal

from ...core.config.changeable_settings import LIVE_KEYS
from ...core.config.run_config import RunConfig, Settings
from ...core.envs.frames import ImageFrame, TextFrame
from ...core.envs.registry import is_light
from ...core.launch.resolve_paths import runs_own_code
from ...core.playback.messages import PlaybackUpdate, PlayerKind, PlayerState, PlayRequest, ViewSize
from ...core.protocol.commands import Pause, Resume
from ...core.protocol.link import PolicyCopy
from ...core.remote.channels import ConnectionLost
from ...core.runs.checkpoints import CheckpointInfo
from ...core.runs.status import Pace
from ..workers.playback_worker import PlaybackWorker
from .run_controller import RunController
from .run_model import RunModel
from .workspace import Workspace

PREFERENCE = "view/training_environment"
_LINGER_MS = 300_000  # how long the last policy plays on after its run has ended, unless the presenter is open


def can_play_while_training(config: RunConfig) -> bool:
    """Return whether the policy may be played in a second environment while the run trains.

    It may if evaluation creates a second environment anyway, or if the environment is known to be harmless. It never
    may for a script or a single-instance simulator.
    """
    allows_second_env = config.eval.every > 0 or is_light(config.eval_source[0])
    return allows_second_env and not (config.script or config.simulator.single_instance)


class LiveView(QObject):
    """Play the shown run's newest policy in a `PlaybackWorker`, or show the training environment instead.

    The training environment is shown if the user prefers it or is steering the run, or if playback is not possible.
    Of a run that is opened after its end, a checkpoint is played only on request, since that runs the run's code.
    """

    episode_played = Signal(PlayerState)
    """The newest policy has played an episode to its end."""

    def __init__(self, workspace: Workspace, preferences: QSettings) -> None:
        super().__init__(workspace)
        self._workspace = workspace
        self._preferences = preferences
        self.prefers_training = str(preferences.value(PREFERENCE)).lower() == "true"
        self._is_visible = True
        self._is_presenting = False
        self._run: RunModel | None = None
        self._live: RunController | None = None
        self._worker: PlaybackWorker | None = None
        self._worker_settings: Settings = {}
        self._request: PlayRequest | None = None
        self._view_size = QSize()
        self._has_failed = self._is_playing = self._has_policy = self._plays_checkpoint = False
        self._linger_timer = QTimer(self, singleShot=True, interval=_LINGER_MS)
        self._linger_timer.timeout.connect(self.stop)
        workspace.changed.connect(self.refresh)
        workspace.policy_copied.connect(self._forward_policy)

    def set_visible(self, is_visible: bool, *, is_presenting: bool) -> None:
        """Record whether any window that shows the view is visible, and whether the presenter is open."""
        self._is_visible = is_visible
        self._is_presenting = is_presenting
        self.refresh()

    @property
    def is_active(self) -> bool:
        """Return whether a policy is played, or is being loaded for that."""
        return self._request is not None

    def play_checkpoint(self, run: RunModel, checkpoint: CheckpointInfo, config: RunConfig) -> None:
        """Play a checkpoint of a run that has ended, if that run is still shown."""
        if run is not self._run or not run.status.state.is_over:
            return
        self._stop_playback()
        self._start_worker(run, config).keymap_found.connect(partial(self._workspace.set_keymap, run))
        self._request = PlayRequest((checkpoint,), config.eval.seed)
        self._has_policy = self._plays_checkpoint = True
        self._workspace.changed.emit()

    def stop(self) -> None:
        """Stop playing the policy of a run that has ended."""
        self._stop_playback()
        self._workspace.changed.emit()

    def toggle_preference(self) -> None:
        self.prefers_training = not self.prefers_training
        self._preferences.setValue(PREFERENCE, self.prefers_training)
        self._workspace.changed.emit()

    def refresh(self) -> None:
        """Start, pause or stop playback to suit the shown run, and subscribe to its frames or its policy."""
        workspace = self._workspace
        run = workspace.shown
        live = workspace.interactive
        if run is not self._run or (live and live is not self._live):
            self._switch_to_run(run)
        self._live = live
        if workspace.local and workspace.local is not live:
            workspace.local.set_watched(False)
        if run is None or (self.prefers_training and not self._plays_checkpoint) or not (live or self._request):
            self._stop_playback()
        elif live and not (self._request or self._has_failed) and isinstance(run.frame, ImageFrame | TextFrame):
            self._start(run, live)
        is_user_steering = live and _is_user_steering(live)
        self._set_playing(bool(self._request and self._is_visible and not is_user_steering))
        if run and (is_user_steering or not self._request):
            run.set_player_state(None)
        if run:
            run.is_played = self.is_active
        if live:
            live.set_watched(self._is_visible, frames=not live.model.player_state, policy=bool(self._request))
        if live or self._is_presenting or not self._request:
            self._linger_timer.stop()
        elif not self._linger_timer.isActive():
            self._linger_timer.start()

    def _switch_to_run(self, run: RunModel | None) -> None:
        if self._run:
            self._run.frame_changed.disconnect(self._on_frame_changed)
            self._run.set_player_state(None)
        self._set_playing(False)
        if self._plays_checkpoint:
            self._stop_playback()
        self._run = run
        self._request = None
        self._has_failed = False
        if run:
            run.frame_changed.connect(self._on_frame_changed)

    def _start(self, run: RunModel, live: RunController) -> None:
        """Prepare to play the run's newest policy.

        The playback process takes seconds to start, so one with the same settings is reused. It is not if the run
        may use the user's own code, which may have been edited since the process imported it.
        """
        settings = {key: value for key, value in run.config.to_settings().items() if key not in LIVE_KEYS}
        settings["machine"] = run.folder.machine
        if settings != self._worker_settings or runs_own_code(run.config):
            self._stop_playback()
        if not can_play_while_training(run.config):
            self._has_failed = True
            return
        if self._worker is None:
            self._start_worker(run, run.config)
            self._worker_settings = settings
        self._request = PlayRequest((PlayerKind.NEWEST,), run.config.eval.seed)
        self._has_policy = False
        if live.policy:
            self._forward_policy(live.policy)

    def _start_worker(self, run: RunModel, config: RunConfig) -> PlaybackWorker:
        self._worker = PlaybackWorker(run.folder.machine, config, self._workspace)
        self._worker.updated.connect(self._show_update)
        self._worker.failed.connect(self._on_playback_failed)
        self._worker.start()
        self._view_size = QSize()
        return self._worker

    def _set_playing(self, is_playing: bool) -> None:
        if self._worker and is_playing != self._is_playing:
            self._worker.send(Resume() if is_playing else Pause())
            if is_playing and self._has_policy:
                self._restart()
        self._is_playing = is_playing

    def _restart(self) -> None:
        """Start a new episode on the next seed."""
        if self._worker and self._request:
            self._request = PlayRequest(self._request.player_specs, self._request.seed + 1)
            self._worker.send(self._request)

    def _forward_policy(self, policy: PolicyCopy) -> None:
        if self._worker and self._request and self._live and policy is self._live.policy:
            self._worker.send(policy)
            if not self._has_policy:
                self._has_policy = True
                self._restart()

    def _on_frame_changed(self) -> None:
        if not (self._request or self._has_failed or self.prefers_training):
            self.refresh()

    def _show_update(self, update: PlaybackUpdate) -> None:
        if self._run and self._is_playing and update.request == self._request:
            is_first = self._run.player_state is None
            self._run.set_player_state(state := update.player_states[0])
            if self._worker and self._run.view_size.isValid() and self._run.view_size != self._view_size:
                self._view_size = self._run.view_size
                self._worker.send(ViewSize(self._view_size.width(), self._view_size.height()))
            if is_first:
                self.refresh()
            if state.is_over:
                self.episode_played.emit(state)

    def _on_playback_failed(self, error: BaseException) -> None:
        if self._plays_checkpoint:
            self._workspace.failed.emit("The checkpoint cannot be played", error)
        elif not isinstance(error, ConnectionLost):  # the run's own connection says so
            notice = f"The policy cannot be played, so the view shows the training environment: {error}"
            self._workspace.noticed.emit(notice)
        self._stop_playback()
        self._has_failed = True
        self._workspace.changed.emit()

    def _stop_playback(self) -> None:
        if self._worker:
            self._worker.dismiss()
        self._worker = None
        self._request = None
        self._is_playing = self._plays_checkpoint = False
        self._worker_settings = {}


def _is_user_steering(live: RunController) -> bool:
    """Return whether the user or their controller is driving the run, or the user has slowed or paused it.

    A pause of a guided run does not count: the tutorial pauses it only to wait for the user.
    """
    is_driven = live.driving or live.model.status.controller_driving
    return is_driven or live.pace is not Pace.MAX or (live.paused and not live.model.config.teach.guided)
