"""`reins tune` trains real trials, outlasts their failures and its own interruption, and hands over `best.yml`."""

import json
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from studies import QUICK, bandit_in, journal_of, planned
from terminal import started, status_of, training, wait_for

from sb3_reins.__main__ import main
from sb3_reins.core.config.yaml_io import read_settings
from sb3_reins.core.runs.metrics import EVAL_REWARD, read_metrics
from sb3_reins.core.studies.journal import Ending, Journal
from sb3_reins.core.studies.lock import stop_study

pytestmark = [pytest.mark.long, pytest.mark.timeout(420)]


def command(tmp_path, *options, **settings):
    assignments = (f"--set={key}={value}" for key, value in (QUICK | settings).items())
    return ["tune", f"--env={bandit_in(tmp_path)}", f"--out={tmp_path / 'study'}", *assignments, *options]


def steps_of(run):
    return (run / "status.json").exists() and status_of(run).steps


def test_a_study_is_interrupted_and_continued_and_no_trial_wins_by_its_reward(tmp_path, home, capsys):
    study = tmp_path / "study"
    home.mkdir()
    (home / "notify.yml").write_text(f"desktop: false\ncommand: tee -a {tmp_path / 'told'}")
    space = ["--space=env_kwargs.mode=misleading,fair,broken", "--space=env_kwargs.bonus=5"]
    words = command(tmp_path, "--trials=9", "--parallel=2", *space, "--set=env_kwargs.bonus=1")
    words.append("--set=eval.env_kwargs.mode=fair")
    words.append("--set=env_kwargs.mode=misleading")
    (tmp_path / "slow").touch()
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore it
    with started(*words, preexec_fn=heed) as process:
        wait_for(lambda: steps_of(study / "bandit_A2C_trial0"))
        assert main(words) == 2
        assert "is running already" in capsys.readouterr().err
        process.send_signal(signal.SIGINT)
        assert process.wait() == 1
        assert "No trial has finished yet" in process.stderr.read()
    assert status_of(study / "bandit_A2C_trial0").state == "stopped"
    (tmp_path / "slow").unlink()

    assert main(words) == 0
    output = capsys.readouterr().out
    assert "Resuming" in (study / "bandit_A2C_trial0" / "log.txt").read_text()
    trials = Journal(study).trials()
    by_mode = {each.point["hyperparams.env_kwargs.mode"]: each for each in trials[1:]}
    assert (len(trials), by_mode["broken"].ending) == (4, Ending.FAILED)
    assert "the arm has snapped" in by_mode["broken"].problem
    assert by_mode["misleading"].score < 1 < by_mode["fair"].score <= 2  # with the starting bonus of 1, not 5
    assert f"Trial {by_mode['fair'].number} is better than the starting settings." in output
    assert "The probability of improvement is 100%" in output
    fresh = [read_settings(each) for each in study.glob(f"*trial{by_mode['fair'].number}_seed*")]
    assert (
        len({each[key] for each in [*fresh, read_settings(study / "best.yml")] for key in ("seed", "eval.seed")}) == 12
    )
    assert "is better than" in json.loads((tmp_path / "told").read_text())["message"]  # the only one

    assert main(["train", str(study / "best.yml"), "--out", str(tmp_path / "best"), "--set=eval.every=400"]) == 0
    assert read_metrics(tmp_path / "best" / "metrics")[EVAL_REWARD]["value"][-1] == by_mode["fair"].score
    optuna = [Path(sys.executable).with_name("optuna"), "trials", "--study-name=reins", "--format=json"]
    listed = json.loads(subprocess.check_output([*optuna, f"--storage={study / 'journal.log'}"]))
    assert sorted(each["state"] for each in listed) == ["COMPLETE"] * 3 + ["FAIL"]

    assert main(["export", str(study), "--report", str(tmp_path / "report.html")]) == 0
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "is better than the starting settings" in page
    assert "&lt;b&gt;the arm has snapped" in page
    journal = Journal(study).trials()
    assert main(["tune", str(study), "--steps=5"]) == 2
    assert main(["tune", str(study), "--trials=50"]) == 0  # its space has nothing left
    assert Journal(study).trials() == journal


def test_poor_trials_are_pruned_and_one_can_be_stopped_by_hand(tmp_path):
    study = tmp_path / "study"
    settings = QUICK | {"env": bandit_in(tmp_path), "steps": 300}
    journal = journal_of(planned("gamma=0.1..0.9", out=study, **settings))
    for number in range(4):
        journal.add({"hyperparams.gamma": 0.1 + number / 100})
        for step in range(60, 301, 60):
            journal.report(number, step, 7)  # more than the bandit pays
        journal.end(number, Ending.FINISHED, 7, 7)
    (tmp_path / "slow").touch()
    with started(*command(tmp_path, "--space=gamma=0.1..0.9", "--parallel=2", steps=300)) as process:
        wait_for(lambda: steps_of(study / "bandit_A2C_trial4"))
        assert main(["ctl", str(study / "bandit_A2C_trial4"), "stop"]) == 0
        wait_for(lambda: steps_of(study / "bandit_A2C_trial6") and journal.trials()[5].ending)
        wait_for(lambda: status_of(study / "bandit_A2C_trial5").state.is_over)
        stop_study(study)
        assert process.wait() == 0
    endings = [each.ending for each in journal.trials()[4:]]
    assert endings[:2] == [Ending.STOPPED, Ending.PRUNED]
    assert 120 <= status_of(study / "bandit_A2C_trial5").steps < 300
    assert all(status_of(each.parent).state == "stopped" for each in study.glob("*/status.json"))
    assert "has not been confirmed" in (study / "best.yml").read_text()


def test_it_is_an_error_only_if_no_trial_finishes(tmp_path, capsys):
    assert main(command(tmp_path, "--trials=2", **{"env_kwargs.mode": "broken"})) == 1
    assert "No trial has finished. Trial 0 failed: RuntimeError: <b>the arm has snapped" in capsys.readouterr().err
    assert not (tmp_path / "study" / "best.yml").exists()


def test_a_simulator_is_driven_by_one_trial_at_a_time_and_never_beside_a_live_run(tmp_path, capsys):
    study = tmp_path / "study"
    single = "--set=simulator.single_instance=true"
    words = command(tmp_path, single, "--yes", "--parallel=4", "--space=gamma=0.1..0.9", steps=100)
    (tmp_path / "slow").touch()
    with started(*words, stdout=subprocess.PIPE) as process:
        wait_for(lambda: steps_of(study / "bandit_A2C_trial0"))
        assert main(["ctl", str(study / "bandit_A2C_trial0"), "pause"]) == 0
        with training(tmp_path / "live", "--env=CartPole-v1", "--steps=1e9", single):
            assert main([*words, f"--out={tmp_path / 'another'}"]) == 2
            assert "is using a simulator" in capsys.readouterr().err
            assert main(["ctl", str(study / "bandit_A2C_trial0"), "resume"]) == 0
            assert any("The study waits" in line for line in process.stdout)
            assert [each.name for each in study.glob("bandit*")] == ["bandit_A2C_trial0"]
            assert main(["ctl", str(tmp_path / "live"), "stop"]) == 0
        wait_for(lambda: steps_of(study / "bandit_A2C_trial1"))
        stop_study(study)
    assert Journal(study).trials()[0].ending is Ending.FINISHED
