"""Show a run's key figures in large type."""

import time

from PySide6.QtWidgets import QProgressBar, QWidget

from ...core.runs.status import RECENT_EPISODES, Phase, State, Status
from ...core.util.formatting import MISSING, capitalized, format_duration, format_share, format_value
from ..widgets import Card, ElidedLabel, column, row, tooltip

_ALTERNATING = (Phase.COLLECTING, Phase.UPDATING)
_MIN_PHASE_SECONDS = 0.6
_BAR_STEPS = 1000


class RunSummary(Card):
    """Show a run's phase, steps, time, speed and rewards above a progress bar."""

    def __init__(self) -> None:
        super().__init__()
        self._phase = Phase.STARTING
        self._phase_since = 0.0
        self.figures: dict[str, ElidedLabel] = {}
        self._captions: dict[str, ElidedLabel] = {}
        self._tiles: dict[str, QWidget] = {}
        tiles = row(spacing=12)
        for name, caption, share in (
            ("phase", "Phase", 13),
            ("steps", "Steps", 18),
            ("time", "Time left", 9),
            ("speed", "Steps per second", 10),
            ("reward", f"Reward, last {RECENT_EPISODES}", 10),
            ("success", f"Success, last {RECENT_EPISODES}", 10),
            ("best", "Best evaluation", 9),
        ):
            self._captions[name] = ElidedLabel(caption, "muted")
            self.figures[name] = ElidedLabel(MISSING, "figure", smallest=0.65)
            self.figures[name].setAccessibleDescription(caption)
            self._tiles[name] = QWidget()
            self._tiles[name].setLayout(column(self._captions[name], self.figures[name], spacing=0))
            tiles.addWidget(self._tiles[name], share)
        self.figures["reward"].setToolTip(f"The mean of the agent's last {RECENT_EPISODES} training episodes")
        self.figures["success"].setToolTip("The share of the same episodes that have succeeded")
        self._bar = QProgressBar(maximum=_BAR_STEPS, textVisible=False)
        self._bar.setFixedHeight(4)
        self._bar.setAccessibleName("Progress")
        layout = column(tiles, self._bar, spacing=6)
        layout.setContentsMargins(14, 9, 14, 11)
        self.setLayout(layout)

    def show_status(self, status: Status) -> None:
        over = status.state.is_over
        seconds = status.seconds_trained if over else status.seconds_left
        has_steps_left = status.steps < (status.total_steps or 0)
        where = status.phase.value.capitalize() if status.stall else status.place.partition(":")[0]
        stale = capitalized(status.stale)
        self._captions["phase"].setText(stale or where or status.evaluation_progress or "Phase")
        self.figures["phase"].setToolTip(tooltip(stale or status.place))
        self._captions["time"].setText("Time taken" if over else "Time left")
        for name, text in (
            ("phase", self._phase_text(status)),
            ("steps", f"{status.steps:,}" + (f" of {status.total_steps:,}" if has_steps_left else "")),
            ("time", MISSING if seconds is None else format_duration(seconds)),
            ("speed", format_value(None if status.state is State.PAUSED or status.stale else status.steps_per_second)),
            ("reward", format_value(status.recent_reward)),
            ("success", format_share(status.recent_success)),
            ("best", format_value(status.best_eval)),
        ):
            self.figures[name].setText(text)
        self.figures["best"].setToolTip(status.best_result)
        self._tiles["success"].setHidden(status.recent_success is None)
        self._bar.setValue(int((status.share_done or 0) * _BAR_STEPS))

    def _phase_text(self, status: Status) -> str:
        """Return the name of the phase to show.

        Collecting and updating can alternate a hundred times a second, so each stays on screen long enough to be read.
        """
        now = time.monotonic()
        flickers = status.phase in _ALTERNATING and self._phase in _ALTERNATING
        if status.phase is not self._phase and (not flickers or now - self._phase_since >= _MIN_PHASE_SECONDS):
            self._phase = status.phase
            self._phase_since = now
        if status.state.is_over:
            return status.state.value.capitalize()
        if status.stale:
            return "Out of date"
        if status.stall:
            return "Stuck"
        driver = "Controller" if status.controller_driving else "You drive"
        return driver if self._phase is Phase.TAKEOVER else self._phase.value.capitalize()
