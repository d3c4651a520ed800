"""Scores a checkpoint on episodes that it has never met."""

import warnings
from collections.abc import Iterator
from contextlib import closing

import torch

from ..config.spec import HYPERPARAM, RunConfig
from ..envs.capping import EpisodeCap
from ..runs.checkpoints import MODEL_FILE, CheckpointInfo
from .builder import algorithm_class, build_eval_env, build_model
from .evaluation import Evaluator
from .restoring import load_weights, reading


def score_checkpoint(config: RunConfig, checkpoint: CheckpointInfo, deterministic: bool) -> Iterator[list[float]]:
    """Gives the reward of each of `config.eval`'s episodes."""
    no_buffer = {} if config.algorithm.on_policy else {HYPERPARAM + "buffer_size": 1}
    config = config.changed({"device": "auto", **no_buffer})
    torch.set_num_threads(int(config.threads))
    env = build_eval_env(config, EpisodeCap(config.eval.max_steps))
    with closing(env):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # they are about training, with this many environments
            if config.script:  # its settings do not describe all that a script can build
                with reading(checkpoint):
                    model = algorithm_class(config).load(checkpoint.path / MODEL_FILE, env)
            else:
                model = build_model(config, env)
        saved = load_weights(model, checkpoint)
        vars(model).update({key: saved[key] for key in ("exploration_rate",) if key in saved})
        evaluator = Evaluator(model, lambda _cap: env, config)
        yield evaluator.evaluate(checkpoint.step, lambda: None, deterministic=deterministic).rewards
