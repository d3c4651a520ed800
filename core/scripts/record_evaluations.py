"""Record the episodes of a script's own evaluations, whether by `evaluate_policy` or by an `EvalCallback`."""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from typing import Any

import gymnasium as gym
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

from ..training.engine import Engine

_CALLBACK_MODULES = ("stable_baselines3.common.callbacks", "sb3_contrib.common.maskable.callbacks")


def evaluate_and_record(engine: Engine | None, evaluate: Callable[..., Any], call: inspect.BoundArguments) -> Any:
    """Make a call of `evaluate_policy`, and record its episodes if it evaluates the model that the engine follows."""
    call.apply_defaults()
    env = call.arguments["env"]
    is_followed = engine and call.arguments["model"] is engine.state.model and isinstance(env, VecEnv | gym.Env)
    collector = engine.recorder.collector() if engine and is_followed else None
    if not (engine and collector):
        return evaluate(*call.args, **call.kwargs)
    # `evaluate_policy` would wrap a single environment in just this way.
    call.arguments["env"] = env if isinstance(env, VecEnv) else DummyVecEnv([lambda: env])
    with collector.watching(call.arguments["env"], call.arguments["n_eval_episodes"]):
        result = evaluate(*call.args, **call.kwargs)
    engine.recorder.keep(collector)
    return result


@contextmanager
def callbacks_recorded(engine: Engine) -> Iterator[None]:
    """Record what `EvalCallback` and `MaskableEvalCallback` evaluate, for the duration of the block."""

    def recording(evaluate: Callable[..., Any]) -> Callable[..., Any]:
        signature = inspect.signature(evaluate)
        if not {"model", "env", "n_eval_episodes"} <= signature.parameters.keys():  # the script has put in its own
            return evaluate
        return wraps(evaluate)(
            lambda *args, **kwargs: evaluate_and_record(engine, evaluate, signature.bind(*args, **kwargs))
        )

    with ExitStack() as undo:
        for module in filter(None, map(sys.modules.get, _CALLBACK_MODULES)):
            undo.callback(setattr, module, "evaluate_policy", module.evaluate_policy)
            vars(module)["evaluate_policy"] = recording(module.evaluate_policy)
        yield
