import itertools
import json

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from scripted import TROUBLED, describe_env

from sb3_reins.core.config.presets import presets
from sb3_reins.core.config.run_config import parse_config
from sb3_reins.core.envs.factory import make_env
from sb3_reins.core.envs.keymaps.defaults import derive_keymap, keymap_for
from sb3_reins.core.envs.keymaps.keymap import Binding, KeyMap
from sb3_reins.core.envs.registry import registered_ids
from sb3_reins.core.errors import BadInput
from sb3_reins.core.training.vec_env.wrapper import ReinsWrapper
from sb3_reins.resources import RESOURCES

SHIPPED = {name for entry in json.loads((RESOURCES / "keymaps.json").read_text()) for name in entry["envs"]}
SHIPPED_IDS = [name for name in registered_ids() if name.rpartition("-v")[0] in SHIPPED and name != "CartPole-v0"]


def assert_drives(keymap, space):
    chords = [binding.keys for binding in keymap.bindings]
    assert len(set(map(frozenset, chords))) == len(chords)
    assert not keymap.keys & {"P", "T", "."}  # the window's own
    for held in [(), *chords, *(a + b for a, b in itertools.pairwise(chords))]:
        assert space.contains(np.asarray(keymap.action(held), space.dtype).reshape(space.shape))


@pytest.mark.parametrize("name", SHIPPED_IDS)
def test_shipped_maps_fit_their_environments(name):
    env = gym.make(name)
    keymap = keymap_for(env)
    assert_drives(keymap, env.action_space)
    assert not any(binding.label.startswith(("Action", "Part")) for binding in keymap.bindings)
    env.close()


def test_every_preset_has_a_shipped_map():
    assert {preset.settings["env"] for preset in presets()} <= set(SHIPPED_IDS)


@pytest.mark.parametrize(
    ("name", "rightwards"),
    [
        ("CartPole-v1", lambda observation: observation[1]),
        ("MountainCar-v0", lambda observation: observation[1]),
        ("LunarLander-v3", lambda observation: observation[2]),
        ("LunarLanderContinuous-v3", lambda observation: observation[2]),
        ("Acrobot-v1", lambda observation: observation[5]),
        ("Pendulum-v1", lambda observation: -observation[2]),
    ],
)
def test_the_right_arrow_goes_right(name, rightwards):
    def after(key):
        env = gym.make(name)
        env.reset(seed=0)
        action = np.asarray(keymap_for(env).action((key,)), env.action_space.dtype)[()]
        return [env.step(action)[0] for _ in range(3)][-1]

    assert rightwards(after("Right")) > rightwards(after("Left"))


@pytest.mark.parametrize(
    "space",
    [
        spaces.Discrete(2),
        spaces.Discrete(18),
        spaces.Discrete(100, start=-3),
        spaces.MultiBinary(12),
        spaces.MultiDiscrete([5, 2, 3], start=[1, 0, -1]),
        spaces.Box(-0.4, 0.4, (17,)),
        spaces.Box(5, 35, (2, 2)),
    ],
    ids=str,
)
def test_a_map_is_derived_for_any_space(space):
    keymap = derive_keymap(space)
    assert_drives(keymap, space)
    reached = np.array([keymap.action(binding.keys) for binding in keymap.bindings])
    if isinstance(space, spaces.Discrete):
        assert reached.tolist() == list(range(space.start, space.start + space.n))
    else:
        assert (reached != keymap.action(())).any(axis=0).all()


def test_chords_newest_keys_and_idle():
    bindings = (
        Binding(("Up",), "", 1),
        Binding(("Left",), "", 2),
        Binding(("Up", "Left"), "", 3),
        Binding(("A",), "", 4),
    )
    keymap = KeyMap(bindings, idle=(0, 9), idle_label="", turn_based=False)
    assert [keymap.action(held) for held in [("Up",), ("Left", "Up"), ("Up", "A"), ("A", "Up"), ("Z",)]] == [
        1,
        3,
        4,
        1,
        0,
    ]
    assert [keymap.action((), step) for step in range(3)] == [0, 9, 0]


def test_a_throttle_rests_at_zero_and_other_axes_in_the_middle():
    assert derive_keymap(spaces.Box(np.float32([0, -1, 5]), np.float32([1, 1, 35]))).action(()) == (0, 0, 20)


def test_a_frame_leaves_the_render_mode_off():
    env = ReinsWrapper(make_env("LunarLander-v3", {}), parse_config({"env": "LunarLander-v3"}))
    env.reset(seed=0)
    assert env.frame().pixels.shape == (400, 600, 3)
    assert env.unwrapped.render_mode is None
    env.close()


@pytest.mark.parametrize(
    ("name", "kwargs", "message"),
    [
        ("CartPol-v1", {}, "Did you mean CartPole-v1?"),
        ("cartpole", {}, "Did you mean CartPole-v1?"),
        ("LunarLander-v2", {}, "Did you mean LunarLander-v3?"),
        ("CartPole-v1", {"gravty": 1}, "env_kwargs: CartPole-v1 takes no argument gravty"),
        ("missing.py", {}, "there is no file"),
        ("no_such_module:Env", {}, "No module named 'no_such_module'"),
        (f"{TROUBLED}:Wlak", {}, "Did you mean Walk?"),
        (str(TROUBLED), {}, "Name one, as in troubled.py:Walk"),
    ],
)
def test_a_bad_environment_names_its_cause(name, kwargs, message):
    with pytest.raises(BadInput) as caught:
        describe_env(name, kwargs)
    assert message in str(caught.value)


def test_a_file_with_one_environment_needs_no_name(tmp_path):
    file = tmp_path / "my env.py"
    file.write_text("from toy_envs import Faulty\nclass Mine(Faulty): pass")
    assert type(make_env(str(file), {}).unwrapped).__name__ == "Mine"


def test_an_error_in_the_users_file_gives_its_line(tmp_path):
    (tmp_path / "broken.py").write_text("\n1 / 0")
    with pytest.raises(BadInput, match=r"ZeroDivisionError.*broken\.py, line 2"):
        describe_env(str(tmp_path / "broken.py"), {})
