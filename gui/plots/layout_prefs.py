"""Remember which charts are pinned and which are hidden."""

import json
from collections.abc import Sequence
from contextlib import suppress

from PySide6.QtCore import QObject, QSettings, Signal

from ..curves.metric_info import MetricInfo

_KEY = "charts/arrangement"


class LayoutPrefs(QObject):
    """Keep the lists of pinned and hidden charts, which apply to every run, in `QSettings`."""

    changed = Signal()

    def __init__(self, preferences: QSettings, parent: QObject) -> None:
        super().__init__(parent)
        self.preferences = preferences
        self.pinned: list[str] = []
        self.hidden: list[str] = []
        with suppress(ValueError, TypeError, KeyError):
            stored = json.loads(str(preferences.value(_KEY)))
            self.pinned = list(map(str, stored["pinned"]))
            self.hidden = list(map(str, stored["hidden"]))

    def arranged(self, metric_infos: Sequence[MetricInfo], query: str) -> list[MetricInfo]:
        """Return the charts to show, with the pinned ones first.

        If `query` has words, return the charts that match all of them, including hidden ones.
        """
        if wanted := query.casefold().split():
            metric_infos = [
                e for e in metric_infos if all(word in f"{e.title} {e.metric}".casefold() for word in wanted)
            ]
        else:
            metric_infos = [each for each in metric_infos if each.metric not in self.hidden]
        ranks = {metric: rank for rank, metric in enumerate(self.pinned)}
        return sorted(metric_infos, key=lambda each: ranks.get(each.metric, len(ranks)))

    def toggle_pinned(self, metric: str) -> None:
        self._save(_toggled(self.pinned, metric), _without(self.hidden, metric))

    def toggle_hidden(self, metric: str) -> None:
        self._save(_without(self.pinned, metric), _toggled(self.hidden, metric))

    def show_all(self) -> None:
        self._save(self.pinned, [])

    def _save(self, pinned: list[str], hidden: list[str]) -> None:
        self.pinned = pinned
        self.hidden = hidden
        self.preferences.setValue(_KEY, json.dumps({"pinned": pinned, "hidden": hidden}))
        self.changed.emit()


def _without(metrics: list[str], metric: str) -> list[str]:
    return [each for each in metrics if each != metric]


def _toggled(metrics: list[str], metric: str) -> list[str]:
    return _without(metrics, metric) if metric in metrics else [*metrics, metric]
