"""Turn steps and updates into metrics, and check them for problems."""

import math
import re
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecMonitor, is_vecenv_wrapped

from ...doctor.config_checks import repair_findings
from ...doctor.error_boundary import Part
from ...doctor.error_findings import FindingError, explain
from ...doctor.watch_learning import TrainingChecks
from ...doctor.watch_steps import Sample, StepChecks
from ...envs.description import EnvDescription
from ...envs.keymaps.keymap import KeyMap
from ...envs.success import success_in
from ...findings import catalogue
from ...findings.finding import Code, Finding, Severity
from ...protocol.link import Link
from ...runs import metrics
from ...runs.folder import RunFolder
from ...runs.status import RECENT_EPISODES
from ..checkpoint.save import what_is_not_finite
from ..shared_state import TrainingState
from ..takeover.transitions import Transition
from .learning_review import LearningReview
from .metrics_writer import MetricsKVWriter
from .reward_by_term import RewardByTerm
from .step_stats import StepStats


class Episode(NamedTuple):
    """An episode record tells listeners the result of an episode that has just ended."""

    env_index: int
    score: float
    length: int
    touched: bool
    """The user drove some of it."""


class StepMonitor:
    """Turn steps and updates into metrics, and pass them to `StepChecks`, `TrainingChecks` and `LearningReview`."""

    def __init__(
        self,
        state: TrainingState,
        folder: RunFolder,
        link: Link,
        metrics_writer: MetricsKVWriter,
        keymap: Callable[[], KeyMap | None],
    ) -> None:
        self._state = state
        self._folder = folder
        self._link = link
        self._guarded = link.boundary.call
        self._metrics_writer = metrics_writer
        self._keymap = keymap
        self.episode_listeners: list[Callable[[Episode], None]] = []

    def start_model(self, saved_review: dict[str, Any], *, episode_touched: bool) -> None:
        """Start afresh, on the model and the VecEnv that the state now holds. The arguments are a checkpoint's."""
        state = self._state
        link = self._link
        env = state.model.env
        description = state.description
        self.env = env
        has_limit = bool(description and description.time_limit)
        self.step_checks = StepChecks(link.emit, env.num_envs, has_time_limit=has_limit)
        wanted = state.config.reward_terms
        named = [] if wanted == "auto" else [each.removeprefix("-") for each in wanted]
        self.step_stats = StepStats(env.action_space, state.config.steps, named)
        self.reward_by_term = RewardByTerm(wanted, env.num_envs, link.notify)
        self._successes: deque[bool | None] = deque(maxlen=RECENT_EPISODES)
        self.training_checks = TrainingChecks(self._emit_symptom)
        self._review = self._guarded(
            Part.LEARNING_REVIEW,
            LearningReview,
            state,
            self._folder,
            link,
            self.reward_by_term,
            self._keymap,
            saved_review,
        )
        self.episode_touched = episode_touched
        """The user has driven some of the first environment's current episode."""
        self._normalizer = state.model.get_vec_normalize_env()
        self._is_monitored = is_vecenv_wrapped(env, VecMonitor) or (
            state.envs.has_single_envs and env.env_is_wrapped(Monitor)[0]
        )
        self._largest_seen_reward = 1.0
        self._env_rechecked = not state.envs.has_single_envs

    def agent_stepped(self, step: dict[str, Any]) -> Sample:
        """Record and check one step of all environments, and return it as it was before normalisation.

        `step` holds the local variables of SB3's `collect_rollouts`.
        """
        normalizer = self._normalizer
        sample = Sample(
            self._state.steps,
            normalizer.old_obs if normalizer else step["new_obs"],
            step.get("clipped_actions", step["actions"]),
            normalizer.old_reward if normalizer else step["rewards"],
            step["dones"],
            step["infos"],
        )
        guarded = self._guarded
        self._link.boundary.retry(Part.EPISODES, self.step_checks.count, sample)
        guarded(Part.STEP_CHECKS, self.step_checks.check, sample)
        self._in_review(LearningReview.stepped, sample, step.get("values"))
        if normalizer and normalizer.norm_reward:
            self._largest_seen_reward = normalizer.clip_reward
        is_window_full = guarded(Part.STEP_STATISTICS, self._observe, sample)
        self._link.boundary.retry(Part.EPISODES, self._end_episodes, sample)  # one odd `info` costs one episode
        if is_window_full:
            guarded(Part.STEP_STATISTICS, self._report_step_stats)
        self._publish()
        return sample

    def user_stepped(self, transition: Transition) -> None:
        self.episode_touched = True
        self._in_review(LearningReview.user_stepped)
        self.step_stats.restart_gap_timer()
        self.step_checks.lengths[0] += 1
        self.step_checks.returns[0] += float(transition.reward)
        if transition.terminated or transition.truncated:
            self._end_episode(0, dict(transition.info))
        self._publish()

    def learning_ended(self, *, is_last: bool) -> None:
        """Record and check the last steps of a `learn()`. `is_last` says that no other call will follow."""
        self._guarded(Part.STEP_STATISTICS, self._report_step_stats)
        self._in_review(LearningReview.finish, is_last)

    def saved_review(self) -> dict[str, Any]:
        """Return what the learning checks need to go on after a resume."""
        return self._in_review(LearningReview.saved_state) or {}

    def _in_review(self, method: Callable[..., Any], *arguments: Any) -> Any:
        return self._guarded(Part.LEARNING_REVIEW, method, self._review, *arguments)

    def _emit_symptom(self, finding: Finding) -> None:
        self._in_review(LearningReview.before_symptom)
        self._link.emit(finding)

    def _observe(self, sample: Sample) -> bool:
        is_window_full = self.step_stats.observe(sample)
        self.reward_by_term.stepped(sample, self.step_stats.numbers)
        return is_window_full

    def _report_step_stats(self) -> None:
        """Record the statistics of the steps since the last call, and check their actions."""
        if not (window := self.step_stats.read()):
            return
        self._metrics_writer.record(self._state.steps, window.scalars)
        self._link.progress.action_spread = window.spread
        self._in_review(LearningReview.window_ended, window)
        space = self.env.action_space
        has_choice = not (isinstance(space, spaces.Discrete) and space.n == 1)
        needs_variety = has_choice and not (self._review and self._review.reaches_its_goal)
        check = self.training_checks.actions_taken
        self._guarded(Part.LEARNING_CHECKS, check, self._state.steps, window.actions, needs_variety=needs_variety)
        if self.step_checks.longest_episode and not self._env_rechecked:
            self._guarded(Part.DESCRIPTION, self._recheck_env)

    def updated(self, step: int) -> bool:
        """Record and check an update, and return whether the weights may have become non-finite."""
        values = self._guarded(Part.METRICS, self._metrics_writer.update_done, step, self._state.model.logger) or {}
        self._guarded(Part.LEARNING_CHECKS, self._check_update, step, values)
        losses = (
            value for key, value in values.items() if key.endswith("loss") and isinstance(value, float | np.floating)
        )
        return self.step_checks.non_finite is not None or not all(map(math.isfinite, losses))

    def non_finite(self) -> Finding | None:
        """Return a finding if the weights or the normalisation statistics are non-finite.

        If a step had a non-finite value before that, the finding names it as the first cause.
        """
        if not (what := self._link.boundary.retry(Part.LEARNING_CHECKS, what_is_not_finite, self._state.model)):
            return None
        step = self._state.steps
        first = self.step_checks.non_finite
        if first:
            message = f"{first.message} That came first: by step {step:,}, {what} were not finite either."
            return replace(first, severity=Severity.ERROR, message=message)
        return catalogue.non_finite_model(step, what)

    def explain(self, error: BaseException) -> Finding:
        """Return the finding for an error from `learn()`.

        An error that follows from a non-finite value is traced back to it. For a lost connection, the finding suggests
        the environment's keepalive method.
        """
        finding = explain(error, self._state.steps)
        first = self.step_checks.non_finite
        if finding.code == Code.NON_FINITE and isinstance(error, FindingError):
            return error.finding
        if finding.code != Code.EXCEPTION:
            return finding
        if non_finite := self.non_finite():
            return replace(non_finite, detail=finding.detail)
        if first and (re.search(r"\b(nan|inf)\b", str(error), re.IGNORECASE)):
            message = f"{first.message} That came first: the weights were still finite when SB3 gave up."
            return replace(first, severity=Severity.ERROR, message=message, detail=finding.detail)
        description = self._state.description
        config = self._state.config
        if (
            isinstance(error, ConnectionError | TimeoutError)
            and description
            and description.keepalive
            and not config.simulator.keepalive
        ):
            return replace(finding, fix={"simulator.keepalive": description.keepalive})
        return finding

    def _check_update(self, step: int, values: dict[str, Any]) -> None:
        model = self._state.model
        # SAC and the like add the policy's entropy to each reward.
        bonus = values.get("train/ent_coef", 0) * math.prod(model.action_space.shape or ())
        reward = max(self.step_checks.largest_reward, self._largest_seen_reward) + min(bonus, 1000)
        if self._review:
            self._review.update_values = values
        self.training_checks.updated(step, values, self._state.config, model.gamma, reward)

    def _end_episodes(self, sample: Sample) -> None:
        for index in sample.dones.nonzero()[0].tolist():
            result = self._end_episode(index, sample.infos[index])
            self._in_review(LearningReview.episode_ended, sample, index, result)

    def _end_episode(self, index: int, info: dict[str, Any]) -> dict[str, Any] | None:
        """Record an episode's end, and return its return `r` and length `l` if it counts as one of the agent's."""
        touched = index == 0 and self.episode_touched
        own_count = {"r": self.step_checks.returns[index], "l": self.step_checks.lengths[index]}
        self.step_checks.end_episode(index)
        episode = info.get("episode") if self._is_monitored else own_count
        is_whole = not touched and (episode or {}).get("l") == own_count["l"]
        terms = self._guarded(
            Part.STEP_STATISTICS,
            self.reward_by_term.end_episode,
            index,
            own_count["r"],
            own_count["l"],
            is_whole=is_whole,
        )
        if episode:
            success = {} if touched else self._note_success(success_in(info))
            self._metrics_writer.episode(self._state.steps, episode, (terms or {}) | success, touched=touched)
            if not touched:
                self._guarded(Part.LEARNING_CHECKS, self.training_checks.episode_ended, float(episode["r"]))
            for listener in self.episode_listeners:
                listener(Episode(index, float(episode["r"]), int(episode["l"]), touched))
        if touched:
            # SB3's `_update_info_buffer` reads these next, and would count the episode in the agent's means.
            info.pop("episode", None)
            info.pop("is_success", None)
            self.episode_touched = False
        return None if touched else episode

    def _note_success(self, success: bool | None) -> dict[str, float]:
        """Count an episode towards the recent success rate, and return its metric if the environment tells."""
        progress = self._link.progress
        self._successes.append(success)
        if success is None and progress.recent_success is None:  # some environments tell only of a success
            return {}
        progress.recent_success = self._successes.count(True) / len(self._successes)
        return {metrics.EPISODE_SUCCESS: float(bool(success))}

    def _publish(self) -> None:
        progress = self._link.progress
        progress.episode_length = self.step_checks.lengths[0]
        progress.episode_return = self.step_checks.returns[0]

    def _recheck_env(self) -> None:
        """Report the repairs and observation mismatches that show only once the environment has played an episode."""
        self._env_rechecked = True
        envs = self._state.envs
        if isinstance(description := envs.call("describe"), EnvDescription):
            for finding in filter(None, (*repair_findings(description), envs.call("mismatch"))):
                self._link.emit(finding)
