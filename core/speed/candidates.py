"""List the changes of `n_envs`, `vec_env`, `threads` and `device` to try, and say what each does to the learning."""

from ..config.run_config import HYPERPARAM, RunConfig, Settings
from ..config.step_budget import Budget, is_episodic

N_ENVS = HYPERPARAM + "n_envs"
_N_STEPS = HYPERPARAM + "n_steps"
_GRADIENT_STEPS = HYPERPARAM + "gradient_steps"
_LEARNING_STARTS = HYPERPARAM + "learning_starts"

_ENV_COUNTS = (4, 8, 16, 32, 64)
_MOST_ENVS_ON_FEW_CORES = 16
_THREAD_COUNTS = (2, 4, 8)
_SHORTEST_ROLLOUT = 32

Series = list[Settings]
"""Ever larger changes of one kind. The next is tried only if the one before was a gain."""


def env_series(config: RunConfig, cores: int) -> list[Series]:
    """Return ever more environments in the trainer's process, and then in a process each."""
    if config.simulator.single_instance:
        return []
    most = 0 if is_episodic(config) else max(cores, _MOST_ENVS_ON_FEW_CORES)
    more = [_with_envs(config, count) for count in _ENV_COUNTS if config.n_envs < count <= most]
    other = {"vec_env": "subproc" if config.vec_env == "dummy" else "dummy"}
    as_many: Series = [other] if config.n_envs > 1 or config.vec_env == "subproc" else []
    return [more, as_many + [other | each for each in more]]


def thread_series(threads: int, cores: int) -> list[Series]:
    """Return ever more threads than `threads`, and a single one."""
    return [
        [{"threads": count} for count in _THREAD_COUNTS if threads < count <= cores],
        [{"threads": 1}] * (threads > 1),
    ]


def _with_envs(config: RunConfig, count: int) -> Settings:
    """Return the settings for `count` environments, with as many updates for each step as before.

    Without that, more environments would look faster only because the agent learns less from each step. Only a rollout
    that is short already is not cut further, and `effects_on_learning` then says so.
    """
    values = config.hyperparams
    if config.algorithm.on_policy:
        shorter = max(values["n_steps"] * config.n_envs // count, min(values["n_steps"], _SHORTEST_ROLLOUT))
        return {N_ENVS: count} | ({_N_STEPS: shorter} if shorter != values["n_steps"] else {})
    scaled = [_GRADIENT_STEPS] * (values["gradient_steps"] > 0)  # -1 follows the number of steps by itself
    scaled += [_LEARNING_STARTS] * bool(values["replay_buffer_class"])  # HER needs a whole episode first
    settings = config.to_settings()
    return {N_ENVS: count} | {key: round(settings[key] * count / config.n_envs) for key in scaled}


def effects_on_learning(config: RunConfig, changes: Settings) -> list[str]:
    """Return a sentence for each kind of change among `changes`."""
    kept = ""
    growth = Budget.of(config.changed(changes)).rollout / Budget.of(config).rollout
    if config.algorithm.on_policy and growth > 1:
        kept = f" The same steps give {growth:.3g} times fewer updates, each on more data, so it may need more steps."
    elif _N_STEPS in changes:
        kept = " n_steps is lowered, so that a rollout keeps its size."
    elif _GRADIENT_STEPS in changes:
        kept = " gradient_steps is raised, so that there are as many updates for each step."
    other_weights = "changes only the rounding. That gives other weights, as another seed would."
    sentences = {
        N_ENVS: f"n_envs changes what is learned, since the agent's steps come from more episodes at once.{kept}",
        "vec_env": "vec_env does not change what is learned, unless the environments share variables or use "
        "the global random generators.",
        "threads": f"threads {other_weights}",
        "device": f"device {other_weights}",
    }
    return [sentence for key, sentence in sentences.items() if key in changes]
