"""Define the rules that disable actions.

Each rule returns the reason why an action is disabled, which its tooltip shows, or None if it is enabled.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ...core.config.changeable_settings import why_no_evaluation
from ...core.runs.demonstrations import Demonstration
from ...core.runs.listing import ListedRun
from ...core.runs.status import State
from ..models.run_controller import RunController
from ..models.run_model import RunModel
from .playback import why_no_playback
from .run_list import can_be_stopped


@dataclass(frozen=True)
class ActionContext:
    """The context is a snapshot of the window's state, from which the rules decide."""

    preparing: bool
    """Whether a run is being prepared to start."""
    shown: RunModel | None
    live: RunController | None
    """The controller of the shown run, if this window can steer it."""
    has_checkpoint: bool
    demonstration: Demonstration | None
    """The selected demonstration, or else the newest."""
    chosen: Sequence[ListedRun]
    """The runs that are selected in the list, or else those that are compared."""
    listed: int
    """The number of runs that match the search."""
    ticked: int
    """The number of ticked runs."""
    compared: int
    """The number of runs on the comparison page."""
    is_presenting: bool
    machine: str
    """The other machine that is chosen in the list, if any."""

    @property
    def ended_as(self) -> State | None:
        """Return how the shown run has ended, if it has."""
        return self.shown.status.state if self.shown and not self.live and self.shown.status.state.is_over else None


Rule = Callable[[ActionContext], str | None]
"""A rule returns the reason why an action is disabled, or None if it is enabled."""


def not_while_starting(context: ActionContext) -> str | None:
    return "A run is starting…" if context.preparing else None


def needs_one_own_run(context: ActionContext) -> str | None:
    is_one = len(context.chosen) == 1 and not context.chosen[0].log_files
    return not_while_starting(context) or (None if is_one else "Choose one of Reins' own runs.")


def needs_shown_run(context: ActionContext) -> str | None:
    return None if context.shown else "No run is open."


def needs_something_to_present(context: ActionContext) -> str | None:
    """Require a shown run, unless the presenter is open: it must always be possible to leave it."""
    return None if context.is_presenting else needs_shown_run(context)


def needs_checkpoint(context: ActionContext) -> str | None:
    return (
        needs_shown_run(context)
        or not_while_starting(context)
        or (None if context.has_checkpoint else "There is no checkpoint.")
    )


def needs_ended_run(context: ActionContext) -> str | None:
    return (
        "The run is still training."
        if context.shown and not context.shown.status.state.is_over
        else needs_checkpoint(context)
    )


def needs_connection(context: ActionContext) -> str | None:
    """Require a shown run that this window can steer, and that is not waiting in a queue."""
    if context.live is None:
        is_out_of_reach = context.shown and context.shown.folder.machine and context.shown.status.stale
        return "Its machine does not answer." if is_out_of_reach else "No run is training here."
    return "The run is waiting in a queue." if context.live.model.status.state is State.QUEUED else None


def needs_run_to_stop(context: ActionContext) -> str | None:
    """Require a run that can be steered and is not already stopping. It may be waiting in a queue."""
    return None if context.live and not context.live.stopping else needs_live_run(context)


def needs_charts(context: ActionContext) -> str | None:
    return None if context.compared else needs_shown_run(context)


def needs_chosen(context: ActionContext) -> str | None:
    """Require runs that are selected in the list, or else compared."""
    return None if context.chosen else "Click or tick a run first."


def needs_machine(context: ActionContext) -> str | None:
    return None if context.machine else "Click another machine, or one of its runs, first."


def needs_local_checkpoint(context: ActionContext) -> str | None:
    is_remote = context.shown and context.shown.folder.machine
    return needs_checkpoint(context) or ("It is on another machine. Download it first." if is_remote else None)


def needs_remote_checkpoint(context: ActionContext) -> str | None:
    is_remote = context.shown and context.shown.folder.machine
    return needs_checkpoint(context) or (None if is_remote else "It is on this machine already.")


def needs_chosen_ended(context: ActionContext) -> str | None:
    """Require runs that can be removed: logs, or runs that have ended and are on a machine with a trash."""
    if any(run.machine and not run.log_files for run in context.chosen):
        return "Reins reaches no trash on another machine. Remove the run's folder there."
    return needs_chosen(context) or ("Stop the run first." if any(map(can_be_stopped, context.chosen)) else None)


def needs_chosen_alive(context: ActionContext) -> str | None:
    return needs_chosen(context) or (None if any(map(can_be_stopped, context.chosen)) else "None of them is training.")


def needs_ticks(context: ActionContext) -> str | None:
    return None if context.ticked else "Tick some runs first."


def needs_comparison(context: ActionContext) -> str | None:
    return None if context.compared else "Tick the runs for it first."


def needs_live_run(context: ActionContext) -> str | None:
    """Require a run that can be steered, and is neither queued nor stopping."""
    return needs_connection(context) or ("The run is stopping." if context.live and context.live.stopping else None)


def needs_next_step(context: ActionContext) -> str | None:
    """Require a run that can be paused, or one that has ended and can go on."""
    if not (context.shown and context.ended_as):
        return needs_live_run(context)
    if context.shown.config.script and context.ended_as is State.FINISHED:
        return "The script decides how long it trains."
    return needs_checkpoint(context)


def needs_own_process(context: ActionContext) -> str | None:
    in_thread = context.live and not context.live.model.status.has_own_process
    return "Only a run in a process of its own can be ended by force." if in_thread else needs_connection(context)


def _while_live(is_blocked: Callable[[RunController], bool], reason: str) -> Rule:
    """Return a rule that requires a live run, and gives `reason` while `is_blocked` is true of that run."""
    return lambda context: needs_live_run(context) or (reason if context.live and is_blocked(context.live) else None)


needs_model = _while_live(lambda live: live.model.status.state is State.STARTING, "The run is still starting.")
needs_pause = _while_live(lambda live: not live.paused, "Pause first.")
needs_agent = _while_live(lambda live: live.driving, "Hand back first.")
needs_keys = _while_live(
    lambda live: not live.has_keys_and_frames,
    "Keys do not reach a run through a shared folder, or under another version of Reins.",
)


def needs_free_keys(context: ActionContext) -> str | None:
    """Require a run that keys reach, and that the user's controller is not driving."""
    is_taken = context.live and context.live.model.status.controller_driving
    return needs_keys(context) or needs_model(context) or ("The controller is driving." if is_taken else None)


def needs_controller(context: ActionContext) -> str | None:
    has_none = context.live and not context.live.model.config.teach.controller
    reason = "Name one in teach.controller, when you start or resume the run." if has_none else None
    return needs_model(context) or reason or needs_agent(context)


def needs_evaluation(context: ActionContext) -> str | None:
    return needs_agent(context) or (why_no_evaluation(context.live.model.config) if context.live else None)


def needs_playback(context: ActionContext) -> str | None:
    return needs_checkpoint(context) or (why_no_playback(context.shown) if context.shown else None)


def needs_agent_to_play(context: ActionContext) -> str | None:
    """Require an ended run, but not a simulator's: the view would hold its one instance without a window to close."""
    return needs_ended_run(context) or needs_two_environments(context)


def needs_two_environments(context: ActionContext) -> str | None:
    """Require playback with two instances of the environment, for two policies side by side."""
    is_single = context.shown and context.shown.config.simulator.single_instance
    return needs_playback(context) or ("The simulator has only one instance." if is_single else None)


def needs_demonstration(context: ActionContext) -> str | None:
    return needs_shown_run(context) or (None if context.demonstration else "You have driven no episode of this run.")


def needs_settings(context: ActionContext) -> str | None:
    """Require a shown run whose settings are enough to start another run, which those of a script are not."""
    is_script = context.shown and context.shown.config.script
    return (
        needs_shown_run(context)
        or not_while_starting(context)
        or ("Run the script again instead." if is_script else None)
    )


def needs_settings_to_time(context: ActionContext) -> str | None:
    """Require a run whose settings Reins may try others of: not a script's, nor those of a simulator in use."""
    run = context.shown
    if run and run.config.script:
        return "A script chooses its own environments, threads and device."
    if run and run.config.simulator.single_instance and not run.status.state.is_over:
        return "The run is using the simulator's one instance. Stop it first."
    return "Hand back first." if context.live and context.live.driving else needs_settings(context)
