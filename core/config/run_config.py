"""Define `RunConfig`, a run's validated settings, and the dotted keys that address them."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from ..errors import BadInput, BadSetting, did_you_mean
from .algorithms import ALGORITHMS, Algorithm, algorithm_name
from .code_references import is_reference, reference, render_function
from .hyperparams import HER, HER_KWARGS
from .parsers import (
    Setting,
    choice,
    count,
    flag,
    mapping,
    name,
    number,
    or_auto,
    or_none,
    read_literal_or_text,
    text,
    to_text,
    words,
)
from .policy_kwargs import PolicyKwargs

Settings = dict[str, Any]
"""Unvalidated values by dotted key: `steps`, `eval.every`, `hyperparams.n_envs`."""

HYPERPARAM = "hyperparams."
ENV_KWARGS = HYPERPARAM + "env_kwargs"
SLURM = "slurm."
AS_MODULE = "-m "
"""Starts a `script` that is the name of a module."""
SCRIPTED = "set by the script"
"""The placeholder for a hyperparameter of a script's model that no setting can express, such as a function."""

FIRST_TEST_SEED = 1_000_000
"""The first seed for testing a checkpoint and for playback, far from the seeds of training and evaluation."""
_EVAL_SEED = 10_000
_FLAGS = ("true", "false")
_DEVICES = ("auto", "cpu", "cuda")
_VEC_ENVS = ("dummy", "subproc")
_seed = count(0, 2**31 - 1)
_EVAL_METRICS = {"reward": "eval/mean_reward", "success": "eval/success_rate"}
_OTHER_EVAL_METRICS = ("mean_reward", "std_reward", "success_rate", "mean_ep_length")


def _eval_metric(value: Any) -> str:
    """Parse `eval.best_by`. A script's callback may log any metric under `eval/`."""
    if isinstance(value, str) and value.startswith("eval/") and value != "eval/":
        return value
    chosen: str = choice(*_EVAL_METRICS, *_OTHER_EVAL_METRICS)(value)
    return chosen if chosen in _EVAL_METRICS else f"eval/{chosen}"


def _term_names(value: Any) -> list[str]:
    """Parse `reward_terms`: a list of names, names with commas between them, or `off`."""
    if str(value).strip().lower() in ("none", "off", "false"):
        return []
    names = value.strip(" []").split(",") if isinstance(value, str) else words(value)
    return [name for each in names if (name := each.strip(" '\""))]


SETTINGS = {
    setting.key: setting
    for setting in (
        Setting("env", None, name, "A Gymnasium id, file.py, file.py:Name or module:Name."),
        Setting("algo", "ppo", algorithm_name, "The learning algorithm."),
        Setting("steps", 100_000, count(), "The budget: steps in all environments together."),
        Setting("seed", 0, _seed, "The same seed and settings give the same agent."),
        Setting("device", "auto", choice(*_DEVICES), "auto takes a GPU where there is one and it helps.", _DEVICES),
        Setting(
            "threads", "auto", or_auto(count(1, 1024)), "Torch's CPU threads. auto takes 1, or up to 4 for images."
        ),
        Setting("speedups", True, flag, "Faster updates with the same weights, by torch's private parts.", _FLAGS),
        Setting(
            "vec_env", "dummy", choice(*_VEC_ENVS), "subproc gives each environment a process of its own.", _VEC_ENVS
        ),
        Setting("python", None, or_none(text), "The project's own Python, venv or conda environment."),
        Setting("workdir", "auto", text, "Relative paths start here. auto takes the project's root."),
        Setting("import_root", "auto", text, "Imports start here. auto takes the project's root."),
        Setting("script", None, or_none(text), "The script that `reins run` runs, or -m and a module."),
        Setting("script_args", [], words, "Its arguments."),
        Setting("script_env", None, or_none(mapping()), "How the script made its environment. Reins writes this."),
        Setting(
            "reward_terms",
            "auto",
            or_auto(_term_names),
            "The names in info of the reward's terms, with - before a cost. auto finds those that add up to it.",
        ),
        Setting("eval.every", 10_000, count(0), "Steps between evaluations. 0 turns them off."),
        Setting("eval.episodes", 10, count(1, 100_000), "Episodes per evaluation."),
        Setting("eval.seed", "auto", or_auto(_seed), "Seed of the first evaluation episode. auto takes 10,000."),
        Setting("eval.max_steps", 10_000, count(), "Cuts evaluation episodes where the environment has no time limit."),
        Setting(
            "eval.best_by",
            "reward",
            _eval_metric,
            "What makes a checkpoint the best: reward, success, or an eval/ metric. Higher is better.",
            ("reward", "success"),
        ),
        Setting("eval.deterministic", True, flag, "Evaluate the policy's best guess, not sampled actions.", _FLAGS),
        Setting("eval.env", None, or_none(name), "Another environment to evaluate on."),
        Setting(
            "eval.env_kwargs", None, or_none(mapping()), "Arguments that differ there, as in dict(data='test.csv')."
        ),
        Setting("eval.inherit_kwargs", True, flag, "Evaluate with the training environment's env_kwargs too.", _FLAGS),
        Setting("checkpoint.every", 10_000, count(0), "Steps between checkpoints. 0 turns them off."),
        Setting("checkpoint.keep", 5, count(), "How many of those to keep. Checkpoints made by hand always stay."),
        Setting("record.enabled", True, flag, "Keep each evaluation's worst, median and best episode.", _FLAGS),
        Setting("watch.probe", True, flag, "Try a throwaway environment with random actions before the run.", _FLAGS),
        Setting(
            "watch.stall_after",
            "auto",
            or_auto(number(positive=True)),
            "Seconds without progress that count as a stall. auto adapts to the environment.",
        ),
        Setting(
            "watch.draw",
            None,
            or_none(render_function),
            "file.py:name of a function that draws it, or off for no drawing.",
        ),
        Setting("simulator.single_instance", False, flag, "Never make a second environment.", _FLAGS),
        Setting("simulator.keepalive", None, or_none(text), "A method to call regularly while no step is taken."),
        Setting("teach.enabled", True, flag, "Learn from me: the agent imitates you until it does as well.", _FLAGS),
        Setting("teach.episodes", None, or_none(text), "Your episodes to start with: a run's folder, or its .npz."),
        Setting(
            "teach.controller",
            None,
            or_none(reference),
            "file.py:name of a function from an observation to an action, for the agent to learn from.",
        ),
        Setting("teach.controller_episodes", 5, count(0, 100_000), "How many episodes it drives at the start."),
        Setting("teach.guided", False, flag, "Leads a visitor through the Teach the car preset.", _FLAGS),
        Setting("repair.time_limit", None, or_none(count()), "Ends every episode after this many steps."),
        Setting("repair.rescale_actions", False, flag, "Lets the agent act in [-1, 1], and scales that.", _FLAGS),
    )
}

SECTIONS = ("hyperparams", "eval", "checkpoint", "record", "watch", "simulator", "teach", "repair", "slurm")
_ALIASES = {"n_timesteps": "steps", HYPERPARAM + "n_timesteps": "steps"}


@dataclass(frozen=True)
class EvalConfig:
    """The `eval` section sets how often, for how long and on which environment the policy is evaluated."""

    every: int
    episodes: int
    seed: int
    max_steps: int
    best_by: str
    deterministic: bool
    env: str | None
    env_kwargs: dict[str, Any] | None
    inherit_kwargs: bool

    @property
    def metric(self) -> str:
        """Return the name of the metric that `best_by` stands for."""
        return _EVAL_METRICS.get(self.best_by, self.best_by)


@dataclass(frozen=True)
class CheckpointConfig:
    """The `checkpoint` section sets how often periodic checkpoints are saved, and how many are kept."""

    every: int
    keep: int


@dataclass(frozen=True)
class RecordConfig:
    """The `record` section sets whether evaluations keep some of their episodes."""

    enabled: bool


@dataclass(frozen=True)
class WatchConfig:
    """The `watch` section sets up the probe before a run, stall detection and rendering."""

    probe: bool
    stall_after: float | str
    draw: str | None


@dataclass(frozen=True)
class SimulatorConfig:
    """The `simulator` section describes a simulator that allows one instance, or needs keep-alive calls."""

    single_instance: bool
    keepalive: str | None


@dataclass(frozen=True)
class TeachConfig:
    """The `teach` section sets up imitation learning from the user's demonstrations."""

    enabled: bool
    episodes: str | None
    controller: str | None
    controller_episodes: int
    guided: bool


@dataclass(frozen=True)
class RepairConfig:
    """The `repair` section adds a time limit to the environment, or rescales its actions."""

    time_limit: int | None
    rescale_actions: bool


@dataclass(frozen=True)
class RunConfig:
    """A `RunConfig` holds every setting of a run, validated and with the defaults filled in."""

    env: str
    algo: str
    steps: int
    seed: int
    device: str
    threads: int | str
    speedups: bool
    vec_env: str
    python: str | None
    workdir: str
    import_root: str
    script: str | None
    script_args: list[str]
    script_env: dict[str, Any] | None
    """The `entry_point`, `kwargs` and `time_limit` of a script's registered environment, and what is `left_out`."""
    reward_terms: list[str] | str
    hyperparams: dict[str, Any]
    """Every hyperparameter of the algorithm, defaults included."""
    eval: EvalConfig
    checkpoint: CheckpointConfig
    record: RecordConfig
    watch: WatchConfig
    simulator: SimulatorConfig
    teach: TeachConfig
    repair: RepairConfig

    @property
    def algorithm(self) -> Algorithm:
        return ALGORITHMS[self.algo]

    @property
    def script_module(self) -> str | None:
        """Return the module that is run as by `python -m`, or None if the script is a file or there is none."""
        return self.script.removeprefix(AS_MODULE) if self.script and self.script.startswith(AS_MODULE) else None

    @property
    def n_envs(self) -> int:
        return int(self.hyperparams["n_envs"])

    @property
    def workers(self) -> int:
        """Count the `SubprocVecEnv` worker processes that the run uses."""
        return self.n_envs if self.vec_env == "subproc" else 0

    @property
    def cores(self) -> int:
        """Return the number of CPU cores that the run needs.

        Torch's threads and the environment workers take turns, so the larger of the two counts is enough.
        """
        return max(self.threads if isinstance(self.threads, int) else 1, self.workers)

    @property
    def env_kwargs(self) -> dict[str, Any]:
        return self.hyperparams["env_kwargs"] or {}

    @property
    def eval_source(self) -> tuple[str, dict[str, Any]]:
        """Return the name and keyword arguments of the evaluation environment.

        It inherits the training environment's arguments only if it has the same name, and `eval.inherit_kwargs` is on.
        """
        inherited = self.env_kwargs if self.eval.inherit_kwargs and self.eval.env in (None, self.env) else {}
        return self.eval.env or self.env, inherited | (self.eval.env_kwargs or {})

    def to_document(self) -> dict[str, Any]:
        """Return the settings in the nested form that `config.yml` holds."""
        return asdict(self)

    def to_settings(self) -> Settings:
        """Return the settings by dotted key."""
        return flatten(self.to_document())

    def changed(self, settings: Settings) -> "RunConfig":
        """Return a validated copy with `settings` applied."""
        return parse_config(self.to_settings() | settings)

    def differences(self, earlier: "RunConfig") -> Settings:
        """Return the settings that differ from `earlier`, with their new values."""
        before = earlier.to_settings()
        return {key: value for key, value in self.to_settings().items() if key not in before or before[key] != value}


def flatten(document: Mapping[Any, Any]) -> Settings:
    """Convert the nested form of a configuration file to dotted keys."""
    settings: Settings = {}
    for key, value in document.items():
        if key not in SECTIONS:
            settings[_full_key(str(key))] = value
        elif isinstance(value, Mapping):
            settings.update({_full_key(f"{key}.{inner}"): item for inner, item in value.items()})
        elif value is not None:
            raise BadSetting(key, f"expected a section of settings, not {to_text(value)!r}")
    return settings


def read_assignment(assignment: str) -> Settings:
    """Read the `KEY=VALUE` of `--set`."""
    key, equals, value = assignment.partition("=")
    if not equals or not key.strip():
        raise BadInput(f"expected KEY=VALUE, not {assignment!r}")
    return {_full_key(key.strip()): value.strip()}


def _full_key(key: str) -> str:
    if key in _ALIASES:
        return _ALIASES[key]
    if key in SETTINGS or key.partition(".")[0] in SECTIONS:
        return key
    return HYPERPARAM + key


def settings_of(algorithm: Algorithm) -> dict[str, Setting]:
    """Return the general settings and the algorithm's hyperparameters, by dotted key."""
    return SETTINGS | {HYPERPARAM + key: setting for key, setting in algorithm.hyperparams.items()}


def parse_setting(key: str, setting: Setting, value: Any) -> Any:
    """Parse one value, and raise `BadSetting` for `key` if it is invalid."""
    try:
        return setting.parse(value)
    except ValueError as problem:
        raise BadSetting(key, str(problem)) from None


def parse_config(settings: Settings) -> RunConfig:
    """Build a `RunConfig`, validating everything that can be checked without the environment.

    A setting that is left out takes its default.
    """
    algorithm = ALGORITHMS[parse_setting("algo", SETTINGS["algo"], settings.get("algo", SETTINGS["algo"].default))]
    known = settings_of(algorithm)
    values = {key: setting.default for key, setting in known.items()}
    for key, value in _fold_inner_keys(settings, known).items():
        if key not in known:
            raise _unknown_key_error(key, algorithm)
        is_scripted = value == SCRIPTED and settings.get("script")
        values[key] = value if is_scripted else parse_setting(key, known[key], value)
    if values["env"] is None:
        raise BadSetting("env", "no environment is named. Choose a preset, or name one such as CartPole-v1")

    def section(prefix: str) -> dict[str, Any]:
        return {key.removeprefix(prefix): value for key, value in values.items() if key.startswith(prefix)}

    if values["eval.seed"] == "auto":
        values["eval.seed"] = _unused_seed(values["seed"], values[HYPERPARAM + "n_envs"], values["eval.episodes"])
    config = RunConfig(
        **{key: value for key, value in values.items() if "." not in key},
        hyperparams=section(HYPERPARAM),
        eval=EvalConfig(**section("eval.")),
        checkpoint=CheckpointConfig(**section("checkpoint.")),
        record=RecordConfig(**section("record.")),
        watch=WatchConfig(**section("watch.")),
        simulator=SimulatorConfig(**section("simulator.")),
        teach=TeachConfig(**section("teach.")),
        repair=RepairConfig(**section("repair.")),
    )
    if not config.script:  # a script's model is built already
        _check_combinations(config)
    return config


def _unused_seed(seed: int, n_envs: int, episodes: int) -> int:
    """Choose the first evaluation seed, moving it if the default range overlaps the training seeds."""
    overlaps_training = seed < _EVAL_SEED + episodes and seed + n_envs > _EVAL_SEED
    return seed + _EVAL_SEED if overlaps_training else _EVAL_SEED


def _fold_inner_keys(settings: Settings, known: Mapping[str, Setting]) -> Settings:
    """Merge keys such as `policy_kwargs.net_arch` into the mapping that they address."""
    folded: Settings = {}
    for key, value in settings.items():
        outer, _, inner = key.rpartition(".")
        if outer not in known:
            folded[key] = value
            continue
        try:
            current = folded.get(outer)
            entries = {} if current is None or isinstance(current, bool) else mapping()(current)
            folded[outer] = entries | {inner: read_literal_or_text(value) if isinstance(value, str) else value}
        except ValueError as problem:
            raise BadSetting(outer, str(problem)) from None
    return folded


def _unknown_key_error(key: str, algorithm: Algorithm) -> BadSetting:
    short = key.removeprefix(HYPERPARAM)
    if key.startswith(SLURM):
        return BadSetting(key, "is only for `reins batch --on slurm` and `reins tune --on slurm`")
    owners = [other.title for other in ALGORITHMS.values() if short in other.hyperparams]
    if owners:
        return BadSetting(key, f"a setting of {', '.join(owners)}, not of {algorithm.title}")
    if short in ("net_arch", "activation_fn"):
        return BadSetting(key, f"no such setting. Did you mean policy_kwargs.{short}?")
    sectioned = [each for each in SETTINGS if each.endswith(f".{short}")]
    hint = did_you_mean(sectioned[0] if sectioned else short, [*SETTINGS, *SECTIONS, *algorithm.hyperparams])
    return BadSetting(key, f"no such setting.{hint}")


def _check_combinations(config: RunConfig) -> None:
    def require(condition: bool, key: str, problem: str) -> None:
        if not condition:
            raise BadSetting(HYPERPARAM + key, problem)

    values = config.hyperparams
    kwargs_parser = config.algorithm.hyperparams["policy_kwargs"].parse
    if isinstance(kwargs_parser, PolicyKwargs) and not is_reference(values["policy"]):
        parse_setting(
            HYPERPARAM + "policy_kwargs", Setting("", None, kwargs_parser.check_keys, ""), values["policy_kwargs"]
        )
    if config.simulator.single_instance:
        require(config.n_envs == 1, "n_envs", "must be 1 with simulator.single_instance")
        for key, is_set in (
            ("vec_env", config.vec_env == "subproc"),
            ("eval.env", config.eval.env or config.eval.env_kwargs),
            ("eval.inherit_kwargs", not config.eval.inherit_kwargs),
        ):
            if is_set:
                raise BadSetting(
                    key, "cannot be combined with simulator.single_instance: evaluation borrows the one environment"
                )
    if config.algorithm.on_policy:
        if values["normalize_advantage"]:
            reason = "at least 2 while normalize_advantage is on"
            require(values["n_steps"] * config.n_envs > 1, "n_steps", f"n_steps × n_envs must be {reason}")
            require(values.get("batch_size") != 1, "batch_size", f"must be {reason}")
        squashes = (values["policy_kwargs"] or {}).get("squash_output")
        require(values.get("use_sde") or not squashes, "policy_kwargs", "squash_output needs use_sde")
        return
    episodic = isinstance(values["train_freq"], list) and values["train_freq"][1] == "episode"
    require(not episodic or config.n_envs == 1, "train_freq", "counting in episodes needs n_envs = 1")
    require(values.get("ent_coef") != "auto_0.0", "ent_coef", "a learned coefficient must start above 0")
    if values["replay_buffer_class"] == HER:
        require(values["n_steps"] == 1, "n_steps", f"must be 1 with {HER}")
    else:
        her_only = set(HER_KWARGS).intersection(values["replay_buffer_kwargs"] or ())
        require(not her_only, "replay_buffer_kwargs", f"{', '.join(her_only)} needs replay_buffer_class = {HER}")
    if values["optimize_memory_usage"]:
        require(values["n_steps"] == 1, "optimize_memory_usage", "cannot be combined with n_steps above 1")
        require(
            not (values["replay_buffer_kwargs"] or {}).get("handle_timeout_termination", True),
            "optimize_memory_usage",
            "needs replay_buffer_kwargs = dict(handle_timeout_termination=False)",
        )
