"""A search space is read as users write it, and every algorithm has one that fits its run."""

import pytest
from scripted import TROUBLED
from studies import bandit_in, planned

from sb3_reins.__main__ import main
from sb3_reins.core.config.algorithms import ALGORITHMS
from sb3_reins.core.config.run_config import parse_config
from sb3_reins.core.studies.search import next_point
from sb3_reins.core.studies.space import read_space

START = parse_config({"env": "any", "hyperparams.env_kwargs": {"weight": 0.5}})


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        (" learning_rate = 1e-5 .. 1e-2 : LOG ", "learning_rate=1e-05..0.01:log"),
        ("n_steps=64..2k", "n_steps=64..2000"),
        ("gamma=0..1", "gamma=0.0..1.0"),
        ("env_kwargs.weight=0..1", "env_kwargs.weight=0.0..1.0"),
        ("env_kwargs.size=-2..8", "env_kwargs.size=-2..8"),
        ("batch_size=256, 32,32", "batch_size=32,256"),
        ("learning_rate=1e-3,lin_1e-3", "learning_rate=0.001,lin_0.001"),
        ("normalize=no,yes", "normalize=false,true"),
        ("target_kl=none,0.01", "target_kl=none,0.01"),
        (
            "policy_kwargs.net_arch=[64,64],dict(pi=[8],vf=[8])",
            "policy_kwargs.net_arch=[64, 64],{'pi': [8], 'vf': [8]}",
        ),
        ("env_kwargs.data=../a.csv,2024/../b.csv,'5'", "env_kwargs.data=../a.csv,2024/../b.csv,'5'"),
    ],
)
def test_a_line_is_read_and_its_stored_form_reads_the_same(typed, read):
    (dimension,) = read_space([typed], START)
    assert str(dimension) == read
    assert read_space([read], START) == (dimension,)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--space=learning_rate", "expected KEY=VALUE"),
        ("--space=learning_rat=1,2", "Did you mean learning_rate?"),
        ("--space=gamma=0.9..1.1", "gamma: must be at most 1"),
        ("--space=gamma=0.9..0.8", "must run upwards"),
        ("--space=ent_coef=0..1:log", "must start above 0"),
        ("--space=gamma=0.8..0.9:lin", "not in :lin"),
        ("--space=ent_coef=0...1", "a range has two dots"),
        ("--space=net_arch=[8],[16]", "policy_kwargs.net_arch"),
        ("--space=shaping=0..1", "env_kwargs.shaping"),
        ("--space=n_steps=[64,128]", "Write choices as A,B"),
        ("--set=eval.best_by=eval/mean_rewrad", "evaluations have no eval/mean_rewrad"),
        ("--space=gamma=0.5,0.8..0.9", "not both"),
        ("--space=gamma=0.5,,0.9", "an empty value"),
        ("--space=gamma=0.5", "nothing to choose from"),
        ("--space=gamma=0.5,0.6 --space=gamma=0.7,0.8", "given twice"),
        ("--space=tau=0.1,0.2", "not of PPO"),
        ("--space=steps=10,20", "the same in all trials"),
        ("--space=eval.episodes=1,2", "the same in all trials"),
        ("--space=env_wrapper=a.py:A,a.py:B", "changes the evaluation too"),
        ("--space=env_kwargs.gravty=1..9", "gravty"),
        ("--space=env_kwargs.a=1,2 --set=simulator.single_instance=true", "borrows the simulator"),
        ("--trials=1", "trials: must be at least 2"),
        ("--trials=1e9", "at most 2,000"),
        ("--set=script=train.py", "a script chooses its own settings"),
        ("--set=simulator.single_instance=true", "add --yes"),
    ],
)
def test_bad_input_is_named_and_nothing_is_made(options, message, capsys, tmp_path):
    assert main(["tune", "--env=CartPole-v1", f"--out={tmp_path / 'study'}", *options.split()]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "study").exists()


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_every_algorithm_has_a_space(algo):
    is_continuous = "Box" in ALGORITHMS[algo].action_spaces
    env = "Pendulum-v1" if is_continuous else "CartPole-v1"
    unmade = {"env": f"{TROUBLED}:Walk", "watch.probe": False} if ALGORITHMS[algo].uses_masks else {}
    plan = planned(**{"env": env, "algo": algo} | unmade)
    assert len(plan.space) >= 6
    assert plan.member(0, next_point(plan, [])).config.hyperparams == plan.start.hyperparams


def test_the_default_space_leaves_out_what_does_not_fit_and_can_be_added_to():
    def lines(*space, **settings):
        return list(map(str, planned(*space, **settings).space))

    assert "use_sde=false,true" in lines(env="Pendulum-v1")
    assert "use_sde=false,true" not in lines()
    assert "n_steps=64,128" in lines(steps=10_000, n_envs=4)
    assert not [e for e in lines(algo="dqn", train_freq=256, gradient_steps=128) if "train_freq" in e]
    assert "normalize=false,true" not in lines(normalize={"norm_reward": False})
    assert lines("gamma=0.8,0.9") == ["gamma=0.8,0.9"]
    edited = lines("gamma=0.9", "default", "vf_coef=0.1..1")
    assert edited == [*(e if "gamma" not in e else "gamma=0.9" for e in lines()), "vf_coef=0.1..1.0"]


def test_evaluation_keeps_the_starting_arguments_even_those_left_to_the_constructor(tmp_path):
    settings = {"env": bandit_in(tmp_path), "env_kwargs": {"mode": "fair"}, "watch.probe": False}
    plan = planned("env_kwargs.bonus=0..9", "env_kwargs.mode=fair,misleading", **settings)
    assert str(plan.space[0]) == "env_kwargs.bonus=0.0..9.0"
    assert list(next_point(plan, []).values()) == [0.0, "fair"]
    config = plan.config_at({"hyperparams.env_kwargs.bonus": 5.0, "hyperparams.env_kwargs.mode": "misleading"})
    assert config.env_kwargs == {"mode": "misleading", "bonus": 5.0}
    assert config.eval_source == plan.start.eval_source
