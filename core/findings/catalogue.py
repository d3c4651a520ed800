"""Build every finding, with its wording, severity and fix. No other module builds one.

The checks decide when a finding applies, and call its function here with their evidence.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from ..errors import is_full_disk
from ..util.formatting import capitalized, counted, format_duration, format_size, format_value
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


def as_symptom(finding: Finding, cause: Finding) -> Finding:
    """Point from a finding to its likely cause, in place of its own advice and fix, which would not help."""
    advice = f"This probably follows from {cause.code}. Mend that first."
    keeps_advice = finding.code == Code.FORGETTING  # it names the checkpoint to go back to
    return replace(finding, advice=f"{advice} {finding.advice}" if keeps_advice else advice, fix={})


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


def flat_action(index: int, bound: float) -> Finding:
    message = (
        f"The bounds of action {index} are equal: it runs from {bound:g} to {bound:g}, so the agent has no choice."
    )
    return Finding(Code.ACTION_RANGE, WARNING, 0, message, advice="Correct low and high in action_space.")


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


def usual_settings(env: str, source: str, reason: str, fix: dict[str, Any]) -> Finding:
    message = f"{env} is usually trained with other settings. {reason}"
    return Finding(Code.USUAL_SETTINGS, INFO, 0, message, advice=f"{source}.", fix=fix)


def frames_skipped_twice(env: str, fix: dict[str, Any]) -> Finding:
    message = f"{env} skips frames, and Atari's preprocessing does so again: the agent acts too rarely to play well."
    advice = f"Give frameskip=1 {'in env_kwargs' if fix else 'to gym.make'}."
    return Finding(Code.USUAL_SETTINGS, WARNING, 0, message, advice=advice, fix=fix)


def memory(severity: Severity, buffer: str, needed: int, free: int, key: str, fitting: int, evidence: str) -> Finding:
    """Report a buffer that needs too much memory. `fitting` is a value of the hyperparameter `key` that would fit."""
    message = (
        f"The {buffer} needs {format_size(needed)}, and {format_size(free)} of memory is free. "
        f"{key}={fitting} would fit."
    )
    advice = f"Lower {key}, or make the observations smaller."
    return Finding(Code.MEMORY, severity, 0, message, evidence, advice=advice, fix={f"hyperparams.{key}": fitting})


def unusable_gpu(problem: str, setup_command: str) -> Finding:
    """Report a fallback to the CPU. `setup_command` is empty if Reins did not install this torch."""
    how = f"with: {setup_command}" if setup_command else "from pytorch.org."
    advice = f"Check that the card is free and its driver works, or get a torch that suits them {how}"
    message = f"This run trains on the CPU, because {problem}."
    return Finding(Code.UNUSABLE_GPU, WARNING, 0, message, advice=advice)


def slow_part(step: int, message: str, advice: str, fix: dict[str, Any] | None = None, detail: str = "") -> Finding:
    """Note the part that takes most of a run's time. `slow_parts.py` has the words for each."""
    return Finding(Code.SLOW_PART, INFO, step, message, detail, advice=advice, fix=fix or {})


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
    return Finding(Code.NON_FINITE, WARNING, step, f"{capitalized(what)} at step {step:,}.", advice=advice)


def non_finite_model(step: int, what: str) -> Finding:
    message = f"By step {step:,}, {what} were not finite, although every observation and reward had been."
    advice = "Lower learning_rate, and normalise large observations and rewards. The last checkpoint is sound."
    return Finding(Code.NON_FINITE, ERROR, step, message, advice=advice)


# The scale of observations and rewards

_MOST_NAMED = 3
ScaleProblem = Literal["huge", "off centre", "tiny", "dark image", "undivided image", "normalised integers"]
_SCALE_PROBLEMS: dict[ScaleProblem, tuple[str, str]] = {
    "huge": (
        "A network needs numbers near 1, and one so large drowns any smaller ones.",
        "Scale each such number to about -1 to 1 in the environment, as float32.",
    ),
    "off centre": (
        "A network hardly sees such small changes, so far from 0.",
        "Subtract its usual value in the environment, and scale the rest to about -1 to 1, as float32.",
    ),
    "tiny": ("A network hardly sees such small changes.", "Scale it to about -1 to 1 in the environment."),
    "dark image": (
        "The image reaches the network nearly black, as when it is divided by 255 twice.",
        "Return uint8 pixels from 0 to 255. If the numbers are codes, give policy_kwargs normalize_images=False.",
    ),
    "undivided image": (
        "SB3 does not divide this image by 255.",
        "Declare it as uint8 from 0 to 255 and leave normalize_images on, or divide it in the environment.",
    ),
    "normalised integers": (
        "It is normalised, and then SB3 stores it in the space's integer dtype, which cuts off the fractions.",
        "Declare observation_space with dtype=np.float32.",
    ),
}


def observation_scale(
    step: int, name: str, low: float, high: float, problem: ScaleProblem, fix: dict[str, Any], alike: Sequence[str]
) -> Finding:
    """Report the number `name` of the observation. `alike` names the others that have the same problem."""
    effect, advice = _SCALE_PROBLEMS[problem]
    ends = [format_value(each) for each in (low, high)]
    shown = ends if ends[0] != ends[1] else [f"{each:.8g}" for each in (low, high)]
    verb = "range" if name.endswith("pixels") else "ranges"
    message = f"The observation's {name} {verb} from {' to '.join(shown)} in the first steps. {effect}"
    if alike:
        rest = f" and {len(alike) - _MOST_NAMED:,} more" if alike[_MOST_NAMED:] else ""
        message += f" The same goes for {', '.join(alike[:_MOST_NAMED])}{rest}."
    advice = f"Normalise the observations. Or: {advice[0].lower()}{advice[1:]}" if fix else advice
    return Finding(Code.OBSERVATION_SCALE, WARNING, step, message, advice=advice, fix=fix)


def observation_cut(step: int, name: str, value: float, dtype: str) -> Finding:
    message = f"The observation's {name} had the value {value:.4g}, which its space's dtype, {dtype}, cannot hold."
    advice = "Declare observation_space with dtype=np.float32. For an image, return whole numbers from 0 to 255."
    return Finding(Code.OBSERVATION_SCALE, WARNING, step, message, advice=advice)


def reward_scale(step: int, low: float, high: float, fix: dict[str, Any], *, is_huge: bool) -> Finding:
    effect = "The critic cannot reach values so large" if is_huge else "They are lost in the critic's own errors"
    message = f"Rewards range from {format_value(low)} to {format_value(high)} in the first steps. {effect}."
    factor = 10.0 ** -round(math.log10(max(-low, high)))
    advice = f"{'Normalise the rewards. Or multiply' if fix else 'Multiply'} them by {factor:g} in the environment."
    return Finding(Code.REWARD_SCALE, WARNING, step, message, advice=advice, fix=fix)


# Episodes and their rewards


def same_episode(step: int, generator: str) -> Finding:
    message = f"Every episode starts alike: reset() draws from {generator}, but first gives it the same seed each time."
    advice = "Pass the seed on, with super().reset(seed=seed), let it default to None, and seed nothing else there."
    return Finding(Code.SAME_EPISODE, WARNING, step, message, advice=advice)


_TRUNCATION_ADVICE = "terminated is for winning or losing, and truncated for running out of time."


def swapped_ends(step: int, truncated_lengths: int, terminated_length: int) -> Finding:
    message = (
        f"Episodes are truncated at {truncated_lengths} different lengths, and terminated only at step "
        f"{terminated_length:,}. SB3 treats a truncated episode as if it went on, so losing one costs nothing."
    )
    advice = f"Swap the two flags that step() returns: {_TRUNCATION_ADVICE}"
    return Finding(Code.TRUNCATION, WARNING, step, message, advice=advice)


def truncated_by_state(step: int, lengths: int) -> Finding:
    message = (
        f"Episodes end when they reach some state, at {lengths} different lengths, but all are truncated and none is "
        "terminated. SB3 treats a truncated episode as if it went on, so ending one makes no difference."
    )
    return Finding(Code.TRUNCATION, WARNING, step, message, advice=f"Check the flags of step(): {_TRUNCATION_ADVICE}")


def ends_early(step: int, first_length: float, length: float, cost: float) -> Finding:
    message = (
        f"The agent has learned to end episodes without success, because each step costs about {format_value(cost)}. "
        f"They now last {format_value(length)} steps, down from {format_value(first_length)}."
    )
    advice = "Make failing cost more than all the steps that it saves, or pay for each step in place of charging."
    return Finding(Code.ENDS_EARLY, WARNING, step, message, advice=advice)


def short_horizon(step: int, gamma: float, delay: int, enough: float) -> Finding:
    message = (
        f"gamma={gamma:g} looks about {counted(round(1 / (1 - gamma)), 'step')} ahead, but most reward comes "
        f"only after {delay:,} steps, so the agent hardly counts it."
    )
    return Finding(Code.SHORT_HORIZON, WARNING, step, message, advice="Raise gamma.", fix={"hyperparams.gamma": enough})


def reward_mismatch(
    step: int, rewards: tuple[float, float], successes: tuple[float, float], term: tuple[str, float] | None
) -> Finding:
    """Report a reward that has risen without success. Each pair holds an earlier value and the present one."""
    has_fallen = successes[0] - successes[1] > 0.1
    success = f"fell from {successes[0]:.0%} to {successes[1]:.0%}" if has_fallen else f"is {successes[1]:.0%}"
    message = (
        f"The reward rose from {' to '.join(map(format_value, rewards))} by step {step:,}, while success {success}."
    )
    advice = "Make succeeding pay more than anything else. Put the reward's terms in info, to learn which one pays."
    if term:
        message += f" {term[0]} pays for it, with {format_value(term[1])} an episode."
        advice = (
            f"Change {term[0]} so that it cannot be earned without getting closer to success, or pay more for that."
        )
    return Finding(Code.REWARD_MISMATCH, WARNING, step, message, advice=advice)


# Learning and evaluation

Sign = Literal["same return", "unpredictable", "small updates", "large updates", "one action", "predictable", "none"]
Evidence = tuple[Sign, float]
_SIGNS: dict[Sign, tuple[str, str]] = {
    "same return": (
        "Every episode has had the same return, so nothing tells a good action from a bad one.",
        "Reward getting closer, explore more, or drive a few episodes to show the way.",
    ),
    "unpredictable": (
        "Returns cannot be predicted from the observations, which explain {:.0%} of the rewards.",
        "Put what decides the reward, such as a goal, into the observation.",
    ),
    "small updates": ("Updates hardly move the policy: train/approx_kl is {:.1g}.", "Raise learning_rate."),
    "large updates": ("Updates throw the policy about: train/approx_kl is {:.2g}.", "Lower learning_rate."),
    "one action": ("The agent has all but stopped trying other actions.", "Explore more, or lower learning_rate."),
    "predictable": (
        "The observations explain {:.0%} of the rewards, so the agent sees enough.",
        "Look at the settings, or train longer.",
    ),
    "none": ("Nothing in the observations or the updates stands out.", "Look at the settings, or train longer."),
}


def not_improving(step: int, first: float, latest: float, evidence: Evidence, stalled_at: int = 0) -> Finding:
    """Report returns that have not risen, or with `stalled_at`, that rose a little and have not since that step."""
    sign, advice = _SIGNS[evidence[0]]
    course = (
        f"The reward has stayed near {format_value(latest)} since step {stalled_at:,}."
        if stalled_at
        else f"The reward is {format_value(latest)}, not clearly above the {format_value(first)} of the first episodes."
    )
    advice = f"{advice} Find a cure, or `reins diagnose`, tries other settings."
    return Finding(Code.NOT_IMPROVING, WARNING, step, f"{course} {sign.format(evidence[1])}", advice=advice)


def forgetting(step: int, best: float, best_step: int, latest: float, checkpoint: tuple[str, int] | None) -> Finding:
    """Report a lost skill. `checkpoint` has the name and the step of one that still has it, if one is kept."""
    message = (
        f"The agent has lost what it had learned. The reward was {format_value(best)} near step {best_step:,}, and is "
        f"{format_value(latest)} now."
    )
    advice = "No checkpoint from then is kept. Lower learning_rate, and set eval.every so that the best one is."
    if checkpoint:
        advice = f"Go back to the checkpoint {checkpoint[0]}, of step {checkpoint[1]:,}, with a lower learning_rate."
    return Finding(Code.FORGETTING, WARNING, step, message, advice=advice)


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


def eval_gap_afterwards(step: int, evaluation: float, training: float, place: str) -> Finding:
    """Report that a script's last evaluation has scored far below training."""
    message = (
        f"The last evaluation scored {format_value(evaluation)}, far below the {format_value(training)} of training."
    )
    advice = f"The agent may need its randomness, or fit only its training data. Try deterministic=False at {place}"
    return Finding(Code.EVAL_GAP, WARNING, step, message, advice=advice)


# Mistakes in scripts. Each `place` is a file, a line number and that line's code.

_CODE_FOR_SETTINGS = {
    "hyperparams.normalize": "use env = VecNormalize(make_vec_env(...)), with norm_obs_keys for a Dict",
    "repair.rescale_actions": "wrap the environment as in env = gymnasium.wrappers.RescaleAction(env, -1, 1)",
    "repair.time_limit": "wrap the environment as in env = gymnasium.wrappers.TimeLimit(env, {}), inside any Monitor",
    "hyperparams.noise_type": "pass action_noise=NormalActionNoise(np.zeros(n), 0.1 * np.ones(n)), for n actions",
    "hyperparams.noise_std": "",
}


def for_a_script(finding: Finding, place: str, *, can_be_set: bool) -> Finding:
    """Word a finding's fix as a change to the line that makes the model, and drop it unless `--set` takes it."""
    changes = (
        _CODE_FOR_SETTINGS.get(key, f"pass {key.rpartition('.')[2]}={{!r}}").format(value)
        for key, value in finding.fix.items()
    )
    advice = f"{finding.advice} In the script, {' and '.join(filter(None, changes))}, at {place}"
    return replace(finding, advice=advice.lstrip(), fix=finding.fix if can_be_set else {})


def _counter_restart(step: int, effect: str, place: str) -> Finding:
    message = f"learn() has started counting from 0 again, so {effect}."
    advice = f"Call learn() once for all the steps, or pass reset_num_timesteps=False, at {place}"
    return Finding(Code.COUNTER_RESTART, WARNING, step, message, advice=advice)


def restart_without_updates(step: int, steps: int, learning_starts: int, place: str) -> Finding:
    effect = f"no update ever happens: the call has {steps:,} steps, and learning starts after {learning_starts:,}"
    if steps > learning_starts:
        effect = f"the first {learning_starts:,} of the call's {steps:,} steps are random again, without updates"
    return _counter_restart(step, effect, place)


def restart_of_exploration(step: int, before: float, after: float, place: str) -> Finding:
    return _counter_restart(step, f"a trained model's exploration rate jumps from {before:.2g} to {after:.2g}", place)


def restart_of_schedule(step: int, before: float, after: float, place: str) -> Finding:
    message = (
        f"The learning rate's schedule starts again at each learn(): the rate jumps from {before:.3g} to {after:.3g}."
    )
    advice = f"Call learn() once for all the steps, with a callback for what happens in between, at {place}"
    return Finding(Code.COUNTER_RESTART, WARNING, step, message, advice=advice)


def script_rate_zero(step: int, place: str) -> Finding:
    message = "The learning rate is 0, so the updates change nothing."
    advice = (
        "Give a rate above 0. A schedule runs out at the end of each learn(), so it gives 0 where a call has only one "
        f"rollout. See {place}"
    )
    return Finding(Code.LEARNING_RATE_ZERO, WARNING, step, message, advice=advice)


def setting_ignored(step: int, name: str, asked: object, in_effect: float, place: str) -> Finding:
    """Report a value that was assigned to a model after it was made, where SB3 does not read it."""
    shown = f"{asked:g}" if isinstance(asked, int | float) else "a schedule"
    message = f"{name} was set to {shown}, but {in_effect:g} is in effect. SB3 reads it only when it makes the model."
    direct = "Set model.lr_schedule = lambda _: RATE, or give" if name == "learning_rate" else "Give"
    advice = f"{direct} it to the constructor, or to load() as {name}=VALUE, in place of {place}"
    return Finding(Code.SETTING_IGNORED, WARNING, step, message, advice=advice)


def exploration_rate_ignored(step: int, asked: float, in_effect: float, place: str) -> Finding:
    message = (
        f"exploration_rate was set to {asked:g}, but {in_effect:.2g} is in effect. SB3 sets it anew at every step."
    )
    advice = (
        f"Give exploration_initial_eps and exploration_final_eps to the constructor or to load(), in place of {place}"
    )
    return Finding(Code.SETTING_IGNORED, WARNING, step, message, advice=advice)


def empty_buffer(step: int, place: str, *, is_harmful: bool) -> Finding:
    message = (
        "A trained model goes on with an empty replay buffer, since save() leaves it out. Its next updates see only a "
        "few new steps, and may undo what it has learned."
    )
    advice = f"Call save_replay_buffer() after save(), and load_replay_buffer() before {place}"
    return Finding(Code.EMPTY_BUFFER, WARNING if is_harmful else INFO, step, message, advice=advice)


def statistics_not_saved(step: int, place: str) -> Finding:
    message = (
        "The model was trained under VecNormalize, and saved without its statistics. It will not work without them."
    )
    advice = f"Add model.get_vec_normalize_env().save('vecnormalize.pkl') beside {place}"
    return Finding(Code.MISSING_STATISTICS, WARNING, step, message, advice=advice)


def statistics_not_used(step: int, what: Literal["evaluated", "trained further"], place: str) -> Finding:
    message = (
        f"A trained model is {what} without the VecNormalize statistics of its training, so it gets observations on "
        "another scale."
    )
    advice = (
        f"Save them with env.save('vecnormalize.pkl'), and use VecNormalize.load('vecnormalize.pkl', env) at {place}"
    )
    return Finding(Code.MISSING_STATISTICS, WARNING, step, message, advice=advice)


def missing_masks(step: int, place: str, *, is_callback: bool) -> Finding:
    plain = "EvalCallback" if is_callback else "evaluate_policy"
    maskable = "callbacks.MaskableEvalCallback" if is_callback else "evaluation.evaluate_policy"
    message = (
        f"SB3's {plain} gives the model no action masks, unlike {maskable.removeprefix('callbacks.')} of sb3-contrib. "
        "It takes forbidden actions, and an episode may never end."
    )
    advice = f"Use sb3_contrib.common.maskable.{maskable} at {place}"
    return Finding(Code.MISSING_MASKS, WARNING, step, message, advice=advice)


def shared_eval_env(step: int, place: str) -> Finding:
    message = (
        "The evaluation steps and resets the environment that is training. Training then goes on from an observation "
        "that is out of date, and stores steps that never happened."
    )
    return Finding(Code.SHARED_EVAL_ENV, WARNING, step, message, advice=f"Make a second environment for {place}")


def uncounted_episodes(step: int, place: str) -> Finding:
    message = (
        "In the evaluation's environment, TimeLimit is outside Monitor. Episodes that reach the limit end but are "
        "never counted, so the evaluation may go on for ever."
    )
    advice = f"Wrap it as Monitor(TimeLimit(env, steps)), at {place}"
    return Finding(Code.EVAL_CAPPED, WARNING, step, message, advice=advice)


def endless_script_evaluation(step: int, length: int, place: str) -> Finding:
    message = f"An episode of the script's evaluation has gone on for {length:,} steps. Stop ends the script."
    return Finding(Code.EVAL_CAPPED, WARNING, step, message, advice=f"Give its environment a time limit, for {place}")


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


def controller(step: int, name: str, problem: str, traceback: str = "", place: str = "") -> Finding:
    """Report that the function in `teach.controller` cannot be found, has raised, or has given no valid action."""
    message = f"The controller {name} has failed, and the agent goes on without it: {problem}"
    contract = "Name a function from one observation to one action, or a class that makes one without arguments."
    advice = f"Look at {place}" if place else contract
    return Finding(Code.CONTROLLER, WARNING, step, message, traceback, advice=advice)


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
