"""What can be done with the runs that are chosen in the list."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QDir, QFile, QStandardPaths, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QWidget

from ...core.analysis.export import every_point, refuse_to_overwrite, save_rows
from ...core.analysis.groups import cautions, score_rows
from ...core.errors import BadInput
from ...core.runs.listing import ListedRun, RunReader
from ...core.runs.liveness import read_status
from ...core.supervisor.file_channel import stop_runs
from ...core.supervisor.notifications import (
    NotificationSettings,
    read_notification_settings,
    write_notification_settings,
)
from ...core.util.atomic import write_atomically
from ...core.util.formatting import counted
from ..dialogs.file_pickers import pick_target
from ..dialogs.labels import LabelsDialog
from ..dialogs.notifications import NotificationsDialog
from ..models.workspace import Workspace
from ..panels.run_list import RunList
from ..widgets import confirm

if TYPE_CHECKING:
    from ..plots.overlay import OverlayGrid

_FIGURES = {"pdf": "Document", "svg": "Drawing", "png": "Picture"}
_TABLES = {"csv": "Table"}
_MOST_NAMES = 5


class RunListActions:
    def __init__(self, window: QWidget, workspace: Workspace, run_list: RunList) -> None:
        self._window = window
        self._workspace = workspace
        self._list = run_list
        self._comparison = workspace.comparison

    def find(self) -> None:
        self._list.search.setFocus()
        self._list.search.selectAll()

    def tick_all(self) -> None:
        self._workspace.compare([*self._comparison.ticked, *(run.path for run in self._list.rows.runs)])

    def untick(self) -> None:
        if self._workspace.shown or self._comparison.paths != self._comparison.ticked:
            self._comparison.tick(())
            self._workspace.changed.emit()
        else:
            self._workspace.compare(())

    def reveal(self) -> None:
        folder = self._list.chosen[0].folder.path
        self._workspace.noticed.emit(str(folder))
        QDesktopServices.openUrl(QUrl.fromLocalFile(folder))

    def edit_labels(self) -> None:
        dialog = LabelsDialog(self._window, runs := self._list.chosen)

        def save() -> None:
            labels = list(map(dialog.labels_of, runs))
            self._workspace.do("The labels cannot be saved", lambda: list(map(ListedRun.relabel, runs, labels)))

        dialog.accepted.connect(save)
        dialog.open()

    def stop_chosen(self) -> None:
        folders = [run.folder for run in self._list.chosen if can_be_stopped(run)]
        cancelled = self._workspace.background.is_closing
        text = f"Stop {counted(len(folders), 'run')}? Each is saved, and can be resumed."
        confirm(
            self._window,
            "Stop",
            text,
            lambda: self._workspace.do("The runs cannot be stopped", partial(stop_runs, folders, cancelled)),
        )

    def trash(self) -> None:
        runs = self._list.chosen
        logs = sum(bool(run.log_files) for run in runs)
        names = [run.name for run in runs if not run.log_files]  # the search may be hiding them
        own = ", ".join(names[:_MOST_NAMES]) + (f" and {len(names) - _MOST_NAMES} more" if names[_MOST_NAMES:] else "")
        words = [f"Move {own} to the trash, with every checkpoint?"] if logs < len(runs) else []
        words += [f"Take {counted(logs, 'log')} off the list? The files stay as they are."] if logs else []

        def remove() -> None:
            if not self._comparison.paths or self._comparison.paths == [run.path for run in runs]:
                self._workspace.show(None)
            self._workspace.do("The run cannot be removed", lambda: list(map(_remove, runs)))

        confirm(self._window, "Move to the trash" if logs < len(runs) else "Take off", "\n".join(words), remove)

    def export_points(self) -> None:
        runs = self._list.chosen

        def write(path: Path) -> None:
            refuse_to_overwrite(path, (run.folder.path for run in runs))
            save_rows(path, every_point([(run, RunReader(run).read(run).points) for run in runs]))

        self._save("Export every point", runs[0].name if len(runs) == 1 else "runs", _TABLES, write)

    def export_scores(self) -> None:
        rows = list(score_rows(self._comparison.groups, self._comparison.statistic))
        runs = self._comparison.runs

        def write(path: Path) -> None:
            refuse_to_overwrite(path, (run.folder.path for run in runs))
            save_rows(path, rows)

        self._save("Export scores and settings", "scores", _TABLES, write)

    def export_figure(self, board: "OverlayGrid") -> None:
        from ..dialogs.figure import FigureDialog

        dialog = FigureDialog(self._window, board, self._comparison.overlay, cautions(self._comparison.groups))

        def save() -> None:
            figure = dialog.figure()
            self._save(
                "Export figure",
                figure.y_title,
                _FIGURES,
                lambda path: write_atomically(path, figure.as_file(path.suffix.lower())),
            )

        dialog.accepted.connect(save)
        dialog.open()

    def edit_notifications(self) -> None:
        def ask(settings: NotificationSettings) -> None:
            dialog = NotificationsDialog(self._window, self._workspace.background, settings)
            attempt = "The notifications cannot be saved"
            dialog.accepted.connect(
                lambda: self._workspace.do(attempt, partial(write_notification_settings, dialog.settings()))
            )
            dialog.open()

        self._workspace.background.run(
            "notifications", read_notification_settings, ask, lambda _: ask(NotificationSettings())
        )

    def _save(self, title: str, name: str, kinds: dict[str, str], write: Callable[[Path], None]) -> None:
        def start(path: Path) -> None:
            self._workspace.noticed.emit(f"Writing {path}…")
            self._workspace.do("The file cannot be saved", partial(write, path), f"Saved {path}")

        pick_target(self._window, title, name, kinds, start)


def can_be_stopped(run: ListedRun) -> bool:
    return not (run.log_files or run.status.state.is_over)


def _remove(run: ListedRun) -> None:
    if run.log_files:
        run.relabel(replace(run.labels, is_unlisted=True))
        return
    if not read_status(run.folder.status).state.is_over:
        raise BadInput(f"{run.name} is training. Stop it first")
    # The trash of a new account lies in a folder that Qt does not make.
    QDir().mkpath(QStandardPaths.writableLocation(QStandardPaths.StandardLocation.GenericDataLocation))
    if not (folder := QFile(run.path)).moveToTrash():
        raise BadInput(f"{run.path} is left as it is, because its disk has no trash to take it: {folder.errorString()}")
