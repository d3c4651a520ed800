"""Map the policy's value or action over two of the observation's numbers, with the episode's path on it."""

import math
from typing import Any

import numpy as np
from PySide6.QtCore import QSignalBlocker, Qt, Signal

from ....core.playback.episodes.messages import Failed, MapRequest, ValueMap
from ....core.runs.episode import RecordedEpisode, is_picture
from ...models.loaded_episode import KEYS, LoadedEpisode
from ...plots.heat_map import HeatMap
from ...theme import Theme
from ...widgets import Card, ComboBox, column, label, row, small_button, tooltip

_MOST_NUMBERS = 32


def axes_of(episode: RecordedEpisode) -> list[tuple[str, int]]:
    """Return the key and index of each number that can be an axis. There are none if there are too few or too many."""
    parts = episode.observations
    count = sum(math.prod(part.shape[1:]) for part in parts.values())
    if not 2 <= count <= _MOST_NUMBERS or any(map(is_picture, parts.values())):
        return []
    continuous_first = sorted(parts, key=lambda key: parts[key].dtype.kind != "f")
    return [(key, index) for key in continuous_first for index in range(math.prod(parts[key].shape[1:]))]


class MapCard(Card):
    """Let the user choose a map, ask for it whenever the step changes, and show it."""

    requested = Signal(MapRequest)

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._loaded: LoadedEpisode | None = None
        self._axes: list[tuple[str, int]] = []
        self._position = 0
        self._asked: object = None
        self._first_key = 0
        """Answers with a lower key are for another episode, or for other axes."""
        self._answer: ValueMap | None = None
        self.what, self.x_box, self.y_box = boxes = ComboBox(), ComboBox(), ComboBox()
        for box, name in zip(boxes, ("What the map shows", "Observation across", "Observation upwards"), strict=True):
            box.setAccessibleName(name)
            box.setToolTip(name)
            box.setProperty("role", "plain")
            box.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            box.setSizeAdjustPolicy(ComboBox.SizeAdjustPolicy.AdjustToContents)
            box.setMinimumWidth(40)
        self.heat_map = HeatMap(theme)
        self.heat_map.setAccessibleName("Map of the policy")
        self.heat_map.setToolTip(
            tooltip("The other observations are held at their values in this step. The line is the episode's path.")
        )
        self.load_button = small_button("Load the policy", "The map needs one of the run's checkpoints.")
        heading = row(label("Map of", "strong"), self.what, None, spacing=2)
        axes = row(self.x_box, self.y_box, None, spacing=2)
        self.setLayout(column(heading, axes, self.heat_map, self.load_button, margin=8, spacing=2, grow=self.heat_map))
        self.what.currentIndexChanged.connect(self._draw)
        theme.changed.connect(self._draw)
        for box in (self.x_box, self.y_box):
            box.currentIndexChanged.connect(self._start_afresh)

    def show_episode(self, loaded: LoadedEpisode, *, may_load: bool) -> None:
        """Show the map of an episode that has axes. Without `may_load`, wait for a click on `load_button`."""
        assert loaded.episode is not None
        context = loaded.episode.context
        actions = context.action_names if context.action_bounds else ["action"]
        self._axes = axes_of(loaded.episode)
        names = [f"{key or 'observation'}/{index}" for key, index in self._axes]
        _offer(self.what, ["value", *actions], 0)
        _offer(self.x_box, [f"→ {name}" for name in names], 0)
        _offer(self.y_box, [f"↑ {name}" for name in names], 1)
        self.load_button.setVisible(bool(loaded.policy) and not may_load)
        if (wanted := loaded if loaded.policy and may_load else None) is not self._loaded:
            self._loaded = wanted
            self._first_key = next(KEYS)
        if not wanted:
            self.heat_map.show_placeholder("" if loaded.policy else "This step's policy is not kept.")
        elif self.heat_map.grid is None and not self.heat_map.placeholder:
            self.heat_map.show_placeholder("Loading the policy…")

    def forget(self) -> None:
        self._loaded = self._answer = self._asked = None
        self.heat_map.show_placeholder("")

    def show_position(self, position: int) -> None:
        self._position = position
        loaded = self._loaded
        if not (loaded and loaded.episode and loaded.policy):
            return
        position = min(position, loaded.episode.observation_count - 1)
        parts = loaded.episode.observations
        axes = self._axes[self.x_box.currentIndex()], self._axes[self.y_box.currentIndex()]
        if axes[0] == axes[1]:
            self.heat_map.show_placeholder("Choose two different observations.")
            return
        x, y = (parts[key].reshape(len(parts[key]), -1)[:, index] for key, index in axes)
        self.heat_map.show_path(x, y, position)
        # With only two numbers, there are no others to hold.
        if self._asked != (asked := (self._first_key, position if len(self._axes) > 2 else 0)):
            self._asked = asked
            observation = {key: part[position] for key, part in parts.items()}
            self.requested.emit(MapRequest(next(KEYS), loaded.policy, observation, axes, (_range_of(x), _range_of(y))))

    def show_answer(self, answer: ValueMap | Failed) -> None:
        if self._loaded and answer.key > self._first_key:
            self._answer = answer if isinstance(answer, ValueMap) else None
            if isinstance(answer, Failed):
                self.heat_map.show_placeholder(answer.problem)
            self._draw()

    def _start_afresh(self) -> None:
        self._first_key = next(KEYS)
        self._answer = None
        self.show_position(self._position)

    def _draw(self) -> None:
        if not (self._answer and self._loaded and self._loaded.episode):
            return
        context = self._loaded.episode.context
        if component := self.what.currentIndex():
            names = None if context.action_bounds else context.action_names
            self.heat_map.show_grid(self._answer.actions[..., component - 1], self._answer.ranges, names)
        else:
            self.heat_map.show_grid(self._answer.values, self._answer.ranges)


def _offer(box: ComboBox, choices: list[str], first: int) -> None:
    """Fill a box, unless it has these choices already."""
    if choices != [box.itemText(index) for index in range(box.count())]:
        with QSignalBlocker(box):
            box.clear()
            box.addItems(choices)
            box.setCurrentIndex(first)


def _range_of(values: Any) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    return (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 0.0)
