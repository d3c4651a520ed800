"""Provide the New batch dialog."""

from collections.abc import Sequence
from dataclasses import replace

from PySide6.QtWidgets import QWidget

from ...core.batches.parse_seeds_and_grid import LOCAL, BatchRequest, grid_points, read_grid, read_seeds
from ...core.batches.plan import BATCHES, Plan
from ...core.config.parsers import Setting
from ...core.config.run_config import RunConfig, parse_config
from ...core.remote.machines import on_machine, require_consent_to_train
from ...core.runs.listing import ListedRun
from ...core.util.formatting import counted
from ..workers.background import Background
from .queued_runs import QueuedRunsDialog

_SEEDS = Setting("seeds", "0-4", read_seeds, "Numbers and ranges. Five or more give a band to trust.")
_MAX_POINTS_CHECKED_WHILE_TYPING = 200


class BatchDialog(QueuedRunsDialog):
    """Ask for a batch's settings, its seeds and its grid."""

    def __init__(
        self, background: Background, parent: QWidget, earlier: Sequence[ListedRun], machines: Sequence[str]
    ) -> None:
        super().__init__(background, parent, earlier, machines, _SEEDS, "Grid")
        self.setWindowTitle("New batch")
        self.fields["seed"].set_visible(False)
        self.lines_field.help = "A setting on each line. Every combination is tried."
        self.lines_box.setPlaceholderText("None, or for example:\nlearning_rate=1e-3,3e-4\nn_steps=128,512")
        self.lines_box.setFixedHeight(self.fontMetrics().lineSpacing() * 5)
        self._validate()

    def request(self) -> BatchRequest:
        seeds = read_seeds(self.queue_fields["seeds"].text or _SEEDS.default)
        return replace(self._queue_request(BATCHES), seeds=seeds, grid=read_grid(self.lines))

    def _check_lines(self, config: RunConfig) -> None:
        request = self.request()
        points = grid_points(request.grid, request.seeds)
        for point in points[:_MAX_POINTS_CHECKED_WHILE_TYPING]:
            parse_config(self.settings() | point)
        self.start_button.setText(f"Start {counted(len(points) * len(request.seeds), 'run')}")


def start_batch(machine: str, request: BatchRequest) -> Plan:
    if request.on == LOCAL:
        require_consent_to_train(machine)
    return on_machine(machine, BatchRequest.start_in_the_background)(request)
