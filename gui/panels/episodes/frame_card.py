"""Show an episode's frame at one step, with what the policy made of that step."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtWidgets import QBoxLayout

from ....core.envs.frames import MOST_OUTPUTS_SHOWN
from ....core.runs.demonstrations import Demonstration
from ....core.util.formatting import counted, format_value
from ...models.loaded_episode import LoadedEpisode
from ...theme import Theme
from ...widgets import Card, ElidedLabel, column, label, row, set_role, tooltip
from ..env_view import EnvView
from ..policy_output import PolicyOutputBars


class FrameCard(Card):
    """Name an episode, show its frame and the policy's output, and say where the frame comes from."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.loaded: LoadedEpisode | None = None
        self.title = ElidedLabel(role="strong")
        self.outcome = ElidedLabel(role="muted", smallest=0.8)
        self.taught = label(role="warning-tag")
        self.taught.setToolTip(
            tooltip("You have corrected the agent on this seed, so it is no longer held out from later policies.")
        )
        self.display = EnvView(theme)
        self.display.setFocusPolicy(self.focusPolicy())
        self.display.setMinimumSize(60, 40)
        self.bars = PolicyOutputBars(theme)
        self.note = label(role="muted", wrap=True)
        self.note.setMinimumWidth(1)
        picture = self._picture = row(self.display, self.bars, spacing=8, grow=self.display)
        footer = row(self.note, self.taught, grow=self.note)
        self.setLayout(column(self.title, self.outcome, picture, footer, margin=8, spacing=3, grow=picture))

    def set_tall(self, is_tall: bool) -> None:
        """Put the policy's output below the frame, or else beside it."""
        self._picture.setDirection(QBoxLayout.Direction.TopToBottom if is_tall else QBoxLayout.Direction.LeftToRight)
        self.bars.is_wide = is_tall

    def show_episode(
        self, loaded: LoadedEpisode | None, placeholder: str, demonstrations: Sequence[Demonstration]
    ) -> None:
        """Show an episode, or `placeholder` if there is none."""
        self.loaded = loaded
        episode = loaded.episode if loaded else None
        seed = "" if not loaded or loaded.seed is None else f", seed {loaded.seed}"
        self.title.setText(f"Policy of step {loaded.step:,}{seed}" if loaded else "")
        corrected_at = [
            each.first_step for each in demonstrations if seed and loaded and each.corrected_seed == loaded.seed
        ]
        self.taught.setVisible(bool(corrected_at))
        if loaded and corrected_at:
            self.taught.setText("taught on" if min(corrected_at) < loaded.step else "corrected")
        self.note.setText(loaded.note if loaded else "")
        differs = loaded and loaded.checked and loaded.checked.difference
        set_role(self.note, "error" if differs else "muted")
        self.outcome.setText("")
        if episode:
            info = episode.info
            ending = "time limit" if episode.context.is_truncated else "ended"
            ending = ending if info.length == len(episode) else f"the first {len(episode):,} are recorded"
            success = {None: "", True: " · success", False: " · no success"}[info.success]
            reward = format_value(info.reward)
            if info.length == len(episode) and not np.isclose(total := episode.rewards.sum(), info.reward, 1e-3, 1e-3):
                reward += f" ({format_value(total)} after wrappers)"
            self.outcome.setText(f"Reward {reward} · {counted(info.length, 'step')}, {ending}{success}")
            placeholder = "Drawing…"
        elif loaded:
            placeholder = loaded.problem or ("Reading…" if loaded.is_recorded else "Playing…")
        self.display.show_messages(placeholder=placeholder, overlay="")

    def show_position(self, position: int) -> None:
        episode = self.loaded.episode if self.loaded else None
        if not (self.loaded and episode):
            self.display.show_frame(None)
            self.bars.hide()
            return
        self.display.show_frame(self.loaded.frame(min(position, len(episode))))
        context = episode.context
        step = min(position, len(episode) - 1)
        outputs = np.ravel(episode.actions[step] if context.action_bounds else episode.outputs[step]).astype(float)
        shown = outputs[:MOST_OUTPUTS_SHOWN].tolist() if np.isfinite(outputs).all() else []
        self.bars.show_bars(shown, context.action_names, context.action_bounds, is_on_policy=context.is_on_policy)
