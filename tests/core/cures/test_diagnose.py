"""`reins diagnose` tries changes as a batch, and claims only what the trials show."""

import json

import pytest
from scripted import CASES, TROUBLED, run
from terminal import training
from user_scripts import write_script

from sb3_reins.__main__ import main
from sb3_reins.core.batches.titles import batch_title
from sb3_reins.core.config.algorithms import ALGORITHMS
from sb3_reins.core.config.run_config import parse_config
from sb3_reins.core.cures.candidates import Candidate, candidates_for
from sb3_reins.core.cures.plan import plan_cures
from sb3_reins.core.cures.ranking import Trial, rank, seconds_left
from sb3_reins.core.findings import catalogue
from sb3_reins.core.runs.folder import RunFolder
from sb3_reins.core.runs.status import State

FAILED = Trial(State.FAILED, {}, "it broke")
BASELINE = [10, 12, 9, 11]
IMPORTS = "import torch\nfrom odd_envs import Lively\nfrom stable_baselines3 import A2C, SAC"


def trials(rewards, successes=None):
    extra = [{"eval/success_rate": each} for each in successes] if successes else [{}] * len(rewards)
    scores = (
        {"eval/mean_reward": reward, "eval/std_reward": 4} | more for reward, more in zip(rewards, extra, strict=True)
    )
    return [Trial(State.FINISHED, each) for each in scores]


def ranked(*rows, metric="eval/mean_reward"):
    return rank([Candidate({"seed": index}, "") for index in range(1, len(rows))], rows, metric)


@pytest.mark.parametrize(
    ("candidate", "verdict"),
    [
        (trials([20, 21, 19, 22]), "helps"),
        (trials([1, 2, 0, 2]), "hurts"),
        (trials([40, 5, 9, 30]), "unclear"),
        (trials([10.5, 12.5, 9.5, 11.5]), "unclear"),
        ([*trials([20, 21, 19]), FAILED], "hurts"),
        ([*trials([20, 21, 19]), Trial(State.RUNNING, {})], "unclear"),
    ],
    ids=["better", "worse", "lucky", "certain but slight", "failed", "unfinished"],
)
def test_verdicts(candidate, verdict):
    assert ranked(trials(BASELINE), candidate).outcomes[0].verdict == verdict


def test_the_interval_is_students_for_the_differences_seed_by_seed():
    (outcome,) = ranked(trials(BASELINE), trials([20, 24, 19, 23])).outcomes
    assert (outcome.score, outcome.interval) == (21.5, pytest.approx((19.663, 23.337), abs=1e-3))


def test_the_table_gives_the_interval_of_the_gain():
    change, unchanged = ranked(trials([-20, -22, -24, -26]), trials([-2, -4, -6, -8])).rows()
    assert (change[1:3], unchanged[1:3]) == (["-5", "18 to 18"], ["-23", ""])


def test_a_change_that_lowers_success_never_helps():
    rows = (
        trials(BASELINE, [0.8, 0.9, 0.8, 0.9]),
        trials([50, 51, 49, 52], [0.1, 0.2, 0.1, 0.1]),
        trials([40, 41, 39, 42], [0.9, 0.6, 0.8, 0.9]),
        trials([20, 21, 19, 22], [1, 1, 1, 1]),
    )
    outcomes = ranked(*rows).outcomes
    assert [(each.score, each.verdict) for each in outcomes] == [(20.5, "helps"), (50.5, "hurts"), (40.5, "unclear")]
    assert [each.score for each in ranked(*rows, metric="eval/success_rate").outcomes] == pytest.approx([1, 0.8, 0.125])


def test_a_change_that_keeps_a_run_from_failing_can_help_and_nothing_else_points_at_the_environment():
    assert ranked([FAILED] * 4, trials([20, 21, 19, 22]), trials([1, 1, 1, 1])).winner.score == 20.5
    assert ranked([FAILED] * 4, trials([20, 21, 19, 22])).winner.score == 20.5
    assert "Look at the environment" in ranked(trials(BASELINE), trials(BASELINE)).conclusion


def test_the_time_left_follows_the_plan_and_then_the_trials_that_have_finished():
    waiting = [Trial(State.RUNNING, {}, seconds=10), *[Trial(State.QUEUED, {})] * 3]
    assert seconds_left(waiting, 30, at_once=2) == (20 + 3 * 30) / 2
    assert seconds_left(waiting, 30, at_once=16) == 30
    assert seconds_left(waiting, None, at_once=2) is None
    assert seconds_left([Trial(State.FINISHED, {}, seconds=54), FAILED, *waiting], 30, at_once=1) == 50 + 3 * 60
    assert seconds_left([FAILED, Trial(State.STOPPED, {})], 30, at_once=1) == 30
    assert seconds_left([FAILED], 30, at_once=1) is None


def test_some_changes_alone_are_tried_by_the_same_runs():
    plan = plan_cures(run(env="CartPole-v1", algo="a2c", steps=20).folder)
    narrow = plan.only({2})
    assert batch_title(plan.batch.folder) == "CartPole-v1_A2C_cures"
    assert narrow.candidates == [plan.candidates[2]]
    assert (narrow.folders_of(0), narrow.folders_of(1)) == (plan.folders_of(0), plan.folders_of(3))
    assert narrow.summary.startswith("1 change and the unchanged settings")
    assert narrow.batch.digests.items() < plan.batch.digests.items()


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_every_algorithm_gets_a_handful_of_candidates_with_the_findings_fixes_first(algo):
    config = parse_config(
        {"env": "any", "algo": algo, "hyperparams.gamma": 0.5, "hyperparams.learning_rate": "lin_1e-3"}
    )
    findings = [catalogue.endless_episode(0, 10), catalogue.short_horizon(0, 0.5, 20, 0.99)]
    titles = [each.title for each in candidates_for(config, findings)]
    assert titles[:4] == ["gamma=0.99", "normalize=true", "learning_rate=lin_0.004", "learning_rate=lin_0.00025"]
    assert len(titles) == len(set(titles)) <= 5


@pytest.mark.long
@pytest.mark.timeout(600)
def test_the_cure_comes_first_and_its_command_trains(capsys, tmp_path):
    settings = {"n_envs": 8, "n_steps": 60, "batch_size": 240, "n_epochs": 4, "learning_rate": 3e-3, "gamma": 0.3}
    faulty = run(env=f"{CASES}/not_learning.py:Harvest", steps=4800, **settings)
    assert main(["diagnose", str(faulty.folder.path), "--out", str(tmp_path / "trials"), "--json"]) == 0
    output = capsys.readouterr()
    result = json.loads(output.out)
    best = result["candidates"][0]
    assert (best["settings"], best["verdict"]) == ({"hyperparams.gamma": 0.99}, "helps")
    assert result["baseline"]["score"] < best["ci95"][0] <= best["score"] <= best["ci95"][1]
    assert "That takes about" in output.err.splitlines()[0]
    assert main(output.err.partition("To train with it: reins ")[2].split()) == 0
    assert "short-horizon" not in capsys.readouterr().err


def test_a_simulator_is_driven_only_after_a_yes_and_never_beside_a_live_run(capsys, tmp_path):
    settings = {"simulator__single_instance": True, "steps": 64, "n_steps": 64}
    folder = run(env=f"{TROUBLED}:Walk", **settings).folder
    assert plan_cures(folder).request.parallel == 1
    arguments = ["diagnose", str(folder.path), "--out", str(tmp_path / "trials")]
    assert main(arguments) == 2
    assert "add --yes" in capsys.readouterr().err
    with training(tmp_path / "live", f"--env={TROUBLED}:Walk", "--set=simulator.single_instance=true"):
        assert main([*arguments, "--yes"]) == 2
    assert "is using a simulator" in capsys.readouterr().err
    assert not (tmp_path / "trials").exists()


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        ("small(Lively())", "cannot make the script's Lively"),
        ("PPO('MlpPolicy', 'CartPole-v1', lambda left: left, 64)", "no setting can express the script's learning_rate"),
        ("small()", None),
        ("A2C('MlpPolicy', 'CartPole-v1', policy_kwargs={'activation_fn': torch.nn.ReLU})", None),
        ("SAC('MlpPolicy', 'Pendulum-v1')", None),
    ],
)
def test_a_scripts_run_says_what_cannot_be_tried(model, reason, tmp_path, capsys):
    script = write_script(tmp_path, f"{IMPORTS}\n{model}.learn(64)")
    assert main(["run", "--out", str(tmp_path / "run"), str(script)]) == 0
    if reason:
        assert main(["diagnose", str(tmp_path / "run")]) == 2
        assert reason in capsys.readouterr().err
    else:
        plan = plan_cures(RunFolder(tmp_path / "run"))
        assert "cannot be tried" in plan.caveat
        assert {(each.config.script, each.config.env[-3:]) for each in plan.batch.members} == {(None, "-v1")}
