"""The agent learns from a user's steps, and only for as long as that helps."""

import numpy as np
import pytest
import torch
from players import car_driver, drive
from scripted import branch, resume, run

from sb3_reins.__main__ import main
from sb3_reins.core.errors import BadInput
from sb3_reins.core.protocol.commands import Act, ChangeSettings, HandBack, ReloadDemonstrations, Stop, TakeOver
from sb3_reins.core.runs.demonstrations import list_demonstrations, read_episodes, set_discarded
from sb3_reins.core.training.imitation.dataset import DemonstrationDataset
from sb3_reins.core.training.query_policy import PolicyReader

SMALL = {"policy_kwargs": {"net_arch": [16]}}
ON = {"n_steps": 32, "batch_size": 32, "n_epochs": 1, **SMALL}
OFF = {"learning_starts": 16, "batch_size": 16, "train_freq": 8, **SMALL}
OBEYING = {"env": "toy_envs:ActionRewardEnv", "steps": 256}
WANTED = {"discrete": 2, "box": [1.5, 8.0], "multidiscrete": [2, 1], "multibinary": [1, 0, 1]}


def show(actions="discrete", episodes=4):
    return lambda training: drive(training, lambda *_: WANTED[actions], episodes)


def assert_same(first, second):
    torch.testing.assert_close(first.weights, second.weights, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("actions", "settings"),
    [
        ("discrete", ON | {"normalize": True, "frame_stack": 2, "n_envs": 2}),
        ("discrete", {"algo": "ppo_lstm", **ON, "policy_kwargs": {"lstm_hidden_size": 8}}),
        ("discrete", OFF | {"algo": "dqn", "normalize": True}),
        ("discrete", OFF | {"algo": "qrdqn"}),
        ("multidiscrete", ON),
        ("multibinary", {"algo": "a2c"}),
        ("box", ON | {"use_sde": True}),
        ("box", OFF | {"algo": "sac"}),
        ("box", OFF | {"algo": "td3", "noise_type": "normal", "normalize": True}),
        ("box", OFF | {"algo": "crossq"}),
    ],
    ids=lambda value: value if isinstance(value, str) else value.get("algo", "ppo"),
)
def test_every_family_moves_towards_the_user(actions, settings):
    """Check imitation with the agent's own learning all but off, so that any change has come from the user."""

    def distance(trained):
        lessons = DemonstrationDataset(trained.model.env, read_episodes(taught.folder.path))
        rows = np.arange(len(lessons.actions))
        return PolicyReader(trained.model.policy).imitation_loss(lessons.observations(rows), lessons.actions)[0]

    settings = OBEYING | settings | {"env_kwargs": {"actions": actions}, "learning_rate": 1e-9}
    taught, deaf = (run(show(actions, episodes=16), **settings, teach__enabled=each) for each in (True, False))
    assert distance(taught) < 0.6 * distance(deaf)
    assert taught.metrics["teach/help"]["value"][0] == 1
    assert "teach/help" not in deaf.metrics


def test_images_and_dicts_can_be_taught():
    settings = {
        "env": "toy_envs:RecordingEnv",
        "env_kwargs": {"observations": "dict"},
        "normalize": True,
        "frame_stack": 2,
    }
    taught = run(lambda training: drive(training, lambda *_: 1, 1), steps=64, **settings, **ON)
    assert len(taught.metrics["teach/help"])


def test_three_episodes_teach_the_car():
    settings = {"env": "MountainCar-v0", "steps": 3000, "n_steps": 500, "batch_size": 100, "n_epochs": 2}
    taught = run(car_driver(seed=0), normalize={"norm_reward": False}, eval__every=10**6, **settings)
    assert [each.is_whole for each in list_demonstrations(taught.folder)] == [True] * 3
    assert taught.status.best_eval > -180
    assert 0 < taught.status.agreed_steps < taught.status.person_steps


def test_help_fades_with_the_agents_results_and_returns_when_they_slip():
    def script(training):
        yield from show()(training)
        env = training.model.env.envs[0].unwrapped
        yield from training.until_step(training.progress.steps + 200)
        assert training.progress.help > 0  # time alone takes nothing away
        env.bonus = 5
        yield from training.until(lambda: training.progress.help == 0)
        env.bonus = -5
        yield from training.until(lambda: training.progress.help == 1)
        yield Stop()

    run(script, expect="stopped", **OBEYING | ON | {"steps": 5000, "ent_coef": 10})


def test_a_teacher_who_does_worse_than_the_agent_changes_nothing():
    def script(training):
        yield from training.until_step(100)
        yield from drive(training, lambda *_: 0, 2)

    assert_same(*(run(script, **OBEYING, **ON, teach__enabled=each) for each in (True, False)))


def test_an_episode_that_is_thrown_away_or_a_switch_turned_off_teaches_nothing():
    def throw_away(training):
        yield from show(episodes=1)(training)
        set_discarded(training.folder, list_demonstrations(training.folder)[0], discarded=True)
        yield ReloadDemonstrations()

    def turn_off(training):
        yield from show(episodes=1)(training)
        yield ChangeSettings({"teach.enabled": False})

    deaf = run(show(episodes=1), **OBEYING, **ON, teach__enabled=False)
    for script in (throw_away, turn_off):
        assert_same(run(script, **OBEYING, **ON), deaf)


def test_a_correction_gets_the_score_of_its_whole_episode():
    def correct(training):
        yield from training.until_step(2)
        yield from (TakeOver(by_keys=False), Act(2), Act(2), HandBack())
        yield from training.until_step(5)
        assert list_demonstrations(training.folder)[0].score is None

    trained = run(correct, **OBEYING, **ON)
    (stretch,) = list_demonstrations(trained.folder)
    assert (stretch.length, stretch.is_whole) == (2, False)
    assert stretch.score == trained.metrics["takeover/reward"]["value"][0]


@pytest.mark.parametrize("settings", [ON, OFF | {"algo": "dqn"}], ids=["ppo", "dqn"])
def test_a_taught_run_resumes_and_branches_exactly(settings):
    def teach_and_stop(training):
        yield from show()(training)
        yield from training.until_step(120)
        yield Stop()

    straight = run(show(), **OBEYING, **settings)
    stopped = run(teach_and_stop, expect="stopped", **OBEYING, **settings)
    assert_same(branch(stopped), resumed := resume(stopped))
    assert resumed.status.person_steps == 32
    assert resumed.metrics["teach/help"]["step"][-1] > stopped.status.steps
    assert_same(resumed, straight)


def test_episodes_are_exported_and_start_a_new_run(tmp_path, capsys):
    first = run(show(), **OBEYING, **ON)
    file = tmp_path / "mine.npz"
    set_discarded(first.folder, list_demonstrations(first.folder)[0], discarded=True)
    assert main(["export", str(first.folder.path), "--episodes", str(file)]) == 0
    with np.load(file) as saved:
        assert (saved["actions"].tolist(), saved["episode_starts"].sum()) == ([2] * 24, 3)
    for source in (file, first.folder.path):
        second = run(teach__episodes=str(source), algo="dqn", **OBEYING, **OFF)
        assert [(each.first_step, each.score) for each in list_demonstrations(second.folder)] == [(0, 8)] * 3
        assert second.model.replay_buffer.size() == 256 + 24
        assert second.metrics["teach/help"]["step"][0] == 0

    failed = run(env="CartPole-v1", teach__episodes=str(file), expect="failed")
    assert "its observations have the shape (1,)" in failed.findings["bad-input"].message


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"actions": None}, "has no actions"),
        ({"actions": [0]}, "one row for each step"),
        ({"rewards": [0, np.nan]}, "finite numbers in rewards"),
        ({"actions": np.array([{}, {}])}, "plain arrays"),
    ],
)
def test_a_bad_file_of_episodes_names_the_cause(arrays, cause, tmp_path):
    sound = dict.fromkeys(
        ("observations", "next_observations", "actions", "rewards", "terminated", "truncated"), (0, 0)
    )
    np.savez(tmp_path / "bad.npz", **{key: each for key, each in (sound | arrays).items() if each is not None})
    with pytest.raises(BadInput, match=cause):
        run(env="CartPole-v1", teach__episodes=str(tmp_path / "bad.npz"))


def test_a_few_steps_cannot_take_a_run_hostage():
    def stop_while_driving(training):
        yield from training.until_step(65)
        yield from (TakeOver(by_keys=False), Act(0), Stop())

    def one_step_of_a_lucky_episode(training):
        yield from training.until_step(65)
        env = training.model.env.envs[0].unwrapped
        env.bonus = 100
        yield from (TakeOver(by_keys=False), Act(0), HandBack())
        yield from training.until_step(72)
        env.bonus = 0

    assert resume(run(stop_while_driving, expect="stopped", **OBEYING, **ON)).status.help == 0
    assert run(one_step_of_a_lucky_episode, **OBEYING, **ON).metrics["teach/help"]["value"].max() <= 1 / 8


@pytest.mark.parametrize(("action", "helps"), [(1, True), (0, False)])
def test_where_episodes_never_end_the_reward_per_step_decides(action, helps):
    def script(training):
        yield from training.until_step(40)
        yield from (TakeOver(by_keys=False), *[Act(action)] * 5, HandBack())

    trained = run(script, env="odd_envs:Lively", env_kwargs={"length": 10**9}, steps=128, **ON)
    assert (trained.status.help > 0) == helps
