"""Choose which episodes the tab shows: a training step, an episode or a seed, and a second step beside it."""

from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QRegularExpression, QSignalBlocker, Signal
from PySide6.QtGui import QRegularExpressionValidator
from PySide6.QtWidgets import QButtonGroup, QLineEdit, QWidget

from ....core.config.run_config import FIRST_TEST_SEED
from ....core.playback.episodes.messages import KeptPolicy
from ....core.runs.checkpoints import CheckpointInfo
from ....core.runs.episode import RANKS, EpisodeInfo
from ....core.runs.recordings import Recording
from ....core.util.formatting import format_value
from ...models.episode_loader import EpisodeLoader
from ...models.loaded_episode import LoadedEpisode
from ...widgets import Slider, column, label, row, small_button, tooltip

_HIGHEST_SEED = 2**31 - 1


@dataclass(frozen=True)
class TrainingStep:
    """A training step is one that has a recording, a checkpoint or both."""

    step: int
    recording: Recording | None
    checkpoint: CheckpointInfo | None

    @property
    def episodes(self) -> tuple[EpisodeInfo, ...]:
        return self.recording.episodes if self.recording else ()

    @property
    def policy(self) -> KeptPolicy | None:
        return self.recording if self.recording and self.recording.policy else self.checkpoint

    def ranked(self, rank: str) -> EpisodeInfo | None:
        return next((each for each in self.episodes if rank in each.ranks), None)

    def load(
        self, loader: EpisodeLoader, info: EpisodeInfo | None, seed: int | None, *, may_play: bool = True
    ) -> LoadedEpisode:
        """Return the recorded episode `info`, or else the episode on `seed`, which is played unless it is recorded."""
        info = info or next((each for each in self.episodes if seed is not None and each.seed == seed), None)
        if self.recording and info:
            return loader.recorded(self.recording, info, self.policy)
        if not may_play:
            problem = "This step has a checkpoint, but no recorded episode. To play it, click Seed."
            return LoadedEpisode(self.step, seed, None, is_recorded=False, problem=problem)
        return loader.played(self.step, self.policy, seed)


class EpisodeChooser(QWidget):
    """Offer the run's training steps on two sliders, and each evaluation's episodes on buttons."""

    chosen = Signal()
    """The user has changed the choice."""

    def __init__(self) -> None:
        super().__init__()
        self.steps: list[TrainingStep] = []
        self.has_asked_to_play = False
        """Checkpoints are pickles, so none is loaded before the user asks for something that needs one."""
        self.slider = Slider("Training step")
        self.slider.setToolTip(tooltip("Slide through training. (Up and Down)"))
        self.second_slider = Slider("Training step of the second episode")
        self.rank_buttons = {
            rank: small_button(rank.capitalize(), f"The evaluation's {rank} episode, by reward.", checkable=True)
            for rank in RANKS
        }
        self.seed_button = small_button(
            "Seed", "Stay on this seed while you slide through training, or type another.", checkable=True
        )
        self.seed_box = QLineEdit()
        self.seed_box.setAccessibleName("Seed")
        self.seed_box.setValidator(QRegularExpressionValidator(QRegularExpression("[0-9]{0,10}"), self))
        self.seed_box.setFixedWidth(self.fontMetrics().horizontalAdvance("0" * 10) + 16)
        self.beside_button = small_button(
            "Side by side", "Play another step's policy on the same seed.", checkable=True
        )
        self.newest_button = small_button(
            "Newest policy", "Play this seed with the newest policy, beside it. A live run saves a checkpoint for that."
        )
        self._labels = label(), label()
        self._buttons = QButtonGroup(self)
        for button in (*self.rank_buttons.values(), self.seed_button):
            self._buttons.addButton(button)
        for each in self._labels:
            each.setMinimumWidth(self.fontMetrics().horizontalAdvance("Training step 00,000,000"))
        self._second_row = QWidget()
        self._second_row.setLayout(row(self._labels[1], self.second_slider, spacing=6))
        sliders = column(row(self._labels[0], self.slider, spacing=6), self._second_row, spacing=2)
        seed = row(self.seed_button, self.seed_box, spacing=2)
        ranks = row(*self.rank_buttons.values(), spacing=2)
        self.setLayout(row(sliders, ranks, seed, self.beside_button, self.newest_button, spacing=8, grow=sliders))
        for signal in (self.slider.valueChanged, self.second_slider.valueChanged, self._buttons.buttonClicked):
            signal.connect(self.chosen)
        self.beside_button.clicked.connect(self._toggle_beside)
        self.seed_box.editingFinished.connect(self._take_seed)
        self.reset()

    def reset(self) -> None:
        self.steps = []
        self.has_asked_to_play = False
        self.seed_box.setText(str(FIRST_TEST_SEED))
        self.rank_buttons[RANKS[0]].setChecked(True)
        self.beside_button.setChecked(False)
        self.offer([], [], keeps_place=False)

    def offer(
        self, recordings: Sequence[Recording], checkpoints: Sequence[CheckpointInfo], *, keeps_place: bool
    ) -> None:
        """List the steps. The sliders stay at theirs with `keeps_place`, and otherwise go to the newest evaluation."""
        recorded = {each.step: each for each in recordings}
        saved = {each.step: each for each in checkpoints}
        newest = max(recorded or saved, default=0)
        sliders = self.slider, self.second_slider
        places = [self.steps[each.value()].step if self.steps and keeps_place else newest for each in sliders]
        self.steps = [TrainingStep(step, recorded.get(step), saved.get(step)) for step in sorted(recorded | saved)]
        for slider, place in zip(sliders, places, strict=True):
            distances = [abs(each.step - place) for each in self.steps] or [0]
            with QSignalBlocker(slider):
                slider.setMaximum(len(distances) - 1)
                slider.setValue(distances.index(min(distances)))
        self.setEnabled(bool(self.steps))
        self._show_choice()

    def show_newest_beside(self) -> None:
        with QSignalBlocker(self.second_slider):
            self.second_slider.setValue(self.second_slider.maximum())
        self.beside_button.setChecked(True)
        self.chosen.emit()

    def episodes(self, loader: EpisodeLoader) -> list[LoadedEpisode]:
        """Return the one or two episodes that are chosen."""
        if not self.steps:
            return []
        at = self.steps[self.slider.value()]
        rank = next((rank for rank, button in self.rank_buttons.items() if button.isChecked()), "")
        is_beside = self.beside_button.isChecked()
        self.has_asked_to_play |= is_beside or self.seed_button.isChecked()
        seed = min(int(self.seed_box.text() or 0), _HIGHEST_SEED)
        first = at.load(loader, at.ranked(rank), seed, may_play=self.has_asked_to_play)
        if first.seed is not None:
            self.seed_box.setText(str(first.seed))
        self._show_choice()
        return [first, *([self.steps[self.second_slider.value()].load(loader, None, first.seed)] if is_beside else [])]

    def _show_choice(self) -> None:
        self._second_row.setVisible(self.beside_button.isChecked())
        at = self.steps[self.slider.value()] if self.steps else None
        self._labels[0].setText(f"Training step {at.step:,}" if at else "Training step")
        self._labels[1].setText(f"beside step {self.steps[self.second_slider.value()].step:,}" if at else "")
        for rank, button in self.rank_buttons.items():
            info = at.ranked(rank) if at else None
            button.setEnabled(bool(info))
            button.setText(f"{rank.capitalize()} {format_value(info.reward)}" if info else rank.capitalize())
            # A wider text must not move the slider from under the mouse.
            button.setFixedWidth(self.fontMetrics().horizontalAdvance(f"{rank.capitalize()} -0,000") + 20)

    def _toggle_beside(self) -> None:
        """Start with the first evaluation or the last, whichever is further from the step that is shown."""
        recorded = [index for index, each in enumerate(self.steps) if each.recording] or [0, len(self.steps) - 1]
        with QSignalBlocker(self.second_slider):
            self.second_slider.setValue(max(recorded, key=lambda index: abs(index - self.slider.value())))
        self.chosen.emit()

    def _take_seed(self) -> None:
        if self.seed_box.isModified() or self.seed_box.hasFocus():
            self.seed_box.setModified(False)
            self.seed_button.setChecked(True)
            self.chosen.emit()
