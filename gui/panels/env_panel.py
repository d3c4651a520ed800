"""Show the live environment, who is driving it, and with which keys."""

import socket

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QLabel, QPushButton

from ...core.config.changeable_settings import why_no_evaluation
from ...core.envs.frames import TraceFrame
from ...core.runs.status import Pace, Phase, State
from ..models.run_model import RunModel
from ..theme import Theme
from ..widgets import Card, ElidedLabel, column, label, row, set_role
from .current_episode import EpisodeLine
from .env_view import EnvView
from .key_legend import KeyLegend
from .policy_output import PolicyOutputBars

_STEPS_BEFORE_AGREEMENT = 100


class EnvPanel(Card):
    """Show the environment's frames with the policy's output, the current episode and the key legend.

    With `is_plain`, its texts avoid the terms of RL.
    """

    def __init__(self, theme: Theme, *, is_plain: bool = False) -> None:
        super().__init__()
        self._is_plain = is_plain
        self._play_action: QAction | None = None
        self.badge = label("AGENT", "agent")
        self.hint = ElidedLabel(role="muted")
        self.display = EnvView(theme)
        self.legend = KeyLegend()
        self.episode = EpisodeLine(theme, is_plain=is_plain)
        self.opinion = PolicyOutputBars(theme)
        self.opinion.is_wide = True
        self.play_button = QPushButton("Play the agent")
        self.play_button.setProperty("role", "primary")
        self.play_button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.play_button.hide()
        self.display.setLayout(on_display := column())
        on_display.addWidget(self.play_button, alignment=Qt.AlignmentFlag.AlignCenter)
        header = row(self.badge, self.hint, grow=self.hint)
        parts = header, self.display, self.opinion, self.episode, self.legend
        self.setLayout(column(*parts, margin=10, spacing=6, grow=self.display))
        self.display.keys_changed.connect(self.legend.highlight)

    def offer(self, play_action: QAction) -> None:
        """Let a button on the idle view trigger the action that plays an ended run's agent."""
        self._play_action = play_action
        self.play_button.clicked.connect(play_action.trigger)

    def show_frame(self, run: RunModel) -> None:
        """Show the newest policy's playback if there is one, or else the training environment's frame."""
        state = run.player_state
        self.display.show_frame(state.frame if state else run.frame)
        if state:
            run.view_size = run.view_size.expandedTo(self.display.size() * self.devicePixelRatioF())
            self.opinion.show_policy_output(state.opinion, run.keymap, run.config.algorithm)
            self.episode.show_episode(state.length, state.score)
            self.episode.show()
            self.hint.setText(_hint(run, can_steer=True, driving=False, is_plain=self._is_plain))

    def show_state(self, run: RunModel, *, can_steer: bool, driving: bool) -> None:
        """Update the badge, the hint and the keys. `can_steer` says that this window can steer the run."""
        keymap = run.keymap if driving else None
        self.badge.setVisible(can_steer or run.player_state is not None)
        if not run.player_state:
            self.opinion.show_policy_output(run.status.opinion if can_steer else (), run.keymap, run.config.algorithm)
        show_driver(self.badge, driving=driving)
        self.legend.show_keymap(keymap)
        self.display.listen_for(keymap.keys if keymap else frozenset())
        self.hint.setText(_hint(run, can_steer=can_steer, driving=driving, is_plain=self._is_plain))
        can_play = bool(self._play_action and self._play_action.isEnabled() and not run.is_played)
        self.play_button.setVisible(can_play)
        self.display.show_messages(
            placeholder="" if can_play else _placeholder(run, can_steer=can_steer),
            overlay=self._overlay(run) if driving else "",
        )

    def _overlay(self, run: RunModel) -> str:
        if run.status.state is State.PAUSED:
            return "Paused"
        if not self.display.hasFocus():
            return "Click here to drive"
        return str(run.status.countdown or "")


def show_driver(badge: QLabel, *, driving: bool) -> None:
    """Show on a badge whether the user or the agent is driving."""
    driver = "you" if driving else "agent"
    badge.setText(driver.upper())
    set_role(badge, driver)


def _hint(run: RunModel, *, can_steer: bool, driving: bool, is_plain: bool) -> str:
    activity = "Practice" if is_plain else "Training"
    if can_steer and run.status.state is State.PAUSED:
        if run.player_state:
            return f"Paused at step {run.status.steps:,}"
        return f"{'Your turn' if driving else activity} is paused. P resumes."
    if run.player_state:
        steps = f"{run.player_state.policy_step:,}"
        return f"The agent after {steps} steps of practice" if is_plain else f"Playing the policy of step {steps}"
    if not can_steer and is_plain:
        return "Where the agent left off" if run.frame else ""
    if not can_steer:
        return "The environment, as the run left it" if run.frame else "The environment"
    if run.status.controller_driving:
        return "Your controller drives." if run.status.phase is Phase.TAKEOVER else "Your controller drives next."
    if driving:
        too_fast = run.status.pace is Pace.REAL and run.keymap and not run.keymap.turn_based
        status = run.status
        if status.person_steps > _STEPS_BEFORE_AGREEMENT:
            return f"T or Esc hands back. The agent agrees on {status.agreed_steps / status.person_steps:.0%} of steps."
        return "T or Esc hands back." + (" Too fast? Ctrl+3 slows it down." if too_fast else "")
    if run.status.state is State.STARTING or run.status.phase is Phase.SCRIPT:
        return run.status.place
    return f"{'No picture here' if isinstance(run.frame, TraceFrame) else activity}. Press T to take over."


def _why_no_agent(run: RunModel) -> str:
    if not run.checkpoints:
        return "The run has saved no agent to play."
    if run.config.simulator.single_instance:
        return "Watch, in the Checkpoints menu, plays the agent on the simulator."
    return "Loading the agent…" if run.is_played else why_no_evaluation(run.config) or ""


def _placeholder(run: RunModel, *, can_steer: bool) -> str:
    if run.status.state is State.QUEUED:
        return "It waits in Slurm's queue." if run.status.job else "It waits for a free core and enough memory."
    if can_steer and run.status.phase is Phase.SCRIPT:
        return "The environment is shown while the script is in learn()."
    if can_steer and run.status.phase is Phase.IMITATING:
        return "The agent is studying how you drove…"
    if can_steer:
        return "Loading PyTorch and building the model…" if run.status.state is State.STARTING else ""
    if run.status.state.is_over:
        return _why_no_agent(run)
    if run.folder.machine and run.status.stale:
        return f"The environment is shown again once {run.folder.machine} answers."
    if run.status.host == socket.gethostname() and not run.folder.machine:
        return "Another user or another version of Reins trains it, so no pictures or keys can travel."
    return f"It trains on {run.status.host or 'another machine'}, from where no pictures or keys can travel."
