"""Open playback windows, and import SB3 models that were trained elsewhere."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from ...core.batches.capacity import require_free_simulator
from ...core.config.changeable_settings import why_no_evaluation
from ...core.config.run_config import RunConfig, parse_config
from ...core.envs.registry import registered_ids
from ...core.launch.moved_project import relocated
from ...core.model_import.importer import ForeignModel, import_model, inspect_model
from ...core.playback.messages import PlayerKind, PlayerSpec
from ...core.remote.machines import on_machine
from ...core.runs.checkpoints import CheckpointInfo, newest_checkpoint
from ...core.runs.folder import RunFolder
from ..dialogs.choose_env import EnvironmentDialog
from ..dialogs.file_pickers import pick_file
from ..models.live_view_source import LiveView
from ..models.run_model import RunModel
from ..models.workspace import Workspace
from ..theme import Theme
from ..windows.playback_window import PlaybackWindow


def why_no_playback(run: RunModel) -> str | None:
    """Return the reason why the run's checkpoints cannot be played, or None if they can."""
    if run.config.simulator.single_instance and not run.status.state.is_over:
        return "The run is using the simulator's one instance."
    return why_no_evaluation(run.config)


class PlaybackActions:
    """Handle the actions that play a checkpoint, play an environment by hand, or open a model."""

    def __init__(self, window: QWidget, workspace: Workspace, theme: Theme) -> None:
        self._window = window
        self._workspace = workspace
        self._theme = theme

    def watch(self, checkpoint: CheckpointInfo | None, *, beside_first_policy: bool = False) -> None:
        """Play a checkpoint of the shown run in a playback window.

        With `beside_first_policy`, the untrained policy plays beside it, or else the run's earliest checkpoint.
        """
        if not (checkpoint and (run := self._workspace.shown)):
            return
        if problem := why_no_playback(run):
            self._workspace.noticed.emit(problem)
            return
        # The checkpoint of step 0 is soon pruned, but the settings and the seed can rebuild that policy.
        can_rebuild = not run.config.script and all(each.step for each in run.checkpoints)
        offered: list[PlayerSpec] = [
            *([PlayerKind.UNTRAINED] if can_rebuild else []),
            *run.checkpoints,
            PlayerKind.USER,
        ]
        shown = (offered[0], checkpoint) if beside_first_policy else (checkpoint,)
        self._find_code(run, lambda found: self._open_playback_window(run.folder.machine, found, offered, shown))

    def toggle_playing(self, view: LiveView, checkpoint: CheckpointInfo | None) -> None:
        """Play a checkpoint of the shown run in the environment's view, by default the latest; or stop playing."""
        if view.is_active:
            view.stop()
        elif run := self._workspace.shown:
            checkpoint = checkpoint or max(run.checkpoints, key=lambda each: each.step)
            self._find_code(run, partial(view.play_checkpoint, run, checkpoint))

    def _find_code(self, run: RunModel, then: Callable[[RunConfig], None]) -> None:
        """Call `then` with the run's configuration, in which the paths lead to where its project is now."""
        newest = newest_checkpoint(run.checkpoints)
        retry = partial(self._find_code, run, then)
        config = run.config
        folder = run.folder

        def find() -> RunConfig:
            if config.simulator.single_instance:
                on_machine(folder.machine, require_free_simulator)()  # trials for a cure may be driving it
            return on_machine(folder.machine, relocated)(config, folder, newest)

        failed = partial(self._workspace.fail_or_ask, "The checkpoint cannot be played", retry)
        self._workspace.background.do(find, then, failed)

    def play_by_hand(self) -> None:
        """Ask for an environment, and let the user play it with no training."""
        shown = self._workspace.shown
        is_playable = shown and not (
            shown.config.script or shown.folder.machine or shown.config.simulator.single_instance
        )
        env = shown.config.env if shown and is_playable else "MountainCar-v0"
        dialog = EnvironmentDialog(self._window, self._workspace.background, env)
        dialog.accepted.connect(
            lambda: self._open_playback_window(
                "", parse_config(dialog.settings()), [PlayerKind.USER], (PlayerKind.USER,)
            )
        )
        dialog.open()

    def ask_for_model(self) -> None:
        pick_file(self._window, "Open model", "SB3 models (*.zip)", self.open_model)

    def open_model(self, path: Path) -> None:
        """Inspect a `model.zip` in the background, ask for its environment, and import it as a run."""
        failed = partial(self._workspace.failed.emit, "The model cannot be opened")
        self._workspace.background.run(
            "model", partial(inspect_model, path.absolute()), self._ask_for_environment, failed
        )

    def _ask_for_environment(self, model: ForeignModel) -> None:
        """Ask for the model's environment, suggesting a registered id that is in its path, and import the model."""
        ids_in_path = (
            each for each in registered_ids() if re.search(rf"(?<![A-Za-z]){re.escape(each)}", str(model.path))
        )
        dialog = EnvironmentDialog(self._window, self._workspace.background, next(ids_in_path, ""), model)

        def start_import() -> None:
            workspace = self._workspace
            work = partial(import_model, model, dialog.statistics, dialog.settings(), workspace.background.is_closing)
            workspace.noticed.emit(f"Loading {model.path.name}…")
            workspace.background.run(f"adopt {model.path}", work, on_imported, on_failed)

        def on_imported(folder: RunFolder) -> None:
            dialog.deleteLater()
            self._workspace.open(folder)

        def on_failed(error: BaseException) -> None:
            dialog.message_label.setText(str(getattr(error, "problem", error)))
            dialog.open()

        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose, False)  # reopened as it was if the import fails
        dialog.rejected.connect(dialog.deleteLater)
        dialog.accepted.connect(start_import)
        dialog.open()

    def _open_playback_window(
        self, machine: str, config: RunConfig, offered: list[PlayerSpec], chosen: tuple[PlayerSpec, ...]
    ) -> None:
        is_simulator = config.simulator.single_instance
        windows = self._window.findChildren(PlaybackWindow) if is_simulator else ()
        if using_it := [each for each in windows if each.isVisible() and each.config.env == config.env]:
            self._workspace.noticed.emit("The simulator's one instance is in use in this window.")
            using_it[0].activateWindow()
            return
        window = PlaybackWindow(self._window, self._workspace, self._theme, machine, config, offered, chosen)
        window.setModal(is_simulator)  # no resume, test or trial may start while it has the one instance
        window.show()
