"""Score a checkpoint on test episodes, and load a model for playback."""

import warnings
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import torch
from stable_baselines3.common.vec_env import VecEnv

from ..config.run_config import HYPERPARAM, RunConfig
from ..envs.inspect_wrappers import EpisodeCap
from ..protocol.link import Progress
from ..runs.checkpoints import MODEL_FILE, CheckpointInfo
from ..training.builder import algorithm_class, build_eval_env, build_model
from ..training.checkpoint.restore import load_weights, reporting_damage
from ..training.device import choose_device
from ..training.evaluation import Evaluator


def score_checkpoint(config: RunConfig, checkpoint: CheckpointInfo) -> Iterator[tuple[list[float], list[bool]]]:
    """Yield once, with the returns of the episodes that `config.eval` asks for, and their successes if `info` tells.

    It is a generator because it runs as a `ChildTask`.
    """
    config = config.changed({"device": "auto"})
    torch.set_num_threads(int(config.threads))
    env = build_eval_env(config, EpisodeCap(config.eval.max_steps))
    with closing(env):
        evaluator = Evaluator(model_to_play(config, env, checkpoint), lambda _cap: env, config, Progress())
        result = evaluator.evaluate(checkpoint.step, lambda: None)
        yield result.rewards, result.successes


def model_to_play(config: RunConfig, env: VecEnv, checkpoint: CheckpointInfo | None) -> Any:
    """Return the checkpoint's model or, without a checkpoint, the untrained model that the run started with."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # SB3's warnings are about training with this number of environments
        if config.script and checkpoint:  # a script can build a model that the settings do not describe
            with reporting_damage(checkpoint):
                model = algorithm_class(config).load(checkpoint.path / MODEL_FILE, env, device=choose_device(config))
        else:
            no_buffer = {} if config.algorithm.on_policy else {HYPERPARAM + "buffer_size": 1}
            model = build_model(config.changed(no_buffer), env, choose_device(config))
    if checkpoint:
        load_for_playing(model, checkpoint)
    return model


def load_for_playing(model: Any, checkpoint: CheckpointInfo) -> None:
    """Give a model a checkpoint's weights, and what else decides its actions and its returns."""
    saved = load_weights(model, checkpoint)
    vars(model).update({key: saved[key] for key in ("exploration_rate", "gamma") if key in saved})
