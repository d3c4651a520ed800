"""Handle the actions for takeovers, corrections, key maps and the user's demonstrations."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from ...core.config.run_config import RunConfig
from ...core.envs.keymaps.keymap import KeyMap
from ...core.launch.prepare_job import prepare_run
from ...core.playback.messages import Correction, CorrectionStart
from ...core.remote.files import export_episodes
from ...core.remote.machines import on_machine
from ...core.runs.demonstrations import (
    Demonstration,
    add_demonstration,
    list_demonstrations,
    set_discarded,
)
from ...core.util.formatting import counted
from ...core.util.remote_paths import plain_path
from ..dialogs.file_pickers import pick_target
from ..dialogs.keymap_editor import edit_keys
from ..models.run_controller import RunController
from ..models.run_model import RunModel
from ..models.workspace import Workspace
from ..theme import Theme
from ..windows.correction_window import CorrectionWindow


def edit_run_keys(parent: QWidget, workspace: Workspace, live: RunController) -> None:
    """Open the editor for the key map of a live run's environment."""
    if live.model.keymap:
        edit_keys(parent, workspace, live.model.keymap, "Save", live.model.set_keymap)


def toggle_takeover(parent: QWidget, workspace: Workspace, live: RunController) -> None:
    """Start or end a takeover.

    If the key map was only derived from the action space, the key map editor opens first.
    """

    def drive(keymap: KeyMap) -> None:
        live.model.set_keymap(keymap)
        if workspace.live is live and not live.driving:
            live.toggle_takeover()

    if (keymap := live.model.keymap) and keymap.is_derived and not live.driving:
        edit_keys(parent, workspace, keymap, "Drive", drive)
    else:
        live.toggle_takeover()


def correct_episode(
    parent: QWidget, workspace: Workspace, theme: Theme, config: RunConfig, start: CorrectionStart
) -> None:
    """Let the user drive on from a step of an episode, and store what they keep as a demonstration of the shown run."""
    if not (run := workspace.shown):
        return

    def store(correction: Correction) -> None:
        def work() -> list[Demonstration]:
            arrays = correction.arrays | {"steps": [step] * len(correction.arrays["rewards"])}
            on_machine(run.folder.machine, add_demonstration)(run.folder, step, arrays)
            return on_machine(run.folder.machine, list_demonstrations)(run.folder)

        step = run.status.steps
        if workspace.live and workspace.shown is run:
            workspace.live.save_checkpoint()  # to go back to, if the correction does harm
        workspace.background.do(work, stored, partial(workspace.failed.emit, "The correction cannot be saved"))

    def stored(demonstrations: list[Demonstration]) -> None:
        _use_demonstrations(workspace, run, demonstrations)
        when = "now" if workspace.live and not workspace.live.paused else "when you resume the run"
        when = when if run.config.teach.enabled else "once Learn from me is on"
        workspace.noticed.emit(
            f"The agent learns from your correction {when}. Newest policy then plays this seed again."
        )

    window = CorrectionWindow(parent, workspace, theme, run.folder.machine, config, start)
    window.corrected.connect(store)
    window.open()


def _use_demonstrations(workspace: Workspace, run: RunModel, demonstrations: list[Demonstration]) -> None:
    """Show a run's demonstrations after the window has changed them, and have the run reload them if it is live."""
    run.set_demonstrations(demonstrations)
    if workspace.live and workspace.shown is run:
        workspace.live.reload_demonstrations()


def toggle_discarded(workspace: Workspace, demonstration: Demonstration | None) -> None:
    """Discard a demonstration or bring it back, and make a live run reload its demonstrations."""
    if not (demonstration and (run := workspace.shown)):
        return

    def work() -> list[Demonstration]:
        on_machine(run.folder.machine, set_discarded)(
            run.folder, demonstration, discarded=not demonstration.is_discarded
        )
        return on_machine(run.folder.machine, list_demonstrations)(run.folder)

    done = partial(_use_demonstrations, workspace, run)
    workspace.background.run(str(demonstration.path), work, done, partial(workspace.failed.emit, "That did not work"))


def export_demonstrations(parent: QWidget, workspace: Workspace) -> None:
    """Ask for a file name, and save the shown run's demonstrations as `.npz`."""
    if not (run := workspace.shown):
        return

    def write(path: Path) -> None:
        workspace.background.do(
            partial(export_episodes, run.folder, path),
            lambda count: workspace.noticed.emit(f"{counted(count, 'episode')} written to {path}"),
            partial(workspace.failed.emit, "The episodes cannot be exported"),
        )

    pick_target(parent, "Export your episodes", f"{run.folder.name}_episodes", {"npz": "NumPy arrays"}, write)


def start_from_demonstrations(workspace: Workspace) -> None:
    """Start a new run that has the shown run's settings and learns from its demonstrations."""
    if run := workspace.shown:
        teach_settings = {"teach.episodes": plain_path(run.folder.path), "teach.enabled": True, "teach.guided": False}
        workspace.train(partial(prepare_run, run.config.to_settings() | teach_settings), machine=run.folder.machine)
