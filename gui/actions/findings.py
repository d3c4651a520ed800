"""Handle the actions on a finding: apply its fix, try other settings, force a stop, or copy a bug report."""

from functools import partial

from PySide6.QtWidgets import QApplication, QWidget

from ...core.findings.finding import Code, Finding
from ...core.launch.apply_fix import FixMethod, fix_method, prepare_fix
from ...core.launch.prepare_job import OVERWRITE_WARNING
from ...core.remote.machines import on_machine
from ...core.runs.status import force_stop_warning
from ...core.supervisor.file_channel import bug_report_for
from ..dialogs.find_cure import CureDialog
from ..dialogs.make_it_faster import FasterDialog
from ..models.run_controller import RunController
from ..models.workspace import Workspace
from ..widgets import confirm


def apply_fix(window: QWidget, workspace: Workspace, finding: Finding) -> None:
    """Apply a finding's fix to the shown run.

    A live run is changed in place if the settings allow it. Otherwise the run is resumed or started again with the
    fix. For a stall that has no fix, the user is offered a force stop.
    """
    run = workspace.shown
    live = workspace.live
    if run is None:
        return
    if finding.code == Code.STALLED and not finding.fix:
        if live:
            confirm_force_stop(window, live)
    elif live and fix_method(finding.fix, run.config, run.status) is FixMethod.CHANGE:
        live.change(finding.fix)
    else:
        prepare = partial(prepare_fix, run.folder, finding.fix, workspace.quitting.is_set)
        train_with_fix = partial(workspace.train, prepare, machine=run.folder.machine)
        if run.config.script:
            confirm(window, "Resume", OVERWRITE_WARNING, train_with_fix)
        else:
            train_with_fix()


def find_cure(window: QWidget, workspace: Workspace) -> None:
    if workspace.shown:
        CureDialog(window, workspace, workspace.shown.folder).open()


def make_it_faster(window: QWidget, workspace: Workspace) -> None:
    if workspace.shown:
        FasterDialog(window, workspace, workspace.shown).open()


def confirm_force_stop(window: QWidget, live: RunController) -> None:
    """End the run's processes, once the user has confirmed."""
    status = live.model.status
    text = "End the run's processes now? The model is saved first, if it can be reached."
    confirm(
        window, "Force stop", f"{force_stop_warning(status)}\n\n{text}" if status.is_guest else text, live.force_stop
    )


def copy_report(workspace: Workspace) -> None:
    """Write a bug report on the shown run in the background, and copy it to the clipboard."""

    def copy(report: str) -> None:
        QApplication.clipboard().setText(report)
        workspace.noticed.emit(
            "The report is on the clipboard. It has paths and output of yours: read it before sharing"
        )

    if run := workspace.shown:
        workspace.noticed.emit("Writing the report…")
        work = partial(on_machine(run.folder.machine, bug_report_for), run.folder, workspace.background.is_closing)
        workspace.background.run("report", work, copy, partial(workspace.failed.emit, "The report cannot be written"))
