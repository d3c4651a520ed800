"""Atari, MuJoCo, MiniGrid and highway-env get fitting settings, names and keys. Long tests need the real packages."""

import sys

import gymnasium as gym
import numpy as np
import pytest
from corridor import Corridor
from gymnasium import spaces
from gymnasium.envs.classic_control import MountainCarEnv
from scripted import describe_env, run

from sb3_reins.core.config.algorithms import ALGORITHMS
from sb3_reins.core.config.families import families, family_of, suggestion_for
from sb3_reins.core.config.run_config import flatten, parse_config
from sb3_reins.core.doctor.config_checks import check_config
from sb3_reins.core.doctor.report import finding_text
from sb3_reins.core.envs.description import describe
from sb3_reins.core.envs.factory import make_env, make_wrapped_env
from sb3_reins.core.envs.keymaps.defaults import keymap_for
from sb3_reins.core.envs.registry import gymnasium_subpackage, missing_extra, registered_ids
from sb3_reins.core.errors import BadInput, BadSetting
from sb3_reins.core.playback.keyboard_player import HumanPlayer

SMALL = flatten({"steps": 32, "n_envs": 1, "n_steps": 16, "batch_size": 16, "n_epochs": 1})


def notes(**settings):
    return [each for each in check_config(parse_config(settings), None, None) if each.code == "usual-settings"]


@pytest.mark.parametrize(
    "env", ["Pong-v4", "Hopper-v5", "Swimmer-v5", "MiniGrid-Empty-5x5-v0", "BabyAI-GoTo-v0", "highway-fast-v0"]
)
def test_every_suggestion_is_valid_for_every_algorithm(env):
    assert suggestion_for(env, "ppo")
    for algo in ALGORITHMS:
        if suggestion := suggestion_for(env, algo):
            assert notes(env=env, algo=algo)
            assert not notes(env=env, algo=algo, **suggestion.settings)


def test_the_terminal_suggests_settings_and_leaves_what_the_user_chose():
    own = flatten({"env": "ALE/Pong-v5", "steps": 5000, "n_envs": 2, "env_kwargs": {"mode": 1}})
    (note,) = notes(**own)
    assert not note.needs_attention
    assert not {"steps", "hyperparams.n_envs"} & note.fix.keys()
    assert parse_config(parse_config(own).to_settings() | note.fix).env_kwargs == {"frameskip": 1, "mode": 1}
    assert "RL Zoo's settings" in finding_text(note)
    assert "--set env_wrapper=atari" in finding_text(note)
    assert not notes(env="CartPole-v1")
    assert not notes(env="games.py:Pong-v4")


def test_each_of_gymnasiums_extras_is_in_the_table():
    modules = {"box2d": "Box2D", "mujoco": "mujoco", "phys2d": "jax", "tabular": "jax"}
    for name in filter(gymnasium_subpackage, registered_ids()):
        assert getattr(family_of(name), "module", None) == modules.get(gymnasium_subpackage(name)), name


@pytest.mark.parametrize(
    ("env", "module", "packages"),
    [
        ("Pong-v4", "ale_py", '"ale-py" "opencv-python-headless"'),
        ("Ant-v5", "mujoco", '"gymnasium[mujoco]"'),
        ("MiniGrid-Empty-5x5-v0", "minigrid", '"minigrid"'),
        ("u-turn-v1", "highway_env", '"highway-env"'),
    ],
)
def test_a_missing_package_is_named_with_its_command(monkeypatch, env, module, packages):
    monkeypatch.setitem(sys.modules, module, None)
    if not gymnasium_subpackage(env):
        monkeypatch.delitem(gym.registry, env, raising=False)
    with pytest.raises(BadInput) as error:
        make_env(env, {})
    assert str(error.value).endswith(f"-m pip install {packages}")
    assert missing_extra("LunarLander-v3") is None


def test_ataris_preprocessing_names_opencv(monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    with pytest.raises(BadInput, match='pip install "opencv-python-headless"'):
        make_wrapped_env(parse_config({"env": "CartPole-v1", "hyperparams.env_wrapper": "atari"}))


def game(keys, names=("buy AAPL", "NOOP", "SELL_ALL")):
    class Game(Corridor):
        def get_action_meanings(self):
            return names

        def get_keys_to_action(self):
            return keys

    env = Game()
    env.action_space = spaces.Discrete(3)
    return env


def test_an_environment_of_the_users_own_gives_names_keys_and_a_resting_action():
    keymap = keymap_for(game({"b": 0, (2**30 + 80, ord(" ")): 2}))
    assert [(each.keys, each.label) for each in keymap.bindings] == [
        (("B",), "buy AAPL"),
        (("Left", "Space"), "Sell all"),
    ]
    assert (keymap.action(()), keymap.idle_label, keymap.is_derived) == (1, "Do nothing", False)


def test_offered_keys_that_cannot_be_used_give_way_to_derived_ones():
    for keys in ({"p": 0, "s": 2}, {9999: 0}):
        assert [each.keys for each in keymap_for(game(keys)).bindings] == [("Left",), ("Up",)]
    for keys in (None, {}, {"a": 7}, {("far too long",): 0}):
        assert keymap_for(game(keys)).keys == {"Left", "Right", "Up"}


def test_a_copy_of_mountaincar_has_its_arrows_and_coasts():
    keymap = keymap_for(MountainCarEnv())
    assert [keymap.action(keys) for keys in (["Left"], [], ["Right"])] == [0, 1, 2]


def test_a_wrapper_that_changes_the_actions_hides_their_names():
    env = gym.Wrapper(game({"b": 0}))
    env.action_space = spaces.Discrete(2)
    assert keymap_for(env).is_derived


@pytest.mark.long
@pytest.mark.parametrize("module", ["ale_py", "minigrid", "highway_env"])
def test_the_table_knows_every_id_of_a_package(module):
    pytest.importorskip(module)
    ids = {name for name, spec in gym.registry.items() if str(spec.entry_point).startswith(module)}
    (family,) = (each for each in families() if each.module == module)
    assert set(family.examples) < ids
    assert [name for name in ids if family_of(name) != family] == []


@pytest.mark.long
@pytest.mark.parametrize(
    ("env", "key", "name", "rest"),
    [
        ("ALE/Pong-v5", "Up", "Up", 0),
        ("ALE/Breakout-v5", "D", "Right", 0),
        ("Hopper-v5", "Right", "Thigh: 1", (0, 0, 0)),
        ("MiniGrid-DoorKey-5x5-v0", "Up", "Forward", 0),
        ("highway-fast-v0", "Up", "Lane left", 1),
    ],
)
def test_a_family_trains_with_its_settings_and_has_its_keys(env, key, name, rest):
    pytest.importorskip(family_of(env).module)
    short = {"eval.every": 32, "eval.episodes": 1, "eval.max_steps": 20}
    settings = suggestion_for(env, "ppo").settings | short | SMALL
    training = run(env=env, **settings)
    assert training.steps_of("eval/mean_reward") == [32]
    keymap = keymap_for(make_wrapped_env(parse_config({"env": env} | settings)))
    assert (keymap.active([key])[0].label, keymap.action([])) == (name, rest)


@pytest.mark.long
def test_minigrid_without_its_wrapper_is_told_which():
    pytest.importorskip("minigrid")
    with pytest.raises(BadInput, match=r"env_wrapper=minigrid\.wrappers\.FlatObsWrapper"):
        describe_env("MiniGrid-Empty-5x5-v0")


@pytest.mark.long
def test_babyais_long_missions_fit_its_wrapper():
    pytest.importorskip("minigrid")
    name = "BabyAI-BossLevel-v0"
    env = make_wrapped_env(parse_config({"env": name} | suggestion_for(name, "ppo").settings))
    assert all(env.observation_space.contains(env.reset(seed=seed)[0]) for seed in range(60))


@pytest.mark.long
def test_one_policy_scores_the_same_in_every_evaluation_of_an_atari_game():
    pytest.importorskip("ale_py")
    settings = suggestion_for("Breakout-v4", "dqn").settings | {"eval.every": 8, "eval.episodes": 3}
    settings |= flatten({"steps": 24, "buffer_size": 100, "learning_starts": 100, "exploration_final_eps": 1.0})
    training = run(env="Breakout-v4", algo="dqn", **settings)
    first, *others = np.load(training.folder.evaluations)["ep_lengths"].tolist()
    assert others == [first, first]
    assert len(set(first)) > 1


@pytest.mark.long
@pytest.mark.parametrize(("env", "is_twice"), [("ALE/Pong-v5", True), ("Pong-v4", True), ("PongNoFrameskip-v4", False)])
def test_frames_that_are_skipped_twice_are_a_warning_whose_fix_clears_it(env, is_twice):
    pytest.importorskip("ale_py")

    def warnings(config):
        findings = check_config(config, describe(make_wrapped_env(config)), None)
        return [each for each in findings if each.needs_attention]

    config = parse_config(flatten({"env": env, "env_wrapper": "atari", "env_kwargs": {"difficulty": 1}}))
    found = warnings(config)
    assert len(found) == is_twice
    for each in found:
        assert config.changed(each.fix).env_kwargs == {"difficulty": 1, "frameskip": 1}
        assert not warnings(config.changed(each.fix))


@pytest.mark.long
def test_a_function_that_skips_frames_twice_gets_advice_and_no_setting(tmp_path):
    pytest.importorskip("ale_py")
    (tmp_path / "pong.py").write_text(
        "import ale_py, gymnasium as gym\n"
        "from stable_baselines3.common.atari_wrappers import AtariWrapper\n"
        "def make():\n"
        "    return AtariWrapper(gym.make('ALE/Pong-v5'))\n"
    )
    config = parse_config({"env": f"{tmp_path}/pong.py:make"})
    (warning,) = (
        each for each in check_config(config, describe(make_wrapped_env(config)), None) if each.needs_attention
    )
    assert (warning.advice, warning.fix) == ("Give frameskip=1 to gym.make.", {})


@pytest.mark.long
@pytest.mark.parametrize("name", ["ALE/Pong-v5", "PongNoFrameskip-v4"])
def test_pongs_arrows_move_the_paddle_their_way(name):
    pytest.importorskip("ale_py")
    env = make_env(name, {})
    keymap = keymap_for(env)
    env.reset(seed=0)

    def paddle_row_after(key):
        for _ in range(100):
            picture = env.step(keymap.action([key]))[0]
        return np.flatnonzero((picture[34:194, 141] == (92, 186, 92)).all(axis=1)).mean()

    assert paddle_row_after("Up") < 20
    assert paddle_row_after("Down") > 140
    assert keymap_for(make_env(name, {"full_action_space": True})).active(["D"])[0].label == "Right"


@pytest.mark.long
def test_a_person_can_play_minigrid_without_its_wrapper():
    pytest.importorskip("minigrid")
    player = HumanPlayer(parse_config({"env": "MiniGrid-Empty-5x5-v0"}))
    player.start(0)
    for key in ("Up", "Up", "Right", "Up", "Up"):
        player.step(player.wrapper.keymap().action([key]))
    assert player.is_over
    assert player.state().score > 0.9


def test_an_argument_that_an_id_does_not_take_is_blamed_on_env_kwargs():
    with pytest.raises(BadSetting, match="FrozenLake-v1 takes no argument is_slipery") as error:
        make_env("FrozenLake-v1", {"map_name": "8x8", "is_slipery": False})
    assert error.value.key == "hyperparams.env_kwargs"
