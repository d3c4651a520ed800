"""List the numbers of one step: its reward, its action, `info` and the observation."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QHeaderView, QTreeWidgetItem

from ....core.runs.episode import RecordedEpisode
from ....core.util.formatting import MISSING, format_value
from ...widgets import Card, column, table, tooltip

_MOST_OBSERVATIONS = 400
_TEXTS_MEASURED = 20
_WIDEST_NUMBER = "-0.00000"
_USUAL_NAME = "observation/00"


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
        self._longest_texts: list[str] = []
        self._items: dict[str, QTreeWidgetItem] = {}
        self.setLayout(column(self.table, margin=6))

    def show_episodes(self, episodes: Sequence[RecordedEpisode]) -> None:
        if list(episodes) == list(self._episodes):
            return
        self._episodes = episodes
        self._columns = list(map(_columns_of, episodes))
        names = list(dict.fromkeys(name for each in self._columns for name in each))
        texts = (rows for each in self._columns for rows in each.values() if rows.dtype.kind == "U")
        self._longest_texts = sorted({text for rows in texts for text in rows.tolist()}, key=len)[-_TEXTS_MEASURED:]
        self._fit_columns()
        for index in (1, 2):
            self.table.setColumnHidden(index, index > len(episodes))
            self.table.headerItem().setTextAlignment(index, Qt.AlignmentFlag.AlignRight)
        if names and names != list(self._items):  # otherwise the rows stay, and so does the scroll position
            self.table.clear()
            self._items = {name: QTreeWidgetItem(self.table, [name]) for name in names}
            for name, item in self._items.items():
                item.setToolTip(0, tooltip(name))
                for index in (1, 2):
                    item.setTextAlignment(index, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_columns()

    def _fit_columns(self) -> None:
        """Make room for the longest text, as far as the names keep theirs."""
        width_of = self.fontMetrics().horizontalAdvance
        room = (self.width() - width_of(_USUAL_NAME)) // max(len(self._episodes), 1) - 32
        width = max(min(max(map(width_of, self._longest_texts), default=0), room), width_of(_WIDEST_NUMBER))
        for index in (1, 2):
            self.table.setColumnWidth(index, width + 16)

    def show_position(self, position: int) -> None:
        for index, (episode, columns) in enumerate(zip(self._episodes, self._columns, strict=True), 1):
            side = ("left", "right")[index - 1] if len(self._episodes) > 1 else ""
            self.table.headerItem().setText(index, "ended" if position >= len(episode) else side)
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
