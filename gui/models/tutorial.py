"""Lead the user through a guided preset: the agent fails, the user drives, and the agent succeeds."""

from PySide6.QtCore import QObject, Signal

from ...core.config.presets import Preset, presets
from ...core.config.run_config import RunConfig
from ...core.playback.messages import PlayerState
from .live_view_source import LiveView
from .run_controller import GUIDED_EPISODES, RunController
from .workspace import Workspace

_STEPS_BEFORE_INVITATION = 4096
_AFTER_A_SUCCESS = ("success", "missed")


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
            self._preset = _guided_preset(live.model.config) if live else None
        if live and self._preset:
            self._enter(self._stage_of(live, self._preset), live)
        self._update_text()

    def _stage_of(self, live: RunController, preset: Preset) -> str:
        run = live.model
        if live.driving:
            return "driving"
        if any((each.score or preset.goal - 1) >= preset.goal and not each.is_discarded for each in run.demonstrations):
            return self.stage if self.stage in _AFTER_A_SUCCESS else "learning"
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
        """Report on the episode that has just been shown, since one success does not make the next."""
        if not self._preset or self.stage not in ("learning", *_AFTER_A_SUCCESS):
            return
        if state.score >= self._preset.goal:
            self.stage = "success"
        elif self.stage != "learning":
            self.stage = "missed"
        self._update_text()

    def _update_text(self) -> None:
        if (text := self._instructions()) != self.text:
            self.text = text
            self.text_changed.emit(text)

    def _instructions(self) -> str:
        if self._preset is None:
            return ""
        live = self._workspace.live
        if live is None:
            return "This run has ended. Press F5 to start afresh."
        if self.stage == "learning" and not live.model.config.teach.enabled:
            return "Learn from me is off, so the agent takes nothing from your driving."
        if self.stage == "learning" and live.paused:
            return "Practice is paused. Press P, and the agent learns from you."
        text = self._preset.guide[self.stage]
        if self.stage == "driving":
            number = min(len(live.model.demonstrations) - self._episodes_before + 1, GUIDED_EPISODES)
            return f"Try {number} of {GUIDED_EPISODES}. {text}"
        return text


def _guided_preset(config: RunConfig) -> Preset | None:
    """Return the preset whose guide leads through a run with these settings, if it is a guided run."""
    if not config.teach.guided:
        return None
    return next((each for each in presets() if each.guide and each.settings["env"] == config.env), None)
