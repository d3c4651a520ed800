import json
from dataclasses import replace

import pytest

from sb3_reins.core.envs.factory import make_env
from sb3_reins.core.envs.keymaps.defaults import keymap_for
from sb3_reins.core.envs.keymaps.keyboard import ActionRamp
from sb3_reins.core.envs.keymaps.keymap import Binding
from sb3_reins.core.envs.keymaps.store import load_user_keymap, save_keymap
from sb3_reins.core.errors import BadInput

FORMAT_1 = {
    "format": 1,
    "bindings": [{"keys": ["W"], "label": "Gas", "value": 10, "component": 1}],
    "idle": [[0, 2]],
    "idle_label": "Idle",
    "turn_based": False,
    "steps_per_second": 10,
    "ramp": 0.4,
    "env": "RecordingEnv",
}


def stock(actions="box"):
    return keymap_for(make_env("toy_envs:RecordingEnv", {"actions": actions}))


@pytest.fixture
def file(home):
    save_keymap(stock())
    return next((home / "keymaps").iterdir())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_saved_map_ramps_and_returns_to_rest(file, encoding):
    file.write_text(json.dumps(FORMAT_1), encoding=encoding)
    hands = ActionRamp(load_user_keymap(stock()))
    assert [hands.action(keys)[1] for keys in [("W",)] * 5 + [()] * 5] == [4, 6, 8, 10, 10, 8, 6, 4, 2, 2]


def test_a_map_belongs_to_one_environment_and_action_space(file):
    assert load_user_keymap(stock()) == replace(stock(), is_derived=False)
    assert load_user_keymap(stock("discrete")).is_derived


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"idle": [[0, 11]]}, "run from 0 to 10"), ({"format": 2}, "newer version"), ({"steps_per_second": 0}, "above 0")],
)
def test_a_bad_file_names_its_cause(file, change, cause):
    file.write_text(json.dumps(FORMAT_1 | change))
    with pytest.raises(BadInput, match=cause):
        load_user_keymap(stock())


@pytest.mark.parametrize(("keys", "cause"), [(["T", "A"], "T takes over"), (["A", "A"], "A is used twice")])
def test_keys_must_be_free(keys, cause):
    with pytest.raises(BadInput, match=cause):
        save_keymap(replace(stock(), bindings=tuple(Binding((key,), "", 0, 0) for key in keys)))
