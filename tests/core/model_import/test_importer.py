"""A `model.zip` from elsewhere becomes a run."""

import importlib
import json

import pytest
import stable_baselines3
import torch
from logs import list_runs
from scripted import ScriptedRun
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

from sb3_reins.__main__ import main
from sb3_reins.core.config.algorithms import ALGORITHMS
from sb3_reins.core.config.run_config import parse_config
from sb3_reins.core.envs.factory import make_env
from sb3_reins.core.envs.inspect_wrappers import EpisodeCap
from sb3_reins.core.errors import BadInput
from sb3_reins.core.launch.prepare_job import prepare_resume
from sb3_reins.core.model_import.convert import convert_model
from sb3_reins.core.model_import.importer import import_model, inspect_model
from sb3_reins.core.playback.score import model_to_play
from sb3_reins.core.runs.checkpoints import read_checkpoint
from sb3_reins.core.runs.folder import RunFolder
from sb3_reins.core.training.builder import build_eval_env


@pytest.mark.parametrize("algorithm", ALGORITHMS.values(), ids=ALGORITHMS)
def test_every_algorithm_is_recognised_and_keeps_its_weights(algorithm, tmp_path):
    kind = getattr(importlib.import_module(algorithm.library), algorithm.title)
    env = "CartPole-v1" if "Discrete" in algorithm.action_spaces else "Pendulum-v1"
    env = "toy_envs:Masked" if algorithm.uses_masks else env
    model = kind(algorithm.policies["vector"], make_env(env, {}), policy_kwargs={"net_arch": [8]}, seed=3)
    model.save(tmp_path / "model.zip")
    assert inspect_model(tmp_path / "model.zip").algo == algorithm.name
    folder = RunFolder(tmp_path)
    list(convert_model(parse_config({"env": env, "algo": algorithm.name}), {}, tmp_path / "model.zip", None, folder))
    adopted = kind.load(folder.final / "model.zip")
    torch.testing.assert_close(adopted.policy.state_dict(), model.policy.state_dict(), rtol=0, atol=0)


def test_it_is_tested_and_continued_with_its_statistics(tmp_path, capsys):
    env = VecNormalize(make_vec_env("CartPole-v1", seed=0))
    shape = {"activation_fn": torch.nn.ReLU}
    model = stable_baselines3.PPO("MlpPolicy", env, lambda left: 1e-3 * left, 64, gamma=0.9, policy_kwargs=shape)
    model.learn(128).save(tmp_path / "rl_model_128_steps.zip")
    for step in (64, 128):
        env.save(tmp_path / f"rl_model_vecnormalize_{step}_steps.pkl")
    found = inspect_model(tmp_path / "rl_model_128_steps.zip")
    assert (found.steps, found.statistics.name) == (128, "rl_model_vecnormalize_128_steps.pkl")

    folder = import_model(found, found.statistics, {"env": "CartPole-v1"})
    assert main(["eval", str(folder.path), "--episodes=1", "--seed=77", "--json"]) == 0
    env.training = False
    env.seed(77)
    assert json.loads(capsys.readouterr().out)["mean_reward"] == evaluate_policy(model, env, 1)[0]
    continued = ScriptedRun(prepare_resume(folder, None, {"steps": 192}), None, "finished")
    assert (continued.status.steps, continued.model.gamma) == (192, 0.9)

    with pytest.raises(BadInput, match="observation_space"):
        import_model(found, None, {"env": "Acrobot-v1"})
    assert len(list_runs()) == 1


def test_looking_unpickles_nothing_and_other_files_are_refused(tmp_path, monkeypatch):
    stable_baselines3.A2C("MlpPolicy", "CartPole-v1").save(tmp_path / "model.zip")
    monkeypatch.delattr("cloudpickle.loads")
    assert inspect_model(tmp_path / "model.zip").algo == "a2c"
    (tmp_path / "cut.zip").write_bytes((tmp_path / "model.zip").read_bytes()[:999])
    with pytest.raises(BadInput, match="not a model"):
        inspect_model(tmp_path / "cut.zip")


@pytest.mark.parametrize(("algo", "stacks_first"), [("ppo", True), ("ppo", False), ("dqn", True), ("dqn", False)])
def test_stacked_frames_and_typed_classes_give_the_same_policy(algo, stacks_first, tmp_path):
    env = make_vec_env("CartPole-v1", seed=0)
    env = VecNormalize(VecFrameStack(env, 2)) if stacks_first else VecFrameStack(VecNormalize(env), 2)
    shape = {"activation_fn": torch.nn.ELU, "features_extractor_class": FlattenExtractor}
    model = getattr(stable_baselines3, algo.upper())("MlpPolicy", env, policy_kwargs=shape)
    env.reset()
    for action in [0, 1] * 9:
        env.step([action])
    if algo == "dqn":  # as before SB3 2.4
        model.policy.optimizer = torch.optim.Adam(model.policy.parameters())
    model.save(tmp_path / "model.zip")
    model.get_vec_normalize_env().save(tmp_path / "norm.pkl")

    def adopted(**typed):
        given = {f"hyperparams.{key}": value for key, value in typed.items()}
        config = parse_config({"env": "CartPole-v1", "algo": algo} | given)
        return next(convert_model(config, given, tmp_path / "model.zip", tmp_path / "norm.pkl", RunFolder(tmp_path)))

    with pytest.raises(BadInput, match="set frame_stack to 2"):
        adopted()
    config = adopted(
        frame_stack=2, policy_kwargs={"features_extractor_class": f"{FlattenExtractor.__module__}.FlattenExtractor"}
    )
    ours = build_eval_env(config.changed({"eval.episodes": 1}), EpisodeCap(9))
    assert "ELU" in str(model_to_play(config, ours, read_checkpoint(tmp_path / "final")).policy)
    model.get_vec_normalize_env().training = False
    seen = [(each.seed(1), each.reset(), each.step([0])[0])[2] for each in (ours, env)]
    assert seen[0] == pytest.approx(seen[1])
