"""Scores a checkpoint on episodes that it has never met."""

from contextlib import closing

import torch

from ..config.spec import HYPERPARAM
from ..runs.checkpoints import CheckpointInfo
from .builder import build_eval_env, build_model
from .evaluation import Evaluator
from .restoring import load_weights


def score_checkpoint(checkpoint: CheckpointInfo, episodes: int, seed: int, *, deterministic: bool) -> list[float]:
    """The reward of each episode."""
    no_buffer = {} if checkpoint.config.algorithm.on_policy else {HYPERPARAM + "buffer_size": 1}
    config = checkpoint.config.changed({"eval.episodes": episodes, "eval.seed": seed, "device": "auto", **no_buffer})
    torch.set_num_threads(int(config.threads))
    env = build_eval_env(config)
    with closing(env):
        model = build_model(config, env)
        saved = load_weights(model, checkpoint)
        vars(model).update({key: saved[key] for key in ("exploration_rate",) if key in saved})
        return Evaluator(model, lambda: env, config).evaluate(lambda: None, deterministic=deterministic).rewards
