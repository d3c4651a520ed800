"""Write a few lines of Python that load a checkpoint in plain SB3."""

from ..util.remote_paths import machine_of, plain_path
from .checkpoints import MODEL_FILE, STATISTICS_FILE, CheckpointInfo


def loading_snippet(checkpoint: CheckpointInfo, *, is_adapted: bool = False) -> str:
    """Return Python code that makes the environment and loads the checkpoint with SB3 alone.

    `is_adapted` says that Reins translated the environment's API or spaces. In that case, and for a script or a wrapped
    environment, the code loads only the model.
    """
    config = checkpoint.config
    wrapping = [config.hyperparams[key] for key in ("env_wrapper", "vec_env_wrapper", "frame_stack")]
    if is_adapted or config.script or any(wrapping) or config.repair.time_limit or config.repair.rescale_actions:
        return _model_only_snippet(checkpoint)
    algorithm = config.algorithm
    (source, _, name) = config.env.rpartition(":")
    imports = [
        f"from {algorithm.library} import {algorithm.title}",
        "from stable_baselines3.common.env_util import make_vec_env",
    ]
    if config.env.endswith(".py"):
        source = config.env
        name = ""
    if source.endswith(".py"):
        imports = ["import runpy", "import sys", "", *imports]
        found = f"[{name!r}]" if name else "[...]  # the name of your environment's class"
        steps = [f"task = runpy.run_path({source!r}){found}"]
    else:
        steps = [f"from {source} import {name} as task" if source else f"task = {name!r}"]
    if config.workdir != "auto":
        imports = ["import os", *([] if source.endswith(".py") else ["import sys", ""]), *imports]
        steps = [f"os.chdir({config.workdir!r})", f"sys.path.insert(0, {config.import_root!r})", *steps]
    steps.append(f"env = make_vec_env(task{f', env_kwargs={config.env_kwargs!r}' if config.env_kwargs else ''})")
    if config.hyperparams["normalize"] is not False:
        imports.append("from stable_baselines3.common.vec_env import VecNormalize")
        if not config.hyperparams["policy"].startswith("Mlp"):
            steps.append(f"env = {algorithm.title}._wrap_env(env)  # puts the channels of images first")
        steps += [
            f"env = VecNormalize.load({plain_path(checkpoint.path / STATISTICS_FILE)!r}, env)",
            "env.training = False",
        ]
    steps.append(f"model = {algorithm.title}.load({plain_path(checkpoint.path / MODEL_FILE)!r}, env)")
    masks = ", action_masks=model.env.env_method('action_masks')" if algorithm.uses_masks else ""
    steps += [
        "observation = model.env.reset()",
        f"action, state = model.predict(observation, deterministic=True{masks})",
    ]
    return "\n".join([*_where_to_run(checkpoint), *imports, "", *steps, ""])


def _model_only_snippet(checkpoint: CheckpointInfo) -> str:
    config = checkpoint.config
    algorithm = checkpoint.config.algorithm
    root = config.workdir if config.import_root == "auto" else config.import_root
    lines = ["import sys", "", f"from {algorithm.library} import {algorithm.title}", ""]
    lines += [] if root == "auto" else [f"sys.path.insert(0, {root!r})"]
    lines += [f"model = {algorithm.title}.load({plain_path(checkpoint.path / MODEL_FILE)!r})"]
    lines += ["# The environment was wrapped for training. Wrap yours to give the model these spaces:"]
    lines += ["print(model.observation_space, model.action_space)"]
    if config.hyperparams["normalize"] is not False:
        lines += [f"# It also needs VecNormalize.load({plain_path(checkpoint.path / STATISTICS_FILE)!r}, env)"]
    lines += ["observation = model.observation_space.sample()  # give it one from your environment instead"]
    lines += ["action, state = model.predict(observation, deterministic=True)"]
    return "\n".join([*_where_to_run(checkpoint), *lines, ""])


def _where_to_run(checkpoint: CheckpointInfo) -> list[str]:
    machine = machine_of(checkpoint.path)
    return [f"# Run this on {machine}, or download the checkpoint and change the paths."] if machine else []
