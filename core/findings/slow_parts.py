"""Word the finding `slow-part` for each part that can take most of a run's time.

`run` is the run's folder, for the command that times other settings. It is empty for a script, which chooses its own.
"""

import math
import shlex
from collections.abc import Collection, Sequence
from typing import Any

from ..util.formatting import format_share, format_value
from .catalogue import slow_part
from .finding import Finding

_SHARE_TO_AIM_FOR = 0.2
_CHEAPER_UPDATES = {
    "n_epochs": "Fewer n_epochs, a larger batch_size or a smaller network",
    "gradient_steps": "A larger train_freq, fewer gradient_steps or a smaller network",
}


def environment(
    step: int,
    share: float,
    seconds: float,
    lines: Sequence[tuple[str, float]],
    *,
    can_add_envs: bool,
    has_workers: bool,
    run: str,
) -> Finding:
    """Report a slow environment. `seconds` is the time of one step, and `lines` are its slowest, with their shares."""
    message = f"The environment takes {format_share(share)} of the time, {format_value(seconds * 1000)} ms a step."
    if lines:
        message += f" {format_share(lines[0][1])} of that is at {lines[0][0]}"
    advice = "Make its slowest lines faster" if lines else "Make its steps faster"
    if can_add_envs:
        how = "a larger n_envs" if has_workers else "n_envs and vec_env=subproc" if run else "a SubprocVecEnv"
        advice += f", or step more at once with {how}"
    listed = "".join(f"{format_share(each):>6}  {place}\n" for place, each in lines)
    detail = f"Shares of the environment's time, from sampled stacks:\n{listed}" if lines[1:] else ""
    return slow_part(step, message, f"{advice}.{_trials(run) * can_add_envs}", detail=detail)


def policy(step: int, share: float, *, can_add_envs: bool, has_spare_threads: bool, run: str) -> Finding:
    """Report slow rollouts. `has_spare_threads` says that a small network runs on several of torch's threads."""
    advice = "A smaller network would be faster."
    if can_add_envs:
        advice = f"One call of the policy serves all environments, so a larger n_envs helps.{_trials(run)}"
    if has_spare_threads:
        one = "threads=1" if run else "torch.set_num_threads(1)"
        advice = f"Try {one}: several threads slow a small network down, most of all on busy cores. {advice}"
    return _note(step, "Choosing actions and storing steps takes", share, advice)


def update(
    step: int, share: float, hyperparams: Collection[str], threads: int | None, *, wants_gpu: bool, run: str
) -> Finding:
    """Report slow updates. `threads` is a count of torch's threads that is likely to be faster, if there is one."""
    cheaper = next((text for key, text in _CHEAPER_UPDATES.items() if key in hyperparams), "A smaller network")
    advice = f"{cheaper} would be faster, and would change what is learned."
    if threads:
        how = f"threads={threads}" if run else f"torch.set_num_threads({threads})"
        advice = f"While {threads} cores are idle, {how} is faster. It changes the weights, as another seed would."
    if wants_gpu:
        advice = f"For images, a GPU is much faster. {advice}"
    fix = {"threads": threads} if threads and run else {}
    return _note(step, "Updates take", share, advice + _trials(run) * bool(fix), fix)


def evaluation(step: int, share: float, every: int) -> Finding:
    """Report slow evaluations. `every` is the setting `eval.every`, or 0 if that does not decide."""
    advice = "Evaluate less often, or on fewer episodes. That does not change what is learned."
    return _note(step, "Evaluations take", share, advice, _less_often("eval.every", every, share))


def saving(step: int, share: float, every: int) -> Finding:
    """Report slow checkpoints. `every` is the setting `checkpoint.every`, or 0 if that does not decide."""
    advice = "Save less often, or to a faster disk. Each checkpoint of an off-policy run writes its replay buffer."
    return _note(step, "Saving takes", share, advice, _less_often("checkpoint.every", every, share))


def callbacks(step: int, share: float) -> Finding:
    return _note(step, "Your callbacks take", share, "They run at every step. Do their slow work only every n_calls.")


def reins(step: int, share: float) -> Finding:
    advice = "That is mostly drawing frames, which watch.draw=off ends, and reading the numbers in info."
    return _note(step, "Reins itself takes", share, advice)


def _trials(run: str) -> str:
    command = shlex.join(["reins", "check", run, "--speed"])
    return f' To find the best for this machine, click "Make it faster", or run: {command}' if run else ""


def _note(step: int, who: str, share: float, advice: str, fix: dict[str, Any] | None = None) -> Finding:
    return slow_part(step, f"{who} {format_share(share)} of the time.", advice, fix)


def _less_often(key: str, every: int, share: float) -> dict[str, Any]:
    """Return the interval at which a part would fall to a fifth of the time."""
    factor = share / max(1 - share, 0.01) * (1 - _SHARE_TO_AIM_FOR) / _SHARE_TO_AIM_FOR
    return {key: every * math.ceil(factor)} if every else {}
