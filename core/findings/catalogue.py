"""Build every finding, with its wording, severity and fix. No other module builds one.

The checks decide when a finding applies, and call its function here with their evidence.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..errors import is_full_disk
from ..util.formatting import counted, format_duration, format_size, format_value
from .finding import Code, Finding, ProbeFinding, Severity

INFO, WARNING, ERROR = Severity

SIMULATOR_ADVICE = (
    "If this is a simulator that takes one client, set simulator.single_instance=true. "
    "If its link drops when it is left waiting, set simulator.keepalive to a method that keeps it up."
)
_OFFERED_TIME_LIMIT = 1000


def cleared(code: str) -> Finding:
    """Build the finding that clears an earlier one of this code. If there is none, the supervisor ignores it."""
    return Finding(code, INFO, 0, "", cleared=True)


def from_probe(finding: Finding) -> Finding:
    """Turn a finding of the probe into a warning: a trained agent may never reach what random actions did."""
    message = f"In a trial with random actions: {finding.message}"
    return ProbeFinding(**vars(replace(finding, severity=WARNING, message=message)))


# The environment's interface


def old_api(signs: Sequence[str]) -> Finding:
    message = f"The environment has the old Gym API, and Reins translates it: {'; '.join(signs)}."
    advice = "Nothing is needed here. Plain SB3 needs Gymnasium's reset(seed, options) and five-value step()."
    return Finding(Code.OLD_API, INFO, 0, message, advice=advice)


def adapted_space(changes: Sequence[str]) -> Finding:
    message = f"SB3 cannot take the spaces as they are, so Reins adapts them: {'; '.join(changes)}."
    advice = "Nothing is needed here. Outside Reins, the saved model needs the same change."
    return Finding(Code.UNSUPPORTED_SPACE, INFO, 0, message, advice=advice)


def unsupported_space(step: int, problem: str) -> Finding:
    return Finding(Code.UNSUPPORTED_SPACE, ERROR, step, problem)


def bad_observation(severity: Severity, problem: str) -> Finding:
    advice = "Make reset() and step() return what observation_space declares, or correct the space."
    return Finding(Code.BAD_OBSERVATION, severity, 0, problem, advice=advice)


def reused_buffer() -> Finding:
    """Report that `reset()` overwrites the array that `step()` returned as the last observation."""
    message = "reset() overwrites the observation that step() returned last. Reins copies every observation."
    advice = "Return a copy: plain SB3 would store the wrong last observation for each episode."
    return Finding(Code.REUSED_BUFFER, WARNING, 0, message, advice=advice)


def render(error: str, traceback: str) -> Finding:
    """Report that rendering the environment has raised an exception."""
    message = f"The environment could not be drawn, and training goes on without that: {error}"
    advice = "Mend render(), or name a function that draws it in watch.draw."
    return Finding(Code.RENDER, WARNING, 0, message, traceback, advice=advice)


# The settings


def action_range(index: int, low: float, high: float, algorithm: str, effect: str) -> Finding:
    """Report an action whose bounds do not suit a policy that samples around 0."""
    message = f"Action {index} runs from {low:g} to {high:g}, but {algorithm} draws around 0: {effect}."
    advice = "Rescale the actions to [-1, 1]."
    return Finding(Code.ACTION_RANGE, WARNING, 0, message, advice=advice, fix={"repair.rescale_actions": True})


def budget_rounded(budget: str, rollout: int) -> Finding:
    advice = f"Nothing is needed. For an exact budget, choose a multiple of {rollout:,}."
    return Finding(Code.BUDGET_ROUNDED, INFO, 0, f"{budget}.", advice=advice)


def no_updates(budget: int, learning_starts: int, *, is_script: bool) -> Finding:
    message = f"The budget ends after {counted(budget, 'step')}, and learning starts only after {learning_starts:,}."
    advice = "The agent would never be updated. Raise steps, or lower learning_starts."
    fix = {"hyperparams.learning_starts": budget // 10}
    severity = INFO if is_script else WARNING  # a script may call `learn()` again
    return Finding(Code.NO_UPDATES, severity, 0, message, advice=advice, fix=fix)


def no_exploration(algorithm: str) -> Finding:
    message = f"{algorithm} has no action noise, so it stops exploring once learning starts."
    fix = {"hyperparams.noise_type": "normal", "hyperparams.noise_std": 0.1}
    return Finding(Code.NO_EXPLORATION, WARNING, 0, message, advice="Add action noise.", fix=fix)


def memory(severity: Severity, buffer: str, needed: int, free: int, key: str, fitting: int, evidence: str) -> Finding:
    """Report a buffer that needs too much memory. `fitting` is a value of the hyperparameter `key` that would fit."""
    message = (
        f"The {buffer} needs {format_size(needed)}, and {format_size(free)} of memory is free. "
        f"{key}={fitting} would fit."
    )
    advice = f"Lower {key}, or make the observations smaller."
    return Finding(Code.MEMORY, severity, 0, message, evidence, advice=advice, fix={f"hyperparams.{key}": fitting})


def learning_rate_zero(step: int, schedules: Sequence[str], fix: dict[str, Any]) -> Finding:
    verb = "have" if len(schedules) > 1 else "has"
    message = f"{' and '.join(schedules)} {verb} run down to 0, so the agent cannot learn properly."
    advice = "Give a new value. A lin_ schedule starts again when it is given."
    return Finding(Code.LEARNING_RATE_ZERO, WARNING, step, message, advice=advice, fix=fix)


def bad_input(step: int, problem: str) -> Finding:
    return Finding(Code.BAD_INPUT, ERROR, step, problem)


# Steps and episodes


def endless_episode(step: int, length: int) -> Finding:
    message = f"An episode has gone on for {counted(length, 'step')} without an end, and there is no time limit."
    advice = "Unless episodes are only long: add a time limit, or check that step() ever ends one."
    fix = {"repair.time_limit": _OFFERED_TIME_LIMIT}
    return Finding(Code.ENDLESS_EPISODE, WARNING, step, message, advice=advice, fix=fix)


def endless_evaluation(step: int, length: int, limit: int) -> Finding:
    message = f"A callback's evaluation episode has gone on for {length:,} steps. It is given up at {limit:,}."
    return Finding(Code.ENDLESS_EPISODE, WARNING, step, message, advice="Give its environment a time limit.")


def no_signal(step: int, evidence: str) -> Finding:
    """Report that actions change neither the observation nor the reward."""
    message = "Actions change neither the observation nor the reward, so there is nothing to learn."
    advice = "Check that step() passes the action on, and reads the state after it."
    return Finding(Code.NO_SIGNAL, WARNING, step, message, evidence, advice=advice)


def no_reward(step: int, steps_seen: int) -> Finding:
    message = f"Every reward so far has been 0, over {steps_seen:,} steps."
    advice = "Check that a reward can be earned. If it is only rare, reward getting closer, or try HER."
    return Finding(Code.NO_SIGNAL, WARNING, step, message, advice=advice)


def non_finite_step(step: int, what: str) -> Finding:
    advice = "Look for a division by zero, or a root or logarithm of a negative number, in the environment."
    return Finding(Code.NON_FINITE, WARNING, step, f"{what[0].upper()}{what[1:]} at step {step:,}.", advice=advice)


def non_finite_model(step: int, what: str) -> Finding:
    message = f"By step {step:,}, {what} were not finite, although every observation and reward had been."
    advice = "Lower learning_rate, and normalise large observations and rewards. The last checkpoint is sound."
    return Finding(Code.NON_FINITE, ERROR, step, message, advice=advice)


# Learning and evaluation


def constant_action(step: int, action: Sequence[float], steps: int) -> Finding:
    shown = ", ".join(map(format_value, action[:6]))
    message = f"The agent has taken one action, {shown}, nearly every time for {steps:,} steps."
    advice = "Unless that action is truly best: explore more, lower learning_rate, or normalise the observations."
    return Finding(Code.CONSTANT_ACTION, WARNING, step, message, advice=advice)


def diverging(step: int, evidence: str, learning_rate: object) -> Finding:
    advice = "Lower learning_rate, or normalise the observations. Then resume from a checkpoint before this."
    fix = {"hyperparams.learning_rate": float(f"{learning_rate / 10:.3g}")} if isinstance(learning_rate, float) else {}
    return Finding(Code.DIVERGING, WARNING, step, f"Training is diverging: {evidence}.", advice=advice, fix=fix)


def eval_capped(step: int, episodes: int, limit: int, *, is_max_steps: bool) -> Finding:
    """Report evaluation episodes that were cut off at `eval.max_steps`, or sooner since no episode has ever ended."""
    which = counted(episodes, "evaluation episode")
    message = f"{which} had not ended after {limit:,} steps, and got the score so far."
    if is_max_steps:
        advice = "Give the environment a time limit. If its episodes really are that long, raise eval.max_steps."
    else:
        advice = "No episode has ended yet, so evaluations are kept short. Give the environment a time limit."
    return Finding(Code.EVAL_CAPPED, WARNING, step, message, advice=advice)


def eval_gap(step: int, evaluation: float, training: float, times: int) -> Finding:
    """Report that evaluation has scored far below training several times in a row."""
    message = (
        f"Evaluation scores {format_value(evaluation)}, far below the {format_value(training)} of training, "
        f"{times} times in a row."
    )
    advice = "The agent may fit only its training data, or need its randomness: Test it with stochastic actions."
    return Finding(Code.EVAL_GAP, WARNING, step, message, advice=advice)


# Exceptions, crashes and stalls


def exception(step: int, error: str, traceback: str = "", advice: str = "") -> Finding:
    return Finding(Code.EXCEPTION, ERROR, step, error, traceback, advice=advice)


def internal_error(step: int, part: str, error: str, traceback: str) -> Finding:
    """Report an error in one of Reins' own parts, which the run can do without."""
    message = f"Reins has failed at {part}, and training goes on without that: {error}"
    advice = "Your model is not affected. Copy report has what is needed to mend this in Reins."
    return Finding(Code.INTERNAL_ERROR, WARNING, step, message, traceback, advice=advice)


def evaluation_dropped(cause: Finding) -> Finding:
    """Turn the finding for a user's error in the evaluation environment into a warning, since training goes on."""
    return replace(cause, severity=WARNING, message=f"Training goes on without evaluations. {cause.message}")


def background_exception(thread: str, error: str, traceback: str, place: str) -> Finding:
    message = f"The thread {thread} has died of {error}"
    advice = f"Whatever waits for that thread will wait for ever. Look at {place}"
    return Finding(Code.BACKGROUND_EXCEPTION, WARNING, 0, message, traceback, advice=advice)


def crashed(step: int, what_happened: str, evidence: str, cause: str) -> Finding:
    advice = f"{cause}The run can be resumed from its last checkpoint."
    return Finding(Code.CRASHED, ERROR, step, what_happened, evidence, advice=advice)


def supervisor_vanished(step: int) -> Finding:
    message = "The run's process ended without a word. It can be resumed from its last checkpoint."
    return Finding(Code.CRASHED, ERROR, step, message)


def slurm_job_vanished(step: int, job: str, logs: Path) -> Finding:
    message = (
        f"Job {job} has left Slurm's queue without starting the run. Unless it was cancelled, see "
        f"{logs}. If that has no output of it, the node cannot reach that folder."
    )
    return Finding(Code.CRASHED, ERROR, step, message)


def stalled(step: int, seconds: float, doing: str, where: str, stacks: str) -> Finding:
    message = f"Nothing has moved for {format_duration(seconds)} while {doing}, {where}"
    advice = "If it is only slow, wait, or raise watch.stall_after. Force stop saves the model if it can."
    return Finding(Code.STALLED, WARNING, step, message, stacks, advice=advice)


def close_hung(step: int, seconds: float, place: str, stacks: str) -> Finding:
    message = f"The environment's close() has not returned for {format_duration(seconds)}, at {place}"
    advice = "Nothing is lost: saving comes before closing. Give what close() waits for a timeout."
    return Finding(Code.CLOSE_HUNG, WARNING, step, message, stacks, advice=advice)


def probe_timed_out(seconds: float, place: str, stacks: str, *, in_close: bool) -> Finding:
    message = f"A trial of the environment was given up after {format_duration(seconds)}, at {place}"
    advice = "If that call is only slow, nothing is needed; watch.probe=false skips the trial."
    return Finding(Code.CLOSE_HUNG if in_close else Code.STALLED, WARNING, 0, message, stacks, advice=advice)


def force_stopped(step: int, *, was_saved: bool) -> Finding:
    what = "The model was saved first" if was_saved else "The model could not be reached, so it was not saved"
    message = f"The run was ended by force. {what}. A resume goes on from its last checkpoint, if it has one."
    return Finding(Code.FORCE_STOPPED, WARNING, step, message)


# Files


def disk(step: int, error: OSError) -> Finding:
    """Report that the run is paused because its folder cannot be written."""
    cause = f"The run folder cannot be written ({error}). Mend that"
    if is_full_disk(error):
        cause = "The disk is full. Free some space"
    return Finding(Code.DISK, WARNING, step, f"The run is paused, and nothing is lost. {cause}, then resume it.")


def cannot_save(step: int, error: str, traceback: str) -> Finding:
    message = f"A checkpoint could not be saved. Training goes on, and the next one is tried as usual: {error}"
    return Finding(Code.CANNOT_SAVE, WARNING, step, message, traceback)


def emergency_save_failed(step: int, error: str, traceback: str) -> Finding:
    message = f"The emergency save has failed, so what was learned since the last checkpoint is not saved: {error}"
    return Finding(Code.CANNOT_SAVE, WARNING, step, message, traceback)


def code_changed(step: int, files: Sequence[str], diff: str) -> Finding:
    """Report that the user's code is not what a checkpoint was trained with."""
    message = f"The code has changed since step {step:,} was trained, and the present code is used: {', '.join(files)}."
    advice = "If that is not meant, put back the copy in the run's source/ folder."
    return Finding(Code.CODE_CHANGED, WARNING, step, message, diff, advice=advice)


def inexact_resume(step: int, differences: Sequence[str]) -> Finding:
    return Finding(Code.INEXACT_RESUME, INFO, step, f"This resume is not exact: {'; '.join(differences)}.")


def log_damage(problem: str, *, has_points: bool) -> Finding:
    return Finding(Code.LOG_DAMAGE, WARNING if has_points else ERROR, 0, problem)
