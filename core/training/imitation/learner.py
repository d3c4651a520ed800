"""Train the policy by behaviour cloning between SB3's updates, for as long as it scores less than the user did."""

import copy
import math
import statistics
from collections import deque
from collections.abc import Callable
from contextlib import nullcontext, suppress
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
from ..monitoring.metrics_writer import MetricsKVWriter
from ..monitoring.step_monitor import Episode
from ..query_policy import PolicyReader, in_inference_mode
from ..shared_state import TrainingState
from ..takeover.transitions import add_to_replay_buffer, cut_sequences, from_arrays
from ..time_split import UPDATE
from .dataset import DemonstrationDataset, mismatch

_RECENT_EPISODES = 10
_RECENT_STEPS = 1000
_ROUNDING = 1e-5
_ACTOR_GOAL_MARGIN = 0.5
"""How far beyond the user's score an off-policy actor must get, as a share of the gap from baseline to that score.

Such an actor follows its critic's errors, and can lose a skill at once.
"""

_CORRECTION_SHARE_OF_BUDGET = 0.1
_MOST_CORRECTION_STEPS = 50_000
_CORRECTION_STRENGTH_ON_Q_VALUES = 0.05
"""At full strength, the few steps of a correction distort the Q-values everywhere, and the agent gets worse."""

_BATCH_SIZE = 128
_LEARNING_RATE = 1e-3
_MAX_GRAD_NORM = 1.0
_INITIAL_STEPS_PER_USER_STEP = 1.5
_MAX_INITIAL_STEPS = 1000
_MAX_STEPS_PER_UPDATE = 64
_STEPS_BETWEEN_POLLS = 10
_REPORTS_PER_RUN = 500
_MIN_REPORT_SPACING = 100


class ImitationLearner:
    """Run behaviour cloning on the user's demonstrations, weighted by how far the agent is from each one's score.

    It changes nothing until there is a demonstration. It has an optimiser and a random generator of its own, so that
    SB3's are left as they would be.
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
        self._correction_strength = _CORRECTION_STRENGTH_ON_Q_VALUES if self._is_off_policy and not has_actor else 1.0
        self._goal_margin = _ACTOR_GOAL_MARGIN * has_actor
        self._recent_scores: deque[float] = deque(saved.get("recent", ()), maxlen=_RECENT_EPISODES)
        self._baselines: dict[str, float | None] = dict(saved.get("level_before", {}))
        """The agent's mean score when each demonstration was first used, by file name."""
        self._first_uses: dict[str, int] = dict(saved.get("corrections", {}))
        """The step at which each correction was first used, by file name."""
        self._taught_seeds: set[int] | None = None
        self._reward_per_step: float | None = saved.get("reward_per_step")
        self._pending_steps: int = saved.get("owed", 0)
        self._rng = saved.get("random") or np.random.default_rng(state.config.seed)
        self._optimizer: torch.optim.Optimizer | None = None
        self._saved_optimizer = saved.get("optimizer")
        self._minibatches: int = saved.get("minibatches", 0)
        self._last_report = -(10**18)
        self._demonstrations: list[stored.Demonstration] = []
        self._dataset: DemonstrationDataset | None = None
        self._is_outdated = True

    def saved_state(self) -> dict[str, Any]:
        optimizer = _on_the_cpu(self._optimizer.state_dict()) if self._optimizer else self._saved_optimizer
        counts: dict[str, Any] = {
            "owed": self._pending_steps,
            "minibatches": self._minibatches,
            "recent": list(self._recent_scores),
        }
        counts["reward_per_step"] = self._reward_per_step
        counts["corrections"] = dict(self._first_uses)
        return counts | {"level_before": dict(self._baselines), "random": self._rng, "optimizer": optimizer}

    def demonstrations_changed(self) -> None:
        self._is_outdated = True
        self._taught_seeds = None
        self._link.emit(DemonstrationsChanged(), urgent=True)

    def taught_seeds(self) -> set[int]:
        if self._taught_seeds is None:
            self._taught_seeds = stored.taught_seeds(stored.list_demonstrations(self._folder))
        return self._taught_seeds

    def episode_ended(self, episode: Episode) -> None:
        if not episode.touched and math.isfinite(episode.score):
            self._recent_scores.append(episode.score)

    def agent_stepped(self, rewards: Any) -> None:
        """Update the moving average of the reward per step, which stands in for a score until an episode has ended."""
        if not self._recent_scores and math.isfinite(reward := float(rewards[0])):
            mean = reward if self._reward_per_step is None else self._reward_per_step
            self._reward_per_step = mean + (reward - mean) / _RECENT_STEPS

    def count_minibatch(self) -> None:
        self._minibatches += 1

    def teach(self, process_requests: Callable[[], None], weights_changing: Callable[[], None]) -> None:
        """Take the behaviour cloning steps that are due.

        A new demonstration gets some gradient steps at once, in proportion to its length. After that there is one for
        each of SB3's minibatches, up to a limit. Call this between an update and the next rollout, so that an on-policy
        rollout comes from one policy.
        """
        if (source := self._state.config.teach.episodes) and self._is_outdated and not self._state.steps:
            self._import_episodes(Path(source))
        progress = self._link.progress
        minibatches = self._minibatches
        self._minibatches = 0
        corrections_used = len(self._first_uses)
        if not len(priorities := self._priorities()) and not progress.help:
            self._pending_steps = 0
            return
        self._pending_steps += min(minibatches, _MAX_STEPS_PER_UPDATE)
        if len(self._first_uses) > corrections_used:
            process_requests()  # the window has asked for a checkpoint from before the correction
            priorities = self._priorities()
        agreement = None
        phase = Phase.IMITATING if self._pending_steps > _MAX_STEPS_PER_UPDATE else Phase.UPDATING
        with progress.in_phase(phase), self._state.time_split.counting(UPDATE):
            while self._pending_steps and priorities.any():
                self._pending_steps -= 1
                weights_changing()
                agreement = self._imitate(priorities)
                if self._pending_steps % _STEPS_BETWEEN_POLLS == 1:
                    process_requests()
                    priorities = self._priorities()
        self._pending_steps = 0
        progress.help = float(priorities.max(initial=0))
        self._report(agreement)

    def _priorities(self) -> Any:
        """Return the priority of each demonstration, or an empty array if teaching is off."""
        if not self._state.config.teach.enabled:
            return np.zeros(0)
        if self._is_outdated:
            self._load()
        if not self._demonstrations:
            return np.zeros(0)
        agent_score = statistics.fmean(self._recent_scores) if self._recent_scores else None
        return np.array([self._priority(each, agent_score) for each in self._demonstrations])

    def _priority(self, demonstration: stored.Demonstration, agent_score: float | None) -> float:
        """Return the share of the gap from its baseline to a demonstration's score that the agent has yet to close.

        That is scaled by the share of the episode that the user drove. The first call for a demonstration also records
        the baseline, and schedules the initial gradient steps.
        """
        if demonstration.corrected_seed is not None:
            return self._priority_of_correction(demonstration)
        score = demonstration.score
        key = demonstration.path.name
        if score is None:
            # Wait for the episode's score, unless no episode ever ends. Then compare the reward per step.
            if agent_score is not None or self._reward_per_step is None:
                return 0.0
            score = demonstration.reward_per_step
            agent_score = self._reward_per_step
            key = f"{key} per step"
        if key not in self._baselines:
            self._schedule_first_steps(demonstration)
        baseline = self._baselines.get(key)
        baseline = self._baselines[key] = agent_score if baseline is None else baseline
        if agent_score is None or baseline is None:
            return demonstration.share
        if demonstration.score is not None and not self._is_off_policy:
            # One lucky start would set a goal that no policy reaches, and hold the agent at the user's level.
            scores = (each.score for each in self._demonstrations if each.corrected_seed is None)
            useful = [each for each in scores if each is not None and each > baseline]
            score = min(score, statistics.fmean(useful or [score]))
        goal = score + self._goal_margin * max(score - baseline, 0)
        if goal <= agent_score + _ROUNDING * abs(agent_score):
            return 0.0
        # A few steps by the user are not what made a long episode good.
        return demonstration.share * (goal - agent_score) / (goal - min(baseline, agent_score))

    def _priority_of_correction(self, correction: stored.Demonstration) -> float:
        """Return a priority that fades with the steps since a correction's first use.

        Its score says nothing here: it is of a hard start, which the agent's mean may well exceed.
        """
        steps = self._state.steps
        if correction.path.name not in self._first_uses:
            self._first_uses[correction.path.name] = steps
            self._schedule_first_steps(correction)
            self._store_in_replay_buffer(correction)
        span = min(self._state.config.steps * _CORRECTION_SHARE_OF_BUDGET, _MOST_CORRECTION_STEPS)
        return self._correction_strength * max(1 - (steps - self._first_uses[correction.path.name]) / span, 0.0)

    def _store_in_replay_buffer(self, correction: stored.Demonstration) -> None:
        """Add a correction to the replay buffer, unless its rewards and dynamics may be another environment's."""
        config = self._state.config
        buffer = getattr(self._state.model, "replay_buffer", None)
        if buffer is None or config.script or config.eval_source != (config.env, config.env_kwargs):
            return
        with suppress(BadInput):  # the user may just have discarded it
            transitions = from_arrays(correction.read())
            cut_sequences(buffer)
            add_to_replay_buffer(self._state.model, transitions)
            cut_sequences(buffer)

    def _schedule_first_steps(self, demonstration: stored.Demonstration) -> None:
        wanted = round(demonstration.length * _INITIAL_STEPS_PER_USER_STEP)
        self._pending_steps = min(self._pending_steps + wanted, _MAX_INITIAL_STEPS)

    def _load(self) -> None:
        self._is_outdated = False
        env = self._state.model.env
        usable = {}
        for each in stored.kept_demonstrations(self._folder):
            with suppress(BadInput):  # the user may just have discarded it
                if not (problem := mismatch(env, arrays := each.read())):  # a script may train on several environments
                    usable[each] = arrays
                elif each.corrected_seed is not None:
                    self._link.notify(f"A correction does not fit the training environment, and is not used: {problem}")
        self._demonstrations = list(usable)
        self._dataset = DemonstrationDataset(env, list(usable.values())) if usable else None

    def _imitate(self, priorities: Any) -> float:
        """Take one gradient step, and return the share of the batch on which the policy agreed with the user."""
        dataset = self._dataset
        policy = self._state.model.policy
        assert dataset is not None
        if self._optimizer is None:
            self._optimizer = torch.optim.Adam(policy.parameters(), _LEARNING_RATE)
            if self._saved_optimizer:
                self._optimizer.load_state_dict(self._saved_optimizer)
        self._optimizer.param_groups[0]["lr"] = _LEARNING_RATE * float(priorities.max())
        rows = self._sample_rows(dataset, priorities * dataset.lengths)
        # Without noise, an off-policy agent would follow its Q-values' errors in states near the user's trajectories.
        observations = (
            dataset.noisy_observations(rows, self._rng) if self._is_off_policy else dataset.observations(rows)
        )
        policy.zero_grad(set_to_none=True)
        # cuDNN refuses `backward` through an LSTM in evaluation mode, and torch's own kernels do not.
        without_cudnn = torch.backends.cudnn.flags(enabled=False) if self._policy_reader.is_recurrent else nullcontext()
        with in_inference_mode(policy), torch.enable_grad(), without_cudnn:
            loss, agreement = self._policy_reader.imitation_loss(observations, dataset.actions[rows])
            loss.backward()  # type: ignore[no-untyped-call]
        if torch.nn.utils.clip_grad_norm_(policy.parameters(), _MAX_GRAD_NORM).isfinite():
            self._optimizer.step()
        policy.zero_grad(set_to_none=True)
        return agreement

    def _sample_rows(self, dataset: DemonstrationDataset, shares: Any) -> Any:
        """Sample a batch of rows, choosing demonstrations by `shares`. A recurrent policy gets one sequence."""
        chosen = self._rng.choice(len(shares), _BATCH_SIZE, p=shares / shares.sum())
        rows = dataset.ends[chosen] - 1 - self._rng.integers(dataset.lengths[chosen])
        if self._policy_reader.is_recurrent:
            return np.arange(
                max(rows[0] - _BATCH_SIZE // 4, dataset.ends[chosen[0]] - dataset.lengths[chosen[0]]), rows[0] + 1
            )
        return rows

    def _report(self, agreement: float | None) -> None:
        step = self._state.steps
        if step - self._last_report >= max(self._state.config.steps // _REPORTS_PER_RUN, _MIN_REPORT_SPACING) or (
            not len(self._priorities())
        ):
            self._last_report = step
            agreed = {} if agreement is None else {metrics.AGREEMENT: agreement}
            self._metrics_writer.record(step, {metrics.IMITATION_STRENGTH: self._link.progress.help, **agreed})

    def _import_episodes(self, source: Path) -> None:
        """Copy the episodes that `teach.episodes` names into the run folder, and into the replay buffer if any."""
        if stored.list_demonstrations(self._folder):  # imported already, before a resume from step 0
            return
        model = self._state.model
        episodes = stored.read_episodes(source)
        for episode in episodes:
            if problem := mismatch(model.env, episode):
                raise BadSetting("teach.episodes", f"{source} is of another environment: {problem}")
        for episode in episodes:
            stored.add_demonstration(self._folder, 0, episode)
            if getattr(model, "replay_buffer", None) is not None and stored.CORRECTED_SEED not in episode:
                add_to_replay_buffer(model, from_arrays(episode))
        self.demonstrations_changed()


def _on_the_cpu(optimizer: dict[str, Any]) -> dict[str, Any]:
    state = {key: {name: part.cpu() for name, part in each.items()} for key, each in optimizer["state"].items()}
    return copy.deepcopy(optimizer | {"state": state})
