"""Why an action cannot apply just now."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ...core.config.changes import why_no_evaluation
from ...core.runs.demonstrations import Demonstration
from ...core.runs.listing import ListedRun
from ...core.runs.status import State
from ..models.run_controller import RunController
from ..models.run_model import RunModel
from .playback import why_no_playback
from .run_list import can_be_stopped


@dataclass(frozen=True)
class ActionContext:
    preparing: bool
    shown: RunModel | None
    live: RunController | None
    """The run that is shown, if this window can steer it."""
    has_checkpoint: bool
    demonstration: Demonstration | None
    """The one that is chosen."""
    chosen: Sequence[ListedRun]
    """In the list."""
    listed: int
    ticked: int
    compared: int
    windows: bool


Rule = Callable[[ActionContext], str | None]
"""Gives the reason why an action cannot apply, if there is one."""


def not_while_starting(now: ActionContext) -> str | None:
    return "A run is starting…" if now.preparing else None


def needs_shown_run(now: ActionContext) -> str | None:
    return None if now.shown else "No run is open."


def needs_something_to_present(now: ActionContext) -> str | None:
    return None if now.windows else needs_shown_run(now)


def needs_checkpoint(now: ActionContext) -> str | None:
    return (
        needs_shown_run(now) or not_while_starting(now) or (None if now.has_checkpoint else "There is no checkpoint.")
    )


def needs_ended_run(now: ActionContext) -> str | None:
    return "The run is still training." if now.shown and not now.shown.status.state.is_over else needs_checkpoint(now)


def needs_connection(now: ActionContext) -> str | None:
    is_queued = now.live and now.live.model.status.state is State.QUEUED
    return "The run is waiting in a queue." if is_queued else None if now.live else "No run is training here."


def needs_run_to_stop(now: ActionContext) -> str | None:
    return None if now.live and not now.live.stopping else needs_live_run(now)


def needs_charts(now: ActionContext) -> str | None:
    return None if now.compared else needs_shown_run(now)


def needs_chosen(now: ActionContext) -> str | None:
    return None if now.chosen else "Click or tick a run first."


def needs_chosen_ended(now: ActionContext) -> str | None:
    return needs_chosen(now) or ("Stop the run first." if any(map(can_be_stopped, now.chosen)) else None)


def needs_chosen_alive(now: ActionContext) -> str | None:
    return needs_chosen(now) or (None if any(map(can_be_stopped, now.chosen)) else "None of them is training.")


def needs_ticks(now: ActionContext) -> str | None:
    return None if now.ticked else "Tick some runs first."


def needs_comparison(now: ActionContext) -> str | None:
    return None if now.compared else "Tick the runs for it first."


def needs_live_run(now: ActionContext) -> str | None:
    return needs_connection(now) or ("The run is stopping." if now.live and now.live.stopping else None)


def needs_own_process(now: ActionContext) -> str | None:
    in_thread = now.live and not now.live.model.status.has_own_process
    return "Only a run in a process of its own can be ended by force." if in_thread else needs_connection(now)


def _while_live(is_blocked: Callable[[RunController], bool], reason: str) -> Rule:
    return lambda now: needs_live_run(now) or (reason if now.live and is_blocked(now.live) else None)


needs_model = _while_live(lambda live: live.model.status.state is State.STARTING, "The run is still starting.")
needs_pause = _while_live(lambda live: not live.paused, "Pause first.")
needs_agent = _while_live(lambda live: live.driving, "Hand back first.")
needs_keys = _while_live(
    lambda live: not live.has_keys_and_frames,
    "Keys do not reach a run on another machine, or under another version of Reins.",
)


def needs_evaluation(now: ActionContext) -> str | None:
    return needs_agent(now) or (why_no_evaluation(now.live.model.config) if now.live else None)


def needs_playback(now: ActionContext) -> str | None:
    return needs_checkpoint(now) or (why_no_playback(now.shown) if now.shown else None)


def needs_two_environments(now: ActionContext) -> str | None:
    is_single = now.shown and now.shown.config.simulator.single_instance
    return needs_playback(now) or ("The simulator has only one instance." if is_single else None)


def needs_demonstration(now: ActionContext) -> str | None:
    return needs_shown_run(now) or (None if now.demonstration else "You have driven no episode of this run.")


def needs_settings(now: ActionContext) -> str | None:
    is_script = now.shown and now.shown.config.script
    return needs_shown_run(now) or not_while_starting(now) or ("Run the script again instead." if is_script else None)
