"""Keep an error in what Reins adds to a run from ending that run."""

from collections.abc import Callable
from enum import Enum
from typing import Any, TypeVar

from ..errors import BadInput
from ..findings import catalogue
from ..findings.finding import Finding
from ..util.error_log import LOG
from .error_findings import FindingError, exception_summary, traceback_of

Result = TypeVar("Result")


class Part(str, Enum):
    """A part is something that a run can do without. Its value completes "Reins has failed at…"."""

    SCRIPT = "following the script"
    SCRIPT_SETTINGS = "reading the script's settings"
    SOURCE_COPY = "copying the source files"
    DESCRIPTION = "inspecting the environment"
    SETTINGS_CHECKS = "checking the settings"
    STEP_CHECKS = "checking the steps"
    LEARNING_CHECKS = "checking the learning"
    LEARNING_REVIEW = "looking for what keeps the agent from learning"
    DIAGNOSIS = "gathering the Diagnosis tab's figures"
    SCRIPT_CHECKS = "checking the script"
    EPISODES = "counting the episodes"
    RECORDING = "recording an evaluation's episodes"
    STEP_STATISTICS = "summarising the steps"
    TIME_SHARES = "measuring where the time goes"
    METRICS = "recording SB3's metrics"
    TENSORBOARD = "writing TensorBoard events"
    EVALUATION = "evaluating"
    FRAMES = "showing the environment"
    POLICY_COPIES = "sending the policy to the live view"
    TEACHING = "learning from your episodes"
    TAKEOVER = "preparing a takeover"
    SPEEDUPS = "speeding up the updates"
    COMMANDS = "carrying out a command"
    EVENTS = "passing on what the trainer reports"
    STATUS = "updating the status"
    RUN_FILES = "writing the run's files"
    PROVENANCE = "recording the versions"
    CLIENTS = "updating a window or terminal"
    NOTIFICATIONS = "sending notifications"
    WATCHDOG = "watching for stalls"
    USAGE = "measuring the machine's load"


class ErrorBoundary:
    """Call the parts of Reins, and turn an error in one into an `internal-error` finding with its traceback.

    The errors in `passes` go through, since they are raised on purpose to end a run that cannot go on.
    """

    def __init__(
        self,
        emit: Callable[[Finding], None],
        current_step: Callable[[], int],
        passes: tuple[type[Exception], ...] = (BadInput, FindingError),
    ) -> None:
        self._emit = emit
        self._current_step = current_step
        self._passes = passes
        self.failed: set[Part] = set()

    def call(self, part: Part, function: Callable[..., Result], *args: Any, **kwargs: Any) -> Result | None:
        """Call `function` and return its result, or None if it fails. A part that has failed is never called again."""
        return None if part in self.failed else self.retry(part, function, *args, **kwargs)

    def retry(self, part: Part, function: Callable[..., Result], *args: Any, **kwargs: Any) -> Result | None:
        """Call `function` as `call` does, but even if its part has failed before."""
        try:
            return function(*args, **kwargs)
        except self._passes:
            raise
        except Exception as error:
            self.report(part, error)
            return None

    def report(self, part: Part, error: BaseException) -> None:
        """Mark a part as failed, and report its first error."""
        if part not in self.failed:
            self.failed.add(part)
            LOG.error("Reins has failed at %s", part.value, exc_info=error)
            summary = exception_summary(error)
            self._emit(catalogue.internal_error(self._current_step(), part.value, summary, traceback_of(error)))
