"""Trains one configuration from start to end."""

from contextlib import ExitStack
from functools import partial

import torch

from ..config.budget import describe_budget
from ..config.spec import RunConfig
from ..display import counted
from ..runs.folder import RunFolder
from ..runs.status import Phase, State
from .builder import build_eval_env, build_model, build_training_env
from .engine import Engine
from .link import Link


def train(config: RunConfig, folder: RunFolder, link: Link) -> State:
    """`config` has been fitted to its environment."""
    torch.set_num_threads(int(config.threads))
    with ExitStack() as cleanup:
        engine = None
        try:
            env = build_training_env(config, folder.path)
            cleanup.callback(env.close)
            model = build_model(config, env)
            where = f"{model.device}, {counted(int(config.threads), 'torch thread')}"
            link.notify(f"Training {config.algorithm.title} on {config.env} ({where}). {describe_budget(config)}")
            engine = Engine(model, config, folder, link, partial(build_eval_env, config))
            cleanup.callback(engine.close)
            return engine.learn()
        except (Exception, SystemExit) as error:
            # Told before any clean-up, which may itself hang.
            link.report(error)
            if engine:
                engine.rescue()
            return State.FAILED
        finally:
            link.progress.phase = Phase.CLOSING
