import pytest

from sb3_reins.core.util.shorten import shortened


@pytest.mark.parametrize(
    ("names", "room", "expected"),
    [
        (["CartPole-v1_PPO_1"], 17, ["CartPole-v1_PPO_1"]),
        (["MiniGrid-DoorKey-5x5-v0_PPO_1"], 19, ["MiniGrid-DoorKey-…1"]),
        (["MiniGrid-DoorKey-5x5-v0_PPO_1", "MiniGrid-Empty-5x5-v0_PPO_1"], 12, ["…DoorKey-…1", "…Empty-…1"]),
        (["LunarLander-v3_PPO_1", "LunarLander-v3_DQN_1"], 18, ["LunarLander-…PPO_1", "LunarLander-…DQN_1"]),
        (["learning_rate=1e-3_seed=0", "learning_rate=1e-4_seed=0"], 20, ["…rate=1e-3_seed=0", "…rate=1e-4_seed=0"]),
        (["MiniGrid-DoorKey_1", "MiniGrid-Unlock_1", "maze_1"], 10, ["…DoorKey_1", "…Unlock_1", "maze_1"]),
        (["LunarLander-v3_PPO_1", "BipedalWalker-v3_PPO_1"], 5, ["LunarLander-…1", "BipedalWalker-…1"]),
        (["learning_rate=0.003 (5)", "learning_rate=0.0003 (5)"], 16, ["…rate=0.003 (5)", "…rate=0.0003 (5)"]),
        (["", "___", "unbroken"], 2, ["", "___", "unbroken"]),
    ],
)
def test_a_name_keeps_what_tells_it_from_its_neighbours(names, room, expected):
    assert [shortened(each, names, lambda text: len(text) <= room) for each in names] == expected


def test_trials_that_each_change_one_setting_keep_that_setting():
    usual = {"normalize": "false", "gamma": "0.99", "learning_rate": "0.0003", "ent_coef": "0.0"}
    changes = {"normalize": "true", "gamma": "0.9", "learning_rate": "0.0012", "ent_coef": "0.02"}
    settings = [usual | {key: value} for key, value in changes.items()]
    names = [", ".join(map("=".join, each.items())) + " (4) ★" for each in (*settings, usual)]
    short = [shortened(each, names, lambda text: len(text) <= 22) for each in names[:4]]
    assert short == ["normalize=true, … (4) ★", "…gamma=0.9, … (4) ★", "…rate=0.0012, … (4) ★", "…coef=0.02 (4) ★"]
