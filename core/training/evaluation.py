"""Evaluate the policy with separate environments and seeds, and with frozen normalisation statistics."""

import copy
import importlib
import io
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.env_util import unwrap_wrapper
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, unwrap_vec_normalize

from ..config.run_config import RunConfig
from ..doctor.error_findings import FindingError, explain
from ..envs.inspect_wrappers import AgentStepCounter, EpisodeCap, EvalTimeLimit
from ..envs.success import success_in
from ..errors import BadInput, BadSetting
from ..findings.catalogue import SIMULATOR_ADVICE
from ..protocol.link import Progress
from ..runs import metrics
from ..util.atomic import write_atomically
from .builder import build_eval_env, wrap_for_evaluation
from .query_policy import in_inference_mode
from .recording.collector import StepCollector
from .rng import RandomState, random_state_kept, seed_global_generators
from .vec_env.wrapper import ReinsWrapper

_SECONDS_IN_A_HURRY = 2.5


class _TooSlow(Exception):
    """An evaluation has used its time without seeing an episode end."""


@dataclass
class Evaluation:
    """An evaluation holds the results of the episodes that were played at one training step."""

    step: int
    rewards: list[float] = field(default_factory=list)
    lengths: list[int] = field(default_factory=list)
    successes: list[bool] = field(default_factory=list)
    was_hurried: bool = False
    """Whether its episodes were cut short to keep to a few seconds."""

    @property
    def mean(self) -> float:
        return float(np.mean(self.rewards))

    def scalars(self) -> dict[str, float]:
        return {
            metrics.EVAL_REWARD: self.mean,
            metrics.EVAL_STD: float(np.std(self.rewards)),
            metrics.EVAL_LENGTH: float(np.mean(self.lengths)),
            **({metrics.EVAL_SUCCESS: float(np.mean(self.successes))} if self.successes else {}),
        }


class _StochasticPredictor:
    """Predict for `evaluate_policy` with a copy of the action space, whose generator DQN also explores with."""

    def __init__(self, model: BaseAlgorithm, seed: int) -> None:
        self._model = model
        self._space = copy.deepcopy(model.action_space)
        self._space.seed(seed)

    def predict(self, *arguments: Any, **options: Any) -> Any:
        original = self._model.action_space
        self._model.action_space = self._space
        try:
            return self._model.predict(*arguments, **options)
        finally:
            self._model.action_space = original


class Evaluator:
    """Evaluate a model with SB3's `evaluate_policy`, and keep the history of results.

    Episode `i` always starts from seed `config.eval.seed + i`, so that evaluations differ only by the policy.
    """

    def __init__(
        self, model: BaseAlgorithm, make_env: Callable[[EpisodeCap], VecEnv], config: RunConfig, progress: Progress
    ) -> None:
        self._progress = progress
        self._hurried_cap: int | None = None
        self._has_seen_an_end = False
        self.model = model
        self.cap = EpisodeCap(config.eval.max_steps)
        self._make_env = make_env
        self._config = config.eval
        self._evaluate_policy: Callable[..., Any] = evaluate_policy
        if config.algorithm.uses_masks:
            self._evaluate_policy = importlib.import_module("sb3_contrib.common.maskable.evaluation").evaluate_policy
        self.training_random_state: RandomState | None = None
        """The random state that training will go on with. It is None except during an evaluation."""
        self._env: VecEnv | None = None
        self.history: list[Evaluation] = []
        self.new_collector: Callable[[], StepCollector | None] = lambda: None
        self.collector: StepCollector | None = None
        """What `new_collector` has given for the newest evaluation, with that one's steps."""

    def evaluate(self, step: int, between_steps: Callable[[], None], *, is_hurried: bool = False) -> Evaluation:
        """Play the evaluation episodes, and add the result to the history.

        `between_steps` is called after each step. It may block, or raise to abandon the evaluation. `is_hurried` says
        that no training episode has ever ended. If none ends here within a few seconds either, the evaluation starts
        again with episodes short enough to fit into that time, and later ones keep that length.
        """
        is_hurried &= not self._has_seen_an_end
        try:
            with in_inference_mode(self.model.policy), random_state_kept() as self.training_random_state:
                result = None
                if not (is_hurried and self._hurried_cap):
                    with suppress(_TooSlow):
                        result = self._play(step, between_steps, is_timed=is_hurried)
                if result is None:
                    self.cap.steps = min(self._hurried_cap or 1, self.cap.steps)
                    result = replace(self._play(step, between_steps, is_timed=False), was_hurried=True)
        finally:
            self.training_random_state = None
            self._progress.eval_episodes = ()
            self._progress.eval_steps = 0
        # A second evaluation at the same step replaces the first.
        self.history = [*(each for each in self.history if each.step != result.step), result]
        return result

    def save(self, path: Path) -> None:
        """Write the history in the format of the `evaluations.npz` of SB3's `EvalCallback`."""
        arrays: dict[str, Any] = {
            "timesteps": [each.step for each in self.history],
            "results": [each.rewards for each in self.history],
            "ep_lengths": [each.lengths for each in self.history],
        }
        if all(len(each.successes) == self._config.episodes for each in self.history):
            arrays["successes"] = [each.successes for each in self.history]
        data = io.BytesIO()
        np.savez(data, **arrays)
        write_atomically(path, data.getvalue())

    def load(self, path: Path, step: int) -> None:
        """Load the history of a resumed run, up to its checkpoint's `step`."""
        if not path.exists():
            return
        with np.load(path) as saved:
            rows = [saved[key].tolist() for key in ("timesteps", "results", "ep_lengths", "successes") if key in saved]
        earlier = (Evaluation(*row) for row in zip(*rows, strict=True))
        episodes = self._config.episodes
        self.history = [each for each in earlier if each.step <= step and len(each.rewards) == episodes]

    def close(self) -> None:
        if self._env:
            self._env.close()

    def _play(self, step: int, between_steps: Callable[[], None], *, is_timed: bool) -> Evaluation:
        result = Evaluation(step)
        progress = self._progress
        episodes = self._config.episodes
        self.cap.episodes_cut = progress.eval_steps = ended = 0
        progress.eval_episodes = ended, episodes
        successes: list[bool | None] = []
        seconds = 0.0
        step_began: float | None = None

        def on_step(step: dict[str, Any], _globals: dict[str, Any]) -> None:
            nonlocal ended, seconds, step_began
            if step["done"]:
                successes.append(success_in(step["info"]))
            ended += bool(step["done"])
            self._has_seen_an_end |= ended > self.cap.episodes_cut
            progress.eval_episodes = ended, episodes
            progress.eval_steps += 1
            seconds += time.monotonic() - step_began if step_began else 0  # without pauses, and the making of the env
            if is_timed and seconds > _SECONDS_IN_A_HURRY and not self._has_seen_an_end:
                self._hurried_cap = max(progress.eval_steps // episodes, 1)
                raise _TooSlow
            between_steps()
            step_began = time.monotonic()

        seed_global_generators(self._config.seed)  # for environments that draw from the global generators
        collector = self.collector = self.new_collector()
        env = self._env = self._env or self._make_env(self.cap)
        if (train_norm := self.model.get_vec_normalize_env()) and (eval_norm := unwrap_vec_normalize(env)):
            vars(eval_norm).update(
                copy.deepcopy({key: vars(train_norm)[key] for key in ("obs_rms",) if key in vars(train_norm)})
            )
        if env.observation_space != self.model.observation_space:
            problem = f"observes {env.observation_space}, but the model was made for {self.model.observation_space}"
            raise BadSetting("eval.env", f"the evaluation environment {problem}")
        policy = self.model if self._config.deterministic else _StochasticPredictor(self.model, self._config.seed)
        for first in range(0, self._config.episodes, env.num_envs):
            seed_global_generators(self._config.seed + first)
            env.seed(self._config.seed + first)
            with collector.watching(env, env.num_envs) if collector else nullcontext():
                rewards, lengths = self._evaluate_policy(
                    policy, env, env.num_envs, self._config.deterministic, callback=on_step, return_episode_rewards=True
                )
            result.rewards += np.ravel(rewards).tolist()
            result.lengths += np.ravel(lengths).tolist()
        # Some environments tell only of a success, so an evaluation without one has no such key.
        is_told = any(each is not None for each in successes) or any(each.successes for each in self.history)
        is_told |= progress.recent_success is not None and not self._config.env
        result.successes = list(map(bool, successes)) if is_told else []
        return result


def second_env(config: RunConfig, keepalive: str | None, cap: EpisodeCap) -> VecEnv:
    """Build a separate evaluation environment. If that fails, suggest the settings for a single-instance simulator.

    `keepalive` names a method of the training environment that looks like a keepalive, for use in that suggestion.
    """
    try:
        return build_eval_env(config, cap)
    except BadInput:
        raise
    except Exception as error:
        finding = explain(error, 0)
        if config.eval_source != (config.env, config.env_kwargs):
            raise FindingError(finding) from error
        message = f"A second environment, for evaluation, could not be made: {finding.message}. {SIMULATOR_ADVICE}"
        fix = {"simulator.single_instance": True, "hyperparams.n_envs": 1, "vec_env": "dummy"}
        fix = {key: value for key, value in fix.items() if config.to_settings()[key] != value}
        fix |= {"simulator.keepalive": keepalive} if keepalive and not config.simulator.keepalive else {}
        advice = "Or turn evaluation off, with eval.every=0."
        raise FindingError(replace(finding, message=message, advice=advice, fix=fix)) from error


class _Borrowed(gym.Wrapper[Any, Any, Any, Any]):
    def close(self) -> None:
        """Leave the environment open, since training still uses it."""


def borrowed_env(wrapper: ReinsWrapper, config: RunConfig, cap: EpisodeCap) -> VecEnv:
    """Wrap the training environment as an evaluation VecEnv, for a simulator that allows only one instance."""
    limit = EvalTimeLimit(_Borrowed(wrapper), cap)
    return wrap_for_evaluation(DummyVecEnv([lambda: AgentStepCounter(Monitor(limit), limit)]), config)


@contextmanager
def lent_for_evaluation(wrapper: ReinsWrapper) -> Iterator[None]:
    """Keep an evaluation in the training environment from changing its random generator or its `Monitor` file."""
    monitor = unwrap_wrapper(wrapper, Monitor)
    inner = wrapper.unwrapped
    writer = monitor and monitor.results_writer  # type: ignore[attr-defined]
    generator = inner._np_random
    if monitor:
        monitor.results_writer = None  # type: ignore[attr-defined]
    try:
        yield
    finally:
        inner._np_random = generator
        if monitor:
            monitor.results_writer = writer  # type: ignore[attr-defined]
