"""Chart an episode's reward by term, and its values against the returns that followed."""

from collections.abc import Iterable, Sequence

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QWidget

from ....core.runs.episode import RecordedEpisode
from ....core.util.formatting import MISSING, format_value
from ...curves.downsampling import Floats
from ...curves.reward_terms import term_colors, term_title
from ...plots.timeline_chart import LegendEntry, Line, TimelineChart
from ...theme import Theme
from ...widgets import column, tooltip

_STYLES = Qt.PenStyle.SolidLine, Qt.PenStyle.DashLine
_TOTAL = "all together"
_VALUE = "value"
_RETURN = "return"
_WITH_CUT = "bootstrapped"

Curves = dict[str, Floats]


def value_at(values: Floats, position: int) -> str:
    """Format the value at a position, or a dash if there is none."""
    return MISSING if position >= len(values) or np.isnan(values[position]) else format_value(float(values[position]))


class EpisodeCharts(QWidget):
    """Show one or two episodes on two charts with the same steps. The second episode's lines are dashed."""

    scrubbed = Signal(int)

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        self.reward = TimelineChart(theme, "Reward by term", has_step_labels=False)
        self.value = TimelineChart(theme, "Value against the return that followed", has_step_labels=True)
        self.value.setToolTip(
            tooltip(
                "The value is the return that the critic expected at each step. The return is the discounted sum of "
                "the rewards that really followed. Both are in the environment's units.",
                "After a time limit nothing follows, though the critic still expects something. The bootstrapped "
                "return adds that, as training does. The values of SAC and its like include a bonus for entropy.",
            )
        )
        self._episodes: Sequence[RecordedEpisode] = ()
        self._run_metrics: list[str] = []
        self._adds_up = True
        self._position = 0
        self._reward_legend: list[LegendEntry] = []
        self._values: list[Curves] = []
        self.setLayout(column(self.reward, self.value, spacing=4))
        for chart in (self.reward, self.value):
            chart.scrubbed.connect(self.scrubbed)
        theme.changed.connect(self._draw)

    def show_episodes(self, episodes: Sequence[RecordedEpisode], run_metrics: Iterable[str]) -> None:
        """Show episodes of a run, whose metrics decide the colours of the terms."""
        if list(episodes) != list(self._episodes):
            self._run_metrics = list(run_metrics)
            self._episodes = episodes
            self._draw()

    def set_adding_up(self, adds_up: bool) -> None:
        self._adds_up = adds_up
        self._draw()

    def show_position(self, position: int) -> None:
        self._position = position
        self.reward.show_position(position, self._legend_title("whole episode"), self._reward_legend)
        legend = [
            LegendEntry(color, name, tuple(value_at(each.get(name, np.empty(0)), position) for each in self._values))
            for name, color in self._value_colors().items()
            if any(name in each for each in self._values)
        ]
        self.value.show_position(position, self._legend_title("at this step"), legend)

    def _legend_title(self, scope: str) -> str:
        return f"{scope}: left, right (dashed)" if len(self._episodes) > 1 else scope

    def _value_colors(self) -> dict[str, str]:
        colors = self._theme.colors
        return {_VALUE: colors.accent, _RETURN: colors.evaluation, _WITH_CUT: colors.disabled}

    def _draw(self) -> None:
        colors = self._theme.colors
        episodes = self._episodes
        length = max(map(len, episodes), default=0)
        rewards = [{_TOTAL: each.rewards} | each.reward_by_term for each in episodes]
        names = list(dict.fromkeys(name for each in episodes for name in each.reward_by_term))
        line_colors = term_colors(self._run_metrics, colors, names)
        line_colors[_TOTAL] = colors.disabled if names else colors.accent
        sums = [{name: float(values.sum()) for name, values in each.items()} for each in rewards]
        names.sort(key=lambda name: -max(abs(each.get(name, 0)) for each in sums))
        self._reward_legend = [
            LegendEntry(
                line_colors[name],
                term_title(name) if names else "reward",
                tuple(format_value(each.get(name)) for each in sums),
            )
            for name in (*names, _TOTAL)
        ]
        if self._adds_up:
            rewards = [{name: np.cumsum([0, *values]) for name, values in each.items()} for each in rewards]
        title = f"{'Reward by term' if names else 'Reward'}, {'added up' if self._adds_up else 'at each step'}"
        self.reward.show_lines(title, _lines(rewards, line_colors), length)
        self._values = list(map(_value_curves, episodes))
        problem = next((each.context.why_no_values for each in episodes if each.context.why_no_values), "")
        title = f"Return. There are no values: {problem}" if problem else self.value.accessibleName()
        self.value.show_lines(title, _lines(self._values, self._value_colors()), length)
        self.show_position(self._position)


def _value_curves(episode: RecordedEpisode) -> Curves:
    last = float(episode.values[-1])
    is_cut = episode.context.is_truncated and np.isfinite(last)
    curves = {_WITH_CUT: episode.returns_with(last)} if is_cut else {}
    return curves | {_RETURN: episode.returns, _VALUE: episode.values[:-1]}


def _lines(episodes: Sequence[Curves], colors: dict[str, str]) -> list[Line]:
    return [
        Line(values, colors[name], style)
        for curves, style in zip(episodes, _STYLES, strict=False)
        for name, values in curves.items()
    ]
