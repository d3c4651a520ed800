"""Keep the worst, the median and the best episode of each evaluation, be it Reins' own or a script's."""

from collections.abc import Callable
from functools import partial

from ...doctor.error_boundary import Part
from ...envs.keymaps.keymap import KeyMap
from ...protocol.link import Link
from ...runs.folder import RunFolder
from ...runs.recordings import RecordingWriter
from ...util.error_log import logging_errors
from ..monitoring.step_monitor import StepMonitor
from ..shared_state import TrainingState
from .annotate import Annotator, reward_scale
from .collector import StepCollector
from .policy_arrays import policy_arrays


class EpisodeRecorder:
    """Hand out a collector for each evaluation, and store what it has chosen. No error here ends an evaluation."""

    def __init__(
        self,
        state: TrainingState,
        folder: RunFolder,
        link: Link,
        monitor: StepMonitor,
        keymap: Callable[[], KeyMap | None],
    ) -> None:
        self._state = state
        self._boundary = link.boundary
        self._guarded = partial(link.boundary.call, Part.RECORDING)
        self._monitor = monitor
        self._keymap = keymap
        self._writer = RecordingWriter(folder)

    def collector(self) -> StepCollector | None:
        """Return a collector for the evaluation that is about to begin, or None if recording is off."""
        is_on = self._state.config.record.enabled and Part.RECORDING not in self._boundary.failed
        return StepCollector(self._guarded) if is_on else None

    def keep(self, collector: StepCollector | None) -> None:
        """Store an evaluation that the model has just played, at the present step."""
        if collector:
            self._guarded(self._keep, collector)

    def _keep(self, collector: StepCollector) -> None:
        state = self._state
        model = state.model
        terms = self._monitor.reward_by_term.known_terms
        annotator = Annotator(model, collector.env, state.config, self._keymap(), terms, reward_scale(model))
        episodes = [annotator.episode(state.steps, steps, ranks) for steps, ranks in collector.chosen().items()]
        if episodes:
            # A full disk has a finding of its own, and the next recording may fit again.
            with logging_errors("An evaluation's episodes could not be written", OSError):
                self._writer.write(state.steps, episodes, policy_arrays(model))
