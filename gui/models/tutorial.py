"""Lead the user through a guided preset: the agent fails, the user drives, and the agent succeeds."""

from PySide6.QtCore import QObject, Signal

from ...core.config.presets import Preset, presets
from ...core.playback.messages import PlayerState
from .live_view_source import LiveView
from .run_controller import GUIDED_EPISODES, RunController
from .workspace import Workspace

_STEPS_BEFORE_INVITATION = 4096


class Tutorial(QObject):
    """Track the stage of a guided run, and announce the instructions for that stage.

    Training is paused while the tutorial waits for the user. Otherwise the steps would run out, or the agent would
    solve the task on its own.
    """

    text_changed = Signal(str)

    def __init__(self, workspace: Workspace, view: LiveView) -> None:
        super().__init__(workspace)
        self._workspace = workspace
        self._live: RunController | None = None
        self._preset: Preset | None = None
        self._episodes_before = 0
        self.stage = self.text = ""
        workspace.changed.connect(self._advance)
        workspace.progressed.connect(self._advance)
        view.episode_played.connect(self._check_success)

    def _advance(self) -> None:
        live = self._workspace.live
        shown = self._workspace.shown
        if live is not self._live and (live or not self._live or shown is not self._live.model):
            self._live = live
            self.stage = ""
            guided = (each for each in presets() if each.guide and live and live.model.config.teach.guided)
            self._preset = next(
                (each for each in guided if live and each.settings["env"] == live.model.config.env), None
            )
        if live and self._preset:
            self._enter(self._stage_of(live, self._preset), live)
        self._update_text()

    def _stage_of(self, live: RunController, preset: Preset) -> str:
        run = live.model
        if live.driving:
            return "driving"
        if any((each.score or preset.goal - 1) >= preset.goal and not each.is_discarded for each in run.demonstrations):
            return "success" if self.stage == "success" else "learning"
        return (
            "again" if run.demonstrations else "invitation" if run.status.steps >= _STEPS_BEFORE_INVITATION else "alone"
        )

    def _enter(self, stage: str, live: RunController) -> None:
        before = self.stage
        self.stage = stage
        if stage == before:
            return
        if stage == "driving":
            self._episodes_before = len(live.model.demonstrations)
        elif (stage in ("invitation", "again") and not live.paused) or (stage == "learning" and live.paused):
            live.toggle_pause()

    def _check_success(self, state: PlayerState) -> None:
        if self.stage == "learning" and self._preset and state.score >= self._preset.goal:
            self.stage = "success"
            self._update_text()

    def _update_text(self) -> None:
        text = self._preset.guide[self.stage] if self._preset and self.stage else ""
        live = self._workspace.live
        if text and not live:
            text = "This run has ended. Press F5 to start afresh."
        elif self.stage == "learning" and live and not live.model.config.teach.enabled:
            text = "Learn from me is off, so the agent takes nothing from your episodes."
        elif self.stage == "learning" and live and live.paused:
            text = "Training is paused. Press P, and the agent learns from you."
        elif self.stage == "driving" and self._live:
            number = min(len(self._live.model.demonstrations) - self._episodes_before + 1, GUIDED_EPISODES)
            text = f"Episode {number} of {GUIDED_EPISODES}. {text}"
        if text != self.text:
            self.text = text
            self.text_changed.emit(text)
