"""A user's files: what they offer, where they run, and the arguments and parts that settings name."""

import gymnasium as gym
import pytest
import torch
from scripted import describe_env, resume, run, stop_at
from stable_baselines3.common.vec_env import VecFrameStack

from sb3_reins.__main__ import main
from sb3_reins.core.envs.csv_to_dataframe import read_table
from sb3_reins.core.envs.factory import make_env
from sb3_reins.core.envs.source_scan import package_root, project_root, scan_file
from sb3_reins.core.errors import BadInput
from sb3_reins.core.protocol.commands import Act, HandBack, TakeOver
from sb3_reins.core.training.vec_env.vec_wrapper_state import vec_layers

TINY = {"steps": 16, "n_steps": 16, "batch_size": 16, "n_epochs": 1}
OFFERS = """
import gymnasium as gym
from pathlib import Path
from toy_envs import Faulty

Path(__file__).with_name("imported").touch()

class BaseEnv(gym.Env): ...
class Maze(BaseEnv, Faulty):
    def __init__(self, size: int, walls=0.1):
        super().__init__(length=size)
class Clip(gym.ObservationWrapper): ...
def make_maze(size=3):
    return lambda: Maze(size)
def helper(): return 1
gym.register("OwnMaze-v0", Maze, kwargs={"size": 4}, max_episode_steps=2)
if __name__ == "__main__":
    model.learn(1)
"""
PARTS = """
import gymnasium as gym
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import FlattenExtractor

class Bonus(gym.RewardWrapper):
    def __init__(self, env, amount):
        super().__init__(env)
        self.amount = amount
    def reward(self, reward): return reward + self.amount
class Eyes(FlattenExtractor): ...
class Mind(ActorCriticPolicy): ...
class Notes(BaseCallback):
    def _on_step(self):
        self.logger.record("own/reward", float(self.locals["rewards"][0]))
        return True
"""


def test_browsing_lists_what_a_file_offers_and_never_runs_it(tmp_path):
    (file := tmp_path / "maze.py").write_text(OFFERS)
    contents = scan_file(file)
    offered = {each.name: each for each in contents.candidates}
    assert [each.kind for each in offered.values()] == ["class", "class", "factory", "registration"]
    assert [(each.name, each.default) for each in offered["Maze"].parameters] == [("size", None), ("walls", "0.1")]
    assert (contents.default_candidate.name, contents.trains, contents.trains_on_import) == ("Maze", True, None)
    assert not (tmp_path / "imported").exists()

    assert make_env(f"{file}:make_maze", {"size": 9}).unwrapped.length == 9
    assert make_env(f"{file}:OwnMaze-v0", {}).unwrapped.length == 4
    del gym.registry["OwnMaze-v0"]
    with pytest.raises(BadInput, match="Maze needs a value for size"):
        make_env(str(file), {})


@pytest.mark.parametrize("start", ["model.learn(1)", "def main():\n    model.learn(1)\nmain()"])
def test_a_file_that_trains_on_import_is_pointed_to_reins_run(start, tmp_path):
    (tmp_path / "eager.py").write_text(f"{OFFERS}\n{start}")
    with pytest.raises(BadInput, match=r"starts training when it is imported .* reins run"):
        describe_env(f"{tmp_path}/eager.py:Maze")
    assert not (tmp_path / "imported").exists()


def test_the_project_root_is_where_the_file_finds_its_things(tmp_path):
    for name in ("pyproject.toml", "src/robot/__init__.py", "src/robot/env.py", "tools/sim/data/map.txt"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "tools/sim/env.py").write_text("open('data/map.txt')")
    packaged = tmp_path / "src/robot/env.py"
    assert (project_root(packaged), package_root(packaged)) == (tmp_path, tmp_path / "src")
    assert project_root(tmp_path / "tools/sim/env.py") == tmp_path / "tools/sim"


@pytest.mark.parametrize(
    "saved",
    [
        b"day,price\n1,1.5\n2,2.25\n",
        b"\xef\xbb\xbfday;price\r\n1;1,5\r\n2;2,25\r\n;\r\n",
        b"Prices of May\nday,price\n1,1.5\n2,$2.25\n",
        "day;price\n1;1,50 €\n;\n2;2,25 €".encode("cp1252"),
        b"sep=;\nday;price;\n1;1,5;\n2;2,25;\n",
        "day\tprice\r\n1\t1.5\r\n2\t2.25".encode("utf-16"),
        b'"day", "price" \r\r\n1, 1.5\r\r\n\r\r\n2, 2.25',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(saved, tmp_path):
    (tmp_path / "prices.csv").write_bytes(saved)
    assert read_table(tmp_path / "prices.csv").to_dict("list") == {"day": [1, 2], "price": [1.5, 2.25]}


@pytest.mark.parametrize(
    ("saved", "cause"),
    [("a,b\n1,2\n3,#DIV/0!", "row 2 of b holds the error #DIV/0!"), ("a,b\nm,s\n1,2\n3,4", "one line of headings")],
)
def test_a_table_that_would_be_misread_names_the_cause(saved, cause, tmp_path):
    (tmp_path / "table.csv").write_text(saved)
    with pytest.raises(BadInput, match=cause):
        read_table(tmp_path / "table.csv")


def test_arguments_can_be_tables_and_code_and_differ_in_evaluation(tmp_path):
    for name, price in (("train", 3), ("test", 10)):
        (tmp_path / f"{name}.csv").write_text(f"price\n{price}\n")
    (tmp_path / "rewards.py").write_text("def double(): return 2")
    table = str(tmp_path / "train.csv")
    trained = run(
        env="odd_envs:Scored",
        env_kwargs={"prices": table, "prices_path": table, "reward": f"{tmp_path}/rewards.py:double"},
        eval={"every": 16, "episodes": 1, "env_kwargs": {"prices": str(tmp_path / "test.csv")}},
        **TINY,
    )
    assert (trained.status.recent_reward, trained.status.best_eval) == (5 * 3 * 2, 5 * 10 * 2)
    assert trained.model.env.envs[0].unwrapped.prices_path == table


def test_wrappers_policies_extractors_and_callbacks_are_settings(tmp_path):
    (file := tmp_path / "own_parts.py").write_text(PARTS)
    trained = run(
        env="toy_envs:Faulty",
        env_wrapper=[{f"{file}:Bonus": {"amount": 4}}],
        policy=f"{file}:Mind",
        policy_kwargs={"features_extractor_class": f"{file}:Eyes"},
        callback=f"{file}:Notes",
        frame_stack=3,
        **TINY,
    )
    policy = trained.model.policy
    assert (type(policy).__name__, type(policy.features_extractor).__name__) == ("Mind", "Eyes")
    assert (policy.observation_space.shape, trained.metrics["own/reward"]["value"].tolist()) == ((3,), [5])
    assert trained.status.recent_reward == 5  # scores are the environment's own, as in RL Zoo


@pytest.mark.parametrize("algo", [{"algo": "ppo", "n_steps": 16}, {"algo": "dqn", "learning_starts": 8}])
def test_stacked_frames_resume_exactly_and_follow_a_takeover(algo):
    settings = {"env": "CartPole-v1", "frame_stack": 3, "steps": 64, "batch_size": 16, "normalize": True, **algo}
    resumed = resume(run(stop_at(20), expect="stopped", **settings))
    torch.testing.assert_close(resumed.weights, run(**settings).weights, rtol=0, atol=0)

    def drive(training):
        yield from training.until_step(2)
        yield from (TakeOver(by_keys=False), Act(0), Act(1), HandBack())
        yield from training.until_step(5)
        frames = training.model.get_env().unwrapped.envs[0].unwrapped.state
        stack = next(each for each in vec_layers(training.model.env) if isinstance(each, VecFrameStack))
        seen = stack.stacked_obs.stacked_obs[0].reshape(3, 4)
        assert seen[-1] == pytest.approx(frames)
        assert seen[1:, 0] == pytest.approx(seen[:-1, 0] + 0.02 * seen[:-1, 1], abs=1e-6)  # consecutive steps

    run(drive, **settings | {"normalize": False})


def test_training_that_the_text_does_not_show_is_stopped_before_it_starts(tmp_path):
    (tmp_path / "hidden.py").write_text(
        "from stable_baselines3 import A2C\n"
        "from toy_envs import Faulty\n"
        "class Trainer:\n"
        "    def run(self): A2C('MlpPolicy', Faulty()).learn(5).save(__file__ + '.zip')\n"
        "Trainer().run()\n"
    )
    with pytest.raises(BadInput, match=r"hidden.py starts training when it is imported \(line 5\)"):
        make_env(f"{tmp_path}/hidden.py:Faulty", {})
    assert not list(tmp_path.glob("*.zip"))


def test_relative_imports_need_no_init_file_and_arguments_can_be_parsed(tmp_path):
    (tmp_path / "worlds").mkdir()
    (tmp_path / "worlds" / "base.py").write_text("from toy_envs import Faulty")
    (tmp_path / "worlds" / "maze.py").write_text(
        "import argparse\n"
        "from .base import Faulty\n"
        "argparse.ArgumentParser().parse_args()\n"
        "def make_env(size=(1, 1)):\n"
        "    assert size == (2, 3)\n"
        "    return Faulty()\n"
    )
    assert describe_env(f"{tmp_path}/worlds/maze.py", {"size": [2, 3]}).action_kind == "Discrete"


@pytest.mark.parametrize(
    ("result", "cause"),
    [(None, "truncated and info, not None"), ((0, None, 0, 0, {}), "as the reward"), ((0, 0, 0, 0, None), "as info")],
)
def test_a_step_that_returns_the_wrong_thing_is_named(result, cause):
    env = make_env("odd_envs:Returning", {"result": result})
    with pytest.raises(TypeError, match=rf"Returning.step\(\) \(odd_envs.py, line \d+\) should return .*{cause}"):
        env.step(0)


def test_a_starred_return_is_not_taken_for_the_old_api(tmp_path, capsys):
    (tmp_path / "starred.py").write_text(
        "from toy_envs import ActionRewardEnv\n"
        "class Starred(ActionRewardEnv):\n"
        "    def step(self, action):\n"
        "        observation, reward, *ends, info = super().step(action)\n"
        "        return observation, reward, *ends, info\n"
    )
    assert main(["check", f"{tmp_path}/starred.py:Starred"]) == 0
    assert "old-api" not in capsys.readouterr().out
