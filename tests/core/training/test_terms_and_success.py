"""A run records what its reward pays for, and how often it succeeds."""

import json

import numpy as np
import pytest
import torch
from scripted import CASES, resume, run, stop_at

from sb3_reins.__main__ import main
from sb3_reins.core.analysis.intervals import share_interval_95
from sb3_reins.core.config.run_config import parse_config
from sb3_reins.core.doctor.watch_steps import Sample
from sb3_reins.core.training.monitoring.reward_by_term import RewardByTerm

COINS = {"env": f"{CASES}/not_learning.py:Coins", "algo": "a2c"}


def terms_of(training):
    prefix = "reward_terms/"
    return {name.removeprefix(prefix): each for name, each in training.metrics.items() if name.startswith(prefix)}


def assert_terms_add_up(training):
    sums = {}
    for points in terms_of(training).values():
        for step, _, value in points.tolist():
            sums[step] = sums.get(step, 0) + value
    returns = {step: value for step, _, value in training.metrics["episode/reward"].tolist()}
    assert len(sums) > len(returns) / 2
    assert sums == pytest.approx({step: returns[step] for step in sums}, abs=1e-4)


def test_nested_terms_add_up_to_each_return_across_a_resume():
    training = resume(run(stop_at(1005), expect="stopped", steps=2000, **COINS))
    assert terms_of(training).keys() == {"pay/coin", "pay/door", "pay/time"}
    assert_terms_add_up(training)


def test_named_terms_leave_a_remainder_and_a_wrong_name_is_pointed_out():
    training = run(steps=500, reward_terms="pay/door, -pay/time, pay/coins", **COINS)
    assert terms_of(training).keys() == {"pay/door", "pay/time", "pay/coins", "(remainder)"}
    assert (terms_of(training)["pay/time"]["value"] > 0).all()
    assert_terms_add_up(training)
    assert "pay/coins, which was not a number in the first episode's info" in training.folder.log.read_text()
    assert not terms_of(run(steps=500, reward_terms="off", **COINS))


@pytest.mark.parametrize("value", ["a,-b", "[a, -b]", "['a', '-b']", ["a", "-b"]])
def test_terms_are_named_in_any_usual_way(value):
    assert parse_config({"env": "x", "reward_terms": value}).reward_terms == ["a", "-b"]


@pytest.fixture
def getting_worse(tmp_path):
    """Return settings under which the four evaluations pay 1, 2, 3 and 4, and succeed in 0, 2, 1 and 0 episodes."""
    (tmp_path / "worse.py").write_text(
        "import gymnasium as gym\n"
        "class Worse(gym.Env):\n"
        "    observation_space = action_space = gym.spaces.Discrete(2)\n"
        "    number = -1\n"
        "    def __init__(self, first=0):\n"
        "        self.first = first\n"
        "    def reset(self, *, seed=None, options=None):\n"
        "        if seed is not None:\n"
        "            self.is_odd = seed % 2\n"
        "            self.number += not self.is_odd\n"
        "        return 0, {}\n"
        "    def step(self, action):\n"
        "        number = (self.first + self.number) % 4\n"
        "        won = number == 1 or (number == 2 and self.is_odd)\n"
        "        return 0, number + 1.0, True, False, {'won': True} if won else {}\n"
    )
    return {"env": f"{tmp_path}/worse.py", "algo": "a2c", "eval__every": 20, "eval__episodes": 2}


def test_the_most_successful_checkpoint_outlasts_better_rewards_and_a_resume(getting_worse):
    training = run(steps=80, **getting_worse)
    assert training.metrics["eval/success_rate"]["value"].tolist() == [1, 0.5, 0]
    training = resume(training, steps=100, eval__env_kwargs={"first": 2})
    kept = {each.path.name: (each.step, each.score, each.success) for each in training.checkpoints}
    assert (kept["best"], kept["most_successful"]) == ((80, 4, 0), (40, 2, 1))
    assert training.status.best_result == "4, 0% success"
    training = resume(training, steps=105, eval__best_by="success")
    assert training.status.best_result == "2, 100% success"


def test_an_episode_without_the_key_has_failed_in_training_in_evaluations_and_in_a_test(tmp_path, capsys):
    (tmp_path / "early.py").write_text(
        "import gymnasium as gym\n"
        "class Early(gym.Env):\n"
        "    observation_space = action_space = gym.spaces.Discrete(2)\n"
        "    def reset(self, *, seed=None, options=None):\n"
        "        self.is_first = seed == 0\n"
        "        return 0, {}\n"
        "    def step(self, action):\n"
        "        return 0, 1.0, True, False, {'is_success': True} if self.is_first else {}\n"
    )
    training = run(env=f"{tmp_path}/early.py", algo="a2c", steps=5, eval__every=5)
    assert training.metrics["episode/is_success"]["value"].tolist() == [1, 0, 0, 0, 0]
    assert (training.status.recent_success, training.status.best_success) == (0.2, 0)
    assert main(["eval", training.folder.name, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["success_rate"] == 0


def test_a_late_term_is_found_when_it_first_pays_beside_a_standing_remainder():
    terms = RewardByTerm("auto", 1, print)
    generator = np.random.default_rng(0)
    for step in range(3001):
        numbers = {"near": generator.normal(), "goal": 7.0 * (step == 3000)}
        reward = sum(numbers.values()) + 1
        terms.stepped(Sample(step, None, None, np.float32([reward]), None, []), [numbers])
        values = terms.end_episode(0, reward, 1, is_whole=True)
    assert (values["reward_terms/goal"], values["reward_terms/(remainder)"]) == pytest.approx((7, 1))


def test_eval_gives_the_success_rate_with_its_interval(getting_worse, capsys):
    name = run(steps=40, **getting_worse).folder.name
    words = ["eval", name, "--checkpoint=most_successful", "--episodes=2", "--set=eval.env_kwargs=dict(first=2)"]
    assert main([*words, "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["success_rate"], result["success_ci95"]) == (0.5, pytest.approx([0.0945, 0.9055], abs=1e-4))
    assert main(words) == 0
    assert "Success 50%, with a 95 % confidence interval of 9% to 91%" in capsys.readouterr().out


def test_a_run_that_never_succeeds_has_an_interval_above_zero():
    assert share_interval_95([False] * 20) == pytest.approx((0, 0.1611), abs=1e-4)


def test_the_status_has_the_recent_success_only_where_info_tells():
    training = run(steps=1000, **COINS)
    doors = terms_of(training)["pay/door"]["value"][-20:]
    assert training.status.recent_success == np.mean(doors > 0)
    training = run(env="CartPole-v1", algo="a2c", steps=100, eval__every=50, eval__episodes=1)
    assert (training.status.recent_success, training.status.best_success) == (None, None)
    assert not training.folder.most_successful.exists()


@pytest.mark.parametrize(
    "settings",
    [
        {"env": "CartPole-v1", "algo": "dqn", "learning_starts": 20, "exploration_final_eps": 0.5},
        {"env": "Pendulum-v1", "algo": "ppo", "use_sde": True, "n_steps": 32, "batch_size": 32, "n_epochs": 1},
    ],
    ids=lambda settings: settings["algo"],
)
def test_stochastic_evaluations_score_otherwise_and_change_no_weight(settings, capsys):
    greedy, sampled = (
        run(steps=128, eval__every=64, eval__episodes=3, eval__deterministic=each, **settings) for each in (True, False)
    )
    assert all(map(torch.equal, greedy.weights.values(), sampled.weights.values()))
    assert greedy.status.best_eval != sampled.status.best_eval
    assert main(["eval", sampled.folder.name, "--json", "--episodes=1"]) == 0
    assert json.loads(capsys.readouterr().out)["deterministic"] is False


def test_the_term_that_pays_is_found_beside_a_total_a_weight_and_other_numbers():
    terms = RewardByTerm("auto", 1, print)
    generator = np.random.default_rng(0)
    for index in range(200):
        alive, spin, effort, height = generator.random(4) + np.array([50, index / 3, 3, 2 * index])
        reward = alive + 0.5 * spin - effort
        numbers = {"total": reward, "alive": alive, "spin": spin, "effort": effort, "height": height}
        terms.stepped(Sample(index, None, None, np.float32([reward]), None, []), [numbers])
        terms.end_episode(0, reward, 1, is_whole=True)
    assert terms.paying_term() == ("spin", pytest.approx(25, abs=0.5))
