"""Turns steps and updates into metrics, and shows them to the doctor."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecMonitor, is_vecenv_wrapped

from ...doctor.config_checks import repairs
from ...doctor.exceptions import Diagnosed, explain
from ...doctor.step_checks import Sample, Vitals
from ...doctor.training_checks import Trends
from ...envs.description import EnvDescription
from ...protocol.link import Link
from ...runs.status import Finding
from ..checkpoint.save import what_is_not_finite
from ..state import Subject
from ..takeover.transitions import Transition
from .logger import Recorder
from .step_stats import Gauges


class Observer:
    """One for each VecEnv that the run trains on."""

    def __init__(self, subject: Subject, link: Link, recorder: Recorder, *, episode_touched: bool) -> None:
        self.subject, self._link, self._recorder = subject, link, recorder
        env, description = subject.model.env, subject.description
        self.env = env
        has_limit = bool(description and description.time_limit)
        self.vitals = Vitals(link.emit, env.num_envs, has_time_limit=has_limit)
        self.gauges = Gauges(env.action_space, subject.config.steps)
        self.trends = Trends(link.emit)
        self.episode_touched = episode_touched
        """A person has driven some of the first environment's episode."""
        self._normalizer = subject.model.get_vec_normalize_env()
        self._is_monitored = is_vecenv_wrapped(env, VecMonitor) or (
            subject.taps.exist and env.env_is_wrapped(Monitor)[0]
        )
        self.on_episode: Callable[[int, float, int, bool], None] = lambda *_: None
        """Gets the environment's number, the score and length, and whether a person drove some of it."""
        self._largest_seen_reward = 1.0
        self._looked_again = not subject.taps.exist

    def agent_stepped(self, step: dict[str, Any]) -> Sample:
        """`step` holds SB3's local variables."""
        raw = self._normalizer
        sample = Sample(
            self.subject.steps,
            raw.old_obs if raw else step["new_obs"],
            step.get("clipped_actions", step["actions"]),
            raw.old_reward if raw else step["rewards"],
            step["dones"],
            step["infos"],
        )
        self.vitals.observe(sample)
        if raw and raw.norm_reward:
            self._largest_seen_reward = raw.clip_reward
        for index in sample.dones.nonzero()[0].tolist():
            self._end_episode(index, sample.infos[index])
        if self.gauges.observe(sample):
            self.read_gauges()
        self._publish()
        return sample

    def person_stepped(self, transition: Transition) -> None:
        self.episode_touched = True
        self.gauges.note_contact()
        self.vitals.lengths[0] += 1
        self.vitals.returns[0] += float(transition.reward)
        if transition.terminated or transition.truncated:
            self._end_episode(0, dict(transition.info))
        self._publish()

    def read_gauges(self) -> None:
        scalars, spread, actions = self.gauges.read()
        if not scalars:
            return
        self._recorder.record(self.subject.steps, scalars)
        self._link.progress.action_spread = spread
        space = self.env.action_space
        has_choice = not (isinstance(space, spaces.Discrete) and space.n == 1)
        self.trends.actions_taken(self.subject.steps, actions, has_choice=has_choice)
        if self.vitals.longest_episode and not self._looked_again:
            self._look_again()

    def updated(self, step: int) -> bool:
        """Returns whether the weights are worth a look."""
        subject, model = self.subject, self.subject.model
        values = self._recorder.update_done(step, model.logger)
        # SAC and its kin add the policy's entropy to each reward.
        bonus = values.get("train/ent_coef", 0) * math.prod(model.action_space.shape or ())
        reward = max(self.vitals.largest_reward, self._largest_seen_reward) + min(bonus, 1000)
        self.trends.updated(step, values, subject.config, model.gamma, reward)
        losses = (
            value for key, value in values.items() if key.endswith("loss") and isinstance(value, float | np.floating)
        )
        return self.vitals.non_finite is not None or not all(map(math.isfinite, losses))

    def spoilt(self) -> Finding | None:
        """If the model is no longer finite: what came first."""
        if not (what := what_is_not_finite(self.subject.model)):
            return None
        step, first = self.subject.steps, self.vitals.non_finite
        if first:
            message = f"{first.message} That came first: by step {step:,}, {what} were not finite either."
            return replace(first, severity="error", message=message)
        message = f"By step {step:,}, {what} were not finite, although every observation and reward had been."
        advice = "Lower learning_rate, and normalise large observations and rewards. The last checkpoint is sound."
        return Finding("non-finite", "error", step, message, advice=advice)

    def explain(self, error: BaseException) -> Finding:
        finding, first = explain(error, self.subject.steps), self.vitals.non_finite
        if finding.code == "non-finite" and isinstance(error, Diagnosed):
            return error.finding
        if finding.code != "exception":
            return finding
        if spoilt := self.spoilt():
            return replace(spoilt, detail=finding.detail)
        if first and (re.search(r"\b(nan|inf)\b", str(error), re.IGNORECASE)):
            message = f"{first.message} That came first: the weights were still finite when SB3 gave up."
            return replace(first, severity="error", message=message, detail=finding.detail)
        description, config = self.subject.description, self.subject.config
        if (
            isinstance(error, ConnectionError | TimeoutError)
            and description
            and description.keepalive
            and not config.simulator.keepalive
        ):
            return replace(finding, fix={"simulator.keepalive": description.keepalive})
        return finding

    def _end_episode(self, index: int, info: dict[str, Any]) -> None:
        touched = index == 0 and self.episode_touched
        own_count = {"r": self.vitals.returns[index], "l": self.vitals.lengths[index]}
        if episode := info.get("episode") if self._is_monitored else own_count:
            self._recorder.episode(self.subject.steps, episode, touched=touched)
            if not touched:
                self.trends.episode_ended(float(episode["r"]))
            self.on_episode(index, float(episode["r"]), int(episode["l"]), touched)
        self.vitals.end_episode(index)
        if touched:
            # SB3 reads these next, for the agent's means.
            info.pop("episode", None)
            info.pop("is_success", None)
            self.episode_touched = False

    def _publish(self) -> None:
        progress = self._link.progress
        progress.episode_length, progress.episode_return = self.vitals.lengths[0], self.vitals.returns[0]

    def _look_again(self) -> None:
        """Some of an environment's habits show only once it has played an episode."""
        self._looked_again, taps = True, self.subject.taps
        if isinstance(description := taps.call("describe"), EnvDescription):
            for finding in filter(None, (*repairs(description), taps.call("misfit"))):
                self._link.emit(finding)
