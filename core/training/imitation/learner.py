"""Has the agent imitate a person between its own updates, for as long as it does worse than they did."""

import copy
import math
import statistics
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces

from ...errors import BadInput, BadSetting
from ...protocol.link import DemonstrationsChanged, Link
from ...runs import demonstrations as stored
from ...runs import metrics
from ...runs.folder import RunFolder
from ...runs.status import Phase
from ..monitoring.logger import MetricsKVWriter
from ..monitoring.step_monitor import Episode
from ..policy_reader import PolicyReader, in_inference_mode
from ..state import TrainingState
from ..takeover.transitions import add_to_replay_buffer, from_arrays
from .dataset import DemonstrationDataset, mismatch

_RECENT_EPISODES = 10
_RECENT_STEPS = 1000
_ROUNDING = 1e-5
_LEAD_OF_AN_ACTOR = 0.5
"""An actor follows its critic's errors and can lose a skill at once, so it must get this far beyond the person."""

_BATCH = 128
_LEARNING_RATE = 1e-3
_LARGEST_GRADIENT = 1.0
_FIRST_STEPS_PER_STEP_DRIVEN = 1.5
_MOST_FIRST_STEPS = 1000
_MOST_STEPS_PER_UPDATE = 64
_STEPS_BETWEEN_LOOKS = 10
_FEWEST_REPORTS = 500
_CLOSEST_REPORTS = 100


class ImitationLearner:
    """Until there is a demonstration it touches nothing.

    It has an optimiser and a random generator of its own, so that SB3's are left as they would be.
    """

    def __init__(
        self,
        state: TrainingState,
        folder: RunFolder,
        link: Link,
        metrics_writer: MetricsKVWriter,
    ) -> None:
        self._state = state
        self._folder = folder
        self._link = link
        self._metrics_writer = metrics_writer

    def start_model(self, saved: dict[str, Any]) -> None:
        """Start on the model that the state now holds. `saved` is an earlier `saved_state()`, or empty."""
        state = self._state
        self._policy_reader = PolicyReader(state.model.policy)
        self._is_off_policy = not state.config.algorithm.on_policy
        has_actor = self._is_off_policy and isinstance(state.model.action_space, spaces.Box)
        self._lead = _LEAD_OF_AN_ACTOR * has_actor
        self._recent: deque[float] = deque(saved.get("recent", ()), maxlen=_RECENT_EPISODES)
        self._level_before: dict[str, float | None] = dict(saved.get("level_before", {}))
        """For each demonstration that has been studied: what the agent scored until then."""
        self._reward_per_step: float | None = saved.get("reward_per_step")
        self._owed: int = saved.get("owed", 0)
        self._random = saved.get("random") or np.random.default_rng(state.config.seed)
        self._optimizer: torch.optim.Optimizer | None = None
        self._saved_optimizer = saved.get("optimizer")
        self._minibatches: int = saved.get("minibatches", 0)
        self._last_report = -(10**18)
        self._demonstrations: list[stored.Demonstration] = []
        self._dataset: DemonstrationDataset | None = None
        self._is_outdated = True

    def saved_state(self) -> dict[str, Any]:
        optimizer = _on_the_cpu(self._optimizer.state_dict()) if self._optimizer else self._saved_optimizer
        counts: dict[str, Any] = {"owed": self._owed, "minibatches": self._minibatches, "recent": list(self._recent)}
        counts["reward_per_step"] = self._reward_per_step
        return counts | {"level_before": dict(self._level_before), "random": self._random, "optimizer": optimizer}

    def demonstrations_changed(self) -> None:
        self._is_outdated = True
        self._link.emit(DemonstrationsChanged(), urgent=True)

    def episode_ended(self, episode: Episode) -> None:
        if not episode.touched and math.isfinite(episode.score):
            self._recent.append(episode.score)

    def agent_stepped(self, reward: float) -> None:
        if not self._recent and math.isfinite(reward):
            mean = reward if self._reward_per_step is None else self._reward_per_step
            self._reward_per_step = mean + (reward - mean) / _RECENT_STEPS

    def count_minibatch(self) -> None:
        self._minibatches += 1

    def teach(self, process_requests: Callable[[], None], weights_changing: Callable[[], None]) -> None:
        """Between an update and the next rollout, so that an on-policy rollout comes from one policy."""
        if (source := self._state.config.teach.episodes) and self._is_outdated and not self._state.steps:
            self._take_in(Path(source))
        progress = self._link.progress
        minibatches = self._minibatches
        self._minibatches = 0
        if not len(needs := self._needs()) and not progress.help:
            self._owed = 0
            return
        self._owed += min(minibatches, _MOST_STEPS_PER_UPDATE)
        agreement = None
        with progress.in_phase(Phase.IMITATING if self._owed > _MOST_STEPS_PER_UPDATE else Phase.UPDATING):
            while self._owed and needs.any():
                self._owed -= 1
                weights_changing()
                agreement = self._imitate(needs)
                if self._owed % _STEPS_BETWEEN_LOOKS == 1:
                    process_requests()
                    needs = self._needs()
        self._owed = 0
        progress.help = float(needs.max(initial=0))
        self._report(agreement)

    def _needs(self) -> Any:
        """For each demonstration, how much of the way from where it was to that score the agent still has to go."""
        if not self._state.config.teach.enabled:
            return np.zeros(0)
        if self._is_outdated:
            self._load()
        if not self._demonstrations:
            return np.zeros(0)
        level = statistics.fmean(self._recent) if self._recent else None
        return np.array([self._need(each, level) for each in self._demonstrations])

    def _need(self, lesson: stored.Demonstration, level: float | None) -> float:
        score = lesson.score
        key = lesson.path.name
        if score is None:
            # It waits for its score; but where episodes never end, only the reward per step can tell.
            if level is not None or self._reward_per_step is None:
                return 0.0
            score = lesson.reward_per_step
            level = self._reward_per_step
            key = f"{key} per step"
        if key not in self._level_before:
            self._owed = min(self._owed + round(lesson.length * _FIRST_STEPS_PER_STEP_DRIVEN), _MOST_FIRST_STEPS)
        before = self._level_before.get(key)
        before = self._level_before[key] = level if before is None else before
        if level is None or before is None:
            return lesson.share
        if lesson.score is not None and not self._is_off_policy:
            # One lucky start would set a mark that no policy reaches, and hold the agent to the person's level.
            useful = [each.score for each in self._demonstrations if each.score is not None and each.score > before]
            score = min(score, statistics.fmean(useful or [score]))
        goal = score + self._lead * max(score - before, 0)
        if goal <= level + _ROUNDING * abs(level):
            return 0.0
        # A few steps of the person's are not what made a long episode good.
        return lesson.share * (goal - level) / (goal - min(before, level))

    def _load(self) -> None:
        self._is_outdated = False
        env = self._state.model.env
        usable = {}
        for each in stored.kept_demonstrations(self._folder):
            with suppress(BadInput):  # just thrown away
                if not mismatch(env, arrays := each.read()):  # a script may train on several
                    usable[each] = arrays
        self._demonstrations = list(usable)
        self._dataset = DemonstrationDataset(env, list(usable.values())) if usable else None

    def _imitate(self, needs: Any) -> float:
        dataset = self._dataset
        policy = self._state.model.policy
        assert dataset is not None
        if self._optimizer is None:
            self._optimizer = torch.optim.Adam(policy.parameters(), _LEARNING_RATE)
            if self._saved_optimizer:
                self._optimizer.load_state_dict(self._saved_optimizer)
        self._optimizer.param_groups[0]["lr"] = _LEARNING_RATE * float(needs.max())
        rows = self._draw_rows(dataset, needs * dataset.lengths)
        # Off policy, the states beside the person's thin paths would follow the errors of the Q-values.
        observations = (
            dataset.noisy_observations(rows, self._random) if self._is_off_policy else dataset.observations(rows)
        )
        policy.zero_grad(set_to_none=True)
        with in_inference_mode(policy), torch.enable_grad():
            loss, agreement = self._policy_reader.imitation(observations, dataset.actions[rows])
            loss.backward()  # type: ignore[no-untyped-call]
        if torch.nn.utils.clip_grad_norm_(policy.parameters(), _LARGEST_GRADIENT).isfinite():
            self._optimizer.step()
        policy.zero_grad(set_to_none=True)
        return agreement

    def _draw_rows(self, dataset: DemonstrationDataset, shares: Any) -> Any:
        chosen = self._random.choice(len(shares), _BATCH, p=shares / shares.sum())
        rows = dataset.ends[chosen] - 1 - self._random.integers(dataset.lengths[chosen])
        if self._policy_reader.is_recurrent:
            return np.arange(
                max(rows[0] - _BATCH // 4, dataset.ends[chosen[0]] - dataset.lengths[chosen[0]]), rows[0] + 1
            )
        return rows

    def _report(self, agreement: float | None) -> None:
        step = self._state.steps
        if step - self._last_report >= max(self._state.config.steps // _FEWEST_REPORTS, _CLOSEST_REPORTS) or (
            not len(self._needs())
        ):
            self._last_report = step
            agreed = {} if agreement is None else {metrics.AGREEMENT: agreement}
            self._metrics_writer.record(step, {metrics.HELP: self._link.progress.help, **agreed})

    def _take_in(self, source: Path) -> None:
        if stored.list_demonstrations(self._folder):  # before a resume from step 0
            return
        model = self._state.model
        episodes = stored.read_episodes(source)
        for episode in episodes:
            if problem := mismatch(model.env, episode):
                raise BadSetting("teach.episodes", f"{source} is of another environment: {problem}")
        for episode in episodes:
            stored.add_demonstration(self._folder, 0, episode)
            if getattr(model, "replay_buffer", None) is not None:
                add_to_replay_buffer(model, from_arrays(episode))
        self.demonstrations_changed()


def _on_the_cpu(optimizer: dict[str, Any]) -> dict[str, Any]:
    state = {key: {name: part.cpu() for name, part in each.items()} for key, each in optimizer["state"].items()}
    return copy.deepcopy(optimizer | {"state": state})
