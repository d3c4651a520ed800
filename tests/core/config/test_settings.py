import importlib
import inspect
import random

import pytest
from gymnasium import spaces
from scripted import describe_env
from stable_baselines3.common.preprocessing import is_image_space

from sb3_reins.core.config.algorithms import ALGORITHMS, RUN_HYPERPARAMS
from sb3_reins.core.config.parsers import count, to_text
from sb3_reins.core.config.presets import find_preset, presets
from sb3_reins.core.config.run_config import parse_config, read_assignment, settings_of
from sb3_reins.core.config.step_budget import Budget, describe_budget
from sb3_reins.core.envs.adapters import is_image
from sb3_reins.core.envs.algorithm_fit import fit_config, fitting_algorithms
from sb3_reins.core.errors import BadInput


def config(*assignments):
    settings = {"env": "CartPole-v1"}
    for assignment in assignments:
        settings |= read_assignment(assignment)
    return parse_config(settings)


@pytest.mark.parametrize(
    ("text", "steps"),
    [
        *[(each, 100_000) for each in ("1e5", "1E+5", "100k", "100 K", "0.1M", "100,000", "100_000", 1e5, " 100 000")],
        ("10e6", 10_000_000),
        ("1.1k", 1100),
        ("1,000,000", 1_000_000),
    ],
)
def test_step_counts(text, steps):
    assert count()(text) == steps


@pytest.mark.parametrize("text", ["", "0", "-5", "1.5", "1,5", "10,00", "100.000", "many", "nan", "inf", "1e999", True])
def test_what_is_no_step_count(text):
    with pytest.raises(ValueError, match=r"whole number|at least|at most|ambiguous"):
        count()(text)


@pytest.mark.parametrize("algorithm", ALGORITHMS.values(), ids=ALGORITHMS)
def test_defaults_are_sb3s_own(algorithm):
    parameters = inspect.signature(getattr(importlib.import_module(algorithm.library), algorithm.title)).parameters
    ours = {key: setting.default for key, setting in algorithm.hyperparams.items() if key not in RUN_HYPERPARAMS}
    assert ours == {key: parameters[key].default for key in ours}
    set_by_reins = {
        "policy",
        "env",
        "seed",
        "device",
        "verbose",
        "tensorboard_log",
        "action_noise",
        "_init_setup_model",
    }
    classes = {"rollout_buffer_class", "rollout_buffer_kwargs"}
    assert set(parameters) - set(ours) <= set_by_reins | classes


@pytest.mark.parametrize("algorithm", ALGORITHMS.values(), ids=ALGORITHMS)
def test_every_default_can_be_typed(algorithm):
    for key, setting in settings_of(algorithm).items():
        if key != "env":
            assert setting.parse(to_text(setting.default)) == setting.default


@pytest.mark.parametrize(
    ("assignments", "message"),
    [
        (["learnig_rate=1"], "learnig_rate: no such setting. Did you mean learning_rate?"),
        (["eval.evry=1"], "Did you mean eval.every?"),
        (["step=1"], "Did you mean steps?"),
        (["algo=pppo"], "Did you mean ppo?"),
        (["buffer_size=5"], "a setting of DQN, SAC, TD3, DDPG, TQC, QRDQN, CrossQ, not of PPO"),
        (["gamma=1.5"], "gamma: must be at most 1"),
        (["gamma=0,99"], "use a point for decimals"),
        (["learning_rate=lin_x"], "learning_rate: expected a number"),
        (["policy_kwargs=dict(net_arc=[8])"], "Did you mean net_arch?"),
        (["policy_kwargs.activation_fn=nn.RelU6"], "Did you mean ReLU?"),
        (["policy_kwargs=__import__('os').getcwd()"], "write plain values"),
        (["normalize=dict(norm_ob=True)"], "Did you mean norm_obs?"),
        (["batch_size=1"], "must be at least 2"),
        (["algo=td3", "train_freq=[1,episode]", "n_envs=2"], "needs n_envs = 1"),
        (["algo=dqn", "optimize_memory_usage=true"], "handle_timeout_termination=False"),
        (["n_envs"], "expected KEY=VALUE"),
    ],
)
def test_bad_settings_name_their_cause(assignments, message):
    with pytest.raises(BadInput) as caught:
        config(*assignments)
    assert message in str(caught.value)


def test_keys_bare_dotted_and_nested():
    parsed = config(
        "n_timesteps=2k",
        "n_envs=4",
        "eval.every=5k",
        "hyperparams.gamma=.9",
        "policy_kwargs={net_arch: [8, 8]}",
        "policy_kwargs.activation_fn=nn.ReLU",
        "env_kwargs.map_name=8x8",
        "env_kwargs.is_slippery=false",
    )
    assert (parsed.steps, parsed.n_envs, parsed.eval.every, parsed.hyperparams["gamma"]) == (2000, 4, 5000, 0.9)
    assert parsed.hyperparams["policy_kwargs"] == {"net_arch": [8, 8], "activation_fn": "ReLU"}
    assert parsed.env_kwargs == {"map_name": "8x8", "is_slippery": False}


def test_any_text_gives_a_value_or_bad_input():
    rng = random.Random(0)
    pieces = [
        "1",
        "0",
        "-",
        "e",
        ".",
        ",",
        "k",
        "[",
        "]",
        "{",
        "}",
        "dict(",
        ")",
        "=",
        ":",
        "a",
        "auto",
        "lin_",
        "'",
        " ",
    ]
    outcomes = set()
    for _ in range(3000):
        algorithm = rng.choice(list(ALGORITHMS.values()))
        key = rng.choice(list(settings_of(algorithm)))
        text = "".join(rng.choices(pieces, k=rng.randint(0, 4)))
        try:
            outcomes.add(type(config(f"algo={algorithm.name}", f"{key}{rng.choice(['', '', '.a'])}={text}")).__name__)
        except BadInput:
            outcomes.add("BadInput")
    assert outcomes == {"RunConfig", "BadInput"}


def test_evaluation_seeds_avoid_training_seeds():
    assert config().eval.seed == 10_000
    assert config("seed=9998", "n_envs=4").eval.seed == 19_998


@pytest.mark.parametrize(
    ("assignments", "sentence"),
    [
        (["steps=10"], "10 steps becomes 2,048: PPO collects whole rollouts"),
        (["steps=8192", "n_envs=4"], "8,192 steps"),
        (["steps=10", "algo=dqn", "n_envs=2"], "10 steps becomes 16: DQN collects whole rollouts"),
        (["steps=1", "algo=td3", "train_freq=[1,episode]"], "1 step or a little more: TD3 finishes the episode"),
    ],
)
def test_the_true_budget(assignments, sentence):
    assert describe_budget(config(*assignments)).startswith(sentence)


def test_a_users_steps_count_towards_the_budget():
    budget = Budget(asked=100, rollout=32)
    assert [budget.total(40, user) for user in (0, 3, 4, 36)] == [128, 131, 100, 100]


@pytest.mark.parametrize(
    ("actions", "names"),
    [
        ("discrete", "ppo a2c dqn qrdqn trpo ppo_lstm"),
        ("box", "ppo a2c sac td3 ddpg tqc trpo crossq ppo_lstm"),
        ("multibinary", "ppo a2c trpo ppo_lstm"),
    ],
)
def test_only_algorithms_that_fit(actions, names):
    env = describe_env("toy_envs:RecordingEnv", {"actions": actions})
    assert [algorithm.name for algorithm in fitting_algorithms(env)] == names.split()


@pytest.mark.parametrize(
    ("assignment", "message"),
    [("algo=sac", "These can: PPO, A2C, DQN"), ("use_sde=true", "continuous"), ("policy=CnnPolicy", "Use MlpPolicy")],
)
def test_what_does_not_fit_the_environment(assignment, message):
    with pytest.raises(BadInput, match=message):
        fit_config(config(assignment), describe_env("CartPole-v1", {}))


def test_images_are_what_sb3_calls_images():
    boxes = [
        spaces.Box(0, high, shape, kind)
        for high in (1, 255)
        for shape in ((9, 9), (9, 9, 3))
        for kind in ("uint8", "float32")
    ]
    assert list(map(is_image, boxes)) == list(map(is_image_space, boxes))


def test_presets_are_valid_and_found_by_any_spelling():
    for preset in presets():
        parsed = parse_config(preset.settings)
        assert fit_config(parsed, describe_env(parsed.env, {})).hyperparams["policy"] == "MlpPolicy"
        assert preset.image_path.is_file()
    assert find_preset("Lunar-Lander").title == "LunarLander"
    with pytest.raises(BadInput, match="Did you mean cartpole"):
        find_preset("cartpol")
