"""`teach.controller` drives episodes through the takeover path, and its errors are findings."""

import sys

import numpy as np
import pytest
import torch
from scripted import CASES, resume, run

from sb3_reins.core.errors import BadInput
from sb3_reins.core.protocol.commands import StartController, Stop
from sb3_reins.core.runs.demonstrations import list_demonstrations

ON = {"n_steps": 32, "batch_size": 32, "n_epochs": 1, "policy_kwargs": {"net_arch": [16]}}
CORRIDOR = {"env": "corridor:Corridor", "steps": 64, **ON}


def teach(name, episodes):
    return {"teach": {"controller": f"{CASES}/controllers.py:{name}", "controller_episodes": episodes}}


def test_a_controller_teaches_cartpole_before_the_agent_has_learned_anything():
    settings = {"env": "CartPole-v1", "steps": 1256, "learning_rate": 1e-9, "eval": {"every": 1256, "episodes": 3}}
    training = run(**settings, n_steps=128, **teach("balance", 2))
    assert [(each.score, each.is_by_controller) for each in list_demonstrations(training.folder)] == [(500, True)] * 2
    assert training.status.best_eval > 150


def test_a_class_is_made_for_each_episode_and_sees_what_the_environment_gave():
    run(**CORRIDOR, normalize=True, frame_stack=3, n_envs=2, **teach("Counting", 2))
    calls, observations = zip(*sys.modules["controllers"].seen[-24:], strict=True)
    assert calls == (*range(1, 13),) * 2
    assert [each[1] for each in observations] == pytest.approx([*range(12)] * 2, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "rescales", "stored"),
    [("half_torque", False, 1), ("half_torque", True, 0.5), ("too_much_torque", False, 2)],
)
def test_continuous_actions_are_in_the_environments_units_and_clipped(name, rescales, stored):
    training = run(**CORRIDOR | {"env": "Pendulum-v1"}, repair__rescale_actions=rescales, **teach(name, 1))
    assert set(np.ravel(list_demonstrations(training.folder)[0].read()["actions"])) == {stored}


def test_it_drives_on_a_click_and_fills_the_replay_buffer():
    def click(training):
        yield from training.until_step(24)
        assert not list_demonstrations(training.folder)
        yield StartController(2)

    training = run(click, env="corridor:Corridor", algo="dqn", steps=200, **teach("Counting", 0))
    demonstrations = list_demonstrations(training.folder)
    assert [each.is_whole for each in demonstrations].count(True) == 2
    assert training.status.person_steps == sum(each.length for each in demonstrations)
    assert training.model.replay_buffer.size() >= training.status.person_steps


def test_a_resume_drives_only_the_episodes_that_are_still_due():
    def stop_in_the_second(training):
        yield from training.until(lambda: training.progress.person_steps >= 15)
        yield Stop()

    first = run(stop_in_the_second, expect="stopped", **CORRIDOR, **teach("Counting", 3))
    for steps in (64, 128):
        later = resume(first, steps=steps)
        assert sum(each.score is not None for each in list_demonstrations(later.folder)) == 3


@pytest.mark.parametrize(
    ("name", "problem"),
    [
        ("raises", "ZeroDivisionError"),
        ("exits", "SystemExit"),
        ("no_such_action", "7"),
        ("returns_nothing", "None"),
        ("balanse", "balance"),
    ],
)
def test_an_error_is_a_finding_and_the_agent_trains_on(name, problem):
    training = run(**CORRIDOR, **teach(name, 2))
    finding = training.findings["controller"]
    assert (finding.severity, problem in finding.message) == ("warning", True), finding.message
    assert name != "raises" or "1 // 0" in finding.detail
    torch.testing.assert_close(training.weights, run(**CORRIDOR).weights, rtol=0, atol=0)


def test_a_missing_file_is_a_finding_and_a_name_of_another_form_is_refused():
    assert "nowhere.py" in run(**CORRIDOR, teach__controller="nowhere.py:land").findings["controller"].message
    with pytest.raises(BadInput, match=r"teach\.controller"):
        run(**CORRIDOR, teach__controller="lambda x: 0")


def test_a_run_that_cannot_be_driven_says_so():
    training = run(**CORRIDOR, vec_env_wrapper="corridor.OwnVecWrapper", **teach("Counting", 1))
    assert "OwnVecWrapper" in training.findings["controller"].message


def test_an_action_is_given_in_the_environments_own_space():
    training = run(**CORRIDOR | {"env": "corridor:FromMinusOne"}, **teach("Counting", 1))
    places = list_demonstrations(training.folder)[0].read()["observations"][:, 0]
    assert np.diff(places) == pytest.approx(-1), "the action 0 goes left"
