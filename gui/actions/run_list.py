"""Handle the actions on the run list: search, tick, label, stop, remove and export."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QDir, QFile, QStandardPaths, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QWidget

from ...core.analysis.export import metric_rows, refuse_to_overwrite, save_rows
from ...core.analysis.groups import cautions, score_rows
from ...core.batches.titles import batch_title
from ...core.errors import BadInput
from ...core.remote.machines import on_machine
from ...core.remote.points import read_all
from ...core.runs.labels import Labels
from ...core.runs.listing import ListedRun
from ...core.runs.liveness import read_status
from ...core.studies.lock import is_running, stop_study
from ...core.supervisor.file_channel import stop_runs
from ...core.supervisor.notifications import (
    NotificationSettings,
    read_notification_settings,
    write_notification_settings,
)
from ...core.util.atomic import write_atomically
from ...core.util.formatting import counted
from ...core.util.remote_paths import machine_of
from ..dialogs.edit_labels import LabelsDialog
from ..dialogs.file_pickers import pick_target
from ..dialogs.notifications import NotificationsDialog
from ..models.workspace import Workspace
from ..panels.run_list import RunList
from ..widgets import confirm

if TYPE_CHECKING:
    from ..plots.comparison_charts import OverlayGrid

_FIGURE_FORMATS = {"pdf": "Document", "svg": "Drawing", "png": "Picture"}
_TABLE_FORMATS = {"csv": "Table"}
_MAX_NAMES_SHOWN = 5


class RunListActions:
    """Handle the actions on the run list and on the runs that are selected or compared."""

    def __init__(self, window: QWidget, workspace: Workspace, run_list: RunList) -> None:
        self._window = window
        self._workspace = workspace
        self._list = run_list
        self._comparison = workspace.comparison

    @property
    def chosen(self) -> list[ListedRun]:
        return self._list.chosen

    @property
    def chosen_studies(self) -> list[Path]:
        return self._list.chosen_studies

    @property
    def chosen_machine(self) -> str:
        return self._list.chosen_machine

    def find(self) -> None:
        """Move the focus to the search box."""
        self._list.search.setFocus()
        self._list.search.selectAll()

    def tick_all(self) -> None:
        """Tick every run that matches the search, and compare all the ticked runs."""
        self._workspace.compare([*self._comparison.ticked, *(run.path for run in self._list.rows.runs)])

    def untick(self) -> None:
        """Untick every run, and close the comparison if it shows the ticked runs."""
        if self._workspace.shown or self._comparison.paths != self._comparison.ticked:
            self._comparison.tick(())
            self._workspace.changed.emit()
        else:
            self._workspace.compare(())

    def reveal(self) -> None:
        """Open the folder of the first chosen run in the file manager. Of a remote one, only say where it is."""
        folder = self._list.chosen[0].folder.path
        self._workspace.noticed.emit(str(folder))
        if not machine_of(folder):
            QDesktopServices.openUrl(QUrl.fromLocalFile(folder))

    def edit_labels(self) -> None:
        dialog = LabelsDialog(self._window, runs := self._list.chosen)

        def save() -> None:
            labels = list(map(dialog.labels_of, runs))
            self._workspace.do("The labels cannot be saved", lambda: list(map(_relabel, runs, labels)))

        dialog.accepted.connect(save)
        dialog.open()

    def stop_chosen(self) -> None:
        """Stop and save the chosen studies and the runs that have not ended, once the user has confirmed."""
        folders = [run.folder for run in self._list.chosen if can_be_stopped(run)]
        studies = self._list.chosen_studies
        cancelled = self._workspace.background.is_closing

        def stop() -> None:
            for study in studies:
                on_machine(machine_of(study), stop_study)(study, cancelled)
            for machine in dict.fromkeys(each.machine for each in folders):
                on_machine(machine, stop_runs)([each for each in folders if each.machine == machine], cancelled)

        whole = " The study stops too, and can be continued." if studies else ""
        text = f"Stop {counted(len(folders), 'run')}? Each is saved, and can be resumed.{whole}"
        confirm(self._window, "Stop", text, lambda: self._workspace.do("The runs cannot be stopped", stop))

    def trash(self) -> None:
        """Move the chosen runs to the trash, once the user has confirmed.

        Logs from other tools are only taken off the list, and their files stay.
        """
        studies = self._list.chosen_studies
        runs = [run for run in self._list.chosen if run.study not in studies]
        log_count = sum(bool(run.log_files) for run in runs)
        # The question names the runs, because the search may be hiding them.
        names = [f"the study {batch_title(each)}" for each in studies] + [e.name for e in runs if not e.log_files]
        names_text = ", ".join(names[:_MAX_NAMES_SHOWN]) + (
            f" and {len(names) - _MAX_NAMES_SHOWN} more" if names[_MAX_NAMES_SHOWN:] else ""
        )
        questions = [f"Move {names_text} to the trash, with every checkpoint?"] if names else []
        questions += (
            [f"Take {counted(log_count, 'log')} off the list? The files stay as they are."] if log_count else []
        )

        def remove() -> None:
            if not self._comparison.paths or self._comparison.paths == [run.path for run in runs]:
                self._workspace.show(None)
            self._workspace.do("The run cannot be removed", lambda: [*map(_remove_study, studies), *map(_remove, runs)])

        confirm(self._window, "Move to the trash" if names else "Take off", "\n".join(questions), remove)

    def export_points(self) -> None:
        """Save every point of the chosen runs' metrics as CSV."""
        runs = self._list.chosen

        def write(path: Path) -> None:
            refuse_to_overwrite(path, (run.folder.path for run in runs))
            save_rows(
                path, metric_rows([(run, read_all(run, self._workspace.background.is_closing).points) for run in runs])
            )

        self._save("Export every point", runs[0].name if len(runs) == 1 else "runs", _TABLE_FORMATS, write)

    def export_scores(self) -> None:
        """Save the final scores and the settings of the compared runs as CSV."""
        rows = list(score_rows(self._comparison.groups, self._comparison.statistic))
        runs = self._comparison.runs

        def write(path: Path) -> None:
            refuse_to_overwrite(path, (run.folder.path for run in runs))
            save_rows(path, rows)

        self._save("Export scores and settings", "scores", _TABLE_FORMATS, write)

    def export_report(self) -> None:
        """Save a report on the chosen runs as one HTML file."""
        from ...core.report.write import write_report

        comparison = self._comparison
        runs = self._list.chosen
        cancelled = self._workspace.background.is_closing
        study = next((each for each in self._list.chosen_studies if all(run.study == each for run in runs)), None)
        write = partial(
            write_report,
            runs,
            grouping=comparison.grouping,
            statistic=comparison.statistic,
            study=study,
            cancelled=cancelled,
        )
        name = batch_title(study) if study else runs[0].name if len(runs) == 1 else "report"
        self._save("Export report", name, {"html": "Web page"}, write)

    def export_figure(self, board: "OverlayGrid") -> None:
        """Open the dialog that lays out a figure of the comparison, and save it as PDF, SVG or PNG."""
        from ..dialogs.export_figure import FigureDialog

        dialog = FigureDialog(self._window, board, self._comparison.overlay, cautions(self._comparison.groups))

        def save() -> None:
            figure = dialog.figure()
            self._save(
                "Export figure",
                figure.y_title,
                _FIGURE_FORMATS,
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

    def _save(self, title: str, name: str, kinds: dict[str, str], write: Callable[[Path], object]) -> None:
        """Ask for a file name, and call `write` with it in the background."""

        def start(path: Path) -> None:
            self._workspace.noticed.emit(f"Writing {path}…")
            self._workspace.do("The file cannot be saved", partial(write, path), f"Saved {path}")

        pick_target(self._window, title, name, kinds, start)


def can_be_stopped(run: ListedRun) -> bool:
    """Return whether this is one of Reins' own runs, as opposed to a log, and has not ended."""
    return not (run.log_files or run.status.state.is_over)


def _relabel(run: ListedRun, labels: Labels) -> None:
    on_machine(run.machine, ListedRun.relabel)(run, labels)


def _remove(run: ListedRun) -> None:
    if run.log_files:
        _relabel(run, replace(run.labels, is_unlisted=True))
        return
    if not read_status(run.folder.status).state.is_over:
        raise BadInput(f"{run.name} is training. Stop it first")
    _move_to_trash(run.path)


def _remove_study(folder: Path) -> None:
    if is_running(folder):
        raise BadInput(f"the study {batch_title(folder)} is running. Stop it first")
    _move_to_trash(folder)


def _move_to_trash(path: Path) -> None:
    # A new account may lack the folder that holds the trash, and `QFile.moveToTrash` does not create it.
    QDir().mkpath(QStandardPaths.writableLocation(QStandardPaths.StandardLocation.GenericDataLocation))
    if not (folder := QFile(path)).moveToTrash():
        raise BadInput(f"{path} is left as it is, because its disk has no trash to take it: {folder.errorString()}")
