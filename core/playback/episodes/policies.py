"""Load a run's kept policies into one model in turn, to play a seed or to map values."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecFrameStack

from ...config.run_config import RunConfig
from ...envs.algorithm_fit import fit_config
from ...envs.description import describe
from ...envs.inspect_wrappers import EpisodeCap
from ...errors import BadInput
from ...protocol.link import Progress
from ...runs.checkpoints import CheckpointInfo
from ...runs.episode import RecordedEpisode
from ...runs.npz import read_arrays
from ...training.builder import build_eval_env
from ...training.evaluation import Evaluator
from ...training.query_policy import PolicyReader
from ...training.recording.annotate import Annotator, reward_scale
from ...training.recording.collector import StepCollector
from ...training.recording.policy_arrays import load_policy_arrays
from ...training.rng import seed_global_generators
from ...training.vec_env.vec_wrapper_state import unknown_layer, vec_layers
from ...training.vec_env.wrapped_observations import WrappedObservations
from ...util import size_limits
from ..score import load_for_playing, model_to_play
from .messages import KeptPolicy, MapRequest, Play, ValueMap

_MAP_CELLS = 48
_MAP_MARGIN = 0.25
_WIDEST_BOUNDS = 2
"""A map spans an observation's bounds if they are at most this many times as wide as the episode's path."""


def play_seed(config: RunConfig, request: Play, template: CheckpointInfo | None) -> Iterator[RecordedEpisode]:
    """Yield the one episode that `request` asks for. It is a generator because it runs as a `ChildTask`."""
    yield Policies(config, template).play(request, lambda: None)


class Policies:
    """Hold an evaluation environment and a model. A script's model is made from `template`, one of its checkpoints."""

    def __init__(self, config: RunConfig, template: CheckpointInfo | None) -> None:
        torch.set_num_threads(1)
        config = config.changed({"eval.episodes": 1, "device": "cpu"})
        seed_global_generators(config.eval.seed)
        self._env: Any = build_eval_env(config, EpisodeCap(config.eval.max_steps))
        self._wrapper = self._env.unwrapped.envs[0]  # type: ignore[attr-defined]
        self._config = config if config.script else fit_config(config, describe(self._wrapper))
        if config.script and not template:
            raise BadInput("a script's policy needs one of its checkpoints, and the run has none")
        self._model = model_to_play(self._config, self._env, template if config.script else None)
        self._loaded: KeptPolicy | None = None
        self._scale = 1.0

    def play(self, request: Play, between_steps: Callable[[], None]) -> RecordedEpisode:
        """Play one episode as an evaluation does. `between_steps` may raise to abandon it."""
        self._load(request.policy)
        config = self._config.changed({"eval.seed": request.seed})
        collector = StepCollector()
        evaluator = Evaluator(self._model, lambda _cap: self._env, config, Progress())
        evaluator.new_collector = lambda: collector
        evaluator.evaluate(request.policy.step, between_steps)
        annotator = Annotator(
            self._model, self._env, config, self._wrapper.keymap(), request.terms or None, self._scale
        )
        return annotator.episode(request.policy.step, next(iter(collector.chosen())))

    def value_map(self, request: MapRequest) -> ValueMap:
        layers = vec_layers(self._env)
        reader = PolicyReader(self._model.policy)
        if reader.is_recurrent or any(isinstance(each, VecFrameStack) for each in layers):
            raise BadInput("This policy also looks at earlier steps, so one observation does not decide what it does.")
        if layer := unknown_layer(self._env):
            raise BadInput(f"Reins cannot tell what {layer} makes of the observations.")
        self._load(request.policy)
        ranges = tuple(self._range(*axis, *path) for axis, path in zip(request.axes, request.path_ranges, strict=True))
        centres = (np.arange(_MAP_CELLS) + 0.5) / _MAP_CELLS
        grids = np.meshgrid(*(low + centres * (high - low) for low, high in ranges))
        count = _MAP_CELLS**2
        batch = {key: np.repeat(np.array([part]), count, 0) for key, part in request.observation.items()}
        for (key, index), grid in zip(request.axes, grids, strict=True):
            column = grid.ravel()
            batch[key].reshape(count, -1)[:, index] = column if batch[key].dtype.kind == "f" else np.rint(column)
        seen = WrappedObservations(layers, batch.get("", batch), np.zeros(count))[np.arange(count)]
        assessment = reader.assess(seen)
        values = assessment.values.reshape(_MAP_CELLS, _MAP_CELLS) * self._scale
        return ValueMap(request.key, ranges, values, assessment.actions.reshape(_MAP_CELLS, _MAP_CELLS, -1))

    def _range(self, key: str, index: int, low: float, high: float) -> tuple[float, float]:
        """Return the range of one of a map's axes, given what the episode has covered of it."""
        whole = self._wrapper.observation_space
        space = whole[key] if key else whole
        if not isinstance(space, spaces.Box):
            choices = np.ravel(getattr(space, "nvec", space.n if isinstance(space, spaces.Discrete) else 2))
            return -0.5, float(choices[index % len(choices)]) - 0.5
        lowest, highest = float(space.low.flat[index]), float(space.high.flat[index])
        width = high - low or 2 * abs(high) or 2.0
        is_whole_space = not key and space.low.size == 2 and highest - lowest < 1e6
        if highest - lowest > 0 and (is_whole_space or highest - lowest <= _WIDEST_BOUNDS * width):
            return min(lowest, low), max(highest, high)
        return low - _MAP_MARGIN * width, high + _MAP_MARGIN * width

    def _load(self, policy: KeptPolicy) -> None:
        if policy == self._loaded:
            return
        self._loaded = None
        if isinstance(policy, CheckpointInfo):
            load_for_playing(self._model, policy)
            normalize = self._config.hyperparams["normalize"]
            was_normalized = normalize.get("norm_reward", True) if isinstance(normalize, dict) else normalize
            self._scale = reward_scale(self._model, was_normalized=bool(was_normalized))
        else:
            assert policy.policy is not None
            self._scale = load_policy_arrays(self._model, read_arrays(policy.policy, size_limits.EPISODE_BYTES))
        self._loaded = policy
