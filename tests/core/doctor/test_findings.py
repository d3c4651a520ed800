"""What the doctor finds before and during a run, beyond the cases."""

import json
import re

import pytest
from scripted import CASES, TROUBLED, run

from sb3_reins.__main__ import main
from sb3_reins.core.doctor.report import bug_report
from sb3_reins.core.doctor.watch_learning import TrainingChecks
from sb3_reins.core.runs.read_whole_run import read_run

TINY = {"n_steps": 64, "n_epochs": 1}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([f"{TROUBLED}:Walk", "--set=steps=2048"], {}),
        (["CartPole-v1", "--algo=dqn", "--set=steps=48"], {"no-updates": "warning"}),
        (["Pendulum-v1", "--algo=ddpg"], {"no-exploration": "warning"}),
        ([f"{CASES}/arm/arm_env.py", "--algo=sac"], {"old-api": "info", "endless-episode": "warning"}),
        (["odd_envs:PaysAtTheEnd", "--algo=dqn", "--set=normalize=true"], {}),
        (["odd_envs:Misshapen", "--algo=dqn"], {"bad-observation": "error"}),
        (["odd_envs:Spaced", "--algo=sac", "--set=env_kwargs.observes=text"], {"unsupported-space": "error"}),
        (["odd_envs:Lively", "--algo=dqn", "--set=env_kwargs.raises_at=3"], {"exception": "error"}),
    ],
)
def test_check(arguments, expected, capsys):
    assert main(["check", *arguments, "--json"]) == int("error" in expected.values())
    assert {each["code"]: each["severity"] for each in json.loads(capsys.readouterr().out)["findings"]} == expected


def test_the_probe_does_not_disturb_the_seeds():
    first, second = (run(env="toy_envs:GlobalRandomEnv", steps=64, watch__probe=each, **TINY) for each in (True, False))
    assert all(value.equal(second.weights[key]) for key, value in first.weights.items())


def test_a_bad_observation_says_what_was_expected_and_what_came():
    finding = run(env="odd_envs:Misshapen", expect="failed").findings["bad-observation"]
    assert (finding.step, finding.message) == (9, "The observation should have the shape (1,), and has (3,)")


def test_sys_exit_is_an_exception():
    failed = run(env="toy_envs:Faulty", env_kwargs={"exits_at": 9}, expect="failed")
    assert "sys.exit(3)" in failed.findings["exception"].message


def test_weights_that_go_first_are_blamed():
    failed = run(env="Pendulum-v1", algo="td3", learning_rate=1e30, steps=300, batch_size=8, expect="failed")
    assert "although every observation and reward had been" in failed.findings["non-finite"].message


def test_a_collapsed_policy_is_noticed():
    settings = {"algo": "dqn", "exploration_initial_eps": 0, "exploration_final_eps": 0, "learning_rate": 1e-12}
    trained = run(env="toy_envs:Faulty", steps=5600, train_freq=800, learning_starts=0, **settings)
    assert "nearly every time" in trained.findings["constant-action"].message


def test_divergence_is_noticed_with_a_lower_rate_offered():
    trained = run(env="Pendulum-v1", algo="ddpg", learning_rate=10, steps=160, policy_kwargs={"net_arch": [64, 64]})
    assert trained.findings["diverging"].fix == {"hyperparams.learning_rate": 1}


def test_a_gap_to_held_out_data_is_noticed():
    settings = {"eval": {"every": 64, "episodes": 1, "env_kwargs": {"reward": -1}}, "env_kwargs": {"reward": 1}}
    finding = run(env="odd_envs:Lively", steps=320, **settings, **TINY).findings["eval-gap"]
    assert "scores -5, far below the 5 of training" in finding.message.replace("−", "-")


def test_a_gap_clears_when_evaluation_catches_up():
    found = []
    trends = TrainingChecks(found.append)
    for _ in range(20):
        trends.episode_ended(100)
    for mean in (0, 0, 0, 100):
        trends.evaluated(1, mean, is_late=True)
    assert [each.cleared for each in found] == [False, True]


def test_a_run_notices_frozen_outcomes_and_endless_episodes_by_itself():
    trained = run(env="toy_envs:Faulty", env_kwargs={"length": 10**9}, algo="dqn", steps=10_400, learning_starts=10_399)
    assert {"no-signal", "endless-episode"} <= trained.findings.keys()


def test_a_flood_of_output_is_thinned_and_the_report_keeps_it_as_text(tmp_path):
    (tmp_path / "loud.py").write_text(
        "from odd_envs import Lively\n"
        "class Loud(Lively):\n"
        "    def step(self, action):\n"
        "        print('```', 'x' * 1000, self.steps)\n"
        "        return super().step(action)\n"
    )
    failed = run(env=f"{tmp_path}/loud.py:Loud", env_kwargs={"raises_at": 2001}, expect="failed")
    log = failed.folder.log.read_text()
    assert len(log) < 200_000
    assert re.search(r"lines left out.*x 2000\n.*\[exception\]", log, re.DOTALL)
    report = bug_report(read_run(failed.folder))
    assert re.search(r"## Findings.*KeyError.*## Settings.*## Versions.*torch.*of the log\n\n````\n", report, re.DOTALL)


def test_no_action_that_is_not_finite_reaches_the_environment():
    def spoil(training):
        yield from training.until_step(5)
        training.model.policy.action_net.bias.data.fill_(float("nan"))

    failed = run(spoil, expect="failed", env="Pendulum-v1", steps=64, n_steps=64)
    assert (failed.status.steps, failed.findings["non-finite"].severity) == (5, "error")
    assert (failed.status.device, failed.status.threads) == ("cpu", 1)
