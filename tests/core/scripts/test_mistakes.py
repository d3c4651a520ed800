"""The doctor names a script's mistake at its line, and is silent on the same script without it."""

import re
import sys

import pytest
from scripted import CASES
from terminal import started, status_of, wait_for
from user_scripts import python, reins, write_script

from sb3_reins.__main__ import main

sys.path.append(str(CASES))

import mistakes


def warnings(folder):
    return [each for each in status_of(folder).findings if each.severity != "info"]


def follow(tmp_path, monkeypatch, *words):
    monkeypatch.chdir(tmp_path)
    assert main(["run", "--out=run", *map(str, words)]) == 0
    return warnings(tmp_path / "run")


@pytest.mark.parametrize("name", mistakes.CASES)
def test_a_mistake_is_named_with_its_line(name, tmp_path, monkeypatch):
    (finding,) = follow(tmp_path, monkeypatch, mistakes.__file__, name, 0)
    assert finding.code == mistakes.CASES[name]
    line = int(re.search(r"mistakes\.py, line (\d+)", finding.advice)[1])
    before = (CASES / "mistakes.py").read_text().splitlines()[:line]
    assert before[-1].endswith("# here")
    assert [each for each in before if each.startswith("def ")][-1].startswith(f"def {name}(")


def test_the_healthy_twins_are_silent(tmp_path, monkeypatch):
    script = f"""
        sys.path.append({str(CASES)!r})
        import mistakes
        for name in mistakes.CASES:
            vars(mistakes)[name](0, True)
    """
    assert follow(tmp_path, monkeypatch, write_script(tmp_path, script)) == []


@pytest.mark.parametrize(
    "change",
    [
        "model.lr_schedule = lambda _: 1e-5",
        "model.learning_rate = 1e-5; model._setup_lr_schedule()",
        "model.save('old'); model = PPO('MlpPolicy', 'CartPole-v1', 1e-5, 64); model.set_parameters('old')",
    ],
)
def test_a_rate_that_takes_effect_is_no_mistake(change, tmp_path, monkeypatch):
    script = write_script(tmp_path, f"model = small().learn(64)\n{change}\nmodel.learn(128)")
    assert follow(tmp_path, monkeypatch, script) == []


def test_a_rate_that_a_callback_puts_into_the_optimiser_is_one(tmp_path, monkeypatch):
    script = """
        def lower(variables, _):
            variables["self"].policy.optimizer.param_groups[0]["lr"] = 2e-5
            return True
        small().learn(64, lower)
    """
    (finding,) = follow(tmp_path, monkeypatch, write_script(tmp_path, script))
    assert "set to 2e-05, but 0.0003 is in effect" in finding.message


def test_a_fix_that_set_would_refuse_becomes_a_change_to_the_models_line(tmp_path, monkeypatch):
    script = f"""
        sys.path.append({str(CASES)!r})
        from not_learning import Joules
        model = PPO("MlpPolicy", Joules(), n_steps=64, n_epochs=1)
        model.learn(64)
    """
    (finding,) = follow(tmp_path, monkeypatch, write_script(tmp_path, script))
    assert (finding.code, finding.fix) == ("reward-scale", {})
    assert re.search(r"VecNormalize.*train\.py, line \d+: model = PPO\(", finding.advice)


def test_one_poor_evaluation_counts_only_if_it_is_the_last(tmp_path, monkeypatch):
    script = """
        from odd_envs import Lively
        from stable_baselines3.common.evaluation import evaluate_policy
        model = small(Lively(reward=1)).learn(128)
        evaluate_policy(model, Lively(reward=-1), 1)
        model.learn(64 * ("more" in sys.argv) or sys.exit())
    """
    for words, expected in (([], ["eval-gap"]), (["more"], [])):
        (folder := tmp_path / str(len(words))).mkdir()
        assert [each.code for each in follow(folder, monkeypatch, write_script(folder, script), *words)] == expected


@pytest.mark.long
def test_a_script_that_trains_in_pieces_is_judged_only_when_it_ends(tmp_path, monkeypatch):
    script = f"""
        sys.path.append({str(CASES)!r})
        from not_learning import Thermostat
        from stable_baselines3.common.env_util import make_vec_env
        model = PPO("MlpPolicy", make_vec_env(Thermostat, 8), 1e-7, 64, 512, 1, seed=0)
        for _ in range(4):
            model.learn(4096, reset_num_timesteps=False)
    """
    (finding,) = follow(tmp_path, monkeypatch, write_script(tmp_path, script))
    assert (finding.code, finding.step) == ("not-improving", 16_384)


def test_stop_ends_an_evaluation_that_has_no_end(tmp_path):
    script = """
        import gymnasium as gym
        from stable_baselines3.common.evaluation import evaluate_policy
        model = small("Pendulum-v1").learn(64)
        evaluate_policy(model, gym.make("Pendulum-v1").unwrapped)
    """
    run = tmp_path / "run"
    with started("run", "--out", run, "--set=eval.max_steps=500", write_script(tmp_path, script)) as process:
        wait_for(lambda: (run / "status.json").exists() and warnings(run))
        assert main(["ctl", str(run), "stop"]) == 0
        assert process.wait(60) == 0
    assert (status_of(run).state, [each.code for each in warnings(run)]) == ("stopped", ["eval-capped"])


@pytest.mark.long
def test_the_callback_finds_causes_and_mistakes_too(tmp_path):
    script = f"""
        sys.path.append({str(CASES)!r})
        from not_learning import Pascals
        from sb3_reins import ReinsCallback
        model = DQN("MultiInputPolicy", Pascals(), learning_starts=10, seed=0).learn(100)
        model.learn(100, ReinsCallback("run"))
    """
    assert python(write_script(tmp_path, script)).returncode == 0
    assert [each.code for each in warnings(tmp_path / "run")][:2] == ["observation-scale", "counter-restart"]


@pytest.mark.long
def test_an_error_in_a_worker_is_at_the_scripts_own_line(tmp_path):
    script = """
        import gymnasium as gym
        from stable_baselines3.common.vec_env import SubprocVecEnv
        def read_gauge():
            return {}["gauge"]
        class Broken(gym.Wrapper):
            def step(self, action):
                read_gauge()
        if __name__ == "__main__":
            small(SubprocVecEnv([lambda: Broken(gym.make("CartPole-v1"))])).learn(64)
    """
    assert reins("run", "--out=run", write_script(tmp_path, script), cwd=tmp_path).returncode == 1
    (finding,) = warnings(tmp_path / "run")
    assert re.search(r'train\.py, line \d+: return \{\}\["gauge"\]', finding.advice)
    assert "<dynamic-code>" not in finding.detail
