"""List the numbers of one step: its reward, its action, `info` and the observation."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHeaderView, QTreeWidgetItem

from ....core.runs.episode import RecordedEpisode
from ....core.util.formatting import MISSING, format_value
from ...widgets import Card, column, table, tooltip

_MOST_OBSERVATIONS = 400
_WIDEST_NUMBER = "-0.000000"


class StepTable(Card):
    """Show a column for each episode. At an episode's end it has the last observation, and the last step's rest."""

    def __init__(self) -> None:
        super().__init__()
        self.table = table("This step", ["This step", "", ""])
        self.table.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.table.setSelectionMode(self.table.SelectionMode.NoSelection)
        self.table.setMinimumSize(1, 1)
        self.table.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.table.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.table.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self._episodes: Sequence[RecordedEpisode] = ()
        self._columns: list[dict[str, Any]] = []
        self._items: dict[str, QTreeWidgetItem] = {}
        self.setLayout(column(self.table, margin=6))

    def show_episodes(self, episodes: Sequence[RecordedEpisode]) -> None:
        if list(episodes) == list(self._episodes):
            return
        self._episodes = episodes
        self._columns = list(map(_columns_of, episodes))
        names = list(dict.fromkeys(name for each in self._columns for name in each))
        has_text = any(rows.dtype.kind == "U" for each in self._columns for rows in each.values())
        width = self.fontMetrics().horizontalAdvance(_WIDEST_NUMBER + " " * 10 * (has_text and len(episodes) == 1)) + 8
        for index, title in enumerate(("left", "right"), 1):
            self.table.setColumnHidden(index, index > len(episodes))
            self.table.setColumnWidth(index, width)
            self.table.headerItem().setText(index, title if len(episodes) > 1 else "")
            self.table.headerItem().setTextAlignment(index, Qt.AlignmentFlag.AlignRight)
        if names and names != list(self._items):  # otherwise the rows stay, and so does the scroll position
            self.table.clear()
            self._items = {name: QTreeWidgetItem(self.table, [name]) for name in names}
            for name, item in self._items.items():
                item.setToolTip(0, tooltip(name))
                for index in (1, 2):
                    item.setTextAlignment(index, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)

    def show_position(self, position: int) -> None:
        for index, (episode, columns) in enumerate(zip(self._episodes, self._columns, strict=True), 1):
            for name, item in self._items.items():
                rows = columns.get(name, ())
                row = min(position, len(episode) - (not name.startswith("observation")))
                item.setText(index, text := _text_of(rows[row]) if row < len(rows) else MISSING)
                if row < len(rows) and isinstance(rows[row], str):
                    item.setToolTip(index, tooltip(text))


def _columns_of(episode: RecordedEpisode) -> dict[str, Any]:
    context = episode.context
    actions = episode.action_columns
    if not context.action_bounds:
        names = dict(enumerate(context.action_names))
        actions = {"action": np.array([names.get(each, str(each)) for each in episode.actions.ravel().tolist()])}
    infos = {f"info/{name}": rows for name, rows in episode.step_infos.items()}
    observations = dict(islice(episode.observation_columns.items(), _MOST_OBSERVATIONS))
    is_on_bars = len(actions) > 1 or context.action_bounds
    first = {"reward": episode.rewards, "TD error": episode.td_errors}
    return first | ({} if is_on_bars else actions) | infos | observations | actions


def _text_of(value: Any) -> str:
    if isinstance(value, str | np.bool_):
        return str(value)
    return MISSING if np.isnan(value) else format_value(float(value))
