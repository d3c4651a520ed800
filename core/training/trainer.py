"""Trains one configuration from start to end."""

from contextlib import ExitStack
from functools import partial

import torch

from ..config.budget import describe_budget
from ..config.spec import RunConfig
from ..runs.folder import RunFolder
from ..runs.status import State
from .builder import build_eval_env, build_model, build_training_env
from .engine import Engine
from .link import Link, Output


def train(config: RunConfig, folder: RunFolder, link: Link) -> State:
    """`config` has been fitted to its environment."""
    torch.set_num_threads(int(config.threads))
    with ExitStack() as cleanup:
        engine = None
        try:
            env = build_training_env(config, folder.path)
            cleanup.callback(env.close)
            model = build_model(config, env)
            where = f"{model.device}, {config.threads} torch thread{'' if config.threads == 1 else 's'}"
            link.emit(Output(f"{config.algorithm.title} on {config.env} ({where}): {describe_budget(config)}\n"))
            engine = Engine(model, config, folder, link, partial(build_eval_env, config))
            cleanup.callback(engine.close)
            return engine.learn()
        except (Exception, SystemExit) as error:
            # Told before any clean-up, which may itself hang.
            link.report(error)
            if engine:
                engine.rescue()
            return State.FAILED
