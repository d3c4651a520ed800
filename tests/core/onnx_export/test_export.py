"""An exported policy plays as SB3's does, in a process without torch, or is refused."""

import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pytest
from scripted import TESTS, run
from stable_baselines3 import PPO
from toy_envs import RecordingEnv
from user_scripts import reins, write_script

from sb3_reins.__main__ import main
from sb3_reins.core.config.algorithms import ALGORITHMS
from sb3_reins.core.envs.factory import make_env
from sb3_reins.core.onnx_export.export import export_onnx
from sb3_reins.core.runs.checkpoints import find_checkpoint
from sb3_reins.core.runs.folder import RunFolder
from sb3_reins.core.runs.recordings import list_recordings

SMALL = {"policy_kwargs": {"net_arch": [16]}}
ON = {"n_steps": 32, "batch_size": 32, "n_epochs": 1, **SMALL}
OFF = {"learning_starts": 16, "batch_size": 16, "train_freq": 8, **SMALL}
SHORT = {"steps": 64, "eval.every": 64, "eval.episodes": 1}
CARTPOLE = {"env": "CartPole-v1", "normalize": True}
PENDULUM = {"env": "Pendulum-v1", "env_kwargs": {"max_episode_steps": 20}, "normalize": True}
BY_ALGORITHM = {
    "ppo": ON | PENDULUM | {"use_sde": True, "repair.rescale_actions": True},
    "a2c": CARTPOLE | {"frame_stack": 3},
    "dqn": OFF | CARTPOLE | {"frame_stack": 2},
    "sac": OFF | PENDULUM,
    "td3": OFF | {"env": "toy_envs:Reach", "replay_buffer_class": "HerReplayBuffer", "normalize": True},
    "ddpg": OFF | PENDULUM,
    "tqc": OFF | PENDULUM,
    "qrdqn": OFF | {"env": "FrozenLake-v1"},
    "trpo": {"env": "Blackjack-v1", "n_steps": 32, "batch_size": 32},
    "crossq": OFF | PENDULUM,
    "ppo_lstm": ON | PENDULUM | {"policy_kwargs": {"lstm_hidden_size": 8, "n_lstm_layers": 2}},
    "ppo_mask": ON | {"env": "toy_envs:Masked"},
}


def export(training, folder):
    return export_onnx(training.folder, find_checkpoint(training.folder, "final"), folder / "policy.onnx")


def play_function(exported, folder):
    (folder / "play.py").write_text(exported.snippet)
    return runpy.run_path(str(folder / "play.py"))["play"]


def assert_scores_as_the_evaluation(training, folder):
    exported = export(training, folder)
    (episode,) = list_recordings(training.folder)[-1].episodes
    env = make_env(training.config.env, training.config.env_kwargs)
    assert play_function(exported, folder)(env, episode.seed) == pytest.approx(episode.reward, rel=1e-4, abs=1e-4)
    return exported


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_every_algorithm_is_exported_and_scores_the_same(algo, tmp_path):
    exported = assert_scores_as_the_evaluation(run(algo=algo, **SHORT, **BY_ALGORITHM[algo]), tmp_path)
    assert "random" not in exported.summary[0]
    assert bool(exported.not_included) == ("frame_stack" in BY_ALGORITHM[algo])


@pytest.mark.parametrize(
    ("observes", "acts", "settings"),
    [
        ("nested", "two choices", {"normalize": True}),
        ("grid", "grid", {}),
        ("from five", "switches", {}),
        ("switches", "two boxes", {}),
        ("small image", "from five", {"policy": "CnnPolicy", "frame_stack": 2}),
        ("float image", "box", {}),
        ("dict with a small image", "box", {"normalize": True, "frame_stack": 2}),
    ],
)
@pytest.mark.long
def test_spaces_are_adapted_inside_the_file(observes, acts, settings, tmp_path):
    env_kwargs = {"observes": observes, "acts": acts}
    exported = export(run(env="odd_envs:Spaced", env_kwargs=env_kwargs, steps=32, **ON, **settings), tmp_path)
    assert play_function(exported, tmp_path)(make_env("odd_envs:Spaced", env_kwargs)) == 5  # it checks each action


def test_an_observation_of_zeros_is_not_mistaken_for_the_padding_of_a_stack(tmp_path):
    settings = {"env": "toy_envs:ActionRewardEnv", "env_kwargs": {"actions": "box"}, "frame_stack": 3}
    exported = assert_scores_as_the_evaluation(run(**settings, **SHORT, **ON, normalize=True), tmp_path)
    assert "NaN" in exported.not_included[0]


def test_the_command_exports_the_best_and_its_lines_need_no_torch(tmp_path, capsys):
    training = run(**CARTPOLE, **SHORT | {"eval.every": 32}, **ON, env_wrapper="gymnasium.wrappers.PassiveEnvChecker")
    target = tmp_path / "my 'policy'.onnx"
    capsys.readouterr()
    assert main(["export", training.folder.name, "--onnx", str(target)]) == 0
    said, _, code = capsys.readouterr().out.partition("To run it, without torch or Reins:")
    assert (
        "Inputs: observation, float32 [batch, 4]\nOutputs: action, int64 [batch]\n"
        "Give it raw observations. It normalises them itself, with the statistics of that step.\n"
        "Not in the file: Your wrap"
    ) in said
    metadata = {each.key: each.value for each in onnx.load(target).metadata_props}
    assert metadata["step"] == str(find_checkpoint(training.folder, "best").step)
    assert "PassiveEnvChecker" in metadata["not_included"]
    code = f"import sys; sys.modules.update(torch=None, sb3_reins=None)\n{code}\nimport gymnasium"
    code += "\nprint(play(gymnasium.make('CartPole-v1'), 10_000))"
    assert json.loads(subprocess.check_output([sys.executable, "-c", code])) == training.status.best_eval


def test_a_simulator_is_not_touched(tmp_path):
    notes = tmp_path / "episodes.txt"
    settings = {"env": "toy_envs:EpisodeTimeLog", "env_kwargs": {"notes": str(notes)}}
    training = run(**settings, **SHORT, **ON, simulator__single_instance=True)
    before = notes.read_text()
    assert " real observations and " in export(training, tmp_path).summary[0]
    assert notes.read_text() == before


@pytest.mark.long
def test_a_script_with_an_environment_that_reins_cannot_make_is_exported(tmp_path):
    script = write_script(
        tmp_path,
        """
        from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack
        from toy_envs import RecordingEnv
        env = VecFrameStack(DummyVecEnv([lambda: RecordingEnv("box", "image")]), 2)
        PPO("CnnPolicy", env, n_steps=8, batch_size=8, n_epochs=1).learn(8).save("mine")
        """,
    )
    assert reins("run", "--out", tmp_path / "run", script, cwd=tmp_path).returncode == 0
    assert main(["export", str(tmp_path / "run"), "--onnx", str(tmp_path / "policy.onnx")]) == 0
    stack = np.concatenate([RecordingEnv("box", "image").observation_space.sample() for _ in range(2)], -1)
    (action,) = onnxruntime.InferenceSession(tmp_path / "policy.onnx").run(None, {"observation": stack[None]})
    np.testing.assert_allclose(action[0], PPO.load(tmp_path / "mine").predict(stack, deterministic=True)[0], atol=1e-4)


@pytest.mark.long
def test_a_scripts_own_vec_env_wrapper_is_named_as_left_out(tmp_path):
    script = write_script(
        tmp_path,
        """
        from corridor import OwnVecWrapper
        from stable_baselines3.common.env_util import make_vec_env
        from stable_baselines3.common.vec_env import VecNormalize
        small(VecNormalize(OwnVecWrapper(make_vec_env("Pendulum-v1")))).learn(64)
        """,
    )
    assert reins("run", "--out", tmp_path / "run", script).returncode == 0
    exported = export(SimpleNamespace(folder=RunFolder(tmp_path / "run")), tmp_path)
    assert exported.not_included[0].startswith("Your wrappers (OwnVecWrapper).")


def test_a_network_that_cannot_be_traced_is_refused_and_an_earlier_file_stays(tmp_path, capsys):
    (tmp_path / "nets.py").write_text(
        "from stable_baselines3.common.torch_layers import FlattenExtractor\n"
        "class Branching(FlattenExtractor):\n"
        "    def forward(self, observations):\n"
        "        return observations * (50 if observations[0, 2] > 0 else -50)\n"
    )
    extractor = {"features_extractor_class": f"{tmp_path}/nets.py:Branching"}
    training = run(env="Pendulum-v1", steps=32, **ON | {"policy_kwargs": extractor})
    (target := tmp_path / "policy.onnx").write_text("earlier")
    assert main(["export", training.folder.name, "--onnx", str(target)]) == 1
    assert "the exported action differs from that of predict" in capsys.readouterr().err
    assert target.read_text() == "earlier"


def test_a_released_run_is_exported(tmp_path):
    folder = TESTS / "released" / "6cfc8a3" / "runs" / "blackjack"
    assert main(["export", str(shutil.copytree(folder, tmp_path / "run")), "--onnx", str(tmp_path / "a.onnx")]) == 0
    names = [each.name for each in onnx.load(tmp_path / "a.onnx").graph.input]
    assert names == ["observation.0", "observation.1", "observation.2"]


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        (["--onnx", "nowhere/policy.onnx"], "no such folder"),
        (["--onnx", "."], "it is a folder"),
        (["--onnx", "final/model.zip"], "is never changed"),
        (["--onnx", "policy.onnx", "--checkpoint", "bets"], "no checkpoint bets"),
        (["--checkpoint", "final"], "goes with --onnx"),
        ([".", "--onnx", "policy.onnx"], "one run"),
    ],
)
def test_a_mistake_is_named(options, problem, capsys, monkeypatch):
    monkeypatch.chdir(run(env="CartPole-v1", algo="a2c", steps=5).folder.path)
    assert main(["export", ".", *options]) == 2
    assert problem in capsys.readouterr().err
    assert not Path("policy.onnx").exists()
