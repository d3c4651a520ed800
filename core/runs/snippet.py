"""A few lines of Python that load a checkpoint in plain SB3."""

from pathlib import Path

from .checkpoints import MODEL_FILE, STATISTICS_FILE, CheckpointInfo


def loading_snippet(checkpoint: CheckpointInfo) -> str:
    config = checkpoint.config
    algorithm, (source, _, name) = config.algorithm, config.env.rpartition(":")
    imports = [
        f"from {algorithm.library} import {algorithm.title}",
        "from stable_baselines3.common.env_util import make_vec_env",
    ]
    if config.env.endswith(".py"):
        source, name = config.env, ""
    if source.endswith(".py"):
        imports = ["import runpy", "import sys", "", *imports]
        found = f"[{name!r}]" if name else "[...]  # the name of your environment's class"
        steps = [f"sys.path.insert(0, {str(Path(source).parent)!r})", f"task = runpy.run_path({source!r}){found}"]
    else:
        imports += [f"from {source} import {name} as task"] if source else []
        steps = [] if source else [f"task = {name!r}"]
    steps.append(f"env = make_vec_env(task{f', env_kwargs={config.env_kwargs!r}' if config.env_kwargs else ''})")
    if config.hyperparams["normalize"] is not False:
        imports.append("from stable_baselines3.common.vec_env import VecNormalize")
        if not config.hyperparams["policy"].startswith("Mlp"):
            steps.append(f"env = {algorithm.title}._wrap_env(env)  # puts the channels of images first")
        steps += [f"env = VecNormalize.load({str(checkpoint.path / STATISTICS_FILE)!r}, env)", "env.training = False"]
    steps.append(f"model = {algorithm.title}.load({str(checkpoint.path / MODEL_FILE)!r}, env)")
    return "\n".join([*imports, "", *steps, ""])
